//! `Default` in generic code, where no bound says that the type is a `DeviceType`.

#![allow(missing_docs)]

use std::any::type_name;

use trilby_macros::standard;

use super::{convert, emit};
use crate::{
    DeviceType,
    source::{
        Callee, Intrinsic, Seen, Source,
        answer::{self, Answer},
        shapes,
        unbounded::{Composite, composed},
        witness::Witness,
    },
    types::{known::KnownTypes, ty::Ty},
};

/// It knows only the type's name.
#[standard(overloaded)]
pub trait __Default: Default {
    #[intrinsic(named(type_name::<Self>()))]
    fn default() -> Self;
}

impl<T: Default> __Default for T {}

/// A probe, as in [`crate::source::lookup`], for the witness of what a `call` of that gives. It may know more.
pub trait __TypedDefault {
    fn __typed_default<Call: Answer>(&self, call: Call) -> impl Answer;
}

impl<T: DeviceType + Default> __TypedDefault for &&Witness<T> {
    fn __typed_default<Call: Answer>(&self, _: Call) -> impl Answer {
        answer::computed(|| {
            let typed = || trilby_macros::sibling!(convert::__Default::default)();
            Seen::Overloaded(
                Call::VALUE.force().into(),
                Callee::called_by::<_, T, ()>(typed),
                Vec::new,
            )
        })
    }
}

impl<T: Composite> __TypedDefault for &Witness<T> {
    fn __typed_default<Call: Answer>(&self, _: Call) -> impl Answer {
        answer::computed(|| {
            let source = || Source::emitted(shapes![T], found(composed::<T>)).overloaded();
            Seen::Overloaded(Call::VALUE.force().into(), Callee::of(source), Vec::new)
        })
    }
}

impl<T> __TypedDefault for Witness<T> {
    fn __typed_default<Call: Answer>(&self, call: Call) -> impl Answer {
        call
    }
}

pub(super) fn named(name: &'static str) -> Intrinsic {
    emit(move |e, _| e.type_named(name).and_then(|ty| e.default_of(&ty)))
}

fn found(ty: fn(&KnownTypes) -> Ty) -> Intrinsic {
    emit(move |e, _| e.default_of(&ty(e.known())))
}

/// The default of the type with this `name`, which the argument refers to, or is an `Option` or a `Result` of.
pub(super) fn like(name: &'static str, is_payload: bool) -> Intrinsic {
    emit(move |e, arguments| {
        let referent = arguments[0].ty.pointee().expect("it takes a reference");
        match if is_payload { &referent.fields()[1].1 } else { referent } {
            gap if gap.is_never() => e.type_named(name).and_then(|ty| e.default_of(&ty)),
            ty => e.default_of(ty),
        }
    })
}
