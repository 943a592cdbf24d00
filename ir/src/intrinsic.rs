//! The ops that lowering adds to a GPU's launch entry, and that a code generator spells in its device's language.

use std::fmt;

/// What an `intrinsic` op does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// The device's time in nanoseconds, as a `u64`.
    Clock,
    /// `(address)`: the offset in group memory of a `u64` address, which may be generic or that offset already.
    GroupOffset,
    /// Waits for the work-item's small asynchronous copies.
    WaitForCopies,
    /// A step in keeping track of the TMA copies that a work-item has in flight on one array of mbarriers.
    ///
    /// The state is the generator's, and has two bits for each mbarrier. Variables would give each way out of a
    /// producer's loop a block of its own. NVIDIA's assembler then no longer takes the loop for uniform, which costs
    /// small products 8%.
    Track {
        /// What happens.
        step: TrackStep,
        /// Which array, from 0.
        array: u32,
        /// The width of its state: 32 or 64.
        bits: u32,
    },
}

keywords! {
    /// A step of [`Intrinsic::Track`]. The operands are `u32` offsets in group memory.
    TrackStep {
        /// `(array)`: nothing is in flight yet. It stands in the entry block.
        Begin = "begin";
        /// `(array, mbarrier)`: the mbarrier is set up anew.
        Init = "init";
        /// `(array, mbarrier)`: the work-item starts a copy on it.
        Copy = "copy";
        /// `(array, mbarrier)`: the work-item arrives at it.
        Arrive = "arrive";
        /// Waits for all the copies.
        Wait = "wait";
    }
}

impl fmt::Display for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clock => f.write_str("clock"),
            Self::GroupOffset => f.write_str("group_offset"),
            Self::WaitForCopies => f.write_str("wait_for_copies"),
            Self::Track { step, array, bits } => write!(f, "track {step} {array} {bits}"),
        }
    }
}
