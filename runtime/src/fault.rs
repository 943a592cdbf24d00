//! The failure of a work-item.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use trilby_ir::{Check, Location};
use trilby_lowering::entry::FaultRecord;

use crate::Kernel;

/// What kind of thing a work-item did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// An index or a range was out of bounds.
    OutOfBounds,
    /// An integer was divided by zero, or `MIN` by -1.
    Division,
    /// It panicked, or an assertion failed.
    Panic,
    /// It did not reach a barrier that others of its group reached, or the reverse.
    DivergentBarrier,
    /// It did not reach a warp operation that others of its warp reached, or the reverse.
    DivergentWarp,
    /// It read group memory that nothing had written.
    Uninitialised,
    /// It and another work-item accessed the same memory in no defined order, and one of them wrote.
    Race,
    /// It loops for ever, and no work-item that has started will end that.
    Deadlock,
    /// It was still running when the accelerator's time limit had passed.
    TimeLimit,
}

#[doc(hidden)]
impl From<&Check> for FaultKind {
    fn from(check: &Check) -> Self {
        match check {
            Check::Index | Check::Range => Self::OutOfBounds,
            Check::DivisionByZero | Check::DivisionOverflow => Self::Division,
            Check::DivergentBarrier => Self::DivergentBarrier,
            Check::DivergentWarp => Self::DivergentWarp,
            Check::TimeLimit => Self::TimeLimit,
            Check::Panic(_) => Self::Panic,
        }
    }
}

/// A work-item's failure, which ended its dispatch.
#[derive(Clone)]
pub struct Fault(Arc<Details>, Arc<AtomicU64>);

impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Fault {}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fault").field(&self.0).finish()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: FaultKind,
    message: String,
    kernel: String,
    location: Location,
    work_item: [u64; 3],
    /// Lines that show the source and give advice.
    explanation: Option<String>,
}

impl Fault {
    #[doc(hidden)]
    pub fn new(
        kernel: &Kernel,
        kind: FaultKind,
        message: String,
        location: Location,
        work_item: [u64; 3],
    ) -> Self {
        let (kernel, location) = match trilby_lowering::member_at(&location) {
            Some((member, place)) if let Some(member) = kernel.members().get(member) => {
                (member.name().into(), place)
            }
            _ => (kernel.name().into(), location),
        };
        Self(
            Arc::new(Details { kind, message, kernel, location, work_item, explanation: None }),
            Arc::default(),
        )
    }

    /// How often a buffer or a queue has given this fault or a copy of it.
    #[doc(hidden)]
    pub fn deliveries(&self) -> u64 {
        self.1.load(Relaxed)
    }

    pub(crate) fn count_delivery(&self) {
        self.1.fetch_add(1, Relaxed);
    }

    #[doc(hidden)]
    #[must_use]
    pub fn explained(mut self, explanation: String) -> Self {
        Arc::make_mut(&mut self.0).explanation = Some(explanation);
        self
    }

    #[doc(hidden)]
    pub fn recorded(kernel: &Kernel, record: FaultRecord) -> Self {
        let FaultRecord { check, location, work_item, details } = record;
        Self::new(kernel, (&check).into(), check.message(&details), location, work_item)
    }

    /// That of a work-item which finds that the kernel's time limit has passed.
    #[doc(hidden)]
    pub fn overdue(kernel: &Kernel, location: Location, work_item: [u64; 3]) -> Self {
        let limit = kernel.options().time_limit.unwrap_or_default().as_nanos() as u64;
        Self::new(
            kernel,
            FaultKind::TimeLimit,
            Check::TimeLimit.message(&[limit]),
            location,
            work_item,
        )
    }

    /// What kind of fault it is.
    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    /// What happened, with the values involved.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The name of the kernel.
    pub fn kernel(&self) -> &str {
        &self.0.kernel
    }

    /// The source file where it happened, which may be a helper's.
    pub fn file(&self) -> &str {
        self.0.location.file()
    }

    /// The line in that file.
    pub fn line(&self) -> u32 {
        self.0.location.line()
    }

    /// The global id of the work-item: x, y and z. If several failed, it is any one of them.
    pub fn work_item(&self) -> [usize; 3] {
        self.0.work_item.map(|id| id as usize)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, kernel, location, work_item: [x, y, z], .. } = &*self.0;
        write!(f, "{location}: {message}, in work-item ({x}, {y}, {z}) of kernel `{kernel}`")?;
        location.chain().skip(1).try_for_each(|call| write!(f, "\n  called from {call}"))?;
        self.0.explanation.iter().try_for_each(|lines| write!(f, "\n{lines}"))
    }
}

impl std::error::Error for Fault {}
