//! The memory that a work-item can reach, and how values lie in it.
//!
//! An address names a region in its high bits and an offset in its low ones, so every access is
//! checked, at every stage. A slice is an address with a length in the upper half of its bits.

use std::{ops::Range, ptr, sync::Arc};

use trilby_ir::{Bits, Check, Module, Stage};
use trilby_runtime::{FaultKind, HostArgument};

const OFFSET_BITS: u32 = 44;
const PRIVATE: u64 = 1;
const GROUP: u64 = 2;
const FIRST_OUTER: u64 = 3;
/// A compute function's addresses with this bit are the host's own, and those with the next hold zeros.
const HOST: u64 = 1 << 63;
const VOID: u64 = 1 << 62;

/// What went wrong, before it is known where.
pub(crate) struct Problem(pub FaultKind, pub Box<str>);

impl Problem {
    #[cold]
    pub fn failed(check: &Check, details: &[u64]) -> Self {
        Self(check.into(), check.message(details).into())
    }
}

impl From<Check> for Problem {
    fn from(check: Check) -> Self {
        Self::failed(&check, &[])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address(pub u64);

impl Address {
    pub fn private(offset: u64) -> Self {
        Self(PRIVATE << OFFSET_BITS | offset)
    }

    pub fn group(offset: u64) -> Self {
        Self(GROUP << OFFSET_BITS | offset)
    }

    /// The memory of the kernel's argument at this position.
    pub fn argument(position: usize) -> Self {
        Self((FIRST_OUTER + position as u64) << OFFSET_BITS)
    }

    /// As [`trilby_runtime::ModelMemory::address_of`].
    pub fn on_host(pointer: *mut u8) -> Self {
        Self(if pointer.is_null() { VOID } else { HOST | pointer.expose_provenance() as u64 })
    }

    pub fn is_private(self) -> bool {
        self.region() == PRIVATE
    }

    pub fn is_group(self) -> bool {
        self.region() == GROUP
    }

    pub fn offset(self) -> u64 {
        self.0 & ((1 << OFFSET_BITS) - 1)
    }

    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// The slice of `len` elements that starts here.
    pub fn slice(self, len: u64) -> Bits {
        Bits::from(len) << 64 | Bits::from(self)
    }

    fn region(self) -> u64 {
        self.0 >> OFFSET_BITS
    }

    fn span(self, size: u64) -> Range<usize> {
        self.offset() as usize..(self.offset() + size) as usize
    }
}

impl From<Address> for Bits {
    fn from(address: Address) -> Self {
        address.0.into()
    }
}

/// The regions that all groups see: one for each argument, and then the tables.
pub(crate) struct Memory {
    regions: Vec<Region>,
    has_host: bool,
}

enum Region {
    Buffer { data: *mut [u8], written: bool },
    Constant(Arc<[u8]>),
}

impl Memory {
    /// The memory of a dispatch, and the values of its entry's parameters. Each argument comes with
    /// whether the kernel may write it.
    pub fn new<'h>(
        module: &Module,
        arguments: impl Iterator<Item = (HostArgument<'h>, bool)>,
    ) -> (Self, Vec<Bits>) {
        let (mut regions, mut values) = (Vec::new(), Vec::new());
        for (argument, written) in arguments {
            let start = Address::argument(regions.len());
            regions.push(match argument {
                HostArgument::Scalar(bits) => {
                    values.push(bits);
                    Region::Constant(Arc::default())
                }
                HostArgument::Bytes(bytes) => {
                    values.push(start.into());
                    Region::Constant(bytes.into())
                }
                HostArgument::Buffer { data, len, writable } => {
                    if module.stage == Stage::MappedPointers {
                        values.extend([Bits::from(start), len.into()]);
                    } else {
                        values.push(start.slice(len));
                    }
                    Region::Buffer { data, written: written && writable }
                }
            });
        }
        (Self { regions, has_host: false }, values)
    }

    /// The memory of a compute function.
    ///
    /// # Safety
    /// Each address [on the host](Address::on_host) that is accessed must be valid.
    pub unsafe fn with_host() -> Self {
        Self { regions: Vec::new(), has_host: true }
    }

    /// Loads from an address that is in no region, and stores `new` there.
    #[cold]
    fn exchange_beyond(
        &self,
        Address(address): Address,
        size: u64,
        new: Option<Bits>,
    ) -> Result<Bits, Problem> {
        if !self.has_host || address < VOID {
            return Err(stray());
        }
        let (place, mut old) =
            (ptr::with_exposed_provenance_mut::<u8>((address ^ HOST) as usize), [0; 16]);
        if address >= HOST {
            let old = &mut old[..size as usize];
            // SAFETY: whoever made this memory vouches for the address.
            unsafe {
                place.copy_to_nonoverlapping(old.as_mut_ptr(), old.len());
                new.inspect(|new| {
                    place.copy_from_nonoverlapping(new.to_le_bytes().as_ptr(), old.len())
                });
            }
        }
        Ok(Bits::from_le_bytes(old))
    }

    /// Adds read-only memory.
    pub fn constant(&mut self, bytes: Arc<[u8]>) -> Address {
        self.regions.push(Region::Constant(bytes));
        Address::argument(self.regions.len() - 1)
    }

    /// Whether one work-item could read here what another has written.
    pub fn is_contested(&self, address: Address) -> bool {
        address.is_group()
            || matches!(self.region(address), Some(Region::Buffer { written: true, .. }))
    }

    /// Where `address` is in the host's memory, if it is in a buffer.
    pub fn on_host(&self, address: Address) -> Option<u64> {
        let Region::Buffer { data, .. } = self.region(address)? else { return None };
        Some(data.addr() as u64 + address.offset())
    }

    fn region(&self, address: Address) -> Option<&Region> {
        self.regions.get(address.region().checked_sub(FIRST_OUTER)? as usize)
    }
}

/// All the memory that one work-item sees.
pub(crate) struct Reach<'m> {
    pub outer: &'m mut Memory,
    pub group: &'m mut [u8],
    pub private: &'m mut [u8],
}

impl Reach<'_> {
    #[inline]
    pub fn load(&self, address: Address, size: u64) -> Result<Bits, Problem> {
        let all: &[u8] = match address.region() {
            PRIVATE => self.private,
            GROUP => self.group,
            _ => match self.outer.region(address) {
                Some(Region::Constant(bytes)) => bytes,
                // SAFETY: the call lends the buffer, and only `store`, which needs `&mut self`, changes it.
                Some(Region::Buffer { data, .. }) => unsafe { &**data },
                None => return self.outer.exchange_beyond(address, size, None),
            },
        };
        Ok(match *all.get(address.span(size)).ok_or_else(stray)? {
            [a] => a.into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
            ref wide => Bits::from_le_bytes(wide.try_into().expect("no value is wider")),
        })
    }

    #[inline]
    pub fn store(&mut self, address: Address, size: u64, bits: Bits) -> Result<(), Problem> {
        let all: &mut [u8] = match address.region() {
            PRIVATE => self.private,
            GROUP => self.group,
            _ => match self.outer.region(address) {
                // SAFETY: the call lends a writable buffer exclusively, and `&mut self` excludes readers.
                Some(&Region::Buffer { data, written: true }) => unsafe { &mut *data },
                Some(_) => &mut [],
                None => return self.outer.exchange_beyond(address, size, Some(bits)).map(drop),
            },
        };
        let (place, bytes) =
            (all.get_mut(address.span(size)).ok_or_else(stray)?, bits.to_le_bytes());
        // A copy of a known length is one instruction.
        match place.len() {
            4 => place.copy_from_slice(&bytes[..4]),
            8 => place.copy_from_slice(&bytes[..8]),
            len => place.copy_from_slice(&bytes[..len]),
        }
        Ok(())
    }

    /// Copies between two of the work-item's own variables.
    pub fn copy_private(&mut self, to: Address, from: Address, size: u64) -> Result<(), Problem> {
        self.private.get(to.max(from).span(size)).ok_or_else(stray)?;
        self.private.copy_within(from.span(size), to.offset() as usize);
        Ok(())
    }
}

#[cold]
fn stray() -> Problem {
    Problem(
        FaultKind::OutOfBounds,
        "access out of bounds: the address is outside its memory".into(),
    )
}
