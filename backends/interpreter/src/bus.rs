//! A work-item's way to memory, on which the checker and the profiler listen.

use trilby_ir::*;

use crate::{
    item::{Access, Event},
    memory::{Address, Problem, Reach},
};

/// Memory that announces each access beyond the work-item's own variables.
pub(crate) struct Bus<'m> {
    pub reach: Reach<'m>,
    pub events: &'m mut Vec<Event>,
}

impl Bus<'_> {
    #[inline(always)]
    pub fn load(&mut self, address: Address, size: u64) -> Result<Bits, Problem> {
        self.announce(Access {
            address,
            size,
            reads: true,
            changed: None,
            atomic: None,
            mbarrier: None,
        });
        self.reach.load(address, size)
    }

    #[inline(always)]
    pub fn store(&mut self, address: Address, size: u64, bits: Bits) -> Result<(), Problem> {
        if !address.is_private() {
            let changed = Some(self.reach.load(address, size)? ^ bits);
            self.announce(Access {
                address,
                size,
                reads: false,
                changed,
                atomic: None,
                mbarrier: None,
            });
        }
        self.reach.store(address, size, bits)
    }

    /// Where others could tell, it goes value by value and leaves padding alone, as later stages do.
    pub fn copy(&mut self, to: Address, from: Address, ty: &Type) -> Result<(), Problem> {
        if ty.size() == 0 {
            return Ok(());
        }
        if to.is_private() && from.is_private() {
            return self.reach.copy_private(to, from, ty.size());
        }
        let mut part = |offset, ty| self.copy(to.plus(offset), from.plus(offset), ty);
        match ty {
            Type::Struct(layout) => {
                layout.fields.iter().try_for_each(|field| part(field.offset, &field.ty))
            }
            Type::Array(element, len) => {
                (0..*len).try_for_each(|index| part(index * element.size(), element))
            }
            Type::Scalar(_) | Type::Vector(..) | Type::Ref(_) | Type::Slice(_) | Type::Ptr(_) => {
                let bits = self.load(from, ty.size())?;
                self.store(to, ty.size(), bits)
            }
        }
    }

    #[inline]
    pub fn announce(&mut self, access: Access) {
        if !access.address.is_private() {
            self.events.push(Event::Access(access));
        }
    }
}
