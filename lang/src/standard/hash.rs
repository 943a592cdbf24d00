//! `Hash` and `Hasher`. A marked `impl` of either implements its companion here too, so rustc picks each `write`.
//!
//! Rust does not promise which calls a value makes, so a test compares them with the host's.

#![allow(missing_docs)]

use std::hash::Hasher;

use trilby_ir::OpKind;
use trilby_macros::standard;

use super::{Reflected, emit};
use crate::{
    DeviceType,
    reflect::{Emitter, Operand},
    source::{Callee, Intrinsic, hiding::Hidden},
    types::{
        plain_data::reinterpreted,
        ty::{Kind, Ty},
    },
};

#[standard(overloaded)]
#[diagnostic::on_unimplemented(
    message = "device code cannot hash a `{Self}`",
    note = "if it is yours, put `#[device]` on its `impl Hash`, or above its `#[derive]`",
    note = "if it is a library's or a type parameter, hash its parts"
)]
pub trait __Hash {
    fn hash<H: __Hasher>(&self, state: &mut H);

    /// `Hash::hash_slice`, for an array or a slice of them.
    fn __hash_all<A: ?Sized, H: __Hasher>(items: &A, state: &mut H)
    where
        Self: Sized,
    {
        for item in Reflected::retyped::<_, &[Self]>(items) {
            Self::hash(item, state);
        }
    }

    /// It holds the macro's confirmations.
    #[verbatim]
    fn __hidden() -> Vec<Hidden> {
        Vec::new()
    }
}

macro_rules! integers {
    ($($unsigned:ident $write:ident, $signed:ident $write_signed:ident;)*) => {
        #[standard(overloaded)]
        #[diagnostic::on_unimplemented(
            message = "device code cannot use `{Self}` as a `Hasher`",
            note = "put `#[device]` on an `impl Hasher` of your own, and name that type here"
        )]
        pub trait __Hasher: Hasher + Sized {
            fn finish(&self) -> u64;
            fn write(&mut self, bytes: &[u8]);
            $(
                #[hidden_by(Self::__hidden())]
                fn $write(&mut self, value: $unsigned) { Self::write(self, &value.to_ne_bytes()); }
                #[hidden_by(Self::__hidden())]
                fn $write_signed(&mut self, value: $signed) { Self::$write(self, value as $unsigned); }
            )*

            #[verbatim]
            fn __hidden() -> Vec<Hidden> {
                Vec::new()
            }
        }

        #[standard]
        impl<H: __Hasher> __Hasher for &mut H {
            fn finish(&self) -> u64 { H::finish(*self) }
            fn write(&mut self, bytes: &[u8]) { H::write(*self, bytes); }
            $(
                fn $write(&mut self, value: $unsigned) { H::$write(*self, value); }
                fn $write_signed(&mut self, value: $signed) { H::$write_signed(*self, value); }
            )*
        }

        $(integers!(@hash $unsigned $write); integers!(@hash $signed $write_signed);)*
    };
    (@hash $ty:ident $write:ident) => {
        #[standard]
        impl __Hash for $ty {
            #[overloaded]
            fn hash<H: __Hasher>(&self, state: &mut H) { H::$write(state, *self); }
            fn __hash_all<A: ?Sized, H: __Hasher>(items: &A, state: &mut H) { H::write(state, Integers::bytes(items)); }
        }
    };
}
integers! {
    u8 write_u8, i8 write_i8;
    u16 write_u16, i16 write_i16;
    u32 write_u32, i32 write_i32;
    u64 write_u64, i64 write_i64;
    u128 write_u128, i128 write_i128;
    usize write_usize, isize write_isize;
}

enum Integers {}

#[standard]
impl Integers {
    /// The bytes of an array or a slice of them. They may be a copy, since nothing changes what is borrowed.
    #[intrinsic(emit(|e, arguments| {
        let integers = e.peel(arguments[0].clone())?;
        let bytes = match integers.ty {
            _ if integers.ty.element() == Some(&u8::ty()) => integers,
            Ty::Array(..) => {
                let bytes = Ty::Array(u8::ty().into(), integers.ty.layout().0);
                reinterpreted(e, &integers, &bytes)?.into()
            }
            _ => {
                return e.fail(
                    "device code cannot hash a slice of integers other than `u8`, since Rust writes all its bytes at \
                     once; hash an array, or each element, which gives another hash",
                );
            }
        };
        Ok(e.borrow(&bytes))
    }))]
    fn bytes<A: ?Sized>(integers: &A) -> &[u8];
}

macro_rules! hashes {
    ($([$($generics:tt)*] $ty:ty: |$it:ident, $state:ident| $body:block)*) => {$(
        #[standard]
        impl<$($generics)*> __Hash for $ty {
            #[overloaded]
            fn hash<H: __Hasher>(&self, $state: &mut H) {
                let $it = self;
                $body
            }
        }
    )*};
}
hashes! {
    [] (): |_it, _state| {}
    [] bool: |it, state| { H::write_u8(state, *it as u8); }
    [] char: |it, state| { H::write_u32(state, *it as u32); }
    [] str: |it, state| { H::write(state, it.as_bytes()); H::write_u8(state, 0xff); }
    [T: __Hash + ?Sized] &T: |it, state| { T::hash(*it, state); }
    [T: __Hash + ?Sized] &mut T: |it, state| { T::hash(*it, state); }
    [T: __Hash] [T]: |it, state| { H::write_usize(state, it.len()); T::__hash_all(it, state); }
    [T: __Hash, const N: usize] [T; N]: |it, state| { H::write_usize(state, N); T::__hash_all(it, state); }
    [T: __Hash] Option<T>: |it, state| {
        H::write_isize(state, it.is_some() as isize);
        if let Some(value) = it { T::hash(value, state); }
    }
}

macro_rules! tuples {
    ($(($($ty:ident $position:tt)*))*) => {
        hashes! { $([$($ty: __Hash),*] ($($ty,)*): |it, state| { $($ty::hash(&it.$position, state);)* })* }
    };
}
tuples! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 I 7)
}

/// `hash` as `#[derive]` writes it, given that of each field. An enum of several variants begins with its
/// `discriminant`, which has this type and this `hash`.
pub fn derived_hash(discriminant: Option<(Ty, Callee)>, fields: Vec<Callee>) -> Intrinsic {
    emit(move |e, arguments| {
        let (whole, state) = (e.deref(&arguments[0].clone().into())?, &arguments[1]);
        let hash = |e: &mut Emitter<'_>, callee, place| {
            let value = e.borrow(&place);
            e.call(callee, vec![value, state.clone()]).map(drop)
        };
        if let Some((ty, callee)) = &discriminant {
            let value = e.take(&whole);
            e.cast(value, ty).and_then(|number| hash(e, *callee, number.into()))?;
        }
        let mut callees = fields.iter();
        let mut hash_fields = |e: &mut Emitter<'_>, positions: std::ops::Range<usize>| {
            let own = Vec::from_iter(positions.zip(&mut callees));
            own.into_iter().try_for_each(|(position, &callee)| {
                let field = e.field(&whole, position);
                hash(e, callee, field)
            })
        };
        let Some(Kind::Enum(all)) = whole.ty.kind() else {
            return hash_fields(e, 0..fields.len()).map(|()| Operand::unit());
        };
        for (tag, (_, own)) in (0..).zip(&all.variants).filter(|(_, (_, own))| !own.is_empty()) {
            let here = e.has_tag(&whole, tag);
            let [then, _] = e.b.nest(OpKind::If, &[here]);
            e.inside(then, |e| hash_fields(e, own.clone()))?;
        }
        Ok(Operand::unit())
    })
}
