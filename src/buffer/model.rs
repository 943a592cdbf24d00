//! Buffers as a compute function's model holds them: the handle of the storage, an offset and a length.

use std::{marker::PhantomData, sync::Arc};

use trilby_lang::__private::{
    Constant, Ty, Words,
    host::{Handle, Lend},
    lookup::Named,
};
use trilby_runtime::Storage;

use super::{Buffer, BufferSlice};
use crate::DeviceType;

impl<T> DeviceType for BufferSlice<T> {
    fn ty() -> Ty {
        Ty::of_view::<Self>(vec![
            ("storage", Handle::ty()),
            ("offset", usize::ty()),
            ("len", usize::ty()),
        ])
        .with_unmarked(super::SLICE_METHODS)
    }

    fn to_constant(&self) -> Constant {
        let (storage, offset, len) = self.unpack();
        (Handle::of(storage, || storage.share()), offset, len).to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        let (storage, offset, len) = restore_view(words);
        // SAFETY: a box of no bytes owns no memory, and the storage is held until the model ends.
        unsafe { Box::from_raw(Self::pack(&storage, offset, len)) }
    }
}

#[doc(hidden)]
impl<T> Named for BufferSlice<T> {}
#[doc(hidden)]
impl<T> Named for Buffer<T> {}

#[doc(hidden)]
impl<T> Lend for BufferSlice<T> {}

impl<T> DeviceType for Buffer<T> {
    fn ty() -> Ty {
        Ty::of_owner::<Self>(BufferSlice::<T>::ty()).with_unmarked(super::BUFFER_METHODS)
    }

    fn to_constant(&self) -> Constant {
        (&**self,).to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        let (storage, _, len) = restore_view(words);
        Box::new(Self { storage, len, element: PhantomData })
    }
}

fn restore_view(words: &mut Words<'_>) -> (Arc<Storage>, usize, usize) {
    let (handle, offset, len): (Handle, _, _) = *DeviceType::restore(words);
    (Arc::clone(&handle.get().expect("a buffer is held until its model ends")), offset, len)
}
