//! One run of a compute function's model: its arguments and result, and what the host keeps for it.

use std::{any::Any, cell::RefCell, mem::ManuallyDrop, ptr, rc::Rc};

use rustc_hash::FxHashMap;
use trilby_ir::{Bits, HostCall, Location, Stream};
use trilby_runtime::{Executor, Host, HostCode, ModelMemory};

use super::Frame;
use crate::{
    DeviceType,
    print::host_print::host_print,
    types::{
        constant::{Constant, Part},
        ty::{Kind, Ty},
        words::Words,
    },
};

/// A dry run does not copy a longer slice, but has zeros in its place.
const MAX_DRY_RUN_LEN: usize = 1024;

thread_local! {
    /// Those of the models that this thread is running, innermost last. It has no destructor, so that it
    /// serves those of other thread-locals, and no memory while it is empty.
    static SHELVES: RefCell<ManuallyDrop<Vec<Shelf>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// What lives until a model has ended.
struct Shelf {
    is_dry_run: bool,
    context: Rc<dyn Any>,
    held: FxHashMap<u64, Rc<dyn Any>>,
    /// The last key that is no address. Those are odd.
    last_key: u64,
    memory: Vec<Vec<Bits>>,
    /// The part of that which is never changed, by its contents.
    interned: FxHashMap<Vec<u8>, *mut u8>,
}

fn shelf<R>(access: impl FnOnce(&mut Shelf) -> R) -> Option<R> {
    SHELVES.with_borrow_mut(|shelves| shelves.last_mut().map(access))
}

pub(super) fn is_dry_run() -> bool {
    shelf(|shelf| shelf.is_dry_run) == Some(true)
}

/// What [`run_model`] was given for the host's functions.
pub fn context<T: Any>() -> Option<Rc<T>> {
    fn untyped() -> Option<Rc<dyn Any>> {
        shelf(|shelf| shelf.context.clone())
    }
    untyped()?.downcast().ok()
}

/// A copy of `bytes` that the model may change.
fn allocate(bytes: Vec<u8>) -> *mut u8 {
    let mut copy = vec![0 as Bits; bytes.len().div_ceil(size_of::<Bits>())];
    bytemuck::cast_slice_mut(&mut copy)[..bytes.len()].copy_from_slice(&bytes);
    shelf(|shelf| shelf.memory.push_mut(copy).as_mut_ptr().cast()).expect("a model is running")
}

/// As [`allocate`], for what the model only reads.
pub(super) fn intern(bytes: Vec<u8>) -> *mut u8 {
    shelf(|shelf| shelf.interned.get(&bytes).copied()).flatten().unwrap_or_else(|| {
        let place = allocate(bytes.clone());
        shelf(|shelf| shelf.interned.insert(bytes, place));
        place
    })
}

/// Stands in a model for something that stays with the host.
#[derive(Clone, Copy)]
pub struct Handle(u64);

impl Handle {
    pub fn new(value: impl Any) -> Self {
        Self::unused().holding(Rc::new(value))
    }

    /// The same handle each time for the same `thing`, which what `keeper` gives must keep alive.
    pub fn of<T, K: Any>(thing: &T, keeper: impl FnOnce() -> K) -> Self {
        const { assert!(align_of::<T>() > 1, "an address is an even key") };
        let handle = Self(ptr::from_ref(thing).addr() as u64);
        if Self::is_held(handle.0) { handle } else { handle.holding(Rc::new(keeper())) }
    }

    pub fn get<T: Any>(self) -> Option<Rc<T>> {
        self.held()?.downcast().ok()
    }

    pub fn take<T: Any>(self) -> Option<T> {
        Rc::into_inner(self.removed()?.downcast().ok()?)
    }

    fn unused() -> Self {
        let key = shelf(|shelf| {
            shelf.last_key += 2;
            shelf.last_key
        });
        Self(key.unwrap_or(0))
    }

    fn holding(self, value: Rc<dyn Any>) -> Self {
        shelf(|shelf| shelf.held.insert(self.0, value));
        self
    }

    fn held(self) -> Option<Rc<dyn Any>> {
        shelf(|shelf| shelf.held.get(&self.0).cloned())?
    }

    fn removed(self) -> Option<Rc<dyn Any>> {
        shelf(|shelf| shelf.held.remove(&self.0))?
    }

    pub(super) fn is_held(key: u64) -> bool {
        shelf(|shelf| shelf.held.contains_key(&key)) == Some(true)
    }
}

impl DeviceType for Handle {
    fn ty() -> Ty {
        Ty::record(Kind::Handle, [("key", u64::ty())])
    }

    fn to_constant(&self) -> Constant {
        (self.0,).to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new(Self(words.word()))
    }
}

/// What a compute function can take by reference.
#[diagnostic::on_unimplemented(
    message = "a compute function cannot take a reference to a `{Self}`"
)]
pub trait Lend: DeviceType {
    /// Its length, if it is a slice.
    fn count(&self) -> Option<usize> {
        None
    }

    /// Takes on what the model has made of its copy.
    #[allow(clippy::boxed_local)] // It may have no size.
    fn replace(&mut self, _new: Box<Self>) {}
}

impl<T: DeviceType> Lend for T {
    fn replace(&mut self, new: Box<Self>) {
        *self = *new;
    }
}

impl<T: DeviceType> Lend for [T] {
    fn count(&self) -> Option<usize> {
        Some(self.len())
    }

    fn replace(&mut self, mut new: Box<Self>) {
        self.swap_with_slice(&mut new);
    }
}

impl Lend for str {}

/// A compute function's arguments after its context, as nested pairs that end in `()`.
pub trait Parameters {
    /// The type of one that the model could not be given a copy of.
    fn misfit(&self) -> Option<String>;
    /// Adds the values that the model takes.
    fn pass(&self, frame: &Frame<'_>, values: &mut Vec<Bits>);
    /// Takes on what the model has done through `&mut`. The frame has those values.
    fn take_back(&mut self, frame: &mut Frame<'_>) -> Option<()>;
}

pub struct ByValue<T>(pub T);
pub struct ByReference<'a, T: ?Sized>(pub &'a T);
pub struct ByUnique<'a, T: ?Sized>(pub &'a mut T);

impl Parameters for () {
    fn misfit(&self) -> Option<String> {
        None
    }

    fn pass(&self, _: &Frame<'_>, _: &mut Vec<Bits>) {}

    fn take_back(&mut self, _: &mut Frame<'_>) -> Option<()> {
        Some(())
    }
}

impl<T: DeviceType, Rest: Parameters> Parameters for (ByValue<T>, Rest) {
    fn misfit(&self) -> Option<String> {
        misfit(T::ty).or_else(|| self.1.misfit())
    }

    fn pass(&self, frame: &Frame<'_>, values: &mut Vec<Bits>) {
        match self.0.0.to_constant() {
            Constant::Scalar(bits) => values.push(bits),
            _ => pass_reference(T::ty, None, &self.0.0, frame, values),
        }
        self.1.pass(frame, values);
    }

    fn take_back(&mut self, frame: &mut Frame<'_>) -> Option<()> {
        frame.skip(T::ty).and_then(|()| self.1.take_back(frame))
    }
}

impl<T: Lend + ?Sized, Rest: Parameters> Parameters for (ByReference<'_, T>, Rest) {
    fn misfit(&self) -> Option<String> {
        misfit(T::ty).or_else(|| self.1.misfit())
    }

    fn pass(&self, frame: &Frame<'_>, values: &mut Vec<Bits>) {
        pass_reference(T::ty, self.0.0.count(), &self.0.0, frame, values);
        self.1.pass(frame, values);
    }

    fn take_back(&mut self, frame: &mut Frame<'_>) -> Option<()> {
        frame.skip(<&T>::ty).and_then(|()| self.1.take_back(frame))
    }
}

impl<T: Lend + ?Sized, Rest: Parameters> Parameters for (ByUnique<'_, T>, Rest) {
    fn misfit(&self) -> Option<String> {
        misfit(T::ty).or_else(|| self.1.misfit())
    }

    fn pass(&self, frame: &Frame<'_>, values: &mut Vec<Bits>) {
        pass_reference(T::ty, self.0.0.count(), &self.0.0, frame, values);
        self.1.pass(frame, values);
    }

    fn take_back(&mut self, frame: &mut Frame<'_>) -> Option<()> {
        self.0.0.replace(frame.referent()?);
        self.1.take_back(frame)
    }
}

fn misfit(ty: fn() -> Ty) -> Option<String> {
    ty().name_if_it_borrows()
}

/// `count` is the length of a `referent` that is a slice.
fn pass_reference(
    ty: fn() -> Ty,
    count: Option<usize>,
    referent: &dyn Part,
    frame: &Frame<'_>,
    values: &mut Vec<Bits>,
) {
    let ty = ty().reference();
    let bits = match count {
        _ if ty.is_empty() => return,
        Some(len) if len > MAX_DRY_RUN_LEN && is_dry_run() => frame.slice(ptr::null_mut(), len),
        _ => match frame.placed(&ty, &referent.constant(), allocate) {
            Constant::Scalar(bits) => bits,
            _ => unreachable!("a reference is placed as its bits"),
        },
    };
    values.push(Bits::from(bits as u64));
    values.extend(matches!(ty.pointee(), Some(Ty::Slice(_))).then_some(bits >> 64));
}

/// Has `executor` run a model that returns an `R`. A dry run gives nothing.
///
/// # Panics
/// If the model faults, as the function itself would.
pub fn run_model<R: DeviceType>(
    executor: &Executor<'_>,
    parameters: &mut dyn Parameters,
    context: Rc<dyn Any>,
    is_dry_run: bool,
) -> Option<R> {
    let mut result = None;
    run(executor, parameters, context, is_dry_run, &mut |frame| result = frame.argument());
    result
}

/// `take_result` gets a frame whose next argument is the model's result.
fn run(
    executor: &Executor<'_>,
    parameters: &mut dyn Parameters,
    context: Rc<dyn Any>,
    is_dry_run: bool,
    take_result: &mut dyn FnMut(&mut Frame<'_>),
) {
    struct Clear;
    impl Drop for Clear {
        fn drop(&mut self) {
            drop(SHELVES.with_borrow_mut(|shelves| (shelves.pop(), shelves.shrink_to_fit())));
        }
    }
    let (held, memory, interned) = Default::default();
    let shelf = Shelf { is_dry_run, context, held, last_key: 1, memory, interned };
    let _clear = SHELVES.with_borrow_mut(|shelves| (shelves.push(shelf), Clear));
    let mut run = Run { parameters, values: Vec::new(), take_result, fault: None };
    executor(&mut run);
    if let Some(fault) = run.fault {
        panic!("{fault}");
    }
}

struct Run<'a> {
    parameters: &'a mut dyn Parameters,
    values: Vec<Bits>,
    take_result: &'a mut dyn FnMut(&mut Frame<'_>),
    fault: Option<String>,
}

// SAFETY: the shelf's memory outlives the model, and the host's functions vouch for what they lend.
unsafe impl Host for Run<'_> {
    fn arguments(&mut self, memory: &mut dyn ModelMemory) -> Vec<Bits> {
        self.parameters.pass(&Frame::of_call(&[], false, memory), &mut self.values);
        self.values.clone()
    }

    fn call(
        &mut self,
        call: &HostCall,
        operands: &[Bits],
        memory: &mut dyn ModelMemory,
    ) -> Option<()> {
        (HostCode::of(call)?.run)(operands, memory)
    }

    fn print(&mut self, stream: Stream, text: String) {
        host_print(stream, text);
    }

    fn fail(&mut self, message: String, location: &Location) {
        self.fault = Some(format!("{location}: {message}"));
    }

    fn finish(&mut self, address: u64, memory: &mut dyn ModelMemory) {
        self.values.push(address.into());
        let frame = &mut Frame::of_call(&self.values, false, memory);
        if self.parameters.take_back(frame).is_some() {
            (self.take_result)(frame);
        }
    }
}
