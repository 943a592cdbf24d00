//! A `str` as bytes.

use std::str::Bytes;

use trilby_macros::standard;

use super::{Reflected, slice::flattened};

#[rustfmt::skip]
#[standard(inherent)]
impl __Str for str {
    #[intrinsic(flattened())]
    fn as_bytes(&self) -> &[u8];

    fn len(&self) -> usize { self.as_bytes().len() }
    fn is_empty(&self) -> bool { self.len() == 0 }
    fn is_ascii(&self) -> bool { self.as_bytes().is_ascii() }
    fn bytes(&self) -> Bytes<'_> { Reflected::retyped(self.as_bytes().iter().copied()) }
}
