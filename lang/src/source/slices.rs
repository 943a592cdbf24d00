//! Describes a marked trait's method for a slice. That needs a receiver, since the trait may be `dyn`.

use std::{any::type_name, mem, ptr};

use super::{Shape, Source};
use crate::standard::emit;

/// What `describe` gives for an empty `T`. If `T` is no slice or it gives nothing, the method `name` is refused.
pub fn on_slice<T: ?Sized>(
    name: &'static str,
    shapes: (Vec<Shape>, Shape),
    describe: fn(&T) -> Option<Source>,
) -> Source {
    /// Greater than any alignment.
    const ADDRESS: usize = 1 << 30;
    let ty = type_name::<T>();
    let is_slice = (ty == "str" || ty.starts_with('[')) && size_of::<&T>() == size_of::<&[u8]>();
    let empty = ptr::slice_from_raw_parts(ptr::without_provenance::<u8>(ADDRESS), 0);
    // SAFETY: `T` is a slice or `str`, so a reference to it is an address and a length, as `empty` is. With a
    // length of 0, any aligned address is valid.
    let source =
        is_slice.then(|| describe(unsafe { mem::transmute_copy::<*const [u8], &T>(&empty) }));
    source.flatten().unwrap_or_else(|| {
        let advice = match is_slice {
            true => "write the method out in an `impl` that spells the type as a slice",
            false => "remove `?Sized` from the type parameter",
        };
        let message = format!("device code cannot call `{name}` on a `{ty}` here; {advice}");
        Source::intrinsic(shapes, emit(move |e, _| e.fail(&message)))
    })
}
