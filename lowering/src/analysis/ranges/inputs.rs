//! The numbers that a dispatch gives a kernel: its arguments, their lengths, and the fields of its structs.

use std::ops::RangeInclusive;

use smallvec::SmallVec;
use trilby_ir::*;

use crate::analysis::places;

/// How deep the arithmetic on inputs is followed.
const DEPTH: u32 = 12;

/// What is known of a dispatch, or with drifts of many.
#[derive(Clone, Debug)]
pub struct Given {
    /// The size of its range, which is not empty.
    pub global_size: [u64; 3],
    /// For each parameter: an integer's bits, or a buffer's length.
    pub numbers: SmallVec<[u64; 12]>,
    /// For each parameter: whether it is a buffer that starts at a multiple of `VECTOR_BYTES`.
    pub aligned: SmallVec<[bool; 16]>,
    /// For each parameter: the bytes of an array or a struct. Those that are left out count as unknown.
    pub aggregates: Vec<Vec<u8>>,
    /// The ways in which the numbers may differ from these. Each is independent of the others.
    pub drifts: Vec<Drift>,
}

/// A direction in which the numbers of dispatches change together, as a range does with the lengths of its buffers.
#[derive(Clone, Debug)]
pub struct Drift {
    /// How many steps they may take.
    pub(crate) times: RangeInclusive<i64>,
    /// What a step adds to the number of groups along each axis.
    pub(crate) counts: [i64; 3],
    /// What it adds to each input that it changes.
    pub(crate) inputs: Vec<(Input, i64)>,
}

impl Given {
    /// How many work-items there are.
    #[inline]
    pub fn items(&self) -> u128 {
        self.global_size.iter().fold(1, |all: u128, &size| all.saturating_mul(size.into()))
    }
}

impl Drift {
    pub(crate) fn step(&self, input: Input) -> i64 {
        self.inputs.iter().find(|it| it.0 == input).map_or(0, |it| it.1)
    }
}

/// Where a dispatch has an integer of the kernel's. Each begins with the position of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Input {
    Argument(usize),
    Length(usize),
    /// At this offset in an array or a struct.
    Field(usize, u64, Scalar),
}

impl Input {
    /// The input that `value` is.
    pub fn of(function: &Function, value: Value) -> Option<Self> {
        let scalar =
            function.ty(value).as_scalar().filter(|it| it.is_integer() && it.bits() <= 64)?;
        let position = |value| function.params().iter().position(|&param| param == value);
        let Some(op) = function.definition(value) else {
            return position(value).map(Self::Argument);
        };
        match op.kind {
            OpKind::Len => position(op.operands[0]).map(Self::Length),
            OpKind::Load => {
                let (whole, offset) = places::constant_part(function, op.operands[0]);
                Some(Self::Field(places::aggregate_argument(function, whole)?, offset, scalar))
            }
            _ => None,
        }
    }

    /// The inputs that `value` is computed from, if it depends on nothing else.
    pub fn behind(function: &Function, value: Value) -> Option<SmallVec<[Self; 2]>> {
        let (mut found, mut pending) = (SmallVec::new(), vec![(value, 0)]);
        let mut seen = SmallVec::<[Value; 16]>::new();
        while let Some((value, depth)) = pending.pop() {
            if seen.contains(&value) {
                continue;
            }
            seen.push(value);
            if let Some(input) = Self::of(function, value) {
                found.push(input);
                continue;
            }
            use OpKind::*;
            let op = function.definition(value).filter(|_| depth < DEPTH)?;
            matches!(op.kind, Const(_) | Unary(_) | Binary(_) | Compare(_) | Cast | Select)
                .then(|| pending.extend(op.operands.iter().map(|&operand| (operand, depth + 1))))?;
        }
        Some(found)
    }

    /// Whether it is no length.
    pub fn is_number(self) -> bool {
        !matches!(self, Self::Length(_))
    }

    /// Its bits, if it is a field and its argument has these `bytes`.
    pub fn field_in(self, bytes: &[u8]) -> Option<u64> {
        let Self::Field(_, offset, scalar) = self else { return None };
        places::read(bytes, offset, scalar).map(|bits| bits as u64)
    }

    /// Its bits, if they are the same in all the `given` dispatches.
    pub fn fixed(self, given: &Given) -> Option<u64> {
        self.bits(given).filter(|_| given.drifts.iter().all(|drift| drift.step(self) == 0))
    }

    /// Its bits in a dispatch, before any drift.
    #[inline]
    pub fn bits(self, given: &Given) -> Option<u64> {
        match self {
            Self::Argument(position) | Self::Length(position) => Some(given.numbers[position]),
            Self::Field(position, ..) => self.field_in(given.aggregates.get(position)?),
        }
    }
}
