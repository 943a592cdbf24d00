//! The ways in which the op `regroup` can see memory as a slice. None changes the type of any byte.

use crate::Type;

/// How the elements of a slice come from other memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Regrouping {
    /// What a reference refers to is the only element.
    Single,
    /// Each is an array of so many elements of another slice. What is left over at the end is dropped.
    Chunked(u64),
    /// So many come from each element of another slice, which is an array of them or a struct that holds just one.
    Flattened(u64),
}

impl Regrouping {
    /// The way from a value of the type `from` to one of the type `to`, if there is one.
    pub fn of(from: &Type, to: &Type) -> Option<Self> {
        let Type::Slice(to) = to else { return None };
        let from = match from {
            Type::Slice(element) => element,
            other => return (other.pointee() == Some(to)).then_some(Self::Single),
        };
        match (&**from, &**to) {
            (_, Type::Array(part, len @ 1..)) if part == from => Some(Self::Chunked(*len)),
            (Type::Array(part, len), _) if part == to => Some(Self::Flattened(*len)),
            (Type::Struct(layout), _) if layout.size == to.size() => {
                matches!(&layout.fields[..], [only] if only.ty == **to)
                    .then_some(Self::Flattened(1))
            }
            _ => None,
        }
    }

    /// The length of the result, for a slice of `len` elements or a reference.
    pub fn length(self, len: u64) -> u64 {
        match self {
            Self::Single => 1,
            Self::Chunked(size) => len / size,
            Self::Flattened(size) => len.wrapping_mul(size),
        }
    }
}
