//! A device function taken alone, for its `model`. With no call to give the types of its arguments,
//! they come from its signature.

#![allow(missing_docs)]

use std::any::type_name;

use trilby_ir::{Staged, stage::OpTree};

use crate::{
    DeviceType,
    reflect::{ReflectError, reflect_entry},
    source::{
        Callee, Describe,
        witness::{Sibling, Witness},
    },
    types::ty::Ty,
};

/// A parameter's type, or its name if only a call can tell what it holds.
pub type Parameter = Result<Ty, &'static str>;

/// The op tree of the function whose sibling `call` calls. `call` is not run.
pub fn reflect_function<D: Describe, R>(
    call: impl FnOnce() -> Sibling<D, R> + Copy,
    params: Vec<Parameter>,
) -> Result<Staged<OpTree>, ReflectError> {
    let params = params.into_iter().collect::<Result<_, _>>().map_err(|name| {
        format!(
            "a function has a model only if each parameter is a `DeviceType`, which `{name}` is \
             not; take the model of a `#[device]` function that calls this one"
        )
    });
    reflect_entry(Callee::called_by(call), None, params)
}

/// On a `&Witness`, method lookup tries this trait first and then [`__UnknownType`].
pub trait __KnownType {
    fn __parameter(&self) -> Parameter;
}

impl<T: DeviceType> __KnownType for Witness<T> {
    fn __parameter(&self) -> Parameter {
        Ok(T::ty())
    }
}

pub trait __UnknownType {
    fn __parameter(&self) -> Parameter;
}

impl<T> __UnknownType for &Witness<T> {
    fn __parameter(&self) -> Parameter {
        Err(type_name::<T>())
    }
}

/// Drops the `model` of this crate's own device functions: a `Model` belongs to the crates above.
#[doc(hidden)]
#[macro_export]
macro_rules! __without_models {
    ($($item:tt)*) => {};
}
