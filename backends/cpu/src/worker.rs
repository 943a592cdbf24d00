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

pub(crate) struct Worker {
    memory: Memory,
}

impl Worker {
    pub fn new(program: &Program<Code>, group_bytes: u64) -> Result<Self> {
        // A dispatch may come from another thread-local's destructor.
        let mut worker = Self { memory: KEPT.try_with(Cell::take).unwrap_or_default() };
        worker.fit(program, group_bytes).map(|()| worker)
    }

    /// Makes room for `program`, and for the group memory that its dispatch adds.
    pub fn fit(
        &mut self,
        Program { code, entry, .. }: &Program<Code>,
        group_bytes: u64,
    ) -> Result<()> {
        self.memory.scratch.fit(code.scratch.size, code.scratch.align)?;
        self.memory.added.fit(group_bytes, entry.added_align)
    }

    /// Calls the entry once.
    ///
    /// # Safety
    /// The `slots` must be from a launch of `code`, and it must have been fitted to that and to the launch's call.
    pub unsafe fn run(&mut self, code: &Code, slots: &[Bits]) {
        let Memory { scratch, added } = &mut self.memory;
        // SAFETY: the slots follow the entry's parameters, the call lends the buffers, and both memories
        // are large enough and aligned. Every access that safe code makes is checked. Work-items
        // that race do so in machine code, which gives them unspecified values and nothing worse.
        unsafe { (code.function)(slots.as_ptr(), scratch.start(), added.start()) }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.memory.scratch.capacity() + self.memory.added.capacity() <= MAX_KEPT_BYTES {
            _ = KEPT.try_with(|kept| kept.set(std::mem::take(&mut self.memory)));
        }
    }
}
