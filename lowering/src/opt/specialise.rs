//! Run-time specialisation: makes a variant of a kernel for the dispatches of which some facts are true.
//!
//! Every fact is about the kernel as it was written, so a variant is right for any dispatch that
//! has at least its facts. It computes the same and faults the same: only checks that pass are gone.

use trilby_ir::{stage::Ssa, *};

use crate::{
    Execution, Grid, Target, TensorMap,
    analysis::ranges::{FEW, Given, Input, Plan, Reach, SMALL},
    opt::{narrow::Size, pins::Pins},
    pipeline,
    rewrite::{self, Outcome},
};

/// The alignment that lets a GPU move 128 bits at once.
pub const VECTOR_BYTES: u64 = 16;

/// The fewest work-items for which a GPU has threads to spare, so that one may run several.
const MANY_ITEMS: u128 = 1 << 19;

/// A buffer of this size does not fit the caches of one core.
const LARGE_BYTES: u64 = 2 << 20;

/// The sizes of rows that make a difference to a CPU's lanes. Each one more means more variants.
const ROW_MULTIPLES: [u32; 2] = [16, 64];
const ROW_LIMITS: [u32; 2] = [2, 8];
/// In a row of this length, few of even the widest gangs are at an end.
const LONG_ROW: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fact {
    /// A comparison's outcome.
    Is(Value, bool),
    /// This check passes.
    Needless(Op),
    /// This integer fits 31 bits.
    Small(Value),
    /// This integer fits a `u32`.
    Word(Value),
    /// The quotient that goes with this remainder is at most so much.
    Quotient(Value, u8),
    /// An input is a multiple of this power of two.
    Multiple(Input, u8),
    /// An input that scales an index is 1, as a stride mostly is.
    One(Input),
    /// An input has these bits.
    Pin(Input, u64),
    /// The buffer at this position starts at a multiple of [`VECTOR_BYTES`].
    Aligned(usize),
    /// The ids are small, also those of threads that overhang the range.
    SmallRange,
    /// There are [`MANY_ITEMS`], in rows that several may share a thread along.
    ManyItems,
    /// The size along this axis is 1.
    Flat(usize),
    /// One launch covers the range, however it is cut into groups.
    OneLaunch,
    /// The size along x is a multiple of this.
    RowMultiple(u32),
    /// The size along x is at most this.
    RowLimit(u32),
    /// There are several rows, and each is shorter than [`LONG_ROW`].
    ShortRows,
    /// The buffer at this position would not fit a cache.
    Large(usize),
    /// TMA copies can read the matrix that this op asks about.
    Mappable(Op),
}

/// What is true of a dispatch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts(Vec<Fact>);

impl Facts {
    /// Whether code for `other` is right for a dispatch that has these facts.
    pub fn include(&self, other: &Self) -> bool {
        other.0.iter().all(|fact| self.has(*fact))
    }

    /// How many facts there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Forgets the value of each input that `other` does not have with that value. An input that has changed once is
    /// likely to change again.
    pub fn keep_pins_of(&mut self, other: &Self) {
        self.0.retain(|&fact| !matches!(fact, Fact::Pin(..)) || other.has(fact));
    }

    pub(crate) fn pin(&self, input: Input) -> Option<u64> {
        match self.0.get(self.0.partition_point(|&fact| fact < Fact::Pin(input, 0)))? {
            &Fact::Pin(own, bits) if own == input => Some(bits),
            _ => None,
        }
    }

    pub(crate) fn size(&self, value: Value) -> Size {
        match [Fact::Small(value), Fact::Word(value)].map(|fact| self.has(fact)) {
            [true, _] => Size::Small,
            [_, true] => Size::Word,
            _ => Size::Any,
        }
    }

    pub(crate) fn quotient(&self, remainder: Value) -> Option<u8> {
        (0..=FEW).find(|&most| self.has(Fact::Quotient(remainder, most)))
    }

    pub(crate) fn has(&self, fact: Fact) -> bool {
        self.0.binary_search(&fact).is_ok()
    }
}

/// A kernel for one target and some facts.
#[derive(Clone, Debug)]
pub struct Variant {
    /// Its code, whose checks are explicit.
    pub ssa: Staged<Ssa>,
    /// The size of its groups, if it can see them.
    pub local: Option<[u64; 3]>,
    /// How long its code may run.
    pub time_limit: Option<std::time::Duration>,
    pub(crate) target: Target,
    /// The values and ops that these facts name are those of the analysed function, not of `ssa`.
    facts: Facts,
    /// The matrices that its TMA copies name.
    pub(crate) maps: Vec<TensorMap>,
}

/// What a variant knows of a buffer, once pointers are mapped.
pub(crate) struct MappedBuffer {
    pub pointer: Value,
    pub len: Value,
    pub element_bytes: u64,
    /// Whether it starts at a multiple of [`VECTOR_BYTES`].
    pub is_aligned: bool,
    /// Whether it would not fit a cache.
    pub is_large: bool,
}

/// A kernel that is ready to be analysed at each dispatch.
pub struct Specialiser {
    function: Function,
    plan: Plan,
    /// The inputs that the facts can depend on, each with whether it is multiplied.
    inputs: Vec<(Input, bool)>,
    /// For each parameter: whether they can depend on its value or length.
    is_read: Vec<bool>,
    pins: Pins,
    target: Target,
    local: Option<[u64; 3]>,
}

impl Specialiser {
    /// Prepares the kernel `ssa` for `target`, and groups of size `local` if the kernel can see them.
    pub fn new(ssa: &Staged<Ssa>, target: &Target, local: Option<[u64; 3]>) -> Self {
        let function = pipeline::for_analysis(ssa, target);
        let plan = Plan::new(&function);
        let input = |value| Some((Input::of(&function, value)?, plan.factors.contains(value)));
        let mut inputs = Vec::from_iter(plan.relevant.iter().filter_map(input));
        let pins = Pins::new(&function);
        inputs.extend(pins.inputs().map(|input| (input, false)));
        inputs.sort_unstable_by_key(|&(input, is_factor)| (input, !is_factor));
        inputs.dedup_by_key(|it| it.0);
        let mut is_read =
            Vec::from_iter(function.params().iter().map(|&param| plan.relevant.contains(param)));
        for (input, _) in &inputs {
            if let Input::Argument(position) | Input::Length(position) = *input {
                is_read[position] = true;
            }
        }
        Self { pins, inputs, is_read, plan, function, target: *target, local }
    }

    /// Whether the facts can depend on which buffers are aligned.
    #[inline]
    pub fn depends_on_alignment(&self) -> bool {
        self.target.as_grid().is_some()
    }

    /// Whether the facts can depend on the value or length of the argument at `position`.
    #[inline]
    pub fn depends_on(&self, position: usize) -> bool {
        self.is_read[position]
    }

    /// The fields that the facts can depend on, in the array or struct at `position` that has these `bytes`.
    pub fn fields(&self, position: usize, bytes: &[u8]) -> impl Iterator<Item = u64> {
        self.inputs.iter().filter_map(move |(input, _)| input.field_of(position, bytes))
    }

    /// The kernel as it is analysed, with explicit checks and only this machine's overrides.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// What the work-items of one dispatch can reach of each argument.
    pub fn reaches(&self, given: &Given) -> Vec<Reach> {
        let _span = tracing::debug_span!("pass", name = "ranges").entered();
        self.plan.reaches(&self.function, self.local, given)
    }

    /// What is true of one dispatch, or of all if none is `given`.
    pub fn facts(&self, given: Option<&Given>) -> Facts {
        let _span = tracing::debug_span!("pass", name = "ranges").entered();
        let mut facts = match (&self.target.execution, given) {
            (Execution::Grid(grid), Some(given)) => self.grid_facts(grid, given),
            (Execution::Threads(Some(_)), Some(given)) => self.lane_facts(given),
            (Execution::Threads(None), _) | (_, None) => Vec::new(),
        };
        let ranges = self.plan.analyse(&self.function, self.local, given);
        if let Some(given) = given {
            let is_one = |&&(input, is_factor): &&(Input, bool)| {
                is_factor && input.is_number() && input.bits(given) == Some(1)
            };
            facts.extend(self.inputs.iter().filter(is_one).map(|&(input, _)| Fact::One(input)));
            let pins = self.pins.chosen(given, &ranges).into_iter();
            facts.extend(pins.filter_map(|input| Some(Fact::Pin(input, input.bits(given)?))));
        }
        for (remainder, least) in ranges.quotients {
            facts.extend((least..=FEW).map(|most| Fact::Quotient(remainder, most)));
        }
        facts.extend(ranges.decided.into_iter().map(|(value, truth)| Fact::Is(value, truth)));
        facts.extend(ranges.needless.into_iter().map(Fact::Needless));
        if self.target.scalars.register_bits < 64 {
            facts.extend(ranges.small.into_iter().map(Fact::Small));
            facts.extend(ranges.words.into_iter().map(Fact::Word));
        }
        facts.sort_unstable();
        facts.dedup();
        Facts(facts)
    }

    /// The facts that give a GPU wide accesses, TMA copies and cheap ids.
    fn grid_facts(&self, grid: &Grid, given: &Given) -> Vec<Fact> {
        let aligned = given.aligned.iter().enumerate().filter(|it| *it.1);
        let mut facts = Vec::from_iter(aligned.map(|(position, _)| Fact::Aligned(position)));
        for &(input, _) in self.inputs.iter().filter(|it| it.0.is_number()) {
            // So many elements of 4 bytes or of 1 fill a wide access.
            let divides = |&factor: &u8| {
                input.bits(given).is_some_and(|bits| bits.is_multiple_of(factor.into()))
            };
            facts.extend(
                [4, 16].into_iter().filter(divides).map(|factor| Fact::Multiple(input, factor)),
            );
        }
        let is_mappable = |&&op: &&Op| {
            let map = || TensorMap::of(&self.function, &self.function[op].operands, 1);
            self.function[op].kind == PipeOp::IsMappable.into()
                && map().is_some_and(|map| map.is_valid(given))
        };
        let ops = self.function.layout.iter().flat_map(|&block| &self.function[block].ops);
        facts.extend(ops.filter(is_mappable).map(|&op| Fact::Mappable(op)));
        let sizes = given.global_size;
        // A group may overhang the range by all but one of its 1024 threads.
        facts.extend(sizes.iter().all(|&size| size <= SMALL - 1024).then_some(Fact::SmallRange));
        facts.extend([1, 2].into_iter().filter(|&axis| sizes[axis] == 1).map(Fact::Flat));
        facts.extend(grid.fits(sizes).then_some(Fact::OneLaunch));
        let items: u128 = sizes.iter().map(|&size| u128::from(size)).product();
        // With four work-items to a thread, a shorter row would not fill a warp.
        facts.extend(
            (items >= MANY_ITEMS && sizes[0] >= 128 && self.local.is_none())
                .then_some(Fact::ManyItems),
        );
        facts
    }

    /// The facts that choose the size of a gang, and the buffers to prefetch.
    fn lane_facts(&self, given: &Given) -> Vec<Fact> {
        let (mut facts, [row, height, _]) = (Vec::new(), given.global_size);
        if self.local.is_none() {
            let multiples =
                ROW_MULTIPLES.into_iter().filter(|&factor| row.is_multiple_of(factor.into()));
            facts.extend(multiples.map(Fact::RowMultiple));
            facts.extend((row < LONG_ROW && height > 1).then_some(Fact::ShortRows));
            facts.extend(
                ROW_LIMITS.into_iter().filter(|&limit| row <= limit.into()).map(Fact::RowLimit),
            );
        }
        for (position, &param) in self.function.params().iter().enumerate() {
            if let Type::Slice(element) = self.function.ty(param)
                && self.depends_on(position)
                && given.numbers[position].saturating_mul(element.size()) >= LARGE_BYTES
            {
                facts.push(Fact::Large(position));
            }
        }
        facts
    }

    /// The kernel for the dispatches that have these facts.
    pub fn variant(&self, facts: &Facts) -> Variant {
        let (ssa, maps) = pipeline::specialised(self.function.clone(), facts);
        let (local, target) = (self.local, self.target);
        Variant { ssa, local, time_limit: None, target, facts: facts.clone(), maps }
    }
}

impl Variant {
    /// Whether it has a check left that could fail.
    pub fn may_fault(&self) -> bool {
        let function = self.ssa.entry();
        function.all_ops().into_iter().any(|op| matches!(function[op].kind, OpKind::Check(_)))
    }

    /// Whether it was made for `fact`, which must name no value and no op.
    pub(crate) fn has(&self, fact: Fact) -> bool {
        self.facts.has(fact)
    }

    /// What the size along x is known to be a multiple of.
    pub(crate) fn row_multiple(&self) -> u32 {
        ROW_MULTIPLES.into_iter().rfind(|&n| self.has(Fact::RowMultiple(n))).unwrap_or(1)
    }

    /// What the size along x is known not to exceed.
    pub(crate) fn row_limit(&self) -> u32 {
        ROW_LIMITS.into_iter().find(|&n| self.has(Fact::RowLimit(n))).unwrap_or(u32::MAX)
    }

    /// For each parameter: whether it is a buffer that starts at a multiple of [`VECTOR_BYTES`].
    pub(crate) fn aligned(&self) -> Vec<bool> {
        (0..self.ssa.entry().params().len()).map(|at| self.has(Fact::Aligned(at))).collect()
    }

    /// Its buffers among the parameters of `mapped`, which was made from it.
    pub(crate) fn buffers(&self, mapped: &Function) -> Vec<MappedBuffer> {
        let (kernel, mut params) = (self.ssa.entry(), mapped.params().iter().copied());
        let buffer = |(position, &param): (usize, &Value)| {
            let (pointer, Type::Slice(element)) = (params.next()?, kernel.ty(param)) else {
                return None;
            };
            Some(MappedBuffer {
                pointer,
                len: params.next()?,
                element_bytes: element.size(),
                is_aligned: self.has(Fact::Aligned(position)),
                is_large: self.has(Fact::Large(position)),
            })
        };
        kernel.params().iter().enumerate().filter_map(buffer).collect()
    }

    /// The variant without the checks of bounds and divisions that are left, to measure their cost.
    /// Its code is sound only if none of them would fail.
    #[must_use]
    pub fn without_checks(self) -> Self {
        let mut function = self.ssa.entry().clone();
        rewrite::each_op(&mut function, |b, op| match &b.function[op].kind {
            OpKind::Check(check) if !matches!(check, Check::Panic(_)) => Outcome::Drop,
            _ => Outcome::Keep,
        });
        Self { ssa: Staged::from_pass(crate::optimised(function)), ..self }
    }
}
