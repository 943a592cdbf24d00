//! Random kernels that are well typed, end, and have no race, each with a dispatch.
//!
//! A kernel draws on a random subset of the kinds of statement and of the types, since one rare op
//! keeps a whole kernel from a pass. What it computes goes into a *digest* that each work-item
//! stores at its end.

mod control;
mod indices;
mod memory;
mod numbers;
mod special;
mod teams;
mod tensors;
mod together;

use cranelift_entity::PrimaryMap;
use trilby_ir::*;

use crate::{Case, case::Dispatch, choices::Choices};

type Statement = fn(&mut Generator<'_>);

/// What a kernel needs for a kind of statement.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Together {
    Nothing,
    Groups,
    Warps,
    Teams,
}

/// Each kind of statement, with the kernels that may have it and its weight among the others.
const STATEMENTS: [(Statement, Together, usize); 26] = {
    use Together::*;
    [
        (|g| g.arithmetic(), Nothing, 6),
        (|g| g.chain(), Nothing, 8),
        (|g| g.read_input(), Nothing, 3),
        (|g| g.guarded_read(), Nothing, 2),
        (|g| g.update(), Nothing, 4),
        (|g| g.lone_write(), Nothing, 1),
        (|g| g.copy(), Nothing, 1),
        (|g| g.pass_reference(), Nothing, 2),
        (|g| g.own_atomic(), Nothing, 1),
        (|g| g.common_atomic(), Nothing, 1),
        (|g| g.branch(), Nothing, 3),
        (|g| g.known_value(), Nothing, 1),
        (|g| g.counted_loop(), Nothing, 2),
        (|g| g.open_loop(), Nothing, 2),
        (|g| g.stepped_loop(), Nothing, 2),
        (|g| g.scope(), Nothing, 1),
        (|g| g.maybe_leave(), Nothing, 4),
        (|g| g.call(), Nothing, 2),
        (|g| g.oddity(), Nothing, 1),
        (|g| g.maybe_panic(), Nothing, 1),
        (|g| g.exchange(), Groups, 3),
        (|g| g.group_atomic(), Groups, 1),
        (|g| g.maybe_diverge(), Groups, 1),
        (|g| g.warp_op(), Warps, 4),
        (|g| g.tensor_op(), Warps, 3),
        (|g| g.team_product(), Teams, 6),
    ]
};

/// How deep bodies and calls nest.
const MAX_DEPTH: u32 = 4;

struct Generator<'c> {
    choices: &'c mut Choices,
    statements: Vec<Statement>,
    scalars: Vec<Scalar>,
    together: Together,
    /// Whether it does things that are likely to fault.
    is_reckless: bool,
    dispatch: Dispatch,
    /// The device functions so far.
    helpers: PrimaryMap<FunctionId, Function>,
    /// Those that any work-item can call alone, with numbers alone.
    reusable: Vec<FunctionId>,
    frame: Frame,
    /// The group memory for a team's products, once there is one.
    tiles: Option<[Value; 2]>,
    /// How many more statements are wanted.
    budget: u64,
    depth: u32,
    line: u32,
}

/// The function that is being written, and what is in scope there.
struct Frame {
    function: Function,
    block: Block,
    /// The ops that will come before all others.
    prologue: Block,
    digest: Value,
    numbers: Vec<Number>,
    places: Vec<Place>,
    labels: Vec<Label>,
    /// Whether all work-items of a group come here together, and whether they entered together.
    is_converged: bool,
    began_converged: bool,
    /// The kernel's buffer of digests.
    digests: Option<Value>,
}

#[derive(Clone, Copy)]
struct Number {
    value: Value,
    /// Whether it is the same throughout a group.
    is_uniform: bool,
    /// If it is a `u64` that is known to be small: the greatest that it can be.
    most: Option<u64>,
}

/// A reference or a slice, whose contents are set and which no other work-item writes.
#[derive(Clone, Copy)]
struct Place {
    value: Value,
    is_writable: bool,
    /// Whether it is surely in a buffer or in group memory, as an atomic access must be.
    is_outside: bool,
}

#[derive(Clone, Copy)]
struct Label {
    body: Block,
    repeats: bool,
    /// Whether a group must leave it together.
    is_converged: bool,
}

pub(crate) fn case(choices: &mut Choices) -> Case {
    let together = {
        use Together::*;
        if choices.rarely(24) { Teams } else { choices.pick(&[Nothing, Nothing, Groups, Warps]) }
    };
    let (dispatch, thinning) = (dispatch(choices, together), choices.pick(&[2, 2, 4, 8]));
    let mut statements = vec![STATEMENTS[0].0];
    for (statement, needs, weight) in STATEMENTS {
        if !choices.rarely(thinning) && needs <= together {
            statements.extend(vec![statement; weight]);
        }
    }
    let mut scalars = vec![Scalar::U64];
    scalars.extend((0..choices.below(6)).map(|_| choices.pick(Scalar::ALL)));
    let (is_reckless, budget) = (choices.rarely(3), choices.pick(&[3, 5, 8, 8, 12, 12, 16, 36]));
    let mut generator = Generator {
        choices,
        statements,
        scalars,
        together,
        is_reckless,
        dispatch,
        helpers: PrimaryMap::new(),
        reusable: Vec::new(),
        frame: Frame::new(FunctionKind::Kernel, together > Together::Nothing),
        tiles: None,
        budget,
        depth: 0,
        line: 1,
    };
    generator.begin();
    generator.block();
    if together == Together::Teams && generator.group_size() == 3 * WARPGROUP_SIZE {
        generator.roles();
    }
    generator.finish();
    let Generator { mut helpers, frame, dispatch, .. } = generator;
    helpers.push(frame.into_function());
    Case { module: Module { stage: Stage::OpTree, functions: helpers }, dispatch }
}

fn dispatch(choices: &mut Choices, together: Together) -> Dispatch {
    let local: &[[usize; 3]] = match together {
        Together::Nothing => {
            &[[1, 1, 1], [3, 1, 1], [4, 1, 1], [16, 1, 1], [37, 1, 1], [64, 1, 1], [7, 2, 2]]
        }
        Together::Groups => {
            &[[2, 1, 1], [16, 1, 1], [8, 4, 1], [5, 3, 1], [37, 1, 1], [1, 6, 1], [3, 2, 2]]
        }
        Together::Warps => &[[32, 1, 1], [64, 1, 1], [16, 2, 1], [24, 4, 1], [1, 32, 1], [4, 4, 2]],
        Together::Teams => &[[128, 1, 1], [128, 1, 1], [16, 8, 1], [32, 4, 2], [384, 1, 1]],
    };
    let (local, count) = (choices.pick(local), choices.pick(&[[1, 1, 1], [2, 1, 1], [1, 2, 1]]));
    let mut global = [0, 1, 2].map(|axis| local[axis] * count[axis]);
    // Only so many work-items share a GPU's threads, and only such buffers are prefetched.
    if together == Together::Nothing && choices.rarely(64) {
        global = choices.pick(&[[1 << 19, 1, 1], [(1 << 19) + 3, 1, 1], [1030, 512, 1]]);
    }
    let local = (together > Together::Nothing).then_some(local);
    Dispatch { global, local, group_bytes: 0, seed: choices.below(1 << 32), arguments: Vec::new() }
}

impl Frame {
    fn new(kind: FunctionKind, is_converged: bool) -> Self {
        let name = if kind == FunctionKind::Kernel { "random" } else { "helper" };
        let mut function = Function::new(kind, name, Location::new("random", 1, 1));
        let digest = match kind {
            FunctionKind::Kernel => function.add_value(Type::reference(Scalar::U64)),
            _ => function.add_param(function.entry(), Type::reference(Scalar::U64)),
        };
        function.suggest_name(digest, Some("digest".into()));
        let (numbers, places, labels) = Default::default();
        let (block, prologue) = (function.entry(), function.add_body());
        Self {
            function,
            block,
            prologue,
            digest,
            numbers,
            places,
            labels,
            is_converged,
            began_converged: is_converged,
            digests: None,
        }
    }

    /// The function, with its declarations first and its prologue next.
    fn into_function(self) -> Function {
        let Self { mut function, prologue, .. } = self;
        let entry = function.entry();
        let (mut ops, rest): (Vec<Op>, Vec<Op>) =
            function[entry].ops.iter().partition(|&&op| function.effect(op) == Effect::Allocates);
        ops.extend(std::mem::take(&mut function[prologue].ops).into_iter().chain(rest));
        function[entry].ops = ops;
        function
    }
}

impl Generator<'_> {
    fn b(&mut self) -> Builder<'_> {
        let (block, location) = (self.frame.block, Location::new("random", self.line, 1));
        Builder { function: &mut self.frame.function, block, location }
    }

    fn ty(&self, value: Value) -> Type {
        self.frame.function.ty(value).clone()
    }

    fn is_kernel(&self) -> bool {
        self.frame.function.kind == FunctionKind::Kernel
    }

    fn items(&self) -> u64 {
        self.dispatch.global.iter().product::<usize>() as u64
    }

    fn group_size(&self) -> u64 {
        self.dispatch.local.iter().flatten().product::<usize>() as u64
    }

    /// The work-item's number in its group, as a `u32`.
    fn local_id(&mut self) -> Value {
        let id = self.id(Query::LocalId).value;
        self.b().cast(id, Scalar::U32)
    }

    /// One more parameter of the kernel, whose `argument` is a number's bits or a buffer's length.
    fn parameter(&mut self, name: &str, ty: Type, argument: Bits) -> Value {
        let function = &mut self.frame.function;
        let value = function.add_param(function.entry(), ty);
        function.suggest_name(value, Some(name.into()));
        self.dispatch.arguments.push(argument);
        value
    }

    fn begin(&mut self) {
        let digests = self.parameter("digests", Type::slice(Scalar::U64), self.items().into());
        let digest = self.b().variable(Scalar::U64);
        self.frame.function.suggest_name(digest, Some("digest".into()));
        (self.frame.digest, self.frame.digests) = (digest, Some(digests));
        self.at_start(|g| {
            let zero = g.b().u64(0);
            g.b().store(digest, zero);
        });
        let id = self.id(Query::GlobalId);
        self.frame.numbers.push(id);
    }

    /// Returns from the function.
    fn finish(&mut self) {
        if let Some(digests) = self.frame.digests {
            let (id, digest) = (self.id(Query::GlobalId).value, self.frame.digest);
            let b = &mut self.b();
            let (place, digest) = (b.index(digests, id, Bounds::Checked), b.load(digest));
            b.store(place, digest);
        }
        let returns = self.frame.function.returns.clone();
        let result = |ty: &Type| self.operand(ty.as_scalar().expect("helpers give numbers")).value;
        let results: Vec<Value> = returns.iter().map(result).collect();
        self.b().ret(&results);
    }

    /// Statements, for as long as the budget lasts at the top, and a few further in.
    fn block(&mut self) {
        loop {
            let (start, is_top, budget) = (self.choices.position, self.depth == 0, self.budget);
            let wish = |random: &mut fastrand::Rng| budget > 0 && (is_top || random.u8(..4) > 0);
            if self.choices.with(2, |random| wish(random).into()) == 0 {
                return;
            }
            (self.budget, self.line) = (budget.saturating_sub(1), self.line + 1);
            self.choices.pick(&self.statements)(self);
            self.choices.spans.push(start..self.choices.position);
        }
    }

    /// Writes into `body`, which a group enters together only if it `is_uniform`.
    fn inside(&mut self, body: Block, is_uniform: bool, write: impl FnOnce(&mut Self)) {
        let frame = &mut self.frame;
        let outer = (frame.block, frame.is_converged, frame.numbers.len(), frame.places.len());
        (frame.block, frame.is_converged) = (body, frame.is_converged && is_uniform);
        self.depth += 1;
        write(self);
        self.depth -= 1;
        let frame = &mut self.frame;
        (frame.block, frame.is_converged) = (outer.0, outer.1);
        frame.numbers.truncate(outer.2);
        frame.places.truncate(outer.3);
    }

    /// Writes into the prologue, where nothing is in scope.
    fn at_start<R>(&mut self, write: impl FnOnce(&mut Self) -> R) -> R {
        let block = std::mem::replace(&mut self.frame.block, self.frame.prologue);
        let numbers = std::mem::take(&mut self.frame.numbers);
        let result = write(self);
        (self.frame.block, self.frame.numbers) = (block, numbers);
        result
    }
}
