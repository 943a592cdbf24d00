//! The bytes of a buffer, and where the current copy of each is.
//!
//! Residence is kept by byte range, so disjoint views can be on different sides, and reading one
//! element moves one element. A fill only notes its pattern; each side writes it out when needed.

use std::{ops::Range, ptr, sync::Arc};

use parking_lot::Mutex;
use rangemap::RangeMap;

use crate::{Counters, Error, Result, host::HostMemory, taint::Taints};

/// The alignment of a buffer's first byte, on every side.
pub const ALIGNMENT: usize = 256;
/// The size that every buffer is below.
pub const MAX_BUFFER_BYTES: usize = 1 << 40;

/// One buffer's memory on a device. What it does on a `queue` is ordered with the work on every queue
/// that uses the same bytes.
pub trait DeviceMemory: Send + Sync {
    /// What tells this device from all others.
    fn device(&self) -> usize;
    /// The device's address of the first byte.
    fn address(&self) -> u64;
    /// Copies `bytes` to the device, and is done with them on return.
    fn upload(&self, queue: usize, offset: usize, bytes: &[u8]) -> Result<()>;
    /// Copies from the device to `bytes`, whose writers must be settled.
    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
    /// Repeats `pattern` over `bytes`.
    fn fill(&self, queue: usize, bytes: Range<usize>, pattern: &[u8]) -> Result<()>;
    /// Waits for the queued work that writes `bytes`, and perhaps for that which reads them, and
    /// spoils the outputs of the dispatches that faulted.
    fn settle(&self, bytes: Range<usize>, readers_too: bool) -> Result<()>;
}

/// An untyped buffer.
// Aligned so that a typed view can pack this address, an offset and a length into two words.
#[repr(align(256))]
pub struct Storage {
    // It is dropped before the host's memory, which its device may have pinned.
    state: Mutex<State>,
    allocation: HostMemory,
    len: usize,
    taints: Arc<Taints>,
    counters: Arc<Counters>,
}

// SAFETY: the allocation is owned. Its bytes are written under the state's lock only where they are
// not current on the host, so that no loan covers them, or else by an exclusive borrower.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

struct State {
    residence: RangeMap<usize, Residence>,
    device: Option<Arc<dyn DeviceMemory>>,
    /// What the last dispatch was given, unless something has moved since.
    sent: Option<Sent>,
}

/// Bytes that are current on a device, so that a dispatch that repeats need not look them up.
struct Sent {
    bytes: Range<usize>,
    /// Whether they are current nowhere else.
    writing: bool,
    device: usize,
    base: u64,
}

/// Where some bytes are current. At least one of the three says so.
#[derive(Clone, Default, PartialEq, Eq)]
struct Residence {
    host: bool,
    device: bool,
    /// The byte at offset `n` of the buffer is the one at `n % len` here.
    pattern: Option<Arc<[u8]>>,
}

const HOST_ONLY: Residence = Residence { host: true, device: false, pattern: None };
const DEVICE_ONLY: Residence = Residence { host: false, device: true, pattern: None };

impl Storage {
    /// `len` bytes of zeros, for the accelerator that has these counters.
    pub fn zeroed(len: u128, counters: Arc<Counters>) -> Result<Self> {
        let too_large = || Error::out_of_memory(len, "host");
        let len = usize::try_from(len)
            .ok()
            .filter(|&len| len < MAX_BUFFER_BYTES)
            .ok_or_else(too_large)?;
        let allocation = HostMemory::zeroed(len).ok_or_else(too_large)?;
        let mut state = State { residence: RangeMap::new(), device: None, sent: None };
        state.set(0..len, Residence { pattern: Some([0].into()), ..HOST_ONLY });
        let state = Mutex::new(state);
        Ok(Self { allocation, len, state, taints: Arc::default(), counters })
    }

    /// The given bytes of the buffer.
    ///
    /// # Panics
    /// If they are not all inside it.
    #[inline]
    pub fn view(&self, bytes: Range<usize>) -> View<'_> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len, "a view lies inside its buffer");
        View { storage: self, start: bytes.start, end: bytes.end }
    }

    fn fetch_to_host(&self, state: &mut State, bytes: Range<usize>, reason: &str) -> Result<()> {
        for (part, residence) in state.parts(bytes, |residence| !residence.host) {
            // SAFETY: the part is inside the allocation, and nothing borrows bytes that are stale.
            let host = unsafe { &mut *self.allocation.part(&part) };
            if let Some(pattern) = &residence.pattern {
                repeat(&rotated(pattern, part.start), host);
            } else {
                let _span = copy_span("host", &part, reason);
                let device = state.device.as_ref().expect("what is not on the host is on a device");
                device.download(part.start, host)?;
                self.counters.downloads.count(part.len());
            }
            state.set(part, Residence { host: true, ..residence });
        }
        Ok(())
    }
}

impl State {
    fn set(&mut self, bytes: Range<usize>, residence: Residence) {
        if !bytes.is_empty() {
            self.residence.insert(bytes, residence);
            self.sent = None;
        }
    }

    fn parts(
        &self,
        bytes: Range<usize>,
        wanted: fn(&Residence) -> bool,
    ) -> Vec<(Range<usize>, Residence)> {
        (self.residence.overlapping(&bytes))
            .map(|(part, residence)| {
                (part.start.max(bytes.start)..part.end.min(bytes.end), residence)
            })
            .filter(|(part, residence)| !part.is_empty() && wanted(residence))
            .map(|(part, residence)| (part, residence.clone()))
            .collect()
    }
}

/// A range of a buffer's bytes. Whoever changes them must be their only user.
#[derive(Clone, Copy)]
pub struct View<'a> {
    storage: &'a Storage,
    start: usize,
    end: usize,
}

impl View<'_> {
    /// As [`Self::check`], and then gives the bytes in host memory.
    /// If they are for `writing`, no other copy counts from now on.
    pub fn lend(&self, writing: bool) -> Result<*mut [u8]> {
        self.check()?;
        self.fetch(
            writing,
            if writing { "the host may change part of it" } else { "the host reads it" },
        )
    }

    /// Waits for the work that writes the bytes, and gives the fault that they hold, if any.
    pub fn check(&self) -> Result<()> {
        self.settle(false)?;
        self.taints().find(&self.bytes()).map_or(Ok(()), |taint| Err(taint.deliver()))
    }

    /// Gives host memory that the caller must overwrite whole. Nothing is downloaded, and any
    /// fault is forgotten.
    pub fn overwrite(&self) -> Result<*mut [u8]> {
        self.replace(HOST_ONLY)?;
        Ok(self.storage.allocation.part(&self.bytes()))
    }

    /// Makes the bytes a repetition of `pattern`, and forgets any fault.
    pub fn fill(&self, pattern: &[u8]) -> Result<()> {
        let Some(&first) = pattern.first() else { return Ok(()) };
        let pattern =
            if pattern.iter().all(|&byte| byte == first) { &pattern[..1] } else { pattern };
        let from_zero = rotated(pattern, pattern.len() - self.start % pattern.len());
        self.replace(Residence { pattern: Some(from_zero.into()), ..Residence::default() })
    }

    /// Brings the bytes to `device` on one of its queues, and gives their addresses there.
    ///
    /// `allocate` is called if the buffer has no memory on it yet. It gets all the buffer's memory on
    /// the host, which outlives what it returns and, from 256 KiB on, has its pages to itself.
    #[inline]
    pub fn on_device(
        &self,
        device: usize,
        queue: usize,
        writing: bool,
        allocate: impl FnOnce(*mut [u8]) -> Result<Arc<dyn DeviceMemory>>,
    ) -> Result<Range<u64>> {
        let mut state = self.storage.state.lock();
        let covers = |sent: &&Sent| {
            let is_inside = sent.bytes.start <= self.start && self.end <= sent.bytes.end;
            is_inside && sent.device == device && (sent.writing || !writing)
        };
        let base = match state.sent.as_ref().filter(covers) {
            Some(sent) => sent.base,
            None => {
                let memory = match &state.device {
                    Some(memory) if memory.device() == device => memory.clone(),
                    Some(_) => {
                        return Err(Error::Buffer("a buffer can be used on only one GPU".into()));
                    }
                    None => {
                        let host = self.storage.allocation.part(&(0..self.storage.len));
                        state.device.insert(allocate(host)?).clone()
                    }
                };
                self.send(&mut state, &*memory, queue, writing)?
            }
        };
        Ok(base + self.start as u64..base + self.end as u64)
    }

    /// Gives the address of the buffer.
    fn send(
        &self,
        state: &mut State,
        device: &dyn DeviceMemory,
        queue: usize,
        writing: bool,
    ) -> Result<u64> {
        let storage = self.storage;
        for (part, residence) in state.parts(self.bytes(), |residence| !residence.device) {
            if let Some(pattern) = &residence.pattern {
                device.fill(queue, part.clone(), &rotated(pattern, part.start))?;
            } else {
                let _span = copy_span("device", &part, kernel_reason(writing));
                // SAFETY: the part is inside the allocation, and nothing writes a view that is in use.
                device.upload(queue, part.start, unsafe { &*storage.allocation.part(&part) })?;
                storage.counters.uploads.count(part.len());
            }
            state.set(part, Residence { device: true, ..residence });
        }
        if writing && !state.parts(self.bytes(), |residence| *residence != DEVICE_ONLY).is_empty() {
            state.set(self.bytes(), DEVICE_ONLY);
        }
        let (bytes, base) = (self.bytes(), device.address());
        state.sent = Some(Sent { bytes, writing, device: device.device(), base });
        Ok(base)
    }

    /// As [`Self::lend`], for a kernel, and whether or not the bytes hold a fault. If they are for
    /// `writing` it waits for their readers too, which must not inherit a fault that comes after them.
    pub(crate) fn on_host(&self, writing: bool) -> Result<*mut [u8]> {
        self.settle(writing)?;
        self.fetch(writing, kernel_reason(writing))
    }

    fn settle(&self, readers_too: bool) -> Result<()> {
        let device = self.storage.state.lock().device.clone();
        device.map_or(Ok(()), |device| device.settle(self.bytes(), readers_too))
    }

    fn fetch(&self, writing: bool, reason: &str) -> Result<*mut [u8]> {
        let mut state = self.storage.state.lock();
        let is_ready = |(part, residence): (&Range<usize>, &Residence)| {
            part.end >= self.end && if writing { *residence == HOST_ONLY } else { residence.host }
        };
        if !state.residence.get_key_value(&self.start).is_some_and(is_ready) {
            self.storage.fetch_to_host(&mut state, self.bytes(), reason)?;
            if writing {
                state.set(self.bytes(), HOST_ONLY);
            }
        }
        Ok(self.storage.allocation.part(&self.bytes()))
    }

    fn replace(&self, residence: Residence) -> Result<()> {
        self.settle(false)?;
        self.storage.state.lock().set(self.bytes(), residence);
        self.taints().set(self.bytes(), None);
        Ok(())
    }

    pub(crate) fn bytes(&self) -> Range<usize> {
        self.start..self.end
    }

    pub(crate) fn taints(&self) -> &Arc<Taints> {
        &self.storage.taints
    }

    pub(crate) fn belongs_to(&self, counters: &Counters) -> bool {
        ptr::eq(&*self.storage.counters, counters)
    }
}

fn kernel_reason(writing: bool) -> &'static str {
    if writing { "a kernel may change part of it" } else { "a kernel reads it" }
}

fn copy_span(to: &str, part: &Range<usize>, reason: &str) -> tracing::span::EnteredSpan {
    tracing::debug_span!("copy", to, bytes = part.len(), reason).entered()
}

/// `pattern` as it runs from `offset` on.
fn rotated(pattern: &[u8], offset: usize) -> Vec<u8> {
    let (before, after) = pattern.split_at(offset % pattern.len());
    [after, before].concat()
}

fn repeat(pattern: &[u8], bytes: &mut [u8]) {
    let block = pattern.repeat(bytes.len().min(1 << 12).div_ceil(pattern.len()));
    bytes.chunks_mut(block.len()).for_each(|chunk| chunk.copy_from_slice(&block[..chunk.len()]));
}
