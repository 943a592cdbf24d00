//! Structs, enums, patterns, traits, closures and overrides.

use std::ops::{Add, AddAssign, Mul, Neg};

use trilby::{
    Aligned,
    bytemuck::{Pod, Zeroable},
    ir::Machine,
    prelude::*,
    random::philox,
};

use crate::harness::{assert_error, everywhere, like_rustc, output};

crate::harness::internal!("language.rs");

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Vector {
    x: f32,
    y: f32,
}

#[device]
impl Vector {
    const UP: Self = Self { x: 0.0, y: 1.0 };

    fn new(x: f32, y: f32) -> Self {
        Self { x, y }
    }

    /// It shares its name with a standard method.
    fn min(self) -> f32 {
        self.x.min(self.y)
    }

    fn flip(&mut self) -> &mut f32 {
        std::mem::swap(&mut self.x, &mut self.y);
        &mut self.x
    }
}

#[device]
impl Add for Vector {
    type Output = Self;
    fn add(self, other: Self) -> Self::Output {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

#[device]
impl AddAssign for Vector {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[device]
impl Mul<Vector> for f32 {
    type Output = Vector;
    fn mul(self, Vector { x, y }: Vector) -> Vector {
        Vector { y: self * y, x: self * x }
    }
}

#[device]
impl Neg for Vector {
    type Output = Self;
    fn neg(self) -> Self {
        -1.0 * self
    }
}

#[device]
impl From<f32> for Vector {
    fn from(both: f32) -> Self {
        Self::new(both, both)
    }
}

#[derive(Clone, Copy, PartialEq, DeviceType)]
enum Turn {
    Left = -3,
    Ahead,
    Right = 7,
}

#[derive(Clone, Copy, DeviceType)]
enum Shape {
    Dot,
    Circle(f32),
    Rectangle { size: Vector, turn: Turn },
}

#[device]
trait Area {
    fn area(&self) -> f32;

    fn doubled(&self) -> f32 {
        2.0 * self.area()
    }
}

#[device]
impl Area for Shape {
    fn area(&self) -> f32 {
        match self {
            Self::Dot => 0.0,
            Shape::Circle(radius) if *radius < 0.0 => -1.0,
            Shape::Circle(radius) => 3.0 * radius * radius,
            Shape::Rectangle { size: Vector { x, y }, turn: Turn::Left | Turn::Right } => x * y,
            Shape::Rectangle { .. } => 0.5,
        }
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Unit;

#[device]
impl Area for Unit {
    fn area(&self) -> f32 {
        1.0
    }

    fn doubled(&self) -> f32 {
        -2.0
    }
}

#[derive(DeviceType)]
struct Grid<'a, T, const WIDTH: usize> {
    cells: &'a mut [T],
}

#[device]
impl<T: Number, const WIDTH: usize> Grid<'_, T, WIDTH> {
    fn row(&mut self, y: usize) -> &mut [T] {
        &mut self.cells[y * WIDTH..][..WIDTH]
    }
}

#[device]
fn sum_at(values: &[i32], (a, b): (usize, usize)) -> Option<i32> {
    values.get(a)?.checked_add(*values.get(b)?)
}

#[device]
fn repeat<const TIMES: u32, T>(mut value: T, mut step: impl FnMut(T) -> T) -> T {
    for _ in 0..TIMES {
        value = step(value);
    }
    value
}

#[device]
fn const_parameters<const N: usize, const IS_ODD: bool, const BITS: u32, const STEP: i8>()
-> [i128; 3] {
    let hidden = {
        const N: i16 = -4;
        N
    };
    [
        N as i128 + hidden as i128,
        IS_ODD as i128 + u32::max(BITS, 1) as i128,
        STEP as i128 - N as i128,
    ]
}

like_rustc! {
    fn const_parameters_keep_their_values(input: [usize] = [0], out: [[i128; 3]; 2]) {
        out[input[0]] = const_parameters::<{ usize::MAX }, true, { u32::MAX }, -128>();
        out[1] = const_parameters::<2, false, 0, 5>();
    }

    fn structs_have_methods_and_operators(input: [f32] = [2.0, 3.0], out: [Vector; 5]) {
        let mut v = Vector::new(input[0], input[1]);
        let before = v;
        *v.flip() += 10.0;
        out[0] = v + 2.0 * -before;
        out[1] += Vector::UP;
        out[2] = Vector { x: v.min(), ..Default::default() };
        out[3] = input[0].into();
        out[4].y = *{ Vector::UP }.flip() + Vector::from(4.0).x;
    }

    fn enums_match_with_guards_and_alternatives(input: [f32] = [2.0, -1.0], out: [f32; 9]) {
        let turn = if input[0] > 0.0 { Turn::Right } else { Turn::Ahead };
        let size = Vector::new(input[0], 5.0);
        let mut shapes = [Shape::Dot, Shape::Circle(input[0]), Shape::Circle(input[1]), Shape::Rectangle { turn, size }];
        if let Shape::Circle(ref mut radius) = shapes[1] && *radius > 1.0 { *radius += 1.0; }
        for i in 0..4 { out[i] = shapes[i].doubled(); }
        let (Shape::Circle(side) | Shape::Rectangle { size: Vector { y: side, .. }, .. }) = shapes[3] else { return };
        out[4] = side;
        out[5] = (turn as i32 + Turn::Ahead as i32 * 10) as f32;
        out[6] = (turn == Turn::Right && turn != Turn::Left) as u8 as f32;
        out[7] = Unit.doubled();
        out[8] = matches!(shapes[0], Shape::Dot) as u8 as f32;
    }

    fn patterns_take_numbers_tuples_and_slices_apart(input: [i32] = [-5, 0, 7, 100, i32::MAX], out: [i32; 12]) {
        const LUCKY: i32 = 7;
        for (i, &n) in input.iter().enumerate() {
            out[i] = match n { ..0 => 1, LUCKY => 2, small @ (0 | 1..=99) => small + 3, 100..1000 => 4, _ => 5 };
        }
        if let [first, middle @ .., last] = input { out[5] = first + middle.len() as i32 + last / 2; }
        let (a, .., (b, mut c)) = (input[0], 1.5, 'x', (true, input[2]));
        c += b as i32;
        out[6] = a * c;
        out[7] = sum_at(input, (0, 2)).unwrap();
        out[8] = sum_at(input, (3, 4)).or(sum_at(input, (9, 0))).unwrap_or(-1);
        let mut rest = input;
        while let [head, tail @ ..] = rest { out[9] ^= head; rest = tail; }
        out[10] = (input.last() == Some(&i32::MAX) && (a, [c]) != (a, [0]) && input[..2] == [-5, 0]) as i32;
        let Some(&0) = input.get(9) else { out[11] = 1; return };
    }

    fn closures_capture_and_are_passed(input: [u32] = [3], out: [u32; 6]) {
        let (step, mut calls) = (input[0], 0);
        out[0] = repeat::<4, _>(1, |x| { calls += 1; x * step });
        out[1] = calls;
        let mut own = move || { calls += 10; calls };
        out[2] = own() + own() + calls;
        let clipped = |x: u32| { if x > 5 { return 5; } repeat::<2, u32>(x, |y| y + x) };
        out[3] = clipped(step) + clipped(9);
        let mut grid = Grid::<_, 2> { cells: out };
        grid.row(2).fill(philox([step; 4], [1, 2])[0]);
    }
}

/// A tagged union in a buffer: a tag, and words that each variant reads in its own way.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Node {
    is_leaf: u16,
    weights: [u8; 2],
    payload: u32,
    corners: [Vector; 2],
}

#[test]
fn buffers_hold_structs_and_kernels_take_any_device_type() {
    #[kernel]
    fn visit<A: Area>(kc: &KernelContext, shape: A, extra: Option<(u8, f64)>, nodes: &mut [Node]) {
        let node = &mut nodes[kc.global_id().x];
        let value =
            if node.is_leaf == 1 { f32::from_bits(node.payload) } else { node.payload as f32 };
        node.corners[node.weights[1] as usize].y =
            value * shape.doubled() + extra.map_or(0.0, |(a, b)| a as f32 + b as f32);
    }
    everywhere(|a| {
        let node = |is_leaf, payload, corner| Node {
            is_leaf,
            weights: [9, corner],
            payload,
            ..Node::zeroed()
        };
        let mut nodes = a.buffer(&[node(1, 1.5f32.to_bits(), 0), node(0, 4, 1)])?;
        a.dispatch_kernel(
            NDRange::new(2),
            visit::with(Shape::Circle(1.0), Some((1, 0.5)), &mut nodes),
        )?;
        a.dispatch_kernel(NDRange::new(1), visit::with(Unit, None, &mut nodes))?;
        let corners = nodes.read()?.iter().map(|node| node.corners.map(|corner| corner.y));
        assert_eq!(corners.collect::<Vec<_>>(), [[-3.0, 0.0], [0.0, 25.5]]);
        Ok(())
    });
}

type Four = Aligned<[f32; 4], 16>;

#[kernel]
fn double_four(kc: &KernelContext, from: &[Four], to: &mut [Four]) {
    let four = from[kc.global_id().x];
    to[kc.global_id().x] = Aligned::new(four.value.map(|x| x * 2.0));
}

#[test]
fn aligned_values_move_whole() {
    everywhere(|a| {
        let (from, mut to) = (a.buffer(&[1.0f32, 2.0, 3.0, 4.0, 5.0])?, a.zeros::<f32>(4)?);
        assert_error(from.slice(1..).cast::<Four>(), &["not aligned to 16"]);
        a.dispatch_kernel(
            NDRange::new(1),
            double_four::with(from.slice(..4).cast()?, to.cast_mut()?),
        )?;
        assert_eq!(to.to_vec()?, [2.0, 4.0, 6.0, 8.0]);
        Ok(())
    });
}

#[test]
fn overrides_pick_a_body_for_each_target() {
    #[device(body = portable, cpu = on_cpu, cuda = on_gpu)]
    fn place(x: u32) -> u32 {
        vec![x][0]
    }
    #[device]
    fn portable(x: u32) -> u32 {
        x + 1
    }
    #[device]
    fn on_cpu(x: u32) -> u32 {
        x + 2
    }
    #[device(only)]
    fn on_gpu(x: u32) -> u32 {
        // SAFETY: it only adds two registers.
        unsafe { trilby::ptx("add.u32 $0, $1, $2;", (x, 3u32)) }
    }
    #[kernel]
    fn ask(direct: bool, out: &mut [u32]) {
        out[0] = if direct { on_gpu(10) } else { place(10) };
    }
    everywhere(|a| {
        let run =
            |direct| output(a, 1, |out| a.dispatch_kernel(NDRange::new(1), ask::with(direct, out)));
        let machine = a.target().and_then(|target| target.machine);
        let (expected, misuse) = match (machine, &*a.name()) {
            (_, "debug:native") => (10, "`on_gpu` works only on a device"),
            (Some(Machine::Cpu), _)
            | (_, "debug:compiled" | "interpreter of variants" | "interpreter of lanes") => {
                (12, "inline PTX")
            }
            (Some(Machine::Cuda), _) => return run(false).map(|out| assert_eq!(out, [13])),
            (None, _) => (11, "inline PTX"),
        };
        assert_error(run(true), &[misuse]);
        run(false).map(|out| assert_eq!(out, [expected]))
    });
}

#[test]
fn a_struct_of_buffers_may_hide_its_lifetime() {
    #[derive(Buffers, DeviceType)]
    struct Row<'a> {
        values: &'a [u32],
    }
    #[kernel]
    fn last(row: Row, out: &mut [u32]) {
        out[0] = row.values[row.values.len() - 1];
    }
    everywhere(|a| {
        let (values, mut out) = (a.buffer(&[3, 5])?, a.zeros(1)?);
        a.dispatch_kernel(NDRange::new(1), last::with(RowBuffers { values: &values }, &mut out))?;
        assert_eq!(out.to_vec()?, [5]);
        Ok(())
    });
}
