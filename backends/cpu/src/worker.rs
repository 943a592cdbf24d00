//! One thread's memory for a dispatch.

use std::cell::Cell;

use trilby_ir::Bits;
use trilby_runtime::{AlignedBytes, Program, Result};

use crate::code::Code;

/// The most memory that a thread keeps for its next dispatch.
const MAX_KEPT_BYTES: usize = 1 << 20;

thread_local! {
    static KEPT: Cell<Memory> = Cell::default();
}

#[derive(Default)]
struct Memory {
    scratch: AlignedBytes,
    added: AlignedBytes,
}

pub(crate) struct Worker<'c> {
    code: &'c Code,
    memory: Memory,
}

impl<'c> Worker<'c> {
    pub fn new(Program { code, entry, .. }: &'c Program<Code>, group_bytes: u64) -> Result<Self> {
        // A dispatch may come from another thread-local's destructor.
        let mut memory = KEPT.try_with(Cell::take).unwrap_or_default();
        memory.scratch.fit(code.scratch.size, code.scratch.align)?;
        memory.added.fit(group_bytes, entry.added_align)?;
        Ok(Self { code, memory })
    }

    /// Calls the entry once.
    ///
    /// # Safety
    /// The `slots` must be from a launch of its program, for the call whose group memory it was made with.
    pub unsafe fn run(&mut self, slots: &[Bits]) {
        let Memory { scratch, added } = &mut self.memory;
        // SAFETY: the slots follow the entry's parameters, the call lends the buffers, and both memories
        // are large enough and aligned. Every access that safe code makes is checked. Work-items
        // that race do so in machine code, which gives them unspecified values and nothing worse.
        unsafe { (self.code.function)(slots.as_ptr(), scratch.start(), added.start()) }
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if self.memory.scratch.capacity() + self.memory.added.capacity() <= MAX_KEPT_BYTES {
            _ = KEPT.try_with(|kept| kept.set(std::mem::take(&mut self.memory)));
        }
    }
}
