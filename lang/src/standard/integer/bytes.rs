//! The bytes of integers. Every device is little-endian.

use trilby_macros::standard;

use crate::{Int, reinterpret};

#[rustfmt::skip]
#[standard(integers)]
pub trait __IntBytes: Int {
    fn to_le(self) -> Self { self }
    fn to_be(self) -> Self { self.swap_bytes() }
    fn from_le(value: Self) -> Self { value }
    fn from_be(value: Self) -> Self { value.swap_bytes() }
    fn to_le_bytes(self) -> Self::__Bytes { reinterpret(self) }
    fn to_ne_bytes(self) -> Self::__Bytes { reinterpret(self) }
    fn to_be_bytes(self) -> Self::__Bytes { reinterpret(self.swap_bytes()) }
    fn from_le_bytes(bytes: Self::__Bytes) -> Self { reinterpret(bytes) }
    fn from_ne_bytes(bytes: Self::__Bytes) -> Self { reinterpret(bytes) }
    fn from_be_bytes(bytes: Self::__Bytes) -> Self { reinterpret::<_, Self>(bytes).swap_bytes() }
}

impl<T: Int> __IntBytes for T {}
