//! Random kernels whose work-items part and meet in every way, and that have no race.

use fastrand::Rng;
use trilby_ir::{stage::OpTree, *};

/// The elements of `out` for each work-item. Its first ones are counters that all share.
pub const OWN: u64 = 8;
pub const COUNTERS: u64 = 4;

const TYPES: [Scalar; 12] = {
    use Scalar::*;
    [U64, U64, U64, U32, U32, I32, I64, U8, I16, F32, F32, F64]
};

/// What the work-items may do together.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Together {
    Nothing,
    Barriers,
    Warps,
}

struct Generator<'f> {
    b: Builder<'f>,
    rng: Rng,
    together: Together,
    /// The numbers in scope, and the references to numbers that are the work-item's own.
    pool: Vec<Value>,
    places: Vec<Value>,
    /// The bodies that can be left, each with its fuel if it repeats.
    labels: Vec<(Block, Option<Value>)>,
    /// Whether all work-items of the group come here together.
    is_converged: bool,
    /// The work-item's number in the range and in its group, and how many each has.
    id: [Value; 2],
    count: [Value; 2],
    memory: Memory,
}

#[derive(Clone, Copy)]
struct Memory {
    data: Value,
    out: Value,
    digest: Value,
    private: [Value; 2],
    shared: Option<Value>,
}

/// It takes two `u64`, an `i32`, and two slices of `u64`: `data` and `out`.
pub fn generate(seed: u64, together: Together) -> Staged<OpTree> {
    let mut function = Function::new(FunctionKind::Kernel, "random", Location::new("random", 1, 1));
    let entry = function.entry();
    let mut pool = [Scalar::U64, Scalar::U64, Scalar::I32]
        .map(|ty| function.add_param(entry, ty.into()))
        .to_vec();
    let [data, out] = [(); 2].map(|()| function.add_param(entry, Type::slice(Scalar::U64)));
    let mut b = Builder::new(&mut function);
    let mut number = |id, size| {
        let [x, y, width, height] =
            [(id, Axis::X), (id, Axis::Y), (size, Axis::X), (size, Axis::Y)]
                .map(|(query, axis)| b.query(query, axis));
        let row = b.binary(BinaryOp::Mul, y, width);
        let own = b.binary(BinaryOp::Add, row, x);
        pool.extend([y, x, own, x]);
        (own, b.binary(BinaryOp::Mul, width, height))
    };
    let global = number(Query::GlobalId, Query::GlobalSize);
    let local = if together > Together::Nothing {
        number(Query::LocalId, Query::GroupSize)
    } else {
        global
    };
    let shared = (together > Together::Nothing).then(|| b.shared(Type::array(Scalar::U64, 128)));
    let (digest, private) = (
        b.variable(Scalar::U64),
        [Scalar::U64, Scalar::U32].map(|ty| b.variable(Type::array(ty, 4))),
    );
    b.store(digest, global.0);
    for (array, position) in private.into_iter().flat_map(|array| (0..4).map(move |n| (array, n))) {
        let position = b.u64(position);
        let element = b.index(array, position, Bounds::Checked);
        let first = b.cast(position, b.ty(element).pointee().and_then(Type::as_scalar).unwrap());
        b.store(element, first);
    }
    let mut generator = Generator {
        b,
        rng: Rng::with_seed(seed),
        together,
        pool,
        places: Vec::new(),
        labels: Vec::new(),
        is_converged: true,
        id: [global.0, local.0],
        count: [global.1, local.1],
        memory: Memory { data, out, digest, private, shared },
    };
    generator.statements(2 + u32::from(seed.is_multiple_of(4)));
    generator.statements(1);
    generator.finish();
    Staged::verify(Module::with_entry(Stage::OpTree, function)).unwrap()
}

impl Generator<'_> {
    fn statements(&mut self, depth: u32) {
        let outer = (self.pool.len(), self.places.len());
        for _ in 0..self.rng.u32(2..6) {
            self.b.location = Location::new("random", self.b.location.line() + 1, 1);
            let ty = self.rng.choice(TYPES).unwrap();
            match self.rng.u32(..if depth > 0 { 20 } else { 13 }) {
                0..4 => self.arithmetic(ty),
                4 | 5 => self.read_data(),
                6..9 => self.update_own(),
                9 => self.count_up(),
                10 if self.is_converged => self.meet(),
                10..13 => self.maybe_leave(ty),
                13 => self.meet(),
                14..17 => self.branch(ty, depth),
                _ => self.repeat(ty, depth),
            }
        }
        self.pool.truncate(outer.0);
        self.places.truncate(outer.1);
    }

    fn operand(&mut self, ty: Scalar) -> Value {
        let recent = self.pool.len().saturating_sub(if self.rng.bool() { 3 } else { 99 });
        let value = match self.rng.u32(..8) {
            0 => self.b.u64(self.rng.u64(..6)),
            1 => self.b.u64(
                self.rng.choice([u64::MAX, 1 << 31, 1 << 53, 8, 15, 16, 32, 48, 255]).unwrap(),
            ),
            _ => self.pool[self.rng.usize(recent..self.pool.len())],
        };
        self.b.cast(value, ty)
    }

    fn arithmetic(&mut self, ty: Scalar) {
        use BinaryOp::*;
        let ops = [Add, Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max];
        let op = self.rng.choice(ops).filter(|op| op.domain().contains(ty)).unwrap_or(Add);
        let (a, mut b) = (self.operand(ty), self.operand(ty));
        if ty.is_integer() && matches!(op, Div | Rem) && self.rng.u32(..10) > 0 {
            b = self.b.binary_with(Max, b, 1);
        }
        let value = match (self.rng.u32(..8), *self.rng.choice(UnaryOp::ALL).unwrap()) {
            (0, op) if op.domain().contains(ty) => self.b.unary(op, a),
            (1, _) => {
                let condition = self.condition(ty);
                self.b.select(condition, a, b)
            }
            _ => self.b.binary(op, a, b),
        };
        self.note(value);
    }

    /// A float counts as the integer that it is cast to, since a NaN may have any bits.
    fn note(&mut self, value: Value) {
        let (old, wide) = (self.b.load(self.memory.digest), self.b.cast(value, Scalar::I64));
        let (scaled, wide) =
            (self.b.binary_with(BinaryOp::Mul, old, 0x9e37_79b9), self.b.cast(wide, Scalar::U64));
        let new = self.b.binary(BinaryOp::Add, scaled, wide);
        self.b.store(self.memory.digest, new);
        self.pool.push(value);
    }

    fn inside(&mut self, body: Block, is_uniform: bool, build: impl FnOnce(&mut Self)) {
        let outer = (self.b.block, self.is_converged, self.pool.len(), self.places.len());
        (self.b.block, self.is_converged) = (body, self.is_converged && is_uniform);
        build(self);
        (self.b.block, self.is_converged) = (outer.0, outer.1);
        self.pool.truncate(outer.2);
        self.places.truncate(outer.3);
    }

    /// One to three neighbouring elements. Few are left unguarded.
    fn read_data(&mut self) {
        let (index, data, count) =
            (self.operand(Scalar::U64), self.memory.data, self.rng.u128(1..4));
        let (index, len) = (self.b.binary_with(BinaryOp::Mul, index, count), self.b.len(data));
        let (end, always) =
            (self.b.binary_with(BinaryOp::Sub, len, 2), self.b.constant(Scalar::Bool, 1));
        let within =
            if self.rng.u32(..24) > 0 { self.b.compare(CompareOp::Lt, index, end) } else { always };
        let [then, _] = self.b.nest(OpKind::If, &[within]);
        self.inside(then, false, |this| {
            for next in 0..count {
                let index = this.b.binary_with(BinaryOp::Add, index, next);
                let element = this.b.index(data, index, Bounds::Checked);
                let element = this.b.load(element);
                this.note(element);
            }
        });
    }

    /// An element of the first half of the work-item's part of `out`, which lies in one piece, or of
    /// the second half, which lies in rows.
    fn own_element(&mut self, number: u64) -> Value {
        let (b, [id, _], [count, _], half) = (&mut self.b, self.id, self.count, OWN / 2);
        let (start, within) = match number < half {
            true => (b.binary_with(BinaryOp::Mul, id, half.into()), b.u64(number)),
            false => (b.binary_with(BinaryOp::Mul, count, number.into()), id),
        };
        let index = b.binary(BinaryOp::Add, start, within);
        let index = b.binary_with(BinaryOp::Add, index, COUNTERS.into());
        b.index(self.memory.out, index, Bounds::Checked)
    }

    fn place(&mut self) -> Value {
        match self.rng.usize(..8) {
            array @ 0..2 => {
                let index = self.operand(Scalar::U64);
                let index = self.b.binary_with(BinaryOp::And, index, 3);
                self.b.index(self.memory.private[array], index, Bounds::Checked)
            }
            2 if let [.., a, b] = self.places[..]
                && self.b.ty(a) == self.b.ty(b) =>
            {
                let condition = self.condition(Scalar::U32);
                self.b.select(condition, a, b)
            }
            3 if !self.places.is_empty() => *self.rng.choice(&self.places).unwrap(),
            _ => {
                let number = self.rng.u64(1..OWN);
                self.own_element(number)
            }
        }
    }

    fn update_own(&mut self) {
        for _ in 0..self.rng.u32(1..4) {
            let place = self.place();
            self.places.push(place);
            if self.rng.bool() {
                let old = self.b.load(place);
                self.note(old);
            }
            let new = self.operand(self.b.ty(place).pointee().and_then(Type::as_scalar).unwrap());
            self.b.store(place, new);
        }
    }

    fn count_up(&mut self) {
        let [index, amount] = [(); 2].map(|()| self.operand(Scalar::U64));
        let index = self.b.binary_with(BinaryOp::Rem, index, COUNTERS.into());
        let counter = self.b.index(self.memory.out, index, Bounds::Checked);
        self.b.value(
            OpKind::Atomic(AtomicOp::Add, Ordering::Relaxed),
            &[counter, amount],
            Scalar::U64,
        );
    }

    fn meet(&mut self) {
        let Some(shared) = self.memory.shared.filter(|_| self.is_converged) else { return };
        let [value, other] = [(); 2].map(|()| self.operand(Scalar::U64));
        let received = match self.rng.u32(..if self.together == Together::Warps { 4 } else { 1 }) {
            0 => {
                let other = self.b.binary(BinaryOp::Rem, other, self.count[1]);
                let [own, theirs] =
                    [self.id[1], other].map(|at| self.b.index(shared, at, Bounds::Checked));
                self.b.store(own, value);
                self.b.effect(OpKind::Barrier, &[]);
                let received = self.b.load(theirs);
                self.b.effect(OpKind::Barrier, &[]);
                received
            }
            1 => {
                let vote = self.condition(Scalar::U32);
                self.b.value(OpKind::Warp(WarpOp::Ballot), &[vote], Scalar::U32)
            }
            kind => {
                let lane = self.b.binary_with(BinaryOp::And, self.id[1], 31);
                let partner = self.b.binary_with(BinaryOp::Xor, lane, self.rng.u128(..32));
                let operands = [value, if kind == 2 { partner } else { other }]
                    .map(|x| self.b.cast(x, Scalar::U32));
                self.b.value(OpKind::Warp(WarpOp::Shuffle), &operands, Scalar::U32)
            }
        };
        self.note(received);
    }

    fn condition(&mut self, ty: Scalar) -> Value {
        let (a, b) = (self.operand(ty), self.operand(ty));
        self.b.compare(*self.rng.choice(CompareOp::ALL).unwrap(), a, b)
    }

    fn maybe_leave(&mut self, ty: Scalar) {
        let (condition, label) = (self.condition(ty), self.rng.choice(&self.labels).copied());
        let [then, _] = self.b.nest(OpKind::If, &[condition]);
        self.inside(then, false, |this| match (this.rng.u32(..24), label) {
            (0, _) => {
                let never = this.b.constant(Scalar::Bool, 0);
                this.b.check(Check::Panic("at random".into()), never, &[]);
                this.b.effect(OpKind::Unreachable, &[]);
            }
            (1..4, _) if this.together == Together::Nothing => this.finish(),
            (4..12, Some((body, Some(fuel)))) => {
                this.burn(body, fuel);
                this.b.effect(OpKind::Continue(body), &[]);
            }
            (_, Some((body, _))) => this.b.effect(OpKind::Break(body), &[]),
            _ => this.arithmetic(ty),
        });
    }

    fn finish(&mut self) {
        let (place, digest) = (self.own_element(0), self.b.load(self.memory.digest));
        self.b.store(place, digest);
        self.b.ret(&[]);
    }

    fn branch(&mut self, ty: Scalar, depth: u32) {
        let is_uniform = self.rng.u32(..4) == 0;
        let condition = match is_uniform {
            true => self.b.compare(CompareOp::Lt, self.pool[0], self.pool[1]),
            false => self.condition(ty),
        };
        let merged = self.b.variable(ty);
        for body in self.b.nest::<2>(OpKind::If, &[condition]) {
            self.inside(body, is_uniform, |this| {
                this.statements(depth - 1);
                let value = this.operand(ty);
                this.b.store(merged, value);
            });
        }
        let merged = self.b.load(merged);
        self.note(merged);
    }

    /// A scope, or a loop of a few rounds that carries a value. All leave together, or each at will.
    fn repeat(&mut self, ty: Scalar, depth: u32) {
        let (is_uniform, repeats) =
            (self.is_converged && self.rng.u32(..3) == 0, self.rng.u32(..5) > 0);
        let (carried, fuel) = (self.b.variable(ty), self.b.variable(Scalar::U64));
        let (start, rounds) = (
            self.operand(ty),
            if is_uniform || self.rng.bool() { self.pool[0] } else { self.operand(Scalar::U64) },
        );
        let rounds = self.b.binary_with(BinaryOp::And, rounds, 3);
        self.b.store(carried, start);
        self.b.store(fuel, rounds);
        let [body] = self.b.nest(if repeats { OpKind::Loop } else { OpKind::Scope }, &[]);
        self.labels.extend((!is_uniform).then_some((body, repeats.then_some(fuel))));
        self.inside(body, is_uniform, |this| {
            let (current, left) = (this.b.load(carried), this.b.load(fuel));
            this.pool.extend([left, current]);
            this.statements(depth - 1);
            let step = this.operand(ty);
            let next = this.b.binary(BinaryOp::Add, current, step);
            this.b.store(carried, next);
            this.burn(body, fuel);
        });
        self.labels.pop_if(|_| !is_uniform);
        let last = self.b.load(if self.rng.bool() { carried } else { fuel });
        self.note(last);
    }

    /// Leaves `body` if no fuel is left, and else uses some.
    fn burn(&mut self, body: Block, fuel: Value) {
        let left = self.b.load(fuel);
        let is_empty = self.b.compare_with(CompareOp::Eq, left, 0);
        let [then, _] = self.b.nest(OpKind::If, &[is_empty]);
        self.b.within(then, |b| b.effect(OpKind::Break(body), &[]));
        let left = self.b.binary_with(BinaryOp::Sub, left, 1);
        self.b.store(fuel, left);
    }
}
