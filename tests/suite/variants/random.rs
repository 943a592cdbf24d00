//! Random kernels full of index arithmetic. Each variant must give the interpreter's own result or
//! fault, and the interpreter checks all that a variant takes as known.

use fastrand::Rng;
use trilby::{backend::KernelCall, prelude::*};
use trilby_ir::{stage::OpTree, *};
use trilby_lowering::Specialiser;

const TYPES: [Scalar; 7] = {
    use Scalar::*;
    [U64, U64, U64, U32, I32, I64, U8]
};

/// Supplies the parameters, and tells which buffers are read and written.
#[kernel]
fn shell(kc: &KernelContext, _a: u64, _b: u64, _c: i32, data: &[u64], out: &mut [u64]) {
    out[kc.local_id().x] = data[0];
}

struct Generator<'f> {
    b: Builder<'f>,
    rng: Rng,
    /// The integers in scope.
    pool: Vec<Value>,
    slices: Vec<Value>,
    digest: Value,
}

/// Every other kernel cannot see its groups.
fn generate(seed: u64) -> Staged<OpTree> {
    let mut function = Function::new(FunctionKind::Kernel, "random", Location::new("random", 1, 1));
    let entry = function.entry();
    let mut pool = [Scalar::U64, Scalar::U64, Scalar::I32]
        .map(|ty| function.add_param(entry, ty.into()))
        .to_vec();
    let [data, out] = [(); 2].map(|()| function.add_param(entry, Type::slice(Scalar::U64)));
    let mut b = Builder::new(&mut function);
    let queries = Query::ALL.iter().filter(|query| seed.is_multiple_of(2) || !query.sees_groups());
    pool.extend(queries.map(|&query| b.query(query, Axis::X)));
    let (id, digest, zero) = (pool[3], b.variable(Scalar::U64), b.u64(0));
    b.store(digest, zero);
    pool.extend([b.len(data), id]);
    let mut generator =
        Generator { b, rng: Rng::with_seed(seed), pool, slices: vec![data], digest };
    generator.statements(3);
    let (b, digest) = (&mut generator.b, generator.digest);
    let (place, digest) = (b.index(out, id, Bounds::Checked), b.load(digest));
    b.store(place, digest);
    b.ret(&[]);
    Staged::verify(Module::with_entry(Stage::OpTree, function)).unwrap()
}

impl Generator<'_> {
    fn statements(&mut self, depth: u32) {
        let outer = (self.pool.len(), self.slices.len());
        for _ in 0..self.rng.u32(2..7) {
            self.b.location = Location::new("random", self.b.location.line() + 1, 1);
            let ty = self.rng.choice(TYPES).unwrap();
            match self.rng.u32(..if depth > 0 { 13 } else { 8 }) {
                0..5 => self.arithmetic(ty),
                5 | 6 => self.access(),
                7 => {
                    let (whole, start, end) =
                        (self.slice(), self.operand(Scalar::U64), self.operand(Scalar::U64));
                    let (len, start) =
                        (self.b.len(whole), self.b.binary_with(BinaryOp::And, start, 3));
                    let end = self.b.binary(BinaryOp::Add, start, end);
                    let end = self.b.binary(BinaryOp::Min, end, len);
                    self.slices.push(self.b.subslice(whole, start, end, Bounds::Checked));
                    self.pool.push(self.b.len(self.slices[self.slices.len() - 1]));
                }
                8..11 => self.branch(ty, depth),
                _ => self.repeat(ty, depth),
            }
        }
        self.pool.truncate(outer.0);
        self.slices.truncate(outer.1);
    }

    fn operand(&mut self, ty: Scalar) -> Value {
        let recent = self.pool.len().saturating_sub(if self.rng.bool() { 3 } else { 99 });
        match self.rng.u32(..12) {
            0..3 => self.b.constant(ty, self.rng.u128(..6)),
            3 => self.b.constant(
                ty,
                self.rng
                    .choice([Bits::MAX, 1 << 31, (1 << 31) - 1, 1 << 32, 1 << 63, 31, 64])
                    .unwrap(),
            ),
            _ => self.b.cast(self.pool[self.rng.usize(recent..self.pool.len())], ty),
        }
    }

    fn slice(&mut self) -> Value {
        *self.rng.choice(&self.slices).unwrap()
    }

    fn arithmetic(&mut self, ty: Scalar) {
        use BinaryOp::*;
        let op = self
            .rng
            .choice([Add, Add, Add, Sub, Sub, Mul, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max])
            .unwrap();
        let (a, mut b) = (self.operand(ty), self.operand(ty));
        if matches!(op, Div | Rem) && self.rng.u32(..8) > 0 {
            b = self.b.binary_with(Max, b, 1);
        }
        let value = match self.rng.u32(..12) {
            0 => self.b.unary(
                self.rng.choice([UnaryOp::Neg, UnaryOp::Not, UnaryOp::TrailingZeros]).unwrap(),
                a,
            ),
            1 => {
                let condition = self.condition(ty);
                self.b.select(condition, a, b)
            }
            _ => self.b.binary(op, a, b),
        };
        self.note(value);
    }

    fn note(&mut self, value: Value) {
        let (old, wide) = (self.b.load(self.digest), self.b.cast(value, Scalar::U64));
        let scaled = self.b.binary_with(BinaryOp::Mul, old, 0x9e37_79b9_7f4a_7c15);
        let new = self.b.binary(BinaryOp::Add, scaled, wide);
        self.b.store(self.digest, new);
        self.pool.push(value);
    }

    /// Most are guarded, so that most kernels get past them.
    fn access(&mut self) {
        let (slice, index) = (self.slice(), self.operand(Scalar::U64));
        let (len, outer) = (self.b.len(slice), self.b.block);
        let kind = self.rng.u32(..10);
        if kind > 1 {
            let within =
                self.b.compare(if kind == 2 { CompareOp::Le } else { CompareOp::Lt }, index, len);
            let [then, _] = self.b.nest(OpKind::If, &[within]);
            self.b.switch_to(then);
        }
        let element = self.b.index(slice, index, Bounds::Checked);
        let element = self.b.load(element);
        self.note(element);
        if std::mem::replace(&mut self.b.block, outer) != outer {
            self.pool.pop();
        }
    }

    fn condition(&mut self, ty: Scalar) -> Value {
        let (a, b) = (self.operand(ty), self.operand(ty));
        let holds = self.b.compare(*self.rng.choice(CompareOp::ALL).unwrap(), a, b);
        let Some(join) =
            self.rng.choice([Some(BinaryOp::And), Some(BinaryOp::Or), None, None, None]).unwrap()
        else {
            return holds;
        };
        let other = self.condition(ty);
        self.b.binary(join, holds, other)
    }

    fn branch(&mut self, ty: Scalar, depth: u32) {
        let (condition, merged, outer) = (self.condition(ty), self.b.variable(ty), self.b.block);
        for body in self.b.nest::<2>(OpKind::If, &[condition]) {
            self.b.switch_to(body);
            self.statements(depth - 1);
            let value = self.operand(ty);
            self.b.store(merged, value);
        }
        let merged = self.b.switch_to(outer).load(merged);
        self.note(merged);
    }

    /// A loop with a counter of any kind, and a second counter that ends it soon.
    fn repeat(&mut self, ty: Scalar, depth: u32) {
        let [start, end, step] = [(); 3].map(|()| self.operand(ty));
        let (counter, fuel, outer, known) =
            (self.b.variable(ty), self.b.variable(Scalar::U32), self.b.block, self.pool.len());
        let rounds = self.b.constant(Scalar::U32, self.rng.u128(1..6));
        self.b.store(counter, start);
        self.b.store(fuel, rounds);
        let leave_unless = |b: &mut Builder<'_>, condition, body| {
            let [_, otherwise] = b.nest(OpKind::If, &[condition]);
            b.within(otherwise, |b| b.effect(OpKind::Break(body), &[]));
        };
        let (body, current) = if self.rng.bool() {
            self.b.for_range(start, end)
        } else {
            let [body] = self.b.nest(OpKind::Loop, &[]);
            let current = self.b.switch_to(body).load(counter);
            let goes_on = self.b.compare(*self.rng.choice(CompareOp::ALL).unwrap(), current, end);
            leave_unless(&mut self.b, goes_on, body);
            (body, current)
        };
        self.b.switch_to(body);
        if let Some(times) = self.rng.choice([Some(0), Some(2), Some(3), None, None]).unwrap() {
            self.b.effect(OpKind::Unroll(times), &[]);
        }
        let other = self.b.load(counter);
        self.pool.extend([other, current]);
        self.statements(depth - 1);
        let op = self
            .rng
            .choice([BinaryOp::Add, BinaryOp::Add, BinaryOp::Sub, BinaryOp::Shr, BinaryOp::Mul])
            .unwrap();
        let (next, left) = (self.b.binary(op, other, step), self.b.load(fuel));
        let left = self.b.binary_with(BinaryOp::Sub, left, 1);
        self.b.store(counter, next);
        self.b.store(fuel, left);
        let has_fuel = self.b.compare_with(CompareOp::Gt, left, 0);
        leave_unless(&mut self.b, has_fuel, body);
        self.pool.truncate(known);
        let last = self.b.switch_to(outer).load(counter);
        self.note(last);
    }
}

/// Runs a module, or its variant, in place of the kernel.
struct Substitute(std::sync::Mutex<std::sync::mpsc::Receiver<Box<Rewrite>>>);
type Rewrite = dyn FnOnce(&KernelCall<'_>) -> Module + Send;

impl backend::Backend for Substitute {
    fn dispatch_kernel(&self, _: NDRange, call: KernelCall<'_>) -> trilby::Result<()> {
        trilby_interpreter::run_as(&call, &self.0.lock().unwrap().recv().unwrap()(&call))
    }
}

#[test]
fn a_variant_gives_the_same_result_or_the_same_fault() -> trilby::Result<()> {
    let count = std::env::var("RANDOM_KERNELS").map_or(120, |count| count.parse().unwrap());
    let (sender, receiver) = std::sync::mpsc::channel();
    let a = Accelerator::with_backend(Substitute(receiver.into()));
    let (mut faults, mut checks, mut coarse) = (0, [0, 0], 0);
    for seed in 0..count {
        let (tree, mut rng) = (generate(seed), Rng::with_seed(!seed));
        let ssa = trilby_lowering::to_ssa(&trilby_lowering::lower(&tree).unwrap());
        let mut number = || {
            if rng.u32(..5) == 0 {
                (1u64 << rng.u32(..64)).wrapping_sub(rng.u64(..3))
            } else {
                rng.u64(..13)
            }
        };
        let (x, y, z) = (number(), number(), number() as i32 ^ -i32::from(seed % 5 == 0));
        let data = a.buffer(&(0..rng.u64(..40)).map(|n| n * 7 % 11).collect::<Vec<_>>())?;
        let range = NDRange::groups(rng.usize(1..4), rng.usize(1..5));
        let run = |rewrite: Box<Rewrite>| {
            let mut out = a.zeros(12)?;
            sender.send(rewrite).unwrap();
            a.dispatch_kernel(range, shell::with(x, y, z, &data, &mut out))
                .and_then(|()| out.to_vec())
        };
        let original = Module::clone(&tree);
        let expected = run(Box::new(|_| original)).map_err(|error| error.to_string());
        faults += u64::from(expected.is_err());
        for is_given in [false, true] {
            let (ssa, (note, noted)) = (ssa.clone(), std::sync::mpsc::channel());
            let found = run(Box::new(move |call| {
                let local = call.group_size().filter(|_| seed.is_multiple_of(2));
                let specialiser = Specialiser::new(&ssa, Machine::Cuda, local);
                let facts = specialiser.facts(is_given.then(|| call.given()).as_ref());
                let variant = specialiser.variant(&facts);
                let (coarse, width) = variant.coarsened(Some(2 + seed % 3));
                note.send((variant.ssa.to_string(), width)).unwrap();
                Module::clone(&coarse)
            }));
            let (text, width) = noted.recv().unwrap();
            coarse += u64::from(width > 1);
            assert_eq!(
                found.map_err(|error| error.to_string()),
                expected,
                "seed {seed}, {x} {y} {z} {range:?}\n{:#}\n{text}",
                *tree
            );
            checks[usize::from(is_given)] += text.matches(" check ").count();
        }
    }
    assert!((count / 10..count * 3 / 4).contains(&faults), "{faults} of {count} fault");
    assert!(coarse > count / 30, "{coarse} of {count} share threads");
    assert!(checks[1] < checks[0], "a dispatch's facts remove checks: {checks:?}");
    Ok(())
}
