//! Types that only a value can tell.
//!
//! Reflection gives each closure, function and iterator a type of its own making, which no name leads to. Generic code may also
//! have a parameter that it has not met. In a declared type, `!` stands for either. A value that is built of parts takes
//! their types into those gaps. So a gap stays open only in a variant that the value is not, as in `None`, and it closes
//! where branches meet.

use std::{any::TypeId, array, iter, slice, str};

use super::{
    constant::Constant,
    ty::{Kind, Ty},
    words::Words,
};
use crate::DeviceType;
use crate::source::paths::anonymous;

impl Ty {
    pub(crate) fn has_gaps(&self) -> bool {
        self.reaches(&Self::is_never)
    }

    /// Whether it has a closure, a function or an iterator, so that its name does not tell it.
    pub(crate) fn holds_code(&self) -> bool {
        use Kind::*;
        self.reaches(&|ty| matches!(ty.kind(), Some(Closure(_) | Iterator(_) | Function(_))))
    }

    /// Whether the host's value of it may have an iterator or a `fn` pointer.
    pub(crate) fn is_opaque(&self) -> bool {
        self.reaches(
            &|ty| matches!(ty.kind(), Some(Kind::Enum(it)) if ty.is_never() && !it.plain_equality),
        )
    }

    /// The type of the `fn` pointer, if this is a gap for one.
    pub(crate) fn signature(&self) -> Option<TypeId> {
        if let Some(Kind::Enum(gap)) = self.kind() { gap.signature } else { None }
    }

    /// Whether Rust calls it `name`. A closure has one name in a function, and another in the copy of that.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        let Self::Record(record) = self else { return false };
        record.path.is_some_and(|path| path == name || anonymous(path) == anonymous(name))
    }

    /// The type that has what either has in a gap, if they differ in nothing else.
    pub(crate) fn united(&self, other: &Self) -> Option<Self> {
        if self == other || other.is_never() {
            return Some(self.clone());
        }
        if self.is_never() {
            return Some(other.clone());
        }
        let pairs = self.paired_fields(other)?;
        Some(self.with_fields(pairs.map(|(a, b)| a.united(b)).collect::<Option<_>>()?))
    }

    /// This declared type, with its gaps filled from that of a value which rustc coerces to it.
    pub(crate) fn filled(&self, given: &Self) -> Self {
        match (self, given) {
            _ if self.is_never() => given.clone(),
            (Self::Ref(_), Self::Ref(inner)) if given.peeled().1 > self.peeled().1 => {
                // The gap itself may be a reference only if Rust's name says so.
                self.filled(inner)
            }
            (Self::Ref(own), Self::Ref(given)) => own.filled(given).reference(),
            (Self::Slice(own), _) if let Some(given) = given.element() => {
                Self::slice(own.filled(given))
            }
            (Self::Array(own, len), Self::Array(given, _)) => {
                Self::Array(own.filled(given).into(), *len)
            }
            _ => match self.paired_fields(given) {
                Some(pairs) => self.with_fields(pairs.map(|(a, b)| a.filled(b)).collect()),
                None => self.clone(),
            },
        }
    }

    /// This record, with the gaps of its fields filled from the `parts` at some positions.
    pub(crate) fn filled_by<'t>(&self, parts: impl Iterator<Item = (usize, &'t Self)>) -> Self {
        let mut types = Vec::from_iter(self.fields().iter().map(|(_, ty)| ty.clone()));
        parts.for_each(|(position, given)| types[position] = types[position].filled(given));
        self.with_fields(types)
    }

    /// The types of the fields of both, if they are the same tuple, struct or enum.
    fn paired_fields<'t>(
        &'t self,
        other: &'t Self,
    ) -> Option<impl Iterator<Item = (&'t Self, &'t Self)>> {
        let (Self::Record(a), Self::Record(b)) = (self, other) else { return None };
        let are_alike = matches!(a.kind, Kind::Tuple | Kind::Struct | Kind::Enum(_))
            && (&a.kind, a.path, a.fields.len()) == (&b.kind, b.path, b.fields.len());
        are_alike.then(|| a.fields.iter().zip(&b.fields).map(|(a, b)| (&a.1, &b.1)))
    }
}

/// Lets a struct have a field of each of these types.
macro_rules! opaque {
    ($signature:expr; $($generics:tt $($ty:ty),*;)*) => { $($(opaque!(@one $signature, $generics $ty);)*)* };
    (@one $signature:expr, [$($generics:tt)*] $ty:ty) => {
        // rustc tells `fn(&A)` from `fn(A)`, and warns that it does.
        #[allow(coherence_leak_check)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> DeviceType for $ty {
            fn ty() -> Ty {
                Ty::opaque($signature)
            }

            fn to_constant(&self) -> Constant {
                Constant::Opaque
            }

            fn restore(_: &mut Words<'_>) -> Box<Self> {
                unreachable!("no device has a value of an open gap to send")
            }
        }
    };
}
opaque! {
    None;
    [T] slice::Iter<'_, T>, slice::IterMut<'_, T>, slice::Chunks<'_, T>, slice::ChunksMut<'_, T>, slice::ChunksExact<'_, T>,
        slice::ChunksExactMut<'_, T>, slice::RChunks<'_, T>, slice::Windows<'_, T>, iter::Once<T>, iter::Repeat<T>,
        std::option::IntoIter<T>;
    [T, const N: usize] array::IntoIter<T, N>;
    [I] iter::Cloned<I>, iter::Copied<I>, iter::Cycle<I>, iter::Enumerate<I>, iter::Fuse<I>, iter::Rev<I>, iter::Skip<I>,
        iter::StepBy<I>, iter::Take<I>;
    [I: Iterator] iter::Peekable<I>;
    [A, B] iter::Chain<A, B>, iter::Zip<A, B>, iter::Map<A, B>, iter::Filter<A, B>;
    [] str::Bytes<'_>, str::CharIndices<'_>, str::Chars<'_>, str::Lines<'_>, str::Split<'_, char>, str::Split<'_, &str>,
        str::SplitAsciiWhitespace<'_>, str::SplitWhitespace<'_>;
}

/// The same for pointers whose parameters are those given, and then each list of a value, a `&` and a `&mut`.
macro_rules! pointers {
    ([$($generics:tt)*] [$($params:tt)*]) => {
        opaque!(Some(typeid::of::<Self>()); [$($generics)* R] fn($($params)*) -> R;);
    };
    ([$($generics:tt)*] [$($params:tt)*] $next:ident $($rest:ident)*) => {
        pointers!([$($generics)*] [$($params)*]);
        pointers!([$($generics)* $next,] [$($params)* $next,] $($rest)*);
        pointers!([$($generics)* $next: ?Sized,] [$($params)* &$next,] $($rest)*);
        pointers!([$($generics)* $next: ?Sized,] [$($params)* &mut $next,] $($rest)*);
    };
}
pointers!([] [] A B C);
pointers!([A, B, C, D,] [A, B, C, D]);
