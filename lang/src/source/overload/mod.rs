//! How reflection learns of the `#[device] impl` of an operator's trait: by method lookup, which
//! tries the traits here in turn. That is done at each operator, for the types that are written
//! there, and in `#[derive(DeviceType)]`, for code that knows the type only as a parameter.
#![allow(missing_docs)]

mod carried;
mod lesson;
mod served;

use std::marker::PhantomData;

pub use carried::*;
pub use lesson::*;
pub use served::*;

use crate::{
    DeviceType,
    reflect::{Emitter, Flow, Operand, Question},
    source::{
        Callee, Intrinsic, LazyShape, Seen, Source,
        answer::{self, Answer},
        hiding::Hidden,
        inference::LateOverload,
        shapes,
        unbounded::{Composite, composed},
    },
    standard::emit,
    types::{device_type::Constant, known::KnownTypes, ty::Ty},
};

/// What a `#[device] impl` of an operator's trait adds.
#[diagnostic::on_unimplemented(
    message = "device code has no `{Operator}` for `{Self}` with `{Right}`",
    note = "put `#[device]` on the `impl`, or give the literal a suffix"
)]
pub trait Overload<Operator, Right: ?Sized> {
    fn callee() -> Callee;
    fn hidden() -> Vec<Hidden>;
}

macro_rules! through_references {
    ($($name:ident)*) => {$(
        impl<L: Overload<operators::$name, R>, R> Overload<operators::$name, &R> for &L {
            fn callee() -> Callee {
                L::callee()
            }

            fn hidden() -> Vec<Hidden> {
                L::hidden()
            }
        }
    )*};
}
through_references!(PartialEq PartialOrd);

/// A type carries this if a shared reference to it can be iterated. That may be an iterator of its own.
impl<T> Overload<operators::IntoIterator, ()> for T
where
    for<'a> &'a T: IntoIterator,
{
    fn callee() -> Callee {
        Callee::of(|| unreachable!("device code refuses to call it"))
    }

    fn hidden() -> Vec<Hidden> {
        Vec::new()
    }
}

pub trait Operator {
    const NAME: &str;
}

/// A type for each operator's trait.
pub mod operators {
    macro_rules! operators {
        ($($name:ident)*) => {$(
            pub enum $name {}

            impl super::Operator for $name {
                const NAME: &str = stringify!($name);
            }
        )*};
    }
    operators! {
        Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not PartialEq PartialOrd AddAssign SubAssign
        MulAssign DivAssign RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign ShrAssign Index IndexMut
        Ord Clone Default Iterator DoubleEndedIterator IntoIterator Deref DerefMut FromIterator Sum Product Into TryInto
        AsRef AsMut FromStr ExactSizeIterator SizeHint
    }
}

macro_rules! derived {
    ($($name:ident: $question:ident -> $result:ty;)*) => {$(
        impl operators::$name {
            /// The method as `#[derive]` writes it.
            pub fn derived<T>() -> Callee {
                Callee::of(|| Source::emitted(shapes![&T, &T, $result], comparison(stringify!($name), Question::$question)))
            }
        }
    )*};
}

fn comparison(name: &'static str, question: Question) -> Intrinsic {
    emit(move |e, arguments| {
        check_derived(e, arguments[0].ty.peeled().0, name)?;
        e.derived(question, arguments)
    })
}

/// Refuses a `ty` that its derive of the trait `name` may not cover.
fn check_derived(e: &Emitter<'_>, ty: &Ty, name: &str) -> Flow<()> {
    let Some(argument) = ty.argument_without(name) else { return Ok(()) };
    e.fail(format!(
        "the derived `{name}` of `{ty}` needs that of `{argument}`; derive it there, or put `#[device]` on its `impl`"
    ))
}

derived! {
    PartialEq: Equality -> bool;
    PartialOrd: Order -> Option<std::cmp::Ordering>;
    Ord: TotalOrder -> std::cmp::Ordering;
}

/// What a derived `clone` does.
#[derive(Clone, Copy)]
pub(crate) enum Derived {
    Copy,
    /// It clones each field.
    Fields,
}

impl operators::Clone {
    pub fn copying<T>() -> Callee {
        Callee::of(|| Self::source(shapes![&T, T], Derived::Copy))
    }

    pub fn derived<T>() -> Callee {
        Callee::of(|| Self::source(shapes![&T, T], Derived::Fields))
    }

    fn source(shapes: &[LazyShape], derived: Derived) -> Source {
        let clone = emit(move |e, arguments| {
            let original = e.deref(&arguments[0].clone().into())?;
            check_derived(e, &original.ty, "Clone")?;
            match derived {
                Derived::Copy => Ok(e.read(&original)),
                Derived::Fields => e.clone_of_parts(&original),
            }
        });
        Source { derived: Some(derived), ..Source::emitted(shapes, clone) }
    }
}

impl operators::Default {
    /// That of a struct.
    pub fn derived<T: DeviceType>() -> Callee {
        Callee::of(|| Self::source(shapes![T], T::ty(), 0))
    }

    /// The same, if its parameters have no bounds.
    pub fn composed<T: Composite>() -> Callee {
        Callee::of(|| Source::emitted(shapes![T], Self::of_parts(composed::<T>)))
    }

    fn of_parts(ty: fn(&KnownTypes) -> Ty) -> Intrinsic {
        emit(move |e, _| Self::of_variant(e, &ty(e.known()), 0))
    }

    /// That of an enum. It only names a variant, so the host can run it to learn which.
    pub fn variant<T: DeviceType + Default>() -> Callee {
        Callee::of(|| match T::default().to_constant() {
            Constant::Variant(position, _) => Self::source(shapes![T], T::ty(), position),
            _ => unreachable!("the constant of an enum is a variant"),
        })
    }

    fn source(shapes: &[LazyShape], ty: Ty, position: usize) -> Source {
        Source::emitted(shapes, emit(move |e, _| Self::of_variant(e, &ty, position)))
    }

    fn of_variant(e: &mut Emitter<'_>, ty: &Ty, position: usize) -> Flow<Operand> {
        check_derived(e, ty, "Default")?;
        e.default_of_parts(ty, position)
    }
}

/// An operator with the types of its operands.
pub struct Probe<O, L: ?Sized, R: ?Sized>(PhantomData<fn(O, &L, &R)>);

impl<O, L: ?Sized, R: ?Sized> Probe<O, L, R> {
    pub const NEW: Self = Self(PhantomData);
}

/// `Late` is that of [`LateOverload`].
pub trait __Overloaded<Late> {
    fn __overload(self, _: Late) -> impl Answer;
}

impl<O, L: LateOverload<O, R, Late> + ?Sized, R: ?Sized, Late> __Overloaded<Late>
    for &&Probe<O, L, R>
{
    fn __overload(self, _: Late) -> impl Answer {
        answer::computed(|| Seen::Callee(L::callee()))
    }
}

/// A type that is known to be a primitive where it is written, which no type parameter is.
pub trait Concrete {
    /// `Self`, which rustc cannot name while a literal's type is open.
    type Itself;
}

macro_rules! concrete {
    ($($ty:ty)*) => {$(impl Concrete for $ty { type Itself = Self; })*};
}
concrete!(bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

pub trait __Primitive: Sized {
    fn __overload(self, _: i32) -> answer::Primitive {
        answer::Primitive
    }
}

impl<O, L: Concrete, R: Concrete> __Primitive for &&&Probe<O, L, R> {}

pub trait __Opaque: Sized {
    fn __overload(self, _: i32) -> answer::Opaque {
        answer::Opaque
    }

    fn __find(self) -> NotFound {
        NotFound
    }

    fn __find_own(self) -> NotFound {
        NotFound
    }
}

impl<O, L: ?Sized, R: ?Sized> __Opaque for &Probe<O, L, R> {}
