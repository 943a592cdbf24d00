//! Describes a marked trait's method for a type that may have no size. That needs some value as the receiver,
//! since the trait may be `dyn`.

use std::{any::type_name, mem, ptr};

use super::{LazyShape, Source, witness::Stateless};
use crate::standard::emit;

/// The method `name` of `T`, which `F` describes if it can.
pub fn on_slice<T: ?Sized, F: Fn(&T) -> Option<Source> + Copy>(
    name: &'static str,
    shapes: &[LazyShape],
    _describe: F,
) -> Source {
    /// Greater than any alignment.
    const ADDRESS: usize = 1 << 30;
    let ty = type_name::<T>();
    let message = format!(
        "device code cannot call `{name}` on a `{ty}` here; spell a slice as one in its `impl` and write the \
         method out there, or remove `?Sized` from the type parameter"
    );
    if size_of::<&T>() == size_of::<*const ()>() {
        let describe: fn(*const ()) -> Option<Source> = |value| {
            // SAFETY: a reference to a `T` is an address, and below, the receiver's type gives that of one.
            F::ONLY(unsafe { mem::transmute_copy::<*const (), &T>(&value) })
        };
        let id = typeid::of::<F>();
        return Source::emitted(
            shapes,
            emit(move |e, arguments| {
                match arguments[0].ty.pointee().and_then(|it| it.with_value(&describe)) {
                    Some(source) => e.enter(id, &source, arguments.to_vec()),
                    None => e.fail(&message),
                }
            }),
        );
    }
    let empty = ptr::slice_from_raw_parts(ptr::without_provenance::<u8>(ADDRESS), 0);
    let source = (ty == "str" || ty.starts_with('[')).then(|| {
        // SAFETY: `T` is a slice or `str`, so a reference to it is an address and a length, as `empty` is.
        // With a length of 0, any aligned address is valid.
        F::ONLY(unsafe { mem::transmute_copy::<*const [u8], &T>(&empty) })
    });
    source.flatten().unwrap_or_else(|| Source::emitted(shapes, emit(move |e, _| e.fail(&message))))
}

/// A generic default method `name` whose body needs `Self: Sized`, called where that is not known.
pub fn only_with_size(name: &'static str, shapes: &[LazyShape]) -> Source {
    let message = format!(
        "device code cannot call `{name}` on a type that may have no size, since its body gives `self` to a path; \
         call methods there with a dot, or remove `?Sized` from the type parameter"
    );
    Source::emitted(shapes, emit(move |e, _| e.fail(&message)))
}
