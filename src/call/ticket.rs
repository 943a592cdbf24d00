//! Native mode's call of a kernel's Rust function. Each argument left a *ticket*, for which a work-item gets it back.

#![allow(missing_docs)]

use std::{marker::PhantomData, mem::MaybeUninit, slice};

use smallvec::SmallVec;
use trilby_ir::Stream;
use trilby_lang::__private::{Machine, capture, context};
use trilby_runtime::{HostArgument, Native, WorkItem};

use crate::{KernelContext, View};

/// A closure without its type. A box of one would have rustc compile a dozen more functions for each kernel.
#[derive(Clone)]
pub(super) struct Function<'a> {
    captures: SmallVec<[MaybeUninit<u8>; 128]>,
    call: Caller,
    closure: PhantomData<&'a dyn Fn()>,
}

type Caller = unsafe fn(*const MaybeUninit<u8>, &Lent<'_>);

/// The same while it is borrowed for `'b`.
pub(super) struct Erased<'b, 'a> {
    captures: &'b [MaybeUninit<u8>],
    call: Caller,
    closure: PhantomData<&'a dyn Fn()>,
}

impl<'a> From<Erased<'_, 'a>> for Function<'a> {
    #[inline]
    fn from(Erased { captures, call, closure }: Erased<'_, 'a>) -> Self {
        Self { captures: SmallVec::from_slice(captures), call, closure }
    }
}

impl<'b, 'a> Erased<'b, 'a> {
    pub(super) fn new<F: Fn(&Lent<'_>) + Copy + 'a>(closure: &'b F) -> Self {
        /// # Safety
        /// `captures` must hold the bytes of an `F`.
        unsafe fn call<F: Fn(&Lent<'_>) + Copy>(captures: *const MaybeUninit<u8>, lent: &Lent<'_>) {
            #[repr(C, packed)]
            struct Unaligned<F>(F);
            // SAFETY: the caller vouches for the bytes, which need no alignment as this type.
            let closure = unsafe { (*(captures as *const Unaligned<F>)).0 };
            closure(lent);
        }
        // SAFETY: any value can be read as bytes that may be uninitialised.
        let bytes =
            unsafe { slice::from_raw_parts(closure as *const F as _, const { size_of::<F>() }) };
        Self { captures: bytes, call: call::<F>, closure: PhantomData }
    }
}

impl Native for Function<'_> {
    unsafe fn run(
        &self,
        item: WorkItem,
        arguments: &[HostArgument<'_>],
        print: &mut dyn FnMut(Stream, String),
    ) {
        let context = context(item.global_id, item.global_size, item.group_size);
        let lent = Lent { context, arguments };
        // SAFETY: `Erased::new` made both fields of one closure, which is `Copy`.
        capture(print, &mut || unsafe { (self.call)(self.captures.as_ptr(), &lent) });
    }
}

/// What one work-item of a native call is given.
pub struct Lent<'a> {
    context: KernelContext,
    arguments: &'a [HostArgument<'a>],
}

impl Lent<'_> {
    pub fn context(&self) -> &KernelContext {
        &self.context
    }

    pub fn take<'l, T: Ticket<'l>>(&'l self, ticket: &T) -> T::Argument {
        ticket.redeem(self)
    }

    fn buffer<T>(&self, position: usize) -> (*mut T, usize) {
        let HostArgument::Buffer { data, len, .. } = self.arguments[position] else {
            unreachable!("the ticket is for a buffer")
        };
        (data.cast(), len as usize)
    }
}

pub trait Ticket<'l> {
    type Argument;

    fn redeem(&self, lent: &'l Lent<'_>) -> Self::Argument;
}

#[derive(Clone, Copy)]
pub struct ByValue<T>(pub(super) T);
pub struct InBuffer<T, const EXCLUSIVE: bool>(pub(super) usize, pub(super) PhantomData<T>);
pub type Shared<T> = InBuffer<T, false>;
pub type Exclusive<T> = InBuffer<T, true>;

impl<T, const EXCLUSIVE: bool> Clone for InBuffer<T, EXCLUSIVE> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const EXCLUSIVE: bool> Copy for InBuffer<T, EXCLUSIVE> {}

impl<T: Copy> Ticket<'_> for ByValue<T> {
    type Argument = T;

    fn redeem(&self, _: &Lent<'_>) -> T {
        self.0
    }
}

impl<'l, T: 'l> Ticket<'l> for Shared<T> {
    type Argument = &'l [T];

    fn redeem(&self, lent: &'l Lent<'_>) -> &'l [T] {
        let (data, len) = lent.buffer(self.0);
        // SAFETY: the buffer holds that many aligned `T`, or plain numbers laid out as the atomic
        // `T`, in which case it was borrowed exclusively. It is lent for as long as `lent` lasts.
        unsafe { slice::from_raw_parts(data, len) }
    }
}

impl<'l, T: 'l> Ticket<'l> for Exclusive<T> {
    type Argument = &'l mut [T];

    fn redeem(&self, lent: &'l Lent<'_>) -> &'l mut [T] {
        let (data, len) = lent.buffer(self.0);
        // SAFETY: the buffer holds that many aligned `T` and was borrowed exclusively. Work-items
        // run one at a time, and the macro's code redeems the ticket once for each.
        unsafe { slice::from_raw_parts_mut(data, len) }
    }
}

impl<'l, T: Ticket<'l> + Copy, const N: usize> Ticket<'l> for View<T, N> {
    type Argument = View<T::Argument, N>;

    fn redeem(&self, lent: &'l Lent<'_>) -> Self::Argument {
        // SAFETY: the ticket gives the elements that the view was made of.
        unsafe { Machine::map_view(*self, |ticket| ticket.redeem(lent)) }
    }
}

impl<'l, T: Ticket<'l>> Ticket<'l> for Option<T> {
    type Argument = Option<T::Argument>;

    fn redeem(&self, lent: &'l Lent<'_>) -> Self::Argument {
        self.as_ref().map(|ticket| ticket.redeem(lent))
    }
}

/// That of a buffer of one element.
#[derive(Clone, Copy)]
pub struct Only<T>(pub(super) T);

impl<'l, T: Ticket<'l, Argument: IntoIterator>> Ticket<'l> for Only<T> {
    type Argument = <T::Argument as IntoIterator>::Item;

    fn redeem(&self, lent: &'l Lent<'_>) -> Self::Argument {
        self.0.redeem(lent).into_iter().next().expect("the call has checked the length")
    }
}
