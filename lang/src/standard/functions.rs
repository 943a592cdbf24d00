//! The siblings of the standard library's free functions, shaped as `#[device]` shapes a user's.
//! The prelude exports them, so that they are found where the function was imported by name.

#![allow(missing_docs)]

use std::{marker::PhantomData, sync::atomic::Ordering};

use trilby_ir::{OpKind, Scalar};

use super::{atomic, convert::__Ord, emit};
use crate::{
    reflect::{Operand, Place},
    source::{
        Callee, Describe, Intrinsic, Shape, Source,
        witness::{Sibling, Witness, never},
    },
    types::device_type::Element,
};

macro_rules! functions {
    ($($module:path: fn $name:ident[$($generics:tt)*][$($argument:tt),*][$($bounds:tt)*]($($param:ty),*) -> $result:ty = $intrinsic:expr;)*) => {$(
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        pub enum $name {}

        const _: () = {
            use $module as module;

            pub struct Generics<$($generics)*>(PhantomData<fn($($param),*) -> $result>, PhantomData<functions!(@types $($generics)*)>);

            impl $name {
                pub fn generics<$($generics)*>() -> Generics<$($argument),*> {
                    never()
                }

                pub fn needs_device_attribute<$($generics)*>(
                    _: Generics<$($argument),*>,
                    _: unsafe fn($($param),*) -> $result,
                    $(_: $param),*
                ) -> Sibling<impl Describe, $result> where $($bounds)* {
                    let describe = || {
                        let item = Witness::new();
                        item.see(module::$name::<$($argument),*>);
                        let shapes = (vec![$(Shape::of::<$param>()),*], Shape::of::<$result>());
                        Source::intrinsic(shapes, $intrinsic).of(item)
                    };
                    Sibling::new(describe)
                }
            }
        };
    )*};
    (@types T $($rest:tt)*) => { T };
    (@types) => { () };
}

functions! {
    std::cmp: fn min[T][T][T: Ord](T, T) -> T = method(Callee::called_by(|| T::min_needs_device_attribute(never(), never())));
    std::cmp: fn max[T][T][T: Ord](T, T) -> T = method(Callee::called_by(|| T::max_needs_device_attribute(never(), never())));
    std::mem: fn size_of[T][T][]() -> usize = number(std::mem::size_of::<T>());
    std::mem: fn swap[T][T][](&mut T, &mut T) -> () = emit(|e, arguments| {
        let (a, b) = (e.deref(&arguments[0].clone().into())?, e.deref(&arguments[1].clone().into())?);
        let (from_a, from_b) = (e.read(&a), e.take(&b));
        e.write(&a, from_b).and_then(|()| e.write(&b, from_a)).map(|()| Operand::unit())
    });
    std::mem: fn replace[T][T][](&mut T, T) -> T = emit(|e, arguments| {
        let place = e.deref(&arguments[0].clone().into())?;
        let old = e.read(&place);
        e.write(&place, arguments[1].clone()).map(|()| old)
    });
    std::array: fn from_fn[T, const N: usize, F][T, N, F][F: FnMut(usize) -> T](F) -> [T; N] = emit(|e, arguments| {
        let closure = Place::from(arguments[0].clone());
        e.array_from(N as u64, |e, index| e.invoke(&closure, vec![e.scalar(index)]))
    });
    crate::machine: fn ptx[T: crate::DeviceType, Inputs][T, Inputs][](&'static str, Inputs) -> T = crate::machine::inline_ptx(T::ty());
    crate::types::plain_data: fn reinterpret[T: Element, U: Element][T, U][](T) -> U = crate::types::plain_data::on_device(U::ty());
    std::sync::atomic: fn fence[][][](Ordering) -> () = atomic::fence();
    std::hint: fn spin_loop[][][]() -> () = emit(|e, _| {
        e.b.effect(OpKind::Poll, &[]);
        Ok(Operand::unit())
    });
}

fn method(callee: Callee) -> Intrinsic {
    emit(move |e, arguments| e.call(callee, arguments.to_vec()))
}

fn number(value: usize) -> Intrinsic {
    emit(move |e, _| Ok(e.number(Scalar::U64, value as u128)))
}
