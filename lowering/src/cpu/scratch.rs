//! The one block of memory that holds a host entry's variables and group memory, since a thread's
//! stack may be too small.

use trilby_ir::Type;

/// Vectors that do not straddle cache lines are quicker.
const CACHE_LINE: u64 = 64;

/// How large the block is so far, and how it must be aligned.
#[derive(Clone, Copy, Debug)]
pub struct Scratch {
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub align: u64,
}

impl Scratch {
    /// A block that holds nothing.
    pub const EMPTY: Self = Self { size: 0, align: CACHE_LINE };

    /// Makes room for a `ty`, and gives where that starts.
    pub fn reserve(&mut self, ty: &Type) -> u64 {
        let align = ty.align().max(if ty.size() >= CACHE_LINE { CACHE_LINE } else { 1 });
        let start = self.size.next_multiple_of(align);
        *self = Self { size: start + ty.size(), align: self.align.max(align) };
        start
    }
}
