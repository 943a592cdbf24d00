//! The code that would suit some dispatches best, which may not exist yet.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use trilby_lowering::Facts;

use crate::{Job, Mutex, Urgency};

/// A variant is made once its dispatches have spent this long in other code.
const WORTH: Duration = Duration::from_micros(250);

/// Why code is compiled, as the trace gives it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reason {
    First,
    Sizes,
    Span,
    Traits,
    Overflow,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::First => "code for any dispatch",
            Self::Sizes => "a variant for these sizes",
            Self::Span => "a variant for sizes that keep changing",
            Self::Traits => "a variant for new sizes that have not been analysed",
            Self::Overflow => "code for the dispatches that none of its many variants suits",
        }
    }
}

pub(crate) struct Wish<T> {
    pub facts: Facts,
    pub reason: Reason,
    pub code: OnceLock<Arc<T>>,
    /// It is held while the code is compiled.
    pub making: Mutex<()>,
    /// Whether compiling has failed, and would again.
    pub is_vain: AtomicBool,
    /// The best of the other variants that suits, and how many there were.
    pub stand_in: Mutex<(usize, Option<Arc<T>>)>,
    /// What compiles it in the background.
    pub job: OnceLock<Arc<Job>>,
    spent_nanoseconds: AtomicU64,
}

impl<T> Wish<T> {
    pub fn new(facts: Facts, reason: Reason) -> Arc<Self> {
        let (code, making, is_vain, stand_in, job, spent_nanoseconds) = Default::default();
        Arc::new(Self { facts, reason, code, making, is_vain, stand_in, job, spent_nanoseconds })
    }

    /// Notes the `time` that a dispatch has spent in other code, and tells whether this is then on its way.
    pub fn spend(&self, time: Duration) -> bool {
        let time = time.min(WORTH).as_nanos() as u64;
        let spent = self.spent_nanoseconds.fetch_add(time, Relaxed) + time;
        Duration::from_nanos(spent) >= WORTH && self.start(Urgency::InTurn)
    }

    /// Has another thread compile it, and tells whether one can.
    pub fn start(&self, urgency: Urgency) -> bool {
        self.job.get().map(|job| job.start(urgency)).is_some()
    }
}
