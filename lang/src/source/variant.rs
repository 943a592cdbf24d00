//! Which variant a path in a pattern or a literal names. Its last name does not tell: an import can rename a
//! variant, and a constant can be spelled like one. The traits here are probes, as in [`super::lookup`].

#![allow(missing_docs)]

use std::{any::type_name, marker::PhantomData, ops::Bound};

use super::{
    Seen,
    answer::{self, Answer},
    paths::last_name,
    witness::{Signature, Stateless, Witness},
};
use crate::{
    DeviceType,
    types::{
        constant::with_stack_for,
        ty::{Kind, Ty},
        words::Words,
    },
};

/// An enum, whatever its parameters are.
pub trait Enumeration {
    fn __variant_name(&self) -> &'static str;
}

impl<T> Enumeration for Option<T> {
    fn __variant_name(&self) -> &'static str {
        if self.is_some() { "Some" } else { "None" }
    }
}

impl<T, E> Enumeration for Result<T, E> {
    fn __variant_name(&self) -> &'static str {
        if self.is_ok() { "Ok" } else { "Err" }
    }
}

impl<T> Enumeration for Bound<T> {
    fn __variant_name(&self) -> &'static str {
        match self {
            Self::Included(_) => "Included",
            Self::Excluded(_) => "Excluded",
            Self::Unbounded => "Unbounded",
        }
    }
}

/// For the witness of a closure that gives the value of a path.
pub trait __Pattern {
    fn __pattern(&self) -> impl Answer;
}

impl<F: FnOnce() -> T + Copy, T: DeviceType> __Pattern for &&Witness<F> {
    fn __pattern(&self) -> impl Answer {
        self.constant()
    }
}

impl<F: FnOnce() -> T + Copy, T: Enumeration> __Pattern for &Witness<F> {
    fn __pattern(&self) -> impl Answer {
        answer::computed(|| {
            Seen::Variant(Some(with_stack_for(size_of::<T>(), &|| F::ONLY().__variant_name())))
        })
    }
}

impl<F> __Pattern for Witness<F> {
    fn __pattern(&self) -> impl Answer {
        answer::computed(|| Seen::Variant(None))
    }
}

/// For the same witness, where the path is an argument: a constant, or the function that makes a struct or a variant.
pub trait __Argument<Parameters> {
    fn __argument(&self) -> impl Answer;
}

impl<F: FnOnce() -> T + Copy, T: Signature<A, R>, A, R: DeviceType> __Argument<(A, R)>
    for &Witness<F>
{
    fn __argument(&self) -> impl Answer {
        answer::computed(|| Seen::Constructor(R::ty(), type_name::<T>()))
    }
}

pub trait __ConstantArgument<F>: Sized {
    fn __argument<T: DeviceType>(&self) -> impl Answer
    where
        F: FnOnce() -> T + Copy,
    {
        answer::constant::<F, T>()
    }
}

impl<F> __ConstantArgument<F> for Witness<F> {}

impl<T> Witness<T> {
    /// For the witness of the function that makes a tuple struct or a variant.
    pub fn constructor(self) -> impl Answer {
        answer::computed(|| Seen::Variant(Some(last_name(type_name::<T>()))))
    }

    /// Gives `test` the type of a closure that tells whether a `T` is the variant.
    pub fn test<F: Fn(&T) -> bool>(self, _test: Witness<F>, _: F) {}

    pub fn with_test<F>(self, _: Witness<F>) -> Tested<T, F> {
        Tested(PhantomData)
    }
}

pub struct Tested<T, F>(PhantomData<(T, F)>);

pub trait __Variant {
    fn __variant(&self) -> impl Answer;
}

impl<T, F: Fn(&Option<T>) -> bool + Copy> __Variant for &&Tested<Option<T>, F> {
    fn __variant(&self) -> impl Answer {
        answer::computed(|| {
            let is_none = with_stack_for(size_of::<T>(), &|| F::ONLY(&None));
            Seen::Variant(Some(if is_none { "None" } else { "Some" }))
        })
    }
}

impl<T: Enumeration + DeviceType, F: Fn(&T) -> bool + Copy> __Variant for &Tested<T, F> {
    fn __variant(&self) -> impl Answer {
        answer::computed(|| {
            let test = |words: &mut Words<'_>| F::ONLY(&T::restore(words));
            Seen::Variant(with_stack_for(size_of::<T>(), &|| passing(&T::ty(), &test)))
        })
    }
}

impl<T, F> __Variant for Tested<T, F> {
    fn __variant(&self) -> impl Answer {
        answer::computed(|| Seen::Variant(None))
    }
}

/// The variant of the enum `ty` that has a value which passes `test`.
fn passing(ty: &Ty, test: &dyn Fn(&mut Words<'_>) -> bool) -> Option<&'static str> {
    let Some(Kind::Enum(all)) = ty.kind() else { return None };
    let passes = |&position: &usize| {
        variant_words(ty, position).is_some_and(|words| test(Words::default().refill(words)))
    };
    (0..all.variants.len()).find(passes).map(|position| all.variants[position].0)
}

/// The words of some value of `ty`, if one can be made up.
pub(crate) fn sample_words(ty: &Ty) -> Option<Vec<u64>> {
    match ty {
        Ty::Scalar(scalar) | Ty::Atomic(scalar) => {
            Some(vec![0; scalar.bits().div_ceil(64) as usize])
        }
        Ty::Slice(_) => Some(vec![0]),
        // This may be a context, which only the host can give.
        Ty::Ref(pointee) if pointee.is_empty() => None,
        Ty::Ref(pointee) => sample_words(pointee),
        Ty::Array(_, 0) => Some(Vec::new()),
        Ty::Array(element, len) => sample_words(element).map(|words| words.repeat(*len as usize)),
        Ty::Record(record) => match &record.kind {
            Kind::Enum(all) => {
                (0..all.variants.len()).find_map(|position| variant_words(ty, position))
            }
            Kind::Handle => None,
            _ => concatenated(record.fields.iter().map(|(_, ty)| ty)),
        },
    }
}

fn variant_words(ty: &Ty, position: usize) -> Option<Vec<u64>> {
    let Some(Kind::Enum(all)) = ty.kind() else { return None };
    let own = ty.fields()[all.variants[position].1.clone()].iter().map(|(_, ty)| ty);
    Some([vec![position as u64], concatenated(own)?].concat())
}

fn concatenated<'t>(types: impl Iterator<Item = &'t Ty>) -> Option<Vec<u64>> {
    types.map(sample_words).collect::<Option<Vec<_>>>().map(|all| all.concat())
}
