//! The user's own operators, also through type parameters; derived comparisons; functions as values.

use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Neg};

use trilby::{FaultKind, f16, prelude::*};

use crate::harness::{fault, like_rustc, on, without_native};

#[device]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, DeviceType)]
struct Pair<T: Float> {
    first: T,
    second: T,
}

#[device]
impl<T: Float> Add for Pair<T> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { first: self.first + other.first, second: self.second - other.second }
    }
}

#[device]
impl<T: Float> AddAssign for Pair<T> {
    fn add_assign(&mut self, other: Self) {
        self.first += other.second;
    }
}

#[device]
impl<T: Float> Neg for Pair<T> {
    type Output = Self;
    fn neg(self) -> Self {
        Self { first: self.second, second: self.first }
    }
}

#[device]
impl<T: Float> Mul<f32> for Pair<T> {
    type Output = Self;
    fn mul(self, factor: f32) -> Self {
        Self { first: self.first * factor.cast(), ..self }
    }
}

#[device]
fn mixed<T: Copy + Add<Output = T> + AddAssign + Neg<Output = T> + PartialOrd>(
    mut a: T,
    b: T,
) -> T {
    a += -b;
    if a < b { a + b } else { b + a }
}

#[device]
fn halved<T: Mul<f32, Output = T>>(x: T) -> T {
    x * 0.5
}

#[derive(DeviceType)]
struct Matrix<T, const N: usize>([[T; N]; N]);

#[device]
impl<T, const N: usize> Index<(usize, usize)> for Matrix<T, N> {
    type Output = T;
    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.0[column][row]
    }
}

#[device]
impl<T, const N: usize> IndexMut<(usize, usize)> for Matrix<T, N> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut Self::Output {
        &mut self.0[column][row]
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd, DeviceType)]
enum Token {
    End,
    Number(f32, Level),
}

#[derive(Clone, Copy, PartialEq, PartialOrd, DeviceType)]
enum Level {
    High = 5,
    Low = -2,
}

/// Every comparison, as one number.
#[device]
fn relations<T: PartialOrd + ?Sized>(a: &T, b: &T) -> u32 {
    [a == b, a != b, a < b, a <= b, a > b, a >= b]
        .iter()
        .fold(0, |bits, &holds| bits * 2 + holds as u32)
}

#[device]
fn square<T: Number>(x: T) -> T {
    x * x
}

#[device]
fn twice<T>(f: impl Fn(T) -> T, x: T) -> T {
    f(f(x))
}

#[derive(PartialEq, PartialOrd, DeviceType)]
struct Id<T>(u32, std::marker::PhantomData<T>);

like_rustc! {
    fn a_marker_takes_no_part_in_a_comparison(input: [u32] = [1, 2], out: [u32; 2]) {
        let [a, b] = [0, 1].map(|i| Id::<Level>(input[i], std::marker::PhantomData));
        (out[0], out[1]) = (relations(&a, &b), relations(&b, &b));
    }

    fn operators_work_through_type_parameters(input: [f32] = [1.5, 4.0, -2.0], out: [f32; 5]) {
        let (a, b) = (Pair { first: input[0], second: input[1] }, Pair { first: input[2], second: 7.0 });
        (out[0], out[1]) = (halved(mixed(a, b)).first, mixed(b, a).second);
        out[2] = mixed(f16::from_f32(input[0]), f16::from_f32(input[1])).to_f32();
        out[3] = halved(mixed(input[0], input[1]));
        out[4] = [a, b].contains(&b) as u8 as f32;
    }

    fn a_type_can_be_indexed(input: [usize] = [0, 1, 5], out: [usize; 3]) {
        let mut m = Matrix([[1, 2], [3, 4]]);
        m[(input[0], input[1])] += input[2];
        let view = &mut m;
        view[(1, 1)] = view[(1, 0)] * 10;
        (out[0], out[1], out[2]) = (m[(0, 1)], m.0[1][1], m[(1, 0)].max(1));
    }

    fn comparisons_go_part_by_part(input: [f32] = [1.0, 2.0, f32::NAN], out: [[u32; 7]; 81]) {
        for (k, row) in out.iter_mut().enumerate() {
            let [a, b, c, d] = [1, 3, 9, 27].map(|unit| input[k / unit % 3]);
            let level = |x: f32| if x > 1.0 { Level::High } else { Level::Low };
            let token = |x: f32, y: f32| if y.is_nan() { Token::End } else { Token::Number(x, level(y)) };
            *row = [
                relations(&Pair { first: a, second: b }, &Pair { first: c, second: d }),
                relations(&(a, [b]), &(c, [d])),
                relations(&token(a, b), &token(c, d)),
                relations(&(b > 1.0).then_some(a), &(d > 1.0).then_some(c)),
                relations(&input[..k % 4], &input[k % 2..k % 3 + 1]),
                relations(if a > 1.0 { "ab" } else { "abc" }, if c > 1.0 { "b" } else { "ab" }),
                (Pair { first: a, second: b } >= Pair { first: c, second: d }) as u32 + 2 * (token(a, b) != Token::End) as u32,
            ];
        }
    }

    fn a_function_can_be_an_argument(input: [f32] = [-3.0, 1.5, 2.0], out: [f32; 5]) {
        out[0] = input.iter().copied().map(f32::abs).fold(0.0, f32::max);
        out[1] = input.iter().copied().map(square).sum();
        out[2] = twice(square::<f32>, input[1]);
        out[3] = [4, 9, 2].into_iter().fold(input[2] as i32, std::cmp::max) as f32;
        out[4] = [input[2] as u8].map(f32::from)[0];
    }
}

#[test]
fn a_range_of_chars_never_counts_through_the_surrogates() {
    #[kernel]
    fn count(from: char, to: char, out: &mut [usize]) {
        out[0] = (from..to).count() + (from..='\u{e005}').contains(&to) as usize;
    }
    on(without_native(), |a| {
        let mut out = a.zeros(1)?;
        a.dispatch_kernel(NDRange::new(1), count::with('a', 'z', &mut out))?;
        assert_eq!(out.get(0)?, 26);
        let spanning = a.dispatch_kernel(NDRange::new(1), count::with('a', '\u{e000}', &mut out));
        assert_eq!(fault(a, spanning).kind(), FaultKind::Panic);
        Ok(())
    });
}
