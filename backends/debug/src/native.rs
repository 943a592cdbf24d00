//! Runs a kernel by calling its Rust function, and turns a panic into a fault.

use std::{
    cell::RefCell,
    mem::ManuallyDrop,
    panic::{self, AssertUnwindSafe},
    sync::Once,
    thread,
};

use trilby_ir::{Check, Location, OpKind, Stage};
use trilby_runtime::{
    Backend, CodeCache, Error, Fault, FaultKind, Kernel, KernelCall, NDRange, Result, WorkItem,
};

#[derive(Default)]
pub(crate) struct Native {
    seen: CodeCache<usize>,
}

impl Native {
    /// The bytes of stack that the kernel needs, unless this mode cannot run it.
    fn admit(&self, call: &KernelCall<'_>) -> Result<usize> {
        if let Some(feature) = call.kernel().features().cooperation() {
            let reason =
                format!("it uses {feature}, which `Native` mode cannot run; use `Interpret`");
            return Err(Error::refused(call.kernel(), reason));
        }
        if call.is_fused() {
            return Err(call.refuse("a fused kernel has no Rust function"));
        }
        if call.kernel().options().time_limit.is_some() {
            let reason = "`Native` mode cannot stop it at a time limit; use `Interpret`";
            return Err(Error::refused(call.kernel(), reason));
        }
        if call.kernel().options().has_passes {
            let reason =
                "`Native` mode calls the Rust function, which no pass changes; use `Interpret`";
            return Err(Error::refused(call.kernel(), reason));
        }
        self.seen.get(call, || Ok(stack_bytes(call.kernel()))).copied()
    }
}

/// Without optimisation, rustc gives each move of an array a place of its own. Stack that is not used
/// takes no memory.
fn stack_bytes(kernel: &Kernel) -> usize {
    const COPIES: u64 = 16;
    const BASE: u64 = 1 << 20;
    let entry = kernel.at(Stage::Lowered).entry();
    let sizes = entry.all_ops().into_iter().map(|op| match &entry[op].kind {
        OpKind::Variable(ty) | OpKind::Table(ty, _) => ty.size(),
        _ => 0,
    });
    (BASE + COPIES * (kernel.argument_bytes() + sizes.sum::<u64>())) as usize
}

impl Backend for Native {
    fn prepare(&self, _: NDRange, call: KernelCall<'_>) -> Result<()> {
        self.admit(&call).map(drop)
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        let stack = self.admit(&call)?;
        let kernel = call.kernel();
        let global_size @ [width, height, depth] = range.global_size();
        let group_size = range.local_size().unwrap_or([1; 3]);
        let mut transcript = call.output().transcript();
        let each_item = || {
            call.on_host(|arguments| {
                for n in 0..width * height * depth {
                    let global_id = [n % width, n / width % height, n / width / height];
                    let item = WorkItem { global_id, global_size, group_size };
                    let id = global_id.map(|id| id as u64);
                    let print = &mut |stream, text| transcript.add_text(id, stream, text);
                    // SAFETY: these are the arguments that `on_host` lends for this call.
                    let run = || unsafe { call.native().run(item, arguments, print) };
                    if let Err((message, place)) = catch(run) {
                        let place = place.unwrap_or_else(|| kernel.ssa().entry().location.clone());
                        let kind = kind_of(&message);
                        let message = if kind == FaultKind::Panic {
                            Check::Panic(message.into()).message(&[])
                        } else {
                            message
                        };
                        return Err(Fault::new(kernel, kind, message, place, id));
                    }
                }
                Ok(())
            })
        };
        stacker::maybe_grow(stack, stack, each_item).and(transcript.print())
    }
}

thread_local! {
    /// While this thread runs a work-item: the place of its panic, once it has panicked. It has no
    /// destructor, so that it serves those of other thread-locals.
    static WATCH: RefCell<ManuallyDrop<Option<Option<Location>>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// Only a panic hook learns the place of a panic. This one leaves all other panics to the hook that was there.
fn add_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let place = info.location().map(|at| Location::new(at.file(), at.line(), at.column()));
        if WATCH.with_borrow_mut(|watch| watch.as_mut().map(|slot| *slot = place)).is_none() {
            previous(info);
        }
    }));
}

/// Runs `body`, and gives the message and place of its panic.
fn catch(body: impl FnOnce()) -> Result<(), (String, Option<Location>)> {
    static HOOK: Once = Once::new();
    // A thread that unwinds may not change the hook, and a compute function's dispatches still run then.
    if !thread::panicking() {
        HOOK.call_once(add_hook);
    }
    WATCH.with_borrow_mut(|watch| **watch = Some(None));
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    let place = WATCH.with_borrow_mut(|watch| watch.take()).flatten();
    outcome.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        (text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("panic").into(), place)
    })
}

/// Tells the standard library's own panics by their wording, which is all that they carry.
fn kind_of(message: &str) -> FaultKind {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| message.starts_with(prefix));
    if starts(&[
        "index out of bounds",
        "range start index",
        "range end index",
        "slice index starts",
    ]) {
        FaultKind::OutOfBounds
    } else if starts(&["attempt to divide", "attempt to calculate the remainder"]) {
        FaultKind::Division
    } else {
        FaultKind::Panic
    }
}
