//! The methods of slices and arrays.

mod arrays;
mod ascii;
mod chunks;
mod rest;
mod search;
mod sort;
mod split;

use std::{ops::RangeBounds, slice::*};

pub use arrays::*;
pub use ascii::*;
pub use chunks::*;
pub use rest::*;
pub use search::*;
pub use sort::*;
pub use split::*;
use trilby_ir::{BinaryOp, Bounds, CompareOp, OpKind};
use trilby_macros::standard;

use super::{Reflected, emit, iterate};
use crate::{
    reflect::{Operand, Place},
    source::Intrinsic,
    types::ty::Ty,
};

#[rustfmt::skip]
#[standard(inherent)]
impl<T> __Slice<T> for [T] {
    #[intrinsic(len())]
    fn len(&self) -> usize;
    #[intrinsic(get())]
    fn get<I: SliceIndex<[T]>>(&self, index: I) -> Option<&I::Output>;
    #[intrinsic(get())]
    fn get_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> Option<&mut I::Output>;
    #[intrinsic(unchecked())]
    unsafe fn get_unchecked<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output;
    #[intrinsic(unchecked())]
    unsafe fn get_unchecked_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output;
    #[intrinsic(iterate())]
    fn iter(&self) -> Iter<'_, T>;
    #[intrinsic(iterate())]
    fn iter_mut(&mut self) -> IterMut<'_, T>;
    #[intrinsic(emit(|e, arguments| e.convert(arguments[0].clone(), &Ty::pointer())))]
    fn as_ptr(&self) -> *const T;

    #[intrinsic(span())]
    fn __span<R>(&self, range: R) -> (usize, usize);

    fn is_empty(&self) -> bool { self.len() == 0 }
    fn first(&self) -> Option<&T> { self.get(0) }
    fn first_mut(&mut self) -> Option<&mut T> { self.get_mut(0) }
    fn last(&self) -> Option<&T> { self.get(self.len() - 1) }
    fn last_mut(&mut self) -> Option<&mut T> { self.get_mut(self.len() - 1) }
    fn swap(&mut self, a: usize, b: usize) { (self[a], self[b]) = (self[b], self[a]); }

    fn get_disjoint_mut<const N: usize>(&mut self, indices: [usize; N]) -> Result<[&mut T; N], GetDisjointMutError> {
        for (position, index) in indices.into_iter().enumerate() {
            if index >= self.len() {
                return Err(GetDisjointMutError::IndexOutOfBounds);
            }
            if indices[..position].contains(&index) {
                return Err(GetDisjointMutError::OverlappingIndices);
            }
        }
        Ok(indices.map(|index| &mut self[index]))
    }

    unsafe fn get_disjoint_unchecked_mut<const N: usize>(&mut self, indices: [usize; N]) -> [&mut T; N] {
        indices.map(|index| self.get_unchecked_mut(index))
    }

    fn rotate_right(&mut self, count: usize) { self.rotate_left(self.len() - count); }

    fn rotate_left(&mut self, count: usize) {
        assert!(count <= self.len(), "assertion failed: mid <= self.len()");
        self[..count].reverse();
        self[count..].reverse();
        self.reverse();
    }

    fn fill_with<F: FnMut() -> T>(&mut self, mut value: F) {
        for element in self {
            *element = value();
        }
    }

    fn clone_from_slice(&mut self, source: &[T]) where T: Clone {
        assert!(self.len() == source.len(), "destination and source slices have different lengths");
        for (to, from) in self.iter_mut().zip(source) {
            *to = T::clone(from);
        }
    }

    fn swap_with_slice(&mut self, other: &mut [T]) {
        assert!(self.len() == other.len(), "destination and source slices have different lengths");
        for (a, b) in self.iter_mut().zip(other) {
            std::mem::swap(a, b);
        }
    }

    fn copy_within<R: RangeBounds<usize>>(&mut self, range: R, to: usize) where T: Copy {
        let (from, end) = self.__span(range);
        let count = self[from..end].len();
        assert!(to <= self.len() - count, "dest is out of bounds");
        for step in 0..count {
            let offset = if to <= from { step } else { count - 1 - step };
            self[to + offset] = self[from + offset];
        }
    }

    fn reverse(&mut self) {
        for front in 0..self.len() / 2 {
            self.swap(front, self.len() - 1 - front);
        }
    }

    fn fill(&mut self, value: T)
    where
        T: Clone,
    {
        if T::__clones_by_copying(&value) {
            for element in self.iter_mut() {
                *element = value;
            }
        } else if let [others @ .., last] = &mut self[..] {
            // The last element gets the value itself.
            others.iter_mut().for_each(|element| *element = T::clone(&value));
            *last = value;
        }
    }

    fn copy_from_slice(&mut self, source: &[T])
    where
        T: Copy,
    {
        assert!(
            self.len() == source.len(),
            "source slice length does not match destination slice length"
        );
        if const { size_of::<T>() == 0 } {
            return;
        }
        for (to, from) in self.iter_mut().zip(source) {
            *to = *from;
        }
    }
}

#[standard(inherent)]
impl<T, const N: usize> __Array<T, N> for [T; N] {
    #[intrinsic(emit(|e, arguments| e.convert(arguments[0].clone(), &slice_of(&arguments[0]))))]
    fn as_slice(&self) -> &[T];
    #[intrinsic(emit(|e, arguments| e.convert(arguments[0].clone(), &slice_of(&arguments[0]))))]
    fn as_mut_slice(&mut self) -> &mut [T];

    fn map<F: FnMut(T) -> U, U>(self, mut f: F) -> [U; N] {
        std::array::from_fn(|index| f(self[index]))
    }

    fn each_ref(&self) -> [&T; N] {
        std::array::from_fn(|index| &self[index])
    }

    fn each_mut(&mut self) -> [&mut T; N] {
        Reflected::retyped(self.each_ref())
    }
}

fn slice_of(array: &Operand) -> Ty {
    Ty::Slice(array.ty.peeled().0.element().expect("it refers to an array").clone().into())
        .reference()
}

fn len() -> Intrinsic {
    emit(|e, arguments| {
        let len = e.peel(arguments[0].clone()).and_then(|elements| e.length(&elements))?;
        Ok(e.scalar(len))
    })
}

fn unchecked() -> Intrinsic {
    emit(|e, arguments| {
        let elements = e.peel(arguments[0].clone())?;
        e.indexed(&elements, arguments[1].clone(), Bounds::Unchecked).map(|place| e.borrow(&place))
    })
}

fn get() -> Intrinsic {
    emit(|e, arguments| {
        let (elements, index) = (e.peel(arguments[0].clone())?, &arguments[1]);
        let len = e.length(&elements)?;
        let within = if index.ty == Ty::USIZE {
            e.b.compare(CompareOp::Lt, index.get(), len)
        } else {
            let (start, end) = e.span(&elements, index.clone())?;
            let (ordered, inside) =
                (e.b.compare(CompareOp::Le, start, end), e.b.compare(CompareOp::Le, end, len));
            e.b.binary(BinaryOp::And, ordered, inside)
        };
        let [then, otherwise] = e.b.nest(OpKind::If, &[within]);
        let part: Option<Place> = e.inside(then, |e| {
            let reference = e
                .indexed(&elements, index.clone(), Bounds::Unchecked)
                .map(|place| e.borrow(&place))?;
            Ok(e.spill(reference))
        })?;
        let part = part.expect("indexing does not diverge");
        // Left unwritten, it would keep the reference of a loop's round for the next.
        if let (Some(variable), Some(ty)) = (e.borrow(&part).value, part.ty.passed()) {
            e.b.within(otherwise, |b| {
                let nothing = b.value(OpKind::Undefined, &[], ty);
                b.store(variable, nothing);
            });
        }
        let reference = e.take(&part);
        e.option(within, reference)
    })
}

/// The start and the exclusive end of a range, unchecked.
fn span() -> Intrinsic {
    emit(|e, arguments| {
        let elements = e.peel(arguments[0].clone())?;
        let (start, end) = e.span(&elements, arguments[1].clone())?;
        e.tuple(vec![e.scalar(start), e.scalar(end)])
    })
}
