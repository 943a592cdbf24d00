//! Typed calls of kernels, as `name::with` builds them, and their untyped form for a backend.

use std::{fmt, marker::PhantomData, slice, sync::Arc};

use smallbox::{SmallBox, smallbox, space::S16};
use smallvec::SmallVec;
use trilby_ir::{Bits, Stream};
use trilby_lang::__private::{
    Atomic, Constant, Describe, Element, Elements, KernelSource, Machine, Parameter, Sibling,
    Value, capture, context, reflect_function,
};
use trilby_runtime::graph::Recorder;
use trilby_runtime::{
    Argument, Counters, HostArgument, Kernel, KernelCall, KernelOfCall, Native, Output, Runnable,
    WorkItem,
};

use crate::{BufferSlice, DeviceType, Error, KernelContext, Model, NDRange, Result, View};

/// A kernel with its arguments, from `name::with(…)` or [`DynKernel::with`](crate::DynKernel::with). It
/// borrows the buffers among them.
#[must_use = "a call does nothing until it is dispatched"]
pub struct Call<'a> {
    origin: Origin<'a>,
    arguments: SmallVec<[Argument<'a>; 8]>,
    group_bytes: u64,
    native: SmallBox<dyn Copied + 'a, S16>,
}

/// Where a call's kernel comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    Rust(KernelSource),
    Model(&'a Runnable),
}

impl<'a> Call<'a> {
    /// # Safety
    /// The kernel's ops must be sound for `arguments`, which must be what its parameters take and must be borrowed for `'a`.
    #[inline]
    pub(crate) unsafe fn of_model(
        kernel: &'a Runnable,
        arguments: SmallVec<[Argument<'a>; 8]>,
        group_bytes: u64,
    ) -> Self {
        let native = |_: &Lent<'_>| unreachable!("native mode interprets a model");
        Self {
            origin: Origin::Model(kernel),
            arguments,
            group_bytes,
            native: smallbox!(Function(native)),
        }
    }

    #[inline]
    pub(crate) fn origin(&self) -> Origin<'a> {
        self.origin
    }

    /// Leaves it to `recorder`, given what [`Self::checked`] made of it.
    #[inline]
    pub(crate) fn record(&self, checked: &KernelCall<'_>, recorder: &Recorder) -> Result<()> {
        assert!(std::ptr::eq(checked.arguments(), &*self.arguments), "it is the same call");
        // SAFETY: the call has passed its checks, which refuse a value that holds a reference. So its
        // function holds only tickets and plain data, which can outlive it on any thread.
        unsafe {
            let own =
                || std::mem::transmute::<Box<dyn Native + '_>, Box<dyn Native>>(self.native.copy());
            recorder.record(checked, recorder.needs_native().then(own))
        }
    }

    #[inline]
    pub(crate) fn checked<'c>(
        &'c self,
        kernel: &'c Arc<Kernel>,
        range: NDRange,
        counters: &'c Counters,
        output: &'c Output,
    ) -> Result<Option<KernelCall<'c>>> {
        // SAFETY: the kernel was reflected from Rust that rustc accepted, and `with` takes its
        // parameters' types; or else the caller of `of_model` answers for both. Each view came from a
        // borrow that lasts as long as `self`.
        unsafe {
            KernelCall::new(
                kernel,
                range,
                self.group_bytes,
                &self.arguments,
                &*self.native,
                counters,
                output,
            )
        }
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

/// The kernel's op tree.
pub fn model(source: KernelSource) -> Result<Model> {
    source.reflect().map(|tree| Model::new(&tree))
}

/// The op tree of the device function whose sibling `call` calls.
pub fn function_model<D: Describe, R>(
    call: impl FnOnce() -> Sibling<D, R>,
    params: Vec<Parameter>,
) -> Result<Model> {
    let tree = reflect_function(call, params).map_err(|error| Error::Compile(error.to_string()))?;
    Ok(Model::new(&tree))
}

/// Keeps the `model` that `#[device]` gives a function. The crate below has a twin that drops it.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_models {
    ($($item:tt)*) => {$($item)*};
}

/// Collects a call's arguments in order. Each method gives a ticket, for which a native call gets
/// that argument back as the Rust function takes it.
pub struct CallBuilder<'a> {
    source: KernelSource,
    arguments: SmallVec<[Argument<'a>; 8]>,
    group_bytes: u64,
}

#[allow(missing_docs)]
impl<'a> CallBuilder<'a> {
    #[inline]
    pub fn new(source: KernelSource) -> Self {
        Self { source, arguments: SmallVec::new(), group_bytes: 0 }
    }

    pub fn value<T: Value>(&mut self, value: T) -> ByValue<T> {
        match value.to_constant() {
            Constant::Scalar(bits) => self.arguments.push(Argument::Scalar(bits)),
            parts => self.arguments.extend(parts.as_argument(&T::ty()).map(Argument::Bytes)),
        }
        ByValue(value)
    }

    pub fn shared<T: Element>(&mut self, buffer: &'a BufferSlice<T>) -> Shared<T> {
        InBuffer(self.buffer(buffer, false), PhantomData)
    }

    pub fn exclusive<T: Element>(&mut self, buffer: &'a mut BufferSlice<T>) -> Exclusive<T> {
        InBuffer(self.buffer(buffer, true), PhantomData)
    }

    pub fn atomic<A: Atomic>(&mut self, buffer: &'a mut BufferSlice<A::Plain>) -> Shared<A> {
        InBuffer(self.buffer(buffer, true), PhantomData)
    }

    /// What adds a view, whose buffer `add` adds.
    pub fn view<D: Elements, K, const N: usize>(
        add: impl FnOnce(&mut Self, D) -> K,
    ) -> impl FnOnce(&mut Self, View<D, N>) -> View<K, N> {
        |call, view| {
            let numbers = view.shape().into_iter().chain(view.strides());
            call.arguments.extend(numbers.map(|number| Argument::Scalar(number as Bits)));
            // SAFETY: the ticket is for the same elements.
            unsafe { Machine::map_view(view, |data| add(call, data)) }
        }
    }

    /// Its ticket is never redeemed, since native mode refuses group memory.
    pub fn group<T: DeviceType>(&mut self, len: usize) -> Exclusive<T> {
        let (size, align) = T::ty().layout();
        let offset = self.group_bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        self.group_bytes = offset.saturating_add(size.saturating_mul(len as u64));
        self.arguments.extend([offset, len as u64].map(|word| Argument::Scalar(word.into())));
        InBuffer(self.arguments.len() - 1, PhantomData)
    }

    fn buffer<T: Element>(&mut self, buffer: &'a BufferSlice<T>, exclusive: bool) -> usize {
        self.arguments.push(Argument::Buffer {
            region: buffer.untyped(),
            len: buffer.len() as u64,
            exclusive,
        });
        self.arguments.len() - 1
    }

    /// `native` must redeem each ticket at most once, and only those of this builder.
    #[inline]
    pub fn finish(self, native: impl Fn(&Lent<'_>) + Copy + 'a) -> Call<'a> {
        Call {
            origin: Origin::Rust(self.source),
            arguments: self.arguments,
            group_bytes: self.group_bytes,
            native: smallbox!(Function(native)),
        }
    }
}

struct Function<F>(F);

trait Copied: Native {
    fn copy(&self) -> Box<dyn Native + '_>;
}

impl<F: Fn(&Lent<'_>) + Copy> Copied for Function<F> {
    fn copy(&self) -> Box<dyn Native + '_> {
        Box::new(Self(self.0))
    }
}

impl<F: Fn(&Lent<'_>)> Native for Function<F> {
    unsafe fn run(
        &self,
        item: WorkItem,
        arguments: &[HostArgument<'_>],
        print: &mut dyn FnMut(Stream, String),
    ) {
        let context = context(item.global_id, item.global_size, item.group_size);
        let lent = Lent { context, arguments };
        capture(print, &|| self.0(&lent));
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
pub struct ByValue<T>(T);
pub struct InBuffer<T, const EXCLUSIVE: bool>(usize, PhantomData<T>);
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
