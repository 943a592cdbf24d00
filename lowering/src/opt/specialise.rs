//! Makes a variant of a kernel for the dispatches of which some facts are true.
//!
//! Every fact is about the kernel as it was written, so a variant is right for any dispatch that
//! has at least its facts. It computes the same and faults the same: only checks that pass are gone.

use rustc_hash::FxHashMap;
use trilby_ir::{stage::Ssa, *};

use crate::{
    analysis::ranges::{Given, Plan, Reach, SMALL},
    gpu::{
        coarsen,
        grid::MAX_GRID,
        tensor_maps::{self, TensorMap},
    },
    legalize::capabilities,
    opt::narrow,
    opt::unroll::{self, Goal},
    rewrite::{self, Outcome},
    stages::checks,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    /// A comparison's outcome.
    Is(Value, bool),
    Needless(Op),
    Small(Value),
    /// An argument is a multiple of this power of two.
    Multiple(Value, u8),
    /// An argument that scales an index is 1, as a stride mostly is.
    One(Value),
    /// The buffer at this position starts at a multiple of [`VECTOR_BYTES`].
    Aligned(usize),
    /// The ids are small, also those of threads that overhang the range.
    SmallRange,
    ManyItems,
    /// The size along this axis is 1.
    Flat(usize),
    /// One launch covers the range, however it is cut into groups.
    OneLaunch,
    /// The size along x is a multiple of this.
    RowMultiple(u32),
    /// The size along x is at most this.
    RowLimit(u32),
    /// This buffer would not fit a cache.
    Large(Value),
    /// TMA copies can read the matrix that this op asks about.
    Mappable(Op),
}

/// What is true of a dispatch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts(Vec<Fact>);

impl Facts {
    /// Whether code for `other` is right for a dispatch that has these.
    pub fn include(&self, other: &Self) -> bool {
        other.0.iter().all(|fact| self.has(*fact))
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn has(&self, fact: Fact) -> bool {
        self.0.binary_search(&fact).is_ok()
    }
}

/// A kernel for one machine and some facts.
#[derive(Clone, Debug)]
pub struct Variant {
    /// Its code, whose checks are explicit.
    pub ssa: Staged<Ssa>,
    /// The size of its groups, if it can see them.
    pub local: Option<[u64; 3]>,
    /// For each parameter: whether it is a buffer that starts at a multiple of [`VECTOR_BYTES`].
    pub aligned: Vec<bool>,
    /// How long its code may run.
    pub time_limit: Option<std::time::Duration>,
    target: Machine,
    pub(crate) flat: [bool; 3],
    pub(crate) one_launch: bool,
    pub(crate) small_range: bool,
    many_items: bool,
    pub(crate) row_multiple: u32,
    pub(crate) row_limit: u32,
    /// For each buffer: whether it would not fit a cache.
    pub(crate) large: Vec<bool>,
    /// Those that its TMA copies name.
    pub(crate) maps: Vec<TensorMap>,
}

/// A kernel that is ready to be analysed at each dispatch.
pub struct Specialiser {
    function: Function,
    plan: Plan,
    target: Machine,
    local: Option<[u64; 3]>,
}

impl Specialiser {
    /// For `target`, and groups of size `local` if the kernel can see them.
    pub fn new(ssa: &Staged<Ssa>, target: Machine, local: Option<[u64; 3]>) -> Self {
        let mut function = ssa.entry().clone();
        pass!(capabilities(&mut function, Some(target)));
        pass!(checks(&mut function));
        let function = crate::optimised(function);
        Self { plan: Plan::new(&function), function, target, local }
    }

    /// Whether the facts can depend on the value or length of the argument at `position`.
    #[inline]
    pub fn depends_on(&self, position: usize) -> bool {
        self.plan.relevant.contains(self.function.params()[position])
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
        let mut facts = Vec::new();
        if let (Machine::Cuda, Some(given)) = (self.target, given) {
            for (position, &param) in self.function.params().iter().enumerate() {
                facts.extend(given.aligned[position].then_some(Fact::Aligned(position)));
                if self.depends_on(position)
                    && self
                        .function
                        .ty(param)
                        .as_scalar()
                        .is_some_and(|scalar| scalar.is_integer() && scalar.bits() <= 64)
                {
                    let factors = [4, 16]
                        .into_iter()
                        .filter(|&factor| given.numbers[position].is_multiple_of(factor.into()));
                    facts.extend(factors.map(|factor| Fact::Multiple(param, factor)));
                }
            }
            let is_mappable = |&&op: &&Op| {
                let map = || TensorMap::of(&self.function, &self.function[op].operands, 1);
                self.function[op].kind == PipeOp::IsMappable.into()
                    && map().is_some_and(|map| map.is_valid(given))
            };
            let ops = self.function.layout.iter().flat_map(|&block| &self.function[block].ops);
            facts.extend(ops.filter(is_mappable).map(|&op| Fact::Mappable(op)));
            let sizes = given.global_size;
            facts
                .extend(sizes.iter().all(|&size| size <= SMALL - 1024).then_some(Fact::SmallRange));
            facts.extend([1, 2].into_iter().filter(|&axis| sizes[axis] == 1).map(Fact::Flat));
            facts.extend(
                (0..3).all(|axis| sizes[axis] <= MAX_GRID[axis]).then_some(Fact::OneLaunch),
            );
            let items: u128 = sizes.iter().map(|&size| u128::from(size)).product();
            facts.extend(
                (items >= MANY_ITEMS && sizes[0] >= 128 && self.local.is_none())
                    .then_some(Fact::ManyItems),
            );
        }
        if let (Machine::Cpu, None, Some(&Given { global_size: [row, ..], .. })) =
            (self.target, self.local, given)
        {
            let multiples =
                ROW_MULTIPLES.into_iter().filter(|&factor| row.is_multiple_of(factor.into()));
            facts.extend(multiples.map(Fact::RowMultiple));
            facts.extend(
                ROW_LIMITS.into_iter().filter(|&limit| row <= limit.into()).map(Fact::RowLimit),
            );
        }
        if let (Machine::Cpu, Some(given)) = (self.target, given) {
            for (position, &param) in self.function.params().iter().enumerate() {
                if let Type::Slice(element) = self.function.ty(param)
                    && self.depends_on(position)
                    && given.numbers[position].saturating_mul(element.size()) >= LARGE_BYTES
                {
                    facts.push(Fact::Large(param));
                }
            }
        }
        for (&param, &number) in
            self.function.params().iter().zip(given.map_or(&[][..], |given| &given.numbers))
        {
            facts.extend(
                (number == 1 && self.plan.factors.contains(param)).then_some(Fact::One(param)),
            );
        }
        let ranges = self.plan.analyse(&self.function, self.local, given);
        facts.extend(ranges.decided.into_iter().map(|(value, truth)| Fact::Is(value, truth)));
        facts.extend(ranges.needless.into_iter().map(Fact::Needless));
        // A CPU's arithmetic is as quick in 64 bits.
        facts.extend(
            ranges.small.into_iter().filter(|_| self.target == Machine::Cuda).map(Fact::Small),
        );
        facts.sort_unstable();
        Facts(facts)
    }

    /// The kernel for the dispatches that have these facts.
    pub fn variant(&self, facts: &Facts) -> Variant {
        let mut function = self.function.clone();
        rewrite::each_op(&mut function, |b, op| {
            if facts.has(Fact::Needless(op)) {
                return Outcome::Drop;
            }
            if facts.has(Fact::Mappable(op)) {
                let has = OpKind::Tensor(TensorOp::Has(MatrixUnit::Tma));
                return Outcome::Replace(b.value(has, &[], Type::BOOL));
            }
            let result = b.function[op].results.first().copied();
            let truth = [false, true]
                .into_iter()
                .find(|&truth| result.is_some_and(|result| facts.has(Fact::Is(result, truth))));
            truth.map_or(Outcome::Keep, |truth| {
                Outcome::Replace(b.constant(Scalar::Bool, truth.into()))
            })
        });
        let maps = tensor_maps::number(&mut function);
        pass!(narrow(&mut function, &|value| facts.has(Fact::Small(value))));
        show_arguments(&mut function, facts);
        let buffers =
            function.params().iter().filter(|&&param| matches!(function.ty(param), Type::Slice(_)));
        Variant {
            maps,
            time_limit: None,
            large: buffers.map(|&param| facts.has(Fact::Large(param))).collect(),
            aligned: (0..function.params().len())
                .map(|position| facts.has(Fact::Aligned(position)))
                .collect(),
            ssa: Staged::from_pass(crate::optimised(function)),
            local: self.local,
            target: self.target,
            flat: [0, 1, 2].map(|axis| facts.has(Fact::Flat(axis))),
            one_launch: facts.has(Fact::OneLaunch),
            small_range: facts.has(Fact::SmallRange),
            many_items: facts.has(Fact::ManyItems),
            row_multiple: ROW_MULTIPLES
                .into_iter()
                .rfind(|&n| facts.has(Fact::RowMultiple(n)))
                .unwrap_or(1),
            row_limit: ROW_LIMITS
                .into_iter()
                .find(|&n| facts.has(Fact::RowLimit(n)))
                .unwrap_or(u32::MAX),
        }
    }
}

impl Variant {
    /// Whether it has a check left that could fail.
    pub fn may_fault(&self) -> bool {
        let function = self.ssa.entry();
        function.all_ops().into_iter().any(|op| matches!(function[op].kind, OpKind::Check(_)))
    }

    /// The variant for a GPU of this compute capability, if that makes a difference.
    pub(crate) fn for_capability(&self, capability: u32) -> Option<Self> {
        let mut function = self.ssa.entry().clone();
        capabilities::for_gpu(&mut function, capability)
            .then(|| Self { ssa: Staged::from_pass(crate::optimised(function)), ..self.clone() })
    }

    /// Its code with the loops unrolled that should be.
    pub fn unrolled(&self) -> Staged<Ssa> {
        self.unrolled_for(if self.target == Machine::Cuda { Goal::Gpu } else { Goal::Scalars })
    }

    pub(crate) fn unrolled_for(&self, goal: Goal) -> Staged<Ssa> {
        Staged::from_pass(pass!(= unroll(self.ssa.entry().clone(), goal)))
    }

    /// As [`Self::unrolled`], with the number of work-items along x that each thread runs. That is
    /// `width` wherever it can be, or else what is likely to be quickest. Its global id along x is the
    /// thread's, and threads past the last that is needed do nothing.
    pub fn coarsened(&self, width: Option<u64>) -> (Staged<Ssa>, u64) {
        let (plain, _span) =
            (self.unrolled(), tracing::debug_span!("pass", name = "coarsen").entered());
        let is_wanted = self.local.is_none() && (self.many_items || width.is_some());
        let coarse = is_wanted.then(|| coarsen::Candidate::new(plain.entry())).flatten().and_then(
            |candidate| {
                let width = width.or_else(|| candidate.best_width(&self.aligned))?;
                let scalar = if self.small_range { Scalar::U32 } else { Scalar::U64 };
                Some((Staged::from_pass(candidate.build(width, scalar)), width))
            },
        );
        coarse.unwrap_or((plain, 1))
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

/// Lets later passes know which arguments are 1, and which have their low bits clear.
fn show_arguments(function: &mut Function, facts: &Facts) {
    let entry = function.entry();
    let rest = std::mem::take(&mut function[entry].ops);
    let (params, mut b) = (function.params().to_vec(), Builder::new(function));
    let mut masked = FxHashMap::default();
    for param in params {
        if facts.has(Fact::One(param)) {
            masked.insert(param, b.constant(b.function.scalar(param), 1));
        } else if let Some(factor) =
            [16, 4].into_iter().find(|&factor| facts.has(Fact::Multiple(param, factor)))
        {
            masked.insert(param, b.binary_with(BinaryOp::And, param, !Bits::from(factor - 1)));
        }
    }
    let masks = std::mem::replace(&mut function[entry].ops, rest);
    function.replace_uses(&masked);
    function[entry].ops.splice(0..0, masks);
}
