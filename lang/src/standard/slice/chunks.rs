//! Iterators over parts of a slice that have one size.

use std::slice::*;

use trilby_ir::{BinaryOp, Bounds, Check, CompareOp};
use trilby_macros::standard;

use crate::{
    reflect::{Adaptor, Cut, End},
    source::Intrinsic,
    standard::emit,
};

#[standard(inherent)]
impl<T> __Chunked<T> for [T] {
    #[intrinsic(chunks(Cut::Apart { from: End::Front, exact: false }))]
    fn chunks(&self, size: usize) -> Chunks<'_, T>;
    #[intrinsic(chunks(Cut::Apart { from: End::Front, exact: false }))]
    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T>;
    #[intrinsic(chunks(Cut::Apart { from: End::Front, exact: true }))]
    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T>;
    #[intrinsic(chunks(Cut::Apart { from: End::Front, exact: true }))]
    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T>;
    #[intrinsic(chunks(Cut::Apart { from: End::Back, exact: false }))]
    fn rchunks(&self, size: usize) -> RChunks<'_, T>;
    #[intrinsic(chunks(Cut::Apart { from: End::Back, exact: false }))]
    fn rchunks_mut(&mut self, size: usize) -> RChunksMut<'_, T>;
    #[intrinsic(chunks(Cut::Apart { from: End::Back, exact: true }))]
    fn rchunks_exact(&self, size: usize) -> RChunksExact<'_, T>;
    #[intrinsic(chunks(Cut::Apart { from: End::Back, exact: true }))]
    fn rchunks_exact_mut(&mut self, size: usize) -> RChunksExactMut<'_, T>;
    #[intrinsic(chunks(Cut::Windows))]
    fn windows(&self, size: usize) -> Windows<'_, T>;
}

macro_rules! remainders {
    ($($name:ident for $ty:ident from $end:ident: fn $method:ident($($receiver:tt)*) -> $result:ty;)*) => {$(
        #[standard(inherent)]
        impl<'a, T: 'a> $name<'a, T> for $ty<'a, T> {
            #[intrinsic(remainder(End::$end))]
            fn $method($($receiver)*) -> $result;
        }
    )*};
}
remainders! {
    __ChunksExact for ChunksExact from Front: fn remainder(&self) -> &'a [T];
    __RChunksExact for RChunksExact from Back: fn remainder(&self) -> &'a [T];
    __ChunksExactMut for ChunksExactMut from Front: fn into_remainder(self) -> &'a mut [T];
    __RChunksExactMut for RChunksExactMut from Back: fn into_remainder(self) -> &'a mut [T];
}

fn chunks(cut: Cut) -> Intrinsic {
    emit(move |e, arguments| {
        let size = arguments[1].get();
        let positive = e.b.compare_with(CompareOp::Ne, size, 0);
        let noun = if cut == Cut::Windows { "window" } else { "chunk" };
        e.b.check(Check::Panic(format!("{noun} size must be non-zero").into()), positive, &[]);
        let len = e.peel(arguments[0].clone()).and_then(|elements| e.length(&elements))?;
        let count = match cut {
            Cut::Apart { exact: false, .. } => e.divide_up(len, size),
            Cut::Apart { exact: true, .. } => e.b.binary(BinaryOp::DivUnchecked, len, size),
            Cut::Windows => {
                let overlap = e.b.binary_with(BinaryOp::Sub, size, 1);
                e.difference(len, overlap)
            }
        };
        let numbers = e.indices(count)?;
        e.adapt(Adaptor::Chunks(cut), vec![numbers, arguments[0].clone(), arguments[1].clone()])
    })
}

/// What exact chunks that begin at `from` leave over.
fn remainder(from: End) -> Intrinsic {
    emit(move |e, arguments| {
        let chunks = e.peel(arguments[0].clone())?;
        let [elements, size] = [1, 2].map(|position| e.field(&chunks, position));
        let (elements, size) = (e.peel(elements)?, e.load(&size));
        let len = e.length(&elements)?;
        let rest = e.b.binary(BinaryOp::RemUnchecked, len, size);
        let (start, end) = match from {
            End::Front => (e.b.binary(BinaryOp::Sub, len, rest), len),
            End::Back => (e.b.u64(0), rest),
        };
        e.subslice(&elements, start, end, Bounds::Unchecked).map(|rest| e.borrow(&rest))
    })
}
