//! Swizzles, such as `zyx`. They are a trait's methods on the host, so the macros confirm that the trait is in scope.

use trilby_macros::{standard, swizzles};

use super::{
    gather,
    vector::{__Vector2, __Vector3, __Vector4},
};
use crate::{
    DeviceType,
    reflect::{Flow, Place},
    source::{Intrinsic, lookup::Way, witness::never},
    standard::emit,
    types::ty::Ty,
};

/// A vector.
pub trait Swizzled {}

#[diagnostic::on_unimplemented(
    message = "in device code, a method of a vector with a swizzle's name must be glam's",
    note = "import glam's trait, such as `Vec3Swizzles`, or give your own method another name"
)]
pub trait InScope {}

/// Gives what a sibling takes as `self` if that is a vector, and else an `Other`.
pub trait __Subject {
    type Is;

    fn __subject(&self) -> Self::Is {
        never()
    }
}

impl<R: ?Sized, S: Swizzled, Other> __Subject for &Way<R, S, Other> {
    type Is = S;
}

impl<R: ?Sized, S, Other> __Subject for Way<R, S, Other> {
    type Is = Other;
}

#[swizzles(xy, Self, Self::Longer, Self::Longest)]
#[standard(inherent)]
pub trait __Swizzles2: __Vector2 {}

#[swizzles(xyz, Self::Shorter, Self, Self::Longer)]
#[standard(inherent)]
pub trait __Swizzles3: __Vector3 {}

#[swizzles(xyzw, Self::Pair, Self::Shorter, Self)]
#[standard(inherent)]
pub trait __Swizzles4: __Vector4 {}

/// A `ty` of the parts that `name` spells. Padding repeats the last.
fn swizzle(ty: Ty, name: &'static str) -> Intrinsic {
    let order = Vec::from_iter(name.chars().filter_map(|letter| "xyzw".find(letter)));
    emit(move |e, arguments| gather(e, &ty, &arguments[0], |at| order[at.min(order.len() - 1)]))
}

/// A `ty` of a vector with these `letters`, in which those that `name` spells are the parts of a second.
fn replace(ty: Ty, name: &'static str, letters: &'static str) -> Intrinsic {
    emit(move |e, arguments| {
        let [whole, new] = [0, 1].map(|at| Place::from(arguments[at].clone()));
        let parts = (0..ty.fields().len()).map(|position| {
            let own = position.min(letters.len() - 1);
            let (from, at) = name.find(&letters[own..=own]).map_or((&whole, own), |at| (&new, at));
            e.part(from, at).map(|part| (position, e.take(&part)))
        });
        let parts = parts.collect::<Flow<Vec<_>>>()?;
        e.assemble(&ty, parts)
    })
}
