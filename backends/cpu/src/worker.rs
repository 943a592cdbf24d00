//! One thread's parameters and memory for a dispatch.

use std::cell::Cell;

use trilby_ir::Bits;
use trilby_runtime::{Error, Result};

use crate::code::Code;

/// The most memory that a thread keeps for its next dispatch.
const MAX_KEPT_BYTES: usize = 1 << 20;

thread_local! {
    static KEPT: Cell<Memory> = Cell::default();
}

#[derive(Default)]
struct Memory {
    slots: Vec<Bits>,
    scratch: Room,
    added: Room,
}

pub(crate) struct Worker(Memory);

impl Worker {
    pub fn new(code: &Code, group_bytes: u64) -> Result<Self> {
        // A dispatch may come from another thread-local's destructor.
        let mut memory = KEPT.try_with(Cell::take).unwrap_or_default();
        memory.scratch.fit(code.scratch.size, code.scratch.align)?;
        memory.added.fit(group_bytes, code.added_align)?;
        Ok(Self(memory))
    }

    /// Takes the parameters that all work-items have in common.
    pub fn load(&mut self, common: &[Bits]) {
        self.0.slots.clear();
        self.0.slots.extend(common.iter().chain(&[0; 4]));
    }

    /// Runs the work-items that the last four parameters describe.
    pub fn run(&mut self, code: &Code, part: [u64; 4]) {
        let Memory { slots, scratch, added } = &mut self.0;
        *slots.last_chunk_mut().expect("there are slots for the part") = part.map(Bits::from);
        // SAFETY: the slots follow the entry's parameters, the call lends the buffers, and both rooms
        // are large enough and aligned. Every access that safe code makes is checked. Work-items
        // that race do so in machine code, which gives them unspecified values and nothing worse.
        unsafe { (code.function)(slots.as_ptr(), scratch.start(), added.start()) }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.0.scratch.bytes.len() + self.0.added.bytes.len() <= MAX_KEPT_BYTES {
            _ = KEPT.try_with(|kept| kept.set(std::mem::take(&mut self.0)));
        }
    }
}

/// Memory of any alignment.
#[derive(Default)]
pub(crate) struct Room {
    bytes: Vec<u8>,
    offset: usize,
}

impl Room {
    /// A copy of `bytes` that is aligned to `align`.
    pub fn holding(bytes: &[u8], align: u64) -> Result<Self> {
        let mut room = Self::default();
        room.fit(bytes.len() as u64, align)?;
        room.bytes[room.offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(room)
    }

    /// Makes it start at a multiple of `align`, and have at least `size` bytes from there.
    pub fn fit(&mut self, size: u64, align: u64) -> Result<()> {
        let len = (size + align) as usize;
        if self.bytes.len() < len {
            let lacking = |()| Error::out_of_memory(len as u128, "host");
            self.bytes = bytemuck::try_zeroed_vec(len).map_err(lacking)?;
        }
        self.offset = self.bytes.as_ptr().align_offset(align as usize);
        Ok(())
    }

    pub fn start(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr().wrapping_add(self.offset)
    }
}
