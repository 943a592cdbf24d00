//! Host memory whose alignment is known only at run time.

use crate::{Error, Result};

/// Bytes of any alignment, such as an entry's variables need. They start as zeros.
#[derive(Default)]
pub struct AlignedBytes {
    bytes: Vec<u8>,
    offset: usize,
}

impl AlignedBytes {
    /// A copy of `bytes` that is aligned to `align`.
    pub(crate) fn holding(bytes: &[u8], align: u64) -> Result<Self> {
        let mut copy = Self::default();
        // A code generator may load any aggregate with the widest scalar's alignment.
        copy.fit(bytes.len() as u64, align.max(align_of::<u128>() as u64))?;
        copy.bytes[copy.offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(copy)
    }

    /// Makes it start at a multiple of `align`, which is a power of two, and have at least `size` bytes from there. What
    /// it held may be lost.
    #[inline]
    pub fn fit(&mut self, size: u64, align: u64) -> Result<()> {
        let len = size.saturating_add(align) as usize;
        if self.bytes.len() < len {
            let lacking = |()| Error::out_of_memory(len as u128, "host");
            self.bytes = bytemuck::try_zeroed_vec(len).map_err(lacking)?;
        }
        self.offset = self.bytes.as_ptr().align_offset(align as usize);
        Ok(())
    }

    /// Its first byte.
    #[inline]
    pub fn start(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr().wrapping_add(self.offset)
    }

    /// How much memory it takes.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.bytes.len()
    }
}
