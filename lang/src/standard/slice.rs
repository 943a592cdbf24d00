//! The methods of slices and arrays.

use std::slice::*;

use trilby_ir::{BinaryOp, Bounds, Check, CompareOp, OpKind};
use trilby_macros::standard;

use super::emit;
use crate::{
    reflect::{Adaptor, Operand, Place},
    source::Intrinsic,
    types::ty::Ty,
};

#[standard(inherent)]
pub trait __Slice<T>:
    std::ops::IndexMut<usize, Output = T> + std::ops::IndexMut<std::ops::RangeFull, Output = [T]>
{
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
    #[intrinsic(emit(|e, arguments| e.iterator(arguments[0].clone())))]
    fn iter(&self) -> Iter<'_, T>;
    #[intrinsic(emit(|e, arguments| e.iterator(arguments[0].clone())))]
    fn iter_mut(&mut self) -> IterMut<'_, T>;
    #[intrinsic(chunks(Tail::Kept))]
    fn chunks(&self, size: usize) -> Chunks<'_, T>;
    #[intrinsic(chunks(Tail::Kept))]
    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T>;
    #[intrinsic(chunks(Tail::Dropped))]
    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T>;
    #[intrinsic(chunks(Tail::Dropped))]
    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T>;

    #[intrinsic(emit(|e, arguments| e.convert(arguments[0].clone(), &Ty::pointer())))]
    fn as_ptr(&self) -> *const T;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }
    fn first(&self) -> Option<&T> {
        self.get(0)
    }
    fn last(&self) -> Option<&T> {
        self.get(self.len() - 1)
    }
    fn split_at(&self, middle: usize) -> (&[T], &[T]) {
        (&self[..][..middle], &self[..][middle..])
    }
    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        (&mut self[..][..middle], &mut self[..][middle..])
    }
    fn swap(&mut self, a: usize, b: usize) {
        (self[a], self[b]) = (self[b], self[a]);
    }
    fn contains(&self, wanted: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|element| element == wanted)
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

impl<T> __Slice<T> for [T] {}

#[standard(inherent)]
pub trait __Array<T, const N: usize>: std::ops::Index<usize, Output = T> + Sized {
    #[intrinsic(emit(|e, arguments| e.convert(arguments[0].clone(), &slice_of(&arguments[0]))))]
    fn as_slice(&self) -> &[T];
    #[intrinsic(emit(|e, arguments| e.convert(arguments[0].clone(), &slice_of(&arguments[0]))))]
    fn as_mut_slice(&mut self) -> &mut [T];

    fn map<F: FnMut(T) -> U, U>(self, mut f: F) -> [U; N] {
        std::array::from_fn(|index| f(self[index]))
    }
}

impl<T, const N: usize> __Array<T, N> for [T; N] {}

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
        let [then, _] = e.b.nest(OpKind::If, &[within]);
        let part: Option<Place> = e.inside(then, |e| {
            let reference = e
                .indexed(&elements, index.clone(), Bounds::Unchecked)
                .map(|place| e.borrow(&place))?;
            Ok(e.spill(reference))
        })?;
        let reference = e.take(&part.expect("indexing does not diverge"));
        e.option(within, reference)
    })
}

/// What becomes of a last chunk that is too short.
#[derive(Clone, Copy)]
enum Tail {
    Kept,
    Dropped,
}

fn chunks(tail: Tail) -> Intrinsic {
    emit(move |e, arguments| {
        let size = arguments[1].get();
        let positive = e.b.compare_with(CompareOp::Ne, size, 0);
        e.b.check(Check::Panic("chunk size must be non-zero".into()), positive, &[]);
        let len = e.peel(arguments[0].clone()).and_then(|elements| e.length(&elements))?;
        let (count, adaptor) = match tail {
            Tail::Kept => (e.divide_up(len, size), Adaptor::Chunks { exact: false }),
            Tail::Dropped => {
                (e.b.binary(BinaryOp::DivUnchecked, len, size), Adaptor::Chunks { exact: true })
            }
        };
        let numbers = e.indices(count)?;
        e.adapt(adaptor, vec![numbers, arguments[0].clone(), arguments[1].clone()])
    })
}
