//! The type of a value that generic code builds, where no bound says that it is a `DeviceType`. The traits here are probes,
//! as in [`super::lookup`].

#![allow(missing_docs)]

use std::{any::type_name, ptr};

use super::{
    Seen,
    answer::{self, Answer},
    variant::Enumeration,
    witness::{Signature, Stateless, Witness},
};
use crate::{
    DeviceType,
    types::{
        constant::{Constant, with_stack_for},
        known::KnownTypes,
        ty::Ty,
    },
};

/// Gives a type if its parts are known.
pub type Lookup = fn(&KnownTypes) -> Option<Ty>;

/// A generic struct or enum with `#[derive(DeviceType)]`, whatever its parameters are.
pub trait Composite {
    /// It has a gap for what is not `known`.
    fn ty(known: &KnownTypes) -> Ty;
}

impl<T> Composite for Option<T> {
    fn ty(known: &KnownTypes) -> Ty {
        Ty::option(known.outlined(type_name::<T>()))
    }
}

/// What is known of a type without the bound.
#[derive(Clone, Copy)]
pub struct Unbounded {
    pub(crate) name: &'static str,
    pub(crate) lookup: Lookup,
    /// For a constant, what gives its value as that type.
    pub(crate) value: Option<fn(&Ty) -> Option<Constant>>,
}

fn by_name<T: ?Sized>(known: &KnownTypes) -> Option<Ty> {
    known.named(type_name::<T>())
}

/// One that is known has more of its operators.
pub(crate) fn composed<T: Composite>(known: &KnownTypes) -> Ty {
    by_name::<T>(known).unwrap_or_else(|| T::ty(known))
}

pub trait __Type {
    fn __type(&self) -> impl Answer;
    fn __field(&self, known: &KnownTypes) -> Ty;
}

impl<T: DeviceType> __Type for &&Witness<T> {
    fn __field(&self, _: &KnownTypes) -> Ty {
        T::ty()
    }

    fn __type(&self) -> impl Answer {
        self.ty()
    }
}

impl<T: Composite> __Type for &Witness<T> {
    fn __field(&self, known: &KnownTypes) -> Ty {
        composed::<T>(known)
    }

    fn __type(&self) -> impl Answer {
        answer::computed(|| {
            Seen::Unbounded(Unbounded {
                name: type_name::<T>(),
                lookup: |known| Some(composed::<T>(known)),
                value: None,
            })
        })
    }
}

impl<T> __Type for Witness<T> {
    fn __field(&self, known: &KnownTypes) -> Ty {
        known.outlined(type_name::<T>())
    }

    fn __type(&self) -> impl Answer {
        answer::computed(|| {
            Seen::Unbounded(Unbounded { name: type_name::<T>(), lookup: by_name::<T>, value: None })
        })
    }
}

/// The same in code without type parameters, where rustc can refuse any other type.
pub trait __NamedType {
    fn __named_type(&self) -> impl Answer;
}

impl<T: DeviceType> __NamedType for &&Witness<T> {
    fn __named_type(&self) -> impl Answer {
        self.ty()
    }
}

impl<T: Composite> __NamedType for &Witness<T> {
    fn __named_type(&self) -> impl Answer {
        <Self as __Type>::__type(self)
    }
}

pub trait __NoType<T> {
    fn __named_type(&self) -> impl Answer
    where
        T: DeviceType,
    {
        answer::ty::<T>()
    }
}

impl<T> __NoType<T> for Witness<T> {}

/// For the witness of a closure that gives the value of a path.
pub trait __Constant<Parameters> {
    fn __constant(&self) -> impl Answer;
}

/// The function that makes a struct or a variant, which only an argument asks for.
impl<F: FnOnce() -> T + Copy, T: Signature<A, R>, A, R: DeviceType> __Constant<(A, R)>
    for &&&&Witness<F>
{
    fn __constant(&self) -> impl Answer {
        answer::computed(|| Seen::Constructor(R::ty(), type_name::<T>()))
    }
}

impl<F: FnOnce() -> T + Copy, T: DeviceType> __Constant<()> for &&&Witness<F> {
    fn __constant(&self) -> impl Answer {
        self.constant()
    }
}

impl<F: FnOnce() -> T + Copy, T: Enumeration + Composite> __Constant<()> for &&Witness<F> {
    fn __constant(&self) -> impl Answer {
        answer::computed(|| constant::<T>(|known| Some(composed::<T>(known)), variant::<F, T>))
    }
}

impl<F: FnOnce() -> T + Copy, T> __Constant<()> for Witness<F> {
    fn __constant(&self) -> impl Answer {
        answer::computed(|| constant::<T>(by_name::<T>, plain::<F, T>))
    }
}

/// The same for a variant in code without type parameters, as [`__NamedType`].
pub trait __NamedConstant {
    fn __named_constant(&self) -> impl Answer;
}

impl<F: FnOnce() -> T + Copy, T: DeviceType> __NamedConstant for &&Witness<F> {
    fn __named_constant(&self) -> impl Answer {
        self.constant()
    }
}

impl<F: FnOnce() -> T + Copy, T: Enumeration + Composite> __NamedConstant for &Witness<F> {
    fn __named_constant(&self) -> impl Answer {
        answer::computed(|| constant::<T>(|known| Some(composed::<T>(known)), variant::<F, T>))
    }
}

pub trait __NoConstant<F> {
    fn __named_constant<T: DeviceType>(&self) -> impl Answer
    where
        F: FnOnce() -> T + Copy,
    {
        answer::constant::<F, T>()
    }
}

impl<F> __NoConstant<F> for Witness<F> {}

fn constant<T>(lookup: Lookup, value: fn(&Ty) -> Option<Constant>) -> Seen {
    Seen::Unbounded(Unbounded { name: type_name::<T>(), lookup, value: Some(value) })
}

/// The value, if it is a variant without fields.
fn variant<F: FnOnce() -> T + Copy, T: Enumeration>(ty: &Ty) -> Option<Constant> {
    let name = with_stack_for(size_of::<T>(), &|| F::ONLY().__variant_name());
    let Some(crate::types::ty::Kind::Enum(all)) = ty.kind() else { return None };
    let position =
        all.variants.iter().position(|(own, fields)| *own == name && fields.is_empty())?;
    Some(Constant::Variant(position, Vec::new()))
}

/// The value, if the host lays it out as a device does.
fn plain<F: FnOnce() -> T + Copy, T>(ty: &Ty) -> Option<Constant> {
    (ty.is_as_on_host() && ty.layout().0 == size_of::<T>() as u64).then(|| {
        // SAFETY: `ty` has the name and the size of `T`, and the host's layout.
        with_stack_for(size_of::<T>(), &|| unsafe {
            Constant::at(ptr::from_ref(&F::ONLY()).cast(), ty)
        })
    })
}
