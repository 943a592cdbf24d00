//! Where an entry's group memory lies. A kernel can declare only 48 KiB, so more than that comes from the dynamic part,
//! which the launch sizes.

use trilby_ir::{Function, Op, OpKind, TILE_ALIGN, Type};

/// The most shared memory that a kernel can declare.
const MAX_STATIC_BYTES: u64 = 48 << 10;
/// The least alignment of declared memory, which allows 128-bit accesses.
const MIN_ALIGN: u64 = 16;
/// The least alignment of the dynamic part: a buffer's, so that what a dispatch adds suits the same types.
const MIN_DYNAMIC_ALIGN: u64 = 256;

/// The layout of one entry's group memory.
pub struct GroupMemory {
    /// How much of the dynamic part is in use, if the kernel's own memory is there.
    used: Option<u64>,
    /// How much of the dynamic part is set aside for the kernel's own memory. What the dispatch adds comes after.
    pub reserved: u64,
    /// What the dynamic part must be aligned to.
    pub dynamic_align: u64,
}

impl GroupMemory {
    /// The layout for the `shared` ops of `function`.
    pub fn new(function: &Function) -> Self {
        let declared = |&op: &Op| match &function[op].kind {
            OpKind::Shared(ty) => Some(ty),
            _ => None,
        };
        let types = || function[function.entry()].ops.iter().filter_map(declared);
        let padded =
            |ty: &Type| ty.size().next_multiple_of(MIN_ALIGN) + Self::alignment(ty) - MIN_ALIGN;
        let used = (types().map(padded).sum::<u64>() > MAX_STATIC_BYTES).then_some(0);
        let needs = |&op: &Op| match &function[op].kind {
            OpKind::Shared(ty) => ty.align(),
            OpKind::Tensor(_) => TILE_ALIGN,
            _ => 0,
        };
        let dynamic_align = function.all_ops().iter().map(needs).fold(MIN_DYNAMIC_ALIGN, u64::max);
        let end =
            types().fold(0, |end: u64, ty| end.next_multiple_of(Self::alignment(ty)) + ty.size());
        Self {
            used,
            reserved: used.map_or(0, |_| end.next_multiple_of(dynamic_align)),
            dynamic_align,
        }
    }

    /// Where the next `shared` op's memory starts in the dynamic part, unless it is to be declared.
    pub fn place(&mut self, ty: &Type) -> Option<u64> {
        let used = self.used.as_mut()?;
        let start = used.next_multiple_of(Self::alignment(ty));
        *used = start + ty.size();
        Some(start)
    }

    /// What declared memory of this type is aligned to.
    pub fn alignment(ty: &Type) -> u64 {
        ty.align().max(MIN_ALIGN)
    }
}
