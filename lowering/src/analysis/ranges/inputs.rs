//! The numbers that a dispatch gives a kernel: its arguments, their lengths, and the fields of its structs.

use smallvec::SmallVec;
use trilby_ir::*;

use crate::analysis::places;

/// How deep the arithmetic on inputs is followed.
const DEPTH: u32 = 12;

/// What is known of a dispatch.
#[derive(Clone, Debug)]
pub struct Given {
    /// The size of its range, which is not empty.
    pub global_size: [u64; 3],
    /// For each parameter: an integer's bits, or a buffer's length.
    pub numbers: Vec<u64>,
    /// For each parameter: whether it is a buffer that starts at a multiple of `VECTOR_BYTES`.
    pub aligned: Vec<bool>,
    /// For each parameter: the bytes of an array or a struct. Those that are left out count as unknown.
    pub aggregates: Vec<Vec<u8>>,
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

    /// Its bits, if it is a field of the argument at `position`, which has these `bytes`.
    pub fn field_of(self, position: usize, bytes: &[u8]) -> Option<u64> {
        let Self::Field(own, offset, scalar) = self else { return None };
        (own == position).then(|| places::read(bytes, offset, scalar))?.map(|bits| bits as u64)
    }

    /// Its bits in a dispatch.
    pub fn bits(self, given: &Given) -> Option<u64> {
        match self {
            Self::Argument(position) | Self::Length(position) => Some(given.numbers[position]),
            Self::Field(position, ..) => self.field_of(position, given.aggregates.get(position)?),
        }
    }
}
