//! Parts of a slice as arrays, and arrays as a slice.

use std::slice::ArrayWindows;

use trilby_macros::standard;

use crate::{
    source::Intrinsic,
    standard::{Reflected, emit},
    types::ty::Ty,
};

#[rustfmt::skip]
#[standard(inherent)]
impl<T> __Arrays<T> for [T] {
    #[intrinsic(emit(|e, arguments| {
        let array = e.peel(arguments[0].clone()).and_then(|slice| e.first_array(&slice, N as u64))?;
        Ok(e.borrow(&array))
    }))]
    fn __first<const N: usize>(&self) -> &[T; N];
    #[intrinsic(chunked(N))]
    unsafe fn as_chunks_unchecked<const N: usize>(&self) -> &[[T; N]];
    #[intrinsic(chunked(N))]
    unsafe fn as_chunks_unchecked_mut<const N: usize>(&mut self) -> &mut [[T; N]];

    fn as_array<const N: usize>(&self) -> Option<&[T; N]> { if self.len() == N { Some(self.__first()) } else { None } }
    fn first_chunk<const N: usize>(&self) -> Option<&[T; N]> { Some(self.get(..N)?.__first()) }
    fn last_chunk<const N: usize>(&self) -> Option<&[T; N]> { Some(self.split_last_chunk()?.1) }

    fn split_first_chunk<const N: usize>(&self) -> Option<(&[T; N], &[T])> {
        let (first, rest) = self.split_at_checked(N)?;
        Some((first.__first(), rest))
    }

    fn split_last_chunk<const N: usize>(&self) -> Option<(&[T], &[T; N])> {
        let (rest, last) = self.split_at(self.len().checked_sub(N)?);
        Some((rest, last.__first()))
    }

    fn as_chunks<const N: usize>(&self) -> (&[[T; N]], &[T]) {
        let chunks = unsafe { self.as_chunks_unchecked() };
        (chunks, unsafe { self.get_unchecked(chunks.len() * N..) })
    }

    fn as_rchunks<const N: usize>(&self) -> (&[T], &[[T; N]]) {
        let (rest, whole) = self.split_at(self.as_chunks::<N>().1.len());
        (rest, unsafe { whole.as_chunks_unchecked() })
    }

    fn array_windows<const N: usize>(&self) -> ArrayWindows<'_, T, N> {
        Reflected::retyped(self.windows(N).map(|window| window.__first::<N>()))
    }

    fn as_mut_array<const N: usize>(&mut self) -> Option<&mut [T; N]> { Reflected::retyped(self.as_array::<N>()) }
    fn first_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]> { Reflected::retyped(self.first_chunk::<N>()) }
    fn last_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]> { Reflected::retyped(self.last_chunk::<N>()) }
    fn split_first_chunk_mut<const N: usize>(&mut self) -> Option<(&mut [T; N], &mut [T])> { Reflected::retyped(self.split_first_chunk::<N>()) }
    fn split_last_chunk_mut<const N: usize>(&mut self) -> Option<(&mut [T], &mut [T; N])> { Reflected::retyped(self.split_last_chunk::<N>()) }
    fn as_chunks_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]) { Reflected::retyped(self.as_chunks::<N>()) }
    fn as_rchunks_mut<const N: usize>(&mut self) -> (&mut [T], &mut [[T; N]]) { Reflected::retyped(self.as_rchunks::<N>()) }
}

#[standard(inherent)]
impl<T, const N: usize> __Nested<T, N> for [[T; N]] {
    #[intrinsic(flattened())]
    fn __flattened(&self) -> &[T];

    fn as_flattened(&self) -> &[T] {
        assert!(
            const { size_of::<T>() > 0 } || self.len().checked_mul(N).is_some(),
            "slice len overflow"
        );
        self.__flattened()
    }

    fn as_flattened_mut(&mut self) -> &mut [T] {
        Reflected::retyped(self.as_flattened())
    }
}

fn chunked(size: usize) -> Intrinsic {
    emit(move |e, arguments| {
        if size == 0 {
            return e.fail("a chunk needs at least one element");
        }
        let slice = e.peel(arguments[0].clone())?;
        let chunk = Ty::Array(e.elements(&slice)?.1.into(), size as u64);
        e.regrouped(&slice, chunk).map(|chunks| e.borrow(&chunks))
    })
}

/// The parts of the elements of a slice of arrays, or the bytes of a `str`.
fn flattened() -> Intrinsic {
    emit(|e, arguments| {
        let slice = e.peel(arguments[0].clone())?;
        let (_, whole) = e.elements(&slice)?;
        let part = whole.element().unwrap_or_else(|| &whole.fields()[0].1).clone();
        e.regrouped(&slice, part).map(|parts| e.borrow(&parts))
    })
}
