//! What an iterator over a slice or an array has yet to give, as a slice.

use std::{
    array::IntoIter,
    slice::{Iter, IterMut},
};

use trilby_ir::{BinaryOp, Bounds};
use trilby_macros::standard;

use crate::{source::Intrinsic, standard::emit};

#[standard(inherent)]
impl<'a, T: 'a> __Iter<'a, T> for Iter<'a, T> {
    #[intrinsic(rest())]
    fn as_slice(&self) -> &'a [T];
}

#[standard(inherent)]
impl<'a, T: 'a> __IterMut<'a, T> for IterMut<'a, T> {
    #[intrinsic(rest())]
    fn as_slice(&self) -> &[T];
    #[intrinsic(rest())]
    fn into_slice(self) -> &'a mut [T];
}

#[standard(inherent)]
impl<T, const N: usize> __IntoIter<T, N> for IntoIter<T, N> {
    #[intrinsic(rest())]
    fn as_slice(&self) -> &[T];
    #[intrinsic(rest())]
    fn as_mut_slice(&mut self) -> &mut [T];
}

fn rest() -> Intrinsic {
    emit(|e, arguments| {
        let iterator = e.peel(arguments[0].clone())?;
        let [indices, elements] = [0, 1].map(|position| e.field(&iterator, position));
        let (start, elements) = (e.field(&indices, 0), e.peel(elements)?);
        let (start, len) = (e.load(&start), e.remaining(&iterator)?);
        let end = e.b.binary(BinaryOp::Add, start, len);
        e.subslice(&elements, start, end, Bounds::Unchecked).map(|rest| e.borrow(&rest))
    })
}
