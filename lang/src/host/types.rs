//! Ranges and errors, as a compute function's model holds them.

use trilby_macros::standard;
use trilby_runtime::{Error, NDRange, Size};

use super::Handle;
use crate::{
    __host_function as function, DeviceType,
    source::hiding::Hidden,
    types::{device_type::Constant, discriminants::Discriminants, ty::Ty, words::Words},
};

impl DeviceType for NDRange {
    fn ty() -> Ty {
        Ty::of_struct::<Self>(
            vec![("global", <[usize; 3]>::ty()), ("local", <Option<[usize; 3]>>::ty())],
            &[],
        )
    }

    fn to_constant(&self) -> Constant {
        (self.global_size(), self.local_size()).to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        let (global, local): ([usize; 3], Option<[usize; 3]>) = *DeviceType::restore(words);
        Box::new(local.map_or(Self::new(global), |local| Self::new(global).local(local)))
    }
}

#[standard(inherent)]
pub trait __NDRange: Sized {
    #[intrinsic(function!(range: |size: S| -> NDRange { NDRange::new(size) }).call())]
    fn new<S: Size + DeviceType>(size: S) -> NDRange;
    #[intrinsic(function!(local: |range: NDRange, size: S| -> NDRange { range.local(size) }).call())]
    fn local<S: Size + DeviceType>(self, size: S) -> NDRange;
    #[intrinsic(function!(groups: |count: C, size: S| -> NDRange { NDRange::groups(count, size) }).call())]
    fn groups<C: Size + DeviceType, S: Size + DeviceType>(count: C, size: S) -> NDRange;
    #[intrinsic(function!(covering: |size: S, local: L| -> NDRange { NDRange::covering(size, local) }).call())]
    fn covering<S: Size + DeviceType, L: Size + DeviceType>(size: S, local: L) -> NDRange;
    #[intrinsic(function!(global_size: |range: &NDRange| -> [usize; 3] { range.global_size() }).call())]
    fn global_size(&self) -> [usize; 3];
    #[intrinsic(function!(local_size: |range: &NDRange| -> Option<[usize; 3]> { range.local_size() }).call())]
    fn local_size(&self) -> Option<[usize; 3]>;
}

impl __NDRange for NDRange {}

/// A model can tell its variant. What that holds stays with the host.
impl DeviceType for Error {
    fn ty() -> Ty {
        Ty::of_enum::<Self>(
            Self::VARIANTS.map(|name| (name, vec![("0", Handle::ty())])).into(),
            Discriminants::counting(Self::VARIANTS.len()),
            false,
        )
        .with_unmarked(|_| vec![Hidden::written("variant", true, false)])
    }

    fn to_constant(&self) -> Constant {
        Constant::Variant(self.variant(), vec![Handle::new(self.clone()).to_constant()])
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        let (_, handle) = *<(u32, Handle)>::restore(words);
        Box::new(Self::clone(&handle.get().expect("an error is held until its model ends")))
    }
}
