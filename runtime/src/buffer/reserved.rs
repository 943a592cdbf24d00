//! Addresses on the host that have no memory until a part of them is committed.

use std::ops::Range;

/// What is committed at once. The system lets a process have only some thousands of separate parts.
const PIECE_BYTES: usize = 16 << 20;

pub(crate) struct Reserved {
    pub start: *mut u8,
    len: usize,
}

impl Reserved {
    pub fn new(len: usize) -> Option<Self> {
        let len = len.checked_next_multiple_of(PIECE_BYTES)?;
        system::reserve(len).map(|start| Self { start, len })
    }

    /// Makes `bytes` usable, unless the host has too little memory. What they held stays.
    pub fn commit(&self, bytes: &Range<usize>) -> bool {
        let start = bytes.start - bytes.start % PIECE_BYTES;
        let end = bytes.end.next_multiple_of(PIECE_BYTES).min(self.len);
        // SAFETY: these are whole pages of the reservation.
        start >= end || unsafe { system::commit(self.start.add(start), end - start) }
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        // SAFETY: it is the whole reservation, and every loan borrows the owner.
        unsafe { system::release(self.start, self.len) };
    }
}

#[cfg(unix)]
mod system {
    use libc::*;

    pub fn reserve(len: usize) -> Option<*mut u8> {
        let flags = MAP_PRIVATE | MAP_ANONYMOUS;
        // SAFETY: a new mapping at an address of the system's choice disturbs nothing.
        let start = unsafe { mmap(std::ptr::null_mut(), len, PROT_NONE, flags, -1, 0) };
        (start != MAP_FAILED).then_some(start.cast())
    }

    pub unsafe fn commit(start: *mut u8, len: usize) -> bool {
        // SAFETY: the caller owns the pages.
        unsafe { mprotect(start.cast(), len, PROT_READ | PROT_WRITE) == 0 }
    }

    pub unsafe fn release(start: *mut u8, len: usize) {
        // SAFETY: the caller owns the pages, and has done with them.
        unsafe { munmap(start.cast(), len) };
    }
}

#[cfg(windows)]
mod system {
    use windows_sys::Win32::System::Memory::*;

    pub fn reserve(len: usize) -> Option<*mut u8> {
        // SAFETY: a new reservation at an address of the system's choice disturbs nothing.
        let start = unsafe { VirtualAlloc(std::ptr::null(), len, MEM_RESERVE, PAGE_READWRITE) };
        (!start.is_null()).then_some(start.cast())
    }

    pub unsafe fn commit(start: *mut u8, len: usize) -> bool {
        // SAFETY: the caller owns the pages.
        !unsafe { VirtualAlloc(start.cast(), len, MEM_COMMIT, PAGE_READWRITE) }.is_null()
    }

    pub unsafe fn release(start: *mut u8, _: usize) {
        // SAFETY: the caller owns the pages, and has done with them.
        unsafe { VirtualFree(start.cast(), 0, MEM_RELEASE) };
    }
}
