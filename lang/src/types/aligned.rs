//! A value with a greater alignment, which lets a GPU move it in one access.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use trilby_macros::standard;

use crate::{
    DeviceType,
    standard::assembled,
    types::{device_type::Constant, ty::Ty, words::Words},
};

/// A `T` that is aligned to `N` bytes: a GPU moves an `Aligned<[f32; 4], 16>` as 128 bits.
///
/// `N` is a power of two up to 256. A buffer can hold these if `T` is an array of 1, 2, 4, 8 or 16
/// numbers whose size is a multiple of `N`; get one with `cast`, which checks the alignment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Aligned<T, const N: usize>
where
    Bytes<N>: Alignment,
{
    alignment: [<Bytes<N> as Alignment>::Marker; 0],
    /// The value.
    pub value: T,
}

impl<T, const N: usize> Aligned<T, N>
where
    Bytes<N>: Alignment,
{
    /// Aligns `value`.
    pub const fn new(value: T) -> Self {
        Self { alignment: [], value }
    }
}

#[standard]
impl<T: DeviceType, const N: usize> Aligned<T, N>
where
    Bytes<N>: Alignment,
{
    #[intrinsic(assembled(Self::ty))]
    pub fn new(value: T) -> Self;
}

impl<T: DeviceType, const N: usize> DeviceType for Aligned<T, N>
where
    Bytes<N>: Alignment,
{
    fn ty() -> Ty {
        Ty::of_struct::<Self>(Ty::listed(&[("value", T::ty)]), &[offset_of!(Self, value)])
    }

    fn to_constant(&self) -> Constant {
        Constant::of_parts(None, &[&self.value])
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new(Self::new(*T::restore(words)))
    }
}

// SAFETY: its one field with bytes is `Pod`.
unsafe impl<T: Pod, const N: usize> Zeroable for Aligned<T, N> where Bytes<N>: Alignment {}
// SAFETY: as above, and `Fills` says that no padding follows that field.
unsafe impl<T: Pod + Fills<N>, const N: usize> Pod for Aligned<T, N> where Bytes<N>: Alignment {}

/// A number of bytes, as a type.
pub struct Bytes<const N: usize>;

#[diagnostic::on_unimplemented(message = "an alignment must be a power of two, up to 256")]
pub trait Alignment {
    type Marker: Copy + std::fmt::Debug + PartialEq + Send + Sync + 'static;
}

/// A size, or a type with that size, that is a multiple of `N`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` would need padding to be aligned to {N} bytes, so no buffer can hold it"
)]
pub trait Fills<const N: usize> {}

macro_rules! alignments {
    () => {};
    ($marker:ident $size:literal $($smaller_marker:ident $smaller:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(align($size))]
        pub struct $marker;

        impl Alignment for Bytes<$size> {
            type Marker = $marker;
        }

        impl Fills<$size> for Bytes<$size> {}
        $(impl Fills<$smaller> for Bytes<$size> {})*
        alignments!($($smaller_marker $smaller)*);
    };
}
alignments!(A256 256 A128 128 A64 64 A32 32 A16 16 A8 8 A4 4 A2 2 A1 1);

macro_rules! arrays {
    ($($ty:ty)*) => {$(arrays!(@each $ty, 1 2 4 8 16);)*};
    (@each $ty:ty, $($len:literal)*) => {$(
        impl<const N: usize> Fills<N> for [$ty; $len] where Bytes<{ size_of::<[$ty; $len]>() }>: Fills<N> {}
    )*};
}
arrays!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64 half::f16 half::bf16);
