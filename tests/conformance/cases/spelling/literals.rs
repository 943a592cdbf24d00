//! A literal gets the type that rustc gives it. `macros/diagnostics` has the `impl`s that lack a mark.

use trilby::prelude::*;

use crate::harness::like_rustc;

#[derive(Clone, Copy, DeviceType)]
struct Tag(u32);

macro_rules! tags {
    ($($ty:ty => $tag:literal;)*) => {$(
        #[device]
        impl From<$ty> for Tag {
            fn from(_: $ty) -> Self {
                Self($tag)
            }
        }

        #[device]
        impl std::ops::Mul<$ty> for Tag {
            type Output = u32;
            fn mul(self, _: $ty) -> u32 {
                self.0 * $tag
            }
        }
    )*};
}
tags! { f32 => 1; u8 => 2; i32 => 3; [u8; 2] => 4; }

like_rustc! {
    fn a_literal_takes_the_only_impl_or_else_its_default_type(x: [u32] = [7], out: [u32; 7]) {
        let (float, array): (Tag, Tag) = (1.0.into(), [1, 2].into());
        (out[0], out[1], out[2], out[3]) = (float.0, array.0, Tag::from(1).0, <Tag as From<u8>>::from(1).0);
        (out[4], out[5], out[6]) = (Tag(x[0]) * 2.0, Tag(x[0]) * 2, [1.0].map(Tag::from)[0].0);
    }

    fn a_type_converts_to_itself(x: [u32] = [7], out: [u32; 2]) {
        let same: Tag = Tag(x[0]).into();
        (out[0], out[1]) = (same.0, Tag::from(same).0);
    }
}
