//! What can go wrong in a work-item, and the words for it.

use std::{sync::Arc, time::Duration};

/// The reason that a `check` op gives when its condition is false.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// An index is out of bounds. Details: the index and the length.
    Index,
    /// A sub-slice is out of bounds. Details: its start, its end and the length.
    Range,
    /// An integer `/` or `%` has a zero divisor.
    DivisionByZero,
    /// An integer `/` or `%` was given `MIN` and -1.
    DivisionOverflow,
    /// Some of a group's work-items did not reach a barrier.
    DivergentBarrier,
    /// Some of a warp's lanes did not reach a warp operation.
    DivergentWarp,
    /// The kernel has run for too long. Details: the limit in nanoseconds.
    TimeLimit,
    /// The kernel panicked with this message.
    Panic(Arc<str>),
}

impl Check {
    /// What it is to reach inline PTX anywhere but on the GPU.
    pub fn misplaced_ptx() -> Self {
        Self::Panic(
            "inline PTX runs only on the GPU; put it in a `#[device(cuda = …)]` override".into(),
        )
    }

    /// What it is to reach a tensor op on a machine that lacks it.
    pub fn missing_hardware() -> Self {
        Self::Panic("this machine has no such tensor instruction".into())
    }

    /// What it is to reach an `unreachable` op.
    pub fn unreachable() -> Self {
        Self::Panic("entered unreachable code".into())
    }

    /// The most details that any reason has.
    pub const MAX_DETAILS: usize = 3;

    /// The reasons that are spelled by their keyword alone.
    pub(crate) const PLAIN: [Self; 7] = [
        Self::Index,
        Self::Range,
        Self::DivisionByZero,
        Self::DivisionOverflow,
        Self::DivergentBarrier,
        Self::DivergentWarp,
        Self::TimeLimit,
    ];

    pub(crate) fn keyword(&self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Range => "range",
            Self::DivisionByZero => "division_by_zero",
            Self::DivisionOverflow => "division_overflow",
            Self::DivergentBarrier => "divergent_barrier",
            Self::DivergentWarp => "divergent_warp",
            Self::TimeLimit => "time_limit",
            Self::Panic(_) => "panic",
        }
    }

    /// How many `u64` operands follow the condition.
    pub fn detail_count(&self) -> usize {
        match self {
            Self::TimeLimit => 1,
            Self::Index => 2,
            Self::Range => 3,
            Self::DivisionByZero
            | Self::DivisionOverflow
            | Self::DivergentBarrier
            | Self::DivergentWarp
            | Self::Panic(_) => 0,
        }
    }

    /// The message for the user, given the values of the details.
    pub fn message(&self, details: &[u64]) -> String {
        match self {
            Self::Index => format!(
                "index out of bounds: the length is {} but the index is {}",
                details[1], details[0]
            ),
            Self::Range => format!(
                "range out of bounds: the length is {} but the range is {}..{}",
                details[2], details[0], details[1]
            ),
            Self::DivisionByZero => "division by zero".into(),
            Self::DivisionOverflow => "division overflow: the least integer divided by -1".into(),
            Self::DivergentBarrier => {
                "divergent barrier: not every work-item of the group reaches it".into()
            }
            Self::DivergentWarp => {
                "divergent warp operation: not every lane of the warp or team reaches it".into()
            }
            Self::TimeLimit => {
                format!(
                    "still running after the time limit of {:?}",
                    Duration::from_nanos(details[0])
                )
            }
            Self::Panic(message) => format!("panic: {message}"),
        }
    }
}
