//! The memory that a work-item can reach, and how values lie in it.
//!
//! An address names a region in its high bits and an offset in its low ones, so every access is
//! checked, at every stage. A slice is an address with a length in the upper half of its bits.

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashMap;
use trilby_backend_api::{FaultKind, HostArgument};
use trilby_ir::{Bits, Check, Module, OpData, Stage};

const OFFSET_BITS: u32 = 44;
const PRIVATE: u64 = 1;
const GROUP: u64 = 2;
const FIRST_OUTER: u64 = 3;

/// What went wrong, before it is known where.
pub(crate) struct Problem(pub FaultKind, pub String);

impl Problem {
    pub fn failed(check: &Check, details: &[u64]) -> Self {
        Self(check.into(), check.message(details))
    }
}

impl From<Check> for Problem {
    fn from(check: Check) -> Self {
        Self::failed(&check, &[])
    }
}

pub(crate) fn slice(address: u64, len: u64) -> Bits {
    Bits::from(len) << 64 | Bits::from(address)
}

fn address(region: u64, offset: usize) -> u64 {
    region << OFFSET_BITS | offset as u64
}

/// The regions that all groups see.
pub(crate) struct Memory {
    regions: Vec<Region>,
    /// The address of each table that has been used, by where its bytes are in the module.
    tables: FxHashMap<*const u8, u64>,
}

enum Region {
    Buffer { data: *mut [u8], writable: bool },
    Constant(Arc<[u8]>),
}

impl Memory {
    /// The memory of a dispatch, and the values of its entry's parameters.
    pub fn new(module: &Module, arguments: &[HostArgument<'_>]) -> (Self, Vec<Bits>) {
        let mut memory = Self { regions: Vec::new(), tables: FxHashMap::default() };
        let mut values = Vec::new();
        for argument in arguments {
            match *argument {
                HostArgument::Scalar(bits) => values.push(bits),
                HostArgument::Bytes(bytes) => {
                    values.push(memory.add(Region::Constant(bytes.into())).into())
                }
                HostArgument::Buffer { data, len, writable } => {
                    let start = memory.add(Region::Buffer { data, writable });
                    if module.stage == Stage::MappedPointers {
                        values.extend([start, len].map(Bits::from));
                    } else {
                        values.push(slice(start, len));
                    }
                }
            }
        }
        (memory, values)
    }

    pub fn table(&mut self, bytes: &Arc<[u8]>) -> u64 {
        if let Some(&known) = self.tables.get(&bytes.as_ptr()) {
            return known;
        }
        let start = self.add(Region::Constant(bytes.clone()));
        self.tables.insert(bytes.as_ptr(), start);
        start
    }

    fn add(&mut self, region: Region) -> u64 {
        self.regions.push(region);
        address(FIRST_OUTER + self.regions.len() as u64 - 1, 0)
    }
}

/// Memory that ops declare. Each op gives the same place whenever it runs.
#[derive(Default)]
pub(crate) struct Variables {
    bytes: Vec<u8>,
    offsets: FxHashMap<*const OpData, usize>,
}

impl Variables {
    fn declare(&mut self, op: &OpData, size: u64) -> usize {
        *self.offsets.entry(op).or_insert_with(|| {
            self.bytes.resize(self.bytes.len() + size as usize, 0);
            self.bytes.len() - size as usize
        })
    }
}

/// One group's memory. What the dispatch adds comes first.
pub(crate) struct GroupMemory {
    variables: Variables,
    written: Vec<bool>,
}

pub(crate) const ADDED_GROUP_MEMORY: u64 = GROUP << OFFSET_BITS;

impl GroupMemory {
    pub fn new(added: u64) -> Self {
        let variables = Variables { bytes: vec![0; added as usize], offsets: FxHashMap::default() };
        Self { variables, written: vec![false; added as usize] }
    }
}

/// All the memory that one work-item sees.
pub(crate) struct Reach<'m> {
    pub outer: &'m mut Memory,
    pub group: &'m mut GroupMemory,
    pub private: &'m mut Variables,
}

impl Reach<'_> {
    pub fn variable(&mut self, op: &OpData, size: u64) -> u64 {
        address(PRIVATE, self.private.declare(op, size))
    }

    pub fn shared(&mut self, op: &OpData, size: u64) -> u64 {
        let offset = self.group.variables.declare(op, size);
        self.group.written.resize(self.group.variables.bytes.len(), false);
        address(GROUP, offset)
    }

    pub fn load(&self, address: u64, size: u64) -> Result<Bits, Problem> {
        let mut bits = [0; size_of::<Bits>()];
        bits[..size as usize].copy_from_slice(self.read(address, size)?);
        Ok(Bits::from_le_bytes(bits))
    }

    pub fn store(&mut self, address: u64, size: u64, bits: Bits) -> Result<(), Problem> {
        self.write(address, &bits.to_le_bytes()[..size as usize])
    }

    pub fn read(&self, address: u64, size: u64) -> Result<&[u8], Problem> {
        let (region, range) = locate(address, size);
        let bytes: &[u8] = match (region, self.outer(region)) {
            (PRIVATE, _) => &self.private.bytes,
            (GROUP, _) => {
                if self.group.written.get(range.clone()).is_some_and(|part| part.contains(&false)) {
                    let message = "uninitialised read of group memory that nothing has written";
                    return Err(Problem(FaultKind::Uninitialised, message.into()));
                }
                &self.group.variables.bytes
            }
            (_, Some(Region::Constant(bytes))) => bytes,
            // SAFETY: the call lends the buffer, and only `write`, which needs `&mut self`, changes it.
            (_, Some(Region::Buffer { data, .. })) => unsafe { &**data },
            (_, None) => &[],
        };
        bytes.get(range).ok_or_else(stray)
    }

    pub fn write(&mut self, address: u64, new: &[u8]) -> Result<(), Problem> {
        let (region, range) = locate(address, new.len() as u64);
        let bytes: &mut [u8] = match (region, self.outer(region)) {
            (PRIVATE, _) => &mut self.private.bytes,
            (GROUP, _) => {
                self.group.written.get_mut(range.clone()).ok_or_else(stray)?.fill(true);
                &mut self.group.variables.bytes
            }
            // SAFETY: the call lends a writable buffer exclusively, and `&mut self` excludes readers.
            (_, Some(&Region::Buffer { data, writable: true })) => unsafe { &mut *data },
            _ => &mut [],
        };
        bytes.get_mut(range).ok_or_else(stray)?.copy_from_slice(new);
        Ok(())
    }

    fn outer(&self, region: u64) -> Option<&Region> {
        self.outer.regions.get(region.checked_sub(FIRST_OUTER)? as usize)
    }
}

fn locate(address: u64, size: u64) -> (u64, Range<usize>) {
    let offset = (address & ((1 << OFFSET_BITS) - 1)) as usize;
    (address >> OFFSET_BITS, offset..offset + size as usize)
}

fn stray() -> Problem {
    Problem(
        FaultKind::OutOfBounds,
        "access out of bounds: the address is outside its memory".into(),
    )
}
