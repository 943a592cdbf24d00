//! How reflection learns of the `#[device] impl` of an operator's trait: by method lookup, which
//! tries the traits here in turn. That is done at each operator, for the types that are written
//! there, and in `#[derive(DeviceType)]`, for code that knows the type only as a parameter.
#![allow(missing_docs)]

use std::{any::type_name, marker::PhantomData};

use crate::{
    DeviceType,
    reflect::Question,
    source::{
        Callee, Seen, Shape, Source,
        answer::{self, Answer},
        hiding::Hidden,
        inference::LateOverload,
        witness::never,
    },
    standard::{
        conversions::{__Into, __TryInto},
        emit,
        folds::{__FromIterator, __Product, __Sum},
    },
    types::{device_type::Constant, ty::Ty},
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

macro_rules! folds {
    ($($name:ident: $companion:ident::$sibling:ident;)*) => {$(
        impl<I: Iterator, R: $companion<I::Item>> Overload<operators::$name, I> for R {
            fn callee() -> Callee {
                Callee::called_by(|| R::$sibling::<I>(never()))
            }

            fn hidden() -> Vec<Hidden> {
                Vec::new()
            }
        }

        impl<I, R: LateOverload<Self, I, Late>, Late> Serves<I, R, Late> for operators::$name {
            fn overloaded(call: Seen) -> Seen {
                Seen::Overloaded(call.into(), R::callee(), R::hidden)
            }
        }
    )*};
}
folds! {
    FromIterator: __FromIterator::from_iter_needs_device_attribute;
    Sum: __Sum::sum_needs_device_attribute;
    Product: __Product::product_needs_device_attribute;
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
    }
}

macro_rules! derived {
    ($($name:ident: $question:ident -> $result:ty;)*) => {$(
        impl operators::$name {
            /// The method as `#[derive]` writes it.
            pub fn derived<T>() -> Callee {
                Callee::of(|| {
                    let shapes = (vec![Shape::of::<&T>(); 2], Shape::of::<$result>());
                    Source::intrinsic(shapes, emit(|e, arguments| e.derived(Question::$question, arguments)))
                })
            }
        }
    )*};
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
        Callee::of(|| Self::source((vec![Shape::of::<&T>()], Shape::of::<T>()), Derived::Copy))
    }

    pub fn derived<T>() -> Callee {
        Callee::of(|| Self::source((vec![Shape::of::<&T>()], Shape::of::<T>()), Derived::Fields))
    }

    fn source(shapes: (Vec<Shape>, Shape), derived: Derived) -> Source {
        let clone = emit(move |e, arguments| {
            let original = e.deref(&arguments[0].clone().into())?;
            match derived {
                Derived::Copy => Ok(e.read(&original)),
                Derived::Fields => e.clone_of_parts(&original),
            }
        });
        Source { derived: Some(derived), ..Source::intrinsic(shapes, clone) }
    }
}

impl operators::Default {
    /// That of a struct.
    pub fn derived<T: DeviceType>() -> Callee {
        Callee::of(|| Self::source::<T>(0))
    }

    /// That of an enum. It only names a variant, so the host can run it to learn which.
    pub fn variant<T: DeviceType + Default>() -> Callee {
        Callee::of(|| match T::default().to_constant() {
            Constant::Variant(position, _) => Self::source::<T>(position),
            _ => unreachable!("the constant of an enum is a variant"),
        })
    }

    fn source<T: DeviceType>(position: usize) -> Source {
        let (ty, shapes) = (T::ty(), (Vec::new(), Shape::of::<T>()));
        Source::intrinsic(shapes, emit(move |e, _| e.default_of_parts(&ty, position)))
    }
}

/// An operator with the types of its operands.
pub struct Probe<O, L: ?Sized, R: ?Sized>(PhantomData<fn(O, &L, &R)>);

impl<O, L: ?Sized, R: ?Sized> Probe<O, L, R> {
    pub const NEW: Self = Self(PhantomData);
}

/// An overload that a type carries.
pub struct Found {
    /// The name of its trait.
    pub(crate) name: &'static str,
    /// `None` is the type itself.
    right: Option<fn() -> Ty>,
    /// Rust's name for the right operand's type, which tells `usize` from `u64`.
    pub(crate) right_name: &'static str,
    /// Whether the operands stand the other way round.
    pub(crate) is_reversed: bool,
    pub(crate) callee: Callee,
    pub(crate) hidden: fn() -> Vec<Hidden>,
}

impl Found {
    pub fn new<O: Operator, Right: DeviceType>(
        callee: Callee,
        hidden: fn() -> Vec<Hidden>,
    ) -> Self {
        Self {
            name: O::NAME,
            right: Some(Right::ty),
            right_name: type_name::<Right>(),
            is_reversed: false,
            callee,
            hidden,
        }
    }

    /// The right operand, if `owner` carries it.
    pub(crate) fn right_of(&self, owner: &Ty) -> Ty {
        self.right.map_or_else(|| owner.clone(), |right| right())
    }

    fn own<L: Overload<O, L>, O: Operator>() -> Self {
        Self {
            right: None,
            right_name: type_name::<L>(),
            ..Self::new::<O, ()>(L::callee(), L::hidden)
        }
    }

    #[cfg(any(feature = "glam", feature = "num-complex"))]
    pub(crate) fn reversed(self) -> Self {
        Self { is_reversed: true, ..self }
    }

    /// The `PartialEq` of `T`, as if it were derived.
    pub(crate) fn equality<T: DeviceType>() -> Self {
        Self::new::<operators::PartialEq, T>(operators::PartialEq::derived::<T>(), Vec::new)
    }

    /// The same, with its `PartialOrd` and `Ord`.
    pub(crate) fn comparisons<T: DeviceType>() -> Vec<Self> {
        vec![
            Self::equality::<T>(),
            Self::new::<operators::PartialOrd, T>(operators::PartialOrd::derived::<T>(), Vec::new),
            Self::new::<operators::Ord, T>(operators::Ord::derived::<T>(), Vec::new),
        ]
    }

    pub(crate) fn of<L: Overload<O, Right>, O: Operator, Right: DeviceType>() -> Self {
        Self::new::<O, Right>(L::callee(), L::hidden)
    }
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

/// What gives an overload that a type may carry.
pub type Finder = Option<fn() -> Found>;

impl Found {
    /// The `derived` ones, after those that the `finders` give.
    pub fn all(finders: &[&[Finder]], derived: Vec<Self>) -> Vec<Self> {
        finders.iter().copied().flatten().flatten().map(|find| find()).chain(derived).collect()
    }
}

pub trait __Found {
    fn __find(self) -> impl Answer<Finder>;
}

impl<O: Operator, L: Overload<O, R>, R: DeviceType> __Found for &&Probe<O, L, R> {
    fn __find(self) -> impl Answer<Finder> {
        Probe::<O, L, R>::NEW
    }
}

impl<O: Operator, L: Overload<O, R>, R: DeviceType> Answer<Finder> for Probe<O, L, R> {
    const VALUE: Finder = Some(Found::of::<L, O, R>);
}

/// The same where the right operand is the type itself, which need not be known to be a `DeviceType`.
pub trait __FoundOwn {
    fn __find_own(self) -> impl Answer<Finder>;
}

pub struct Own<O, L>(PhantomData<(O, L)>);

impl<O: Operator, L: Overload<O, L>> __FoundOwn for &&Probe<O, L, L> {
    fn __find_own(self) -> impl Answer<Finder> {
        Own::<O, L>(PhantomData)
    }
}

impl<O: Operator, L: Overload<O, L>> Answer<Finder> for Own<O, L> {
    const VALUE: Finder = Some(Found::own::<L, O>);
}

/// An overload that a type does not carry.
pub struct NotFound;

impl Answer<Finder> for NotFound {
    const VALUE: Finder = None;
}

/// A trait whose required method takes `S` as `self` and gives `R`, for a type that has a marked `impl` of it.
pub trait Serves<S, R, Late> {
    fn overloaded(call: Seen) -> Seen;
}

macro_rules! serves {
    ($($name:ident: $receiver:ty => $result:ty, $right:ty;)*) => {$(
        impl<T: LateOverload<Self, $right, Late>, Late> Serves<$receiver, $result, Late> for operators::$name {
            fn overloaded(call: Seen) -> Seen {
                Seen::Overloaded(call.into(), T::callee(), T::hidden)
            }
        }
    )*};
}
serves! {
    Clone: &T => T, ();
    Default: () => T, ();
    Ord: &T => std::cmp::Ordering, T;
    PartialOrd: &T => Option<std::cmp::Ordering>, T;
}

/// A probe, as in [`super::lookup`]. A type does not carry an `impl` that has more bounds than it has itself,
/// so a call that is spelled as the trait's method asks again.
pub trait __Served<O, Late> {
    fn __or_overload<Call: Answer>(&self, call: Call, _: Late) -> impl Answer;
}

impl<O: Serves<S, R, Late>, S, R, Late> __Served<O, Late> for &Probe<O, S, R> {
    fn __or_overload<Call: Answer>(&self, _: Call, _: Late) -> impl Answer {
        answer::computed(|| O::overloaded(Call::VALUE.force()))
    }
}

impl<O, S, R> __Served<O, i32> for Probe<O, S, R> {
    fn __or_overload<Call: Answer>(&self, call: Call, _: i32) -> impl Answer {
        call
    }
}

/// A probe, as in [`super::lookup`], for `into` and `try_into`. `Found` is what rustc infers on the way.
pub trait __Converted<Found> {
    fn __or_conversion<Call: Answer>(&self, call: Call) -> impl Answer;
}

impl<T: __Into<U, Which>, U, Which> __Converted<Which> for &Probe<operators::Into, T, U> {
    fn __or_conversion<Call: Answer>(&self, _: Call) -> impl Answer {
        answer::computed(|| {
            Seen::Converted(
                Call::VALUE.force().into(),
                Callee::called_by(|| T::into_needs_device_attribute(never())),
            )
        })
    }
}

impl<T: __TryInto<U, Which>, U, E, Which> __Converted<Which>
    for &Probe<operators::TryInto, T, Result<U, E>>
{
    fn __or_conversion<Call: Answer>(&self, _: Call) -> impl Answer {
        answer::computed(|| {
            Seen::Converted(
                Call::VALUE.force().into(),
                Callee::called_by(|| T::try_into_needs_device_attribute(never())),
            )
        })
    }
}

impl<O, T, U> __Converted<()> for Probe<O, T, U> {
    fn __or_conversion<Call: Answer>(&self, call: Call) -> impl Answer {
        call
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
