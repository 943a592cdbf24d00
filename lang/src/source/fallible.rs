//! What `?` asks of rustc, and a variant of `Option` or `Result` in Trilby's library. The traits here are probes, as in
//! [`super::lookup`].

#![allow(missing_docs)]

use std::{any::TypeId, marker::PhantomData};

use super::{
    Callee, Seen,
    answer::{self, Answer},
    witness::{Witness, never},
};
use crate::{DeviceType, standard::conversions::__From};

pub trait __TypeIfKnown {
    fn __type_if_known(&self) -> impl Answer;
}

impl<T: DeviceType> __TypeIfKnown for &Witness<T> {
    fn __type_if_known(&self) -> impl Answer {
        self.ty()
    }
}

impl<T> __TypeIfKnown for Witness<T> {
    fn __type_if_known(&self) -> impl Answer {
        answer::Opaque
    }
}

#[diagnostic::on_unimplemented(message = "device code has `?` only for `Option` and `Result`")]
pub trait Fallible {
    type Error;
}

impl<T> Fallible for Option<T> {
    type Error = ();
}

impl<T, E> Fallible for Result<T, E> {
    type Error = E;
}

/// An error `E` that is returned as an `F`.
pub struct Escape<E, F>(PhantomData<(E, F)>);

impl<T> Witness<T> {
    pub fn escaping<R: Fallible>(self, _returned: Witness<R>) -> Escape<T::Error, R::Error>
    where
        T: Fallible,
    {
        Escape(PhantomData)
    }
}

/// How `?` converts an error.
#[derive(Clone, Copy)]
pub enum Conversion {
    Needless,
    By(Callee),
    /// By a `From` for which rustc knows no mark, as that of a bound. The types are the target and the source.
    Unknown([TypeId; 2]),
}

pub trait __Conversion<Which> {
    fn __conversion(&self) -> impl Answer;
}

impl<E, F: __From<E, Which>, Which> __Conversion<Which> for &Escape<E, F> {
    fn __conversion(&self) -> impl Answer {
        answer::computed(|| {
            Seen::Conversion(Conversion::By(Callee::called_by(|| {
                F::from_needs_device_attribute(never())
            })))
        })
    }
}

impl<E, F> __Conversion<()> for Escape<E, F> {
    fn __conversion(&self) -> impl Answer {
        answer::computed(|| {
            let (from, to) = (typeid::of::<E>(), typeid::of::<F>());
            Seen::Conversion(if from == to {
                Conversion::Needless
            } else {
                Conversion::Unknown([to, from])
            })
        })
    }
}
