//! A buffer's memory on the host. It starts as zeros, and a large one costs nothing until it is touched.

use std::ptr;

use memmap2::{MmapOptions, MmapRaw};

use crate::ALIGNMENT;

/// From this size on, memory has pages of its own. The heap would clear recycled ones at once.
const OWN_PAGES_BYTES: usize = 256 << 10;
/// From this size on, huge pages repay the clearing of a whole one for a single access.
#[cfg(target_os = "linux")]
const HUGE_PAGES_BYTES: usize = 4 << 20;

pub(crate) enum HostMemory {
    /// A leaked box, of which the buffer is the aligned part.
    Heap(*mut [u8]),
    Pages(MmapRaw),
}

impl HostMemory {
    pub fn zeroed(len: usize) -> Option<Self> {
        if len < OWN_PAGES_BYTES {
            let bytes = bytemuck::try_zeroed_slice_box(len + ALIGNMENT).ok()?;
            return Some(Self::Heap(Box::into_raw(bytes)));
        }
        let pages = MmapOptions::new().len(len).map_anon().ok()?;
        #[cfg(target_os = "linux")]
        if len >= HUGE_PAGES_BYTES {
            // A kernel without huge pages refuses, and gives small ones.
            _ = pages.advise(memmap2::Advice::HugePage);
        }
        Some(Self::Pages(pages.into()))
    }

    /// The given bytes, which the caller must have checked.
    pub fn part(&self, bytes: &std::ops::Range<usize>) -> *mut [u8] {
        let start = match self {
            Self::Heap(all) => {
                all.cast::<u8>().wrapping_add(all.cast::<u8>().align_offset(ALIGNMENT))
            }
            Self::Pages(pages) => pages.as_mut_ptr(),
        };
        ptr::slice_from_raw_parts_mut(start.wrapping_add(bytes.start), bytes.len())
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if let Self::Heap(all) = *self {
            // SAFETY: the pointer came from `Box::into_raw`, and every loan borrows the owner.
            drop(unsafe { Box::from_raw(all) });
        }
    }
}
