//! Runs a test on each backend, and checks the IR of each kernel that the test dispatches.

use std::{
    collections::HashSet,
    env,
    fmt::Debug,
    io::{self, Write},
    panic::{self, AssertUnwindSafe},
    sync::{Mutex, OnceLock},
};

use trilby::{Error, Fault, Model, Result, Stage, backend::KernelCall, bytemuck::Pod, prelude::*};
use trilby_cpu::{Compiler, Cpu};
use trilby_fuzz::LaneInterpreter;
use trilby_ir::Module;
use trilby_lowering::{Masks, Target, VectorUnit, coarsened};
use trilby_runtime::{CodeCache, Variants};

pub const NATIVE: Backend = Backend::Debug(DebugMode::Native);
pub const CPU: Target = Compiler::CRANELIFT.target();

pub fn gpu_target(architecture: &str) -> Target {
    architecture.parse::<trilby_ptx::Architecture>().unwrap().target()
}

/// Every backend and stage. `Native` is left out of the tests of groups.
pub fn backends() -> Vec<Backend> {
    let modes = [
        DebugMode::Interpret,
        LowerToSsa,
        LowerToSsaAndMapPtrs,
        DebugMode::Compiled,
        DebugMode::Native,
    ];
    let mut all = vec![Backend::Interpreter];
    all.extend(modes.map(Backend::Debug));
    all.extend(compiled());
    all
}

/// The CPU, and the GPU if there is one.
pub fn compiled() -> Vec<Backend> {
    [Backend::Cpu].into_iter().chain(gpu()).collect()
}

/// The GPU, if there is one. With `TRILBY_BACKEND=cuda` there must be.
pub fn gpu() -> Option<Backend> {
    // It is kept, since a context takes longer to make than most tests take to run.
    static FIRST: OnceLock<Option<Accelerator>> = OnceLock::new();
    let asked = env::var("TRILBY_BACKEND").ok().and_then(|name| name.parse().ok());
    let asked = asked.filter(|backend| matches!(backend, Backend::Cuda(_)));
    let backend = asked.unwrap_or(Backend::Cuda(0));
    let skip = |error: &Error| {
        assert!(asked.is_none(), "a GPU was asked for: {error}");
        // Written directly, since the test runner hides what `eprintln!` prints.
        _ = writeln!(io::stderr(), "skipped the GPU in every test: {error}");
    };
    FIRST.get_or_init(|| Accelerator::new(backend).inspect_err(skip).ok()).as_ref().map(|_| backend)
}

pub fn everywhere(test: impl Fn(&Accelerator) -> Result<()>) {
    on(backends(), &test);
    as_variants(&test);
    in_lanes(test);
}

/// For kernels whose work-items run side by side.
pub fn in_groups(test: impl Fn(&Accelerator) -> Result<()>) {
    on(backends().into_iter().filter(|&backend| backend != NATIVE), &test);
    as_variants(&test);
    in_lanes(test);
}

/// Interprets the variants that a GPU would run, which checks all that they take as known. Where
/// work-items can share a thread they do, however few they are.
fn as_variants(test: impl Fn(&Accelerator) -> Result<()>) {
    #[derive(Default)]
    struct VariantInterpreter(CodeCache<Variants<Module>>);
    impl backend::Backend for VariantInterpreter {
        fn name(&self) -> String {
            "interpreter of variants".into()
        }

        fn cores(&self) -> Option<usize> {
            Some(1)
        }

        fn dispatch_kernel(&self, _: NDRange, call: KernelCall<'_>) -> Result<()> {
            let has_ptx = || call.model().to_string().contains(" ptx ");
            let target = || if has_ptx() { CPU } else { gpu_target("sm_90") };
            let variants = self.0.get(&call, || Ok(Variants::new(&call, &target())))?;
            let module =
                variants.get(&call, |variant| Ok(Module::clone(&coarsened(variant, 4).0)))?;
            trilby_interpreter::run_as(&call, &module)
        }
    }
    let accelerator =
        Accelerator::builder().writer(io::sink()).build_with(VariantInterpreter::default());
    attempt(&accelerator, "the variants", test);
}

/// Spreads the work-items over lanes however few they are, and interprets that.
fn in_lanes(test: impl Fn(&Accelerator) -> Result<()>) {
    let unit = VectorUnit { register_bytes: 16, registers: 16, masks: Masks::Free, width: Some(8) };
    let accelerator =
        Accelerator::builder().writer(io::sink()).build_with(LaneInterpreter::new(unit));
    attempt(&accelerator, "the lanes", test);
}

/// Each code generator's vectors, also for a kernel that is quicker without.
pub fn in_narrow_lanes(test: impl Fn(&Accelerator) -> Result<()>) {
    for mut compiler in
        [Compiler::CRANELIFT].into_iter().chain(cfg!(feature = "mlir").then(Compiler::default))
    {
        compiler.unit.width = Some(4);
        attempt(&Accelerator::with_backend(Cpu::new(compiler)), &format!("{compiler:?}"), &test);
    }
}

pub fn on(backends: impl IntoIterator<Item = Backend>, test: impl Fn(&Accelerator) -> Result<()>) {
    for backend in backends {
        let accelerator = match backend {
            Backend::Interpreter => Accelerator::with_backend(Inspector::default()),
            _ => Accelerator::builder().backend(backend).writer(io::sink()).build().unwrap(),
        };
        attempt(&accelerator, &format!("{backend:?}"), &test);
    }
}

/// Whether `ONLY_GPU` is set, which spares a slow tool the other backends.
pub fn is_only_gpu() -> bool {
    env::var_os("ONLY_GPU").is_some()
}

pub fn attempt(accelerator: &Accelerator, name: &str, test: impl Fn(&Accelerator) -> Result<()>) {
    if is_only_gpu() && !accelerator.name().starts_with("cuda") {
        return;
    }
    match panic::catch_unwind(AssertUnwindSafe(|| {
        test(accelerator).and_then(|()| accelerator.synchronize())
    })) {
        Ok(outcome) => outcome.unwrap_or_else(|error| panic!("on {name}: {error}")),
        Err(_) => panic!("the test failed on {name}"),
    }
}

/// The contents of a buffer of `len` zeros after `dispatch`.
pub fn output<T: Pod>(
    accelerator: &Accelerator,
    len: usize,
    dispatch: impl FnOnce(&mut Buffer<T>) -> Result<()>,
) -> Result<Vec<T>> {
    let mut buffer = accelerator.zeros(len)?;
    dispatch(&mut buffer)?;
    buffer.to_vec()
}

/// The fault of a dispatch, from wherever the backend reports it.
#[track_caller]
pub fn fault(accelerator: &Accelerator, dispatched: Result<()>) -> Fault {
    match dispatched.and_then(|()| accelerator.synchronize()) {
        Err(Error::Fault(fault)) => fault,
        other => panic!("expected a fault, got {other:?}"),
    }
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, parts: &[&str]) {
    let text = result.expect_err("expected an error").to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

/// Declares a test that runs `body` as one work-item on every backend, and as plain Rust, and
/// compares what they leave in `out`. `input` is once in a buffer, and once a constant that is folded.
macro_rules! like_rustc {
    ($(fn $name:ident($input:ident: [$in:ty] = $values:expr, $out:ident: [$ty:ty; $len:expr]) $body:block)*) => {$(
        #[test]
        fn $name() {
            #[device]
            #[allow(unused_variables)]
            fn case($input: &[$in], $out: &mut [$ty]) $body
            #[kernel]
            fn loaded(input: &[$in], out: &mut [$ty]) { case(input, out) }
            #[kernel]
            fn folded(out: &mut [$ty]) { case(&$values, out) }

            let (values, mut expected): (&[$in], _) = (&$values, [<$ty>::default(); $len]);
            case(values, &mut expected);
            assert_ne!(expected, [<$ty>::default(); $len], "the case writes something");
            $crate::harness::everywhere(|a| {
                let input = a.buffer(values)?;
                let run = |out: &mut _| a.dispatch_kernel(NDRange::new(1), loaded::with(&input, out));
                assert_eq!($crate::harness::output(a, $len, |out| run(out))?, expected);
                Ok(())
            });
            $crate::harness::on($crate::harness::compiled(), |a| {
                let run = |out: &mut _| a.dispatch_kernel(NDRange::new(1), folded::with(out));
                assert_eq!($crate::harness::output(a, $len, |out| run(out))?, expected);
                Ok(())
            });
        }
    )*};
}
pub(crate) use like_rustc;

/// The interpreter, after a look at each new kernel.
struct Inspector {
    interpreter: Box<dyn backend::Backend>,
    seen: Mutex<HashSet<String>>,
}

impl Default for Inspector {
    fn default() -> Self {
        Self { interpreter: Backend::Interpreter.open().unwrap(), seen: Mutex::default() }
    }
}

impl backend::Backend for Inspector {
    fn inner(&self) -> Option<&dyn backend::Backend> {
        Some(&*self.interpreter)
    }

    fn name(&self) -> String {
        self.interpreter.name()
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let mut model = call.model();
        if self.seen.lock().unwrap().insert(model.to_string()) {
            for stage in [Stage::OpTree, Stage::Lowered, Stage::Ssa, Stage::MappedPointers] {
                model = model.lower_to(stage)?;
                assert!(
                    model.to_string().parse::<Model>()? == model,
                    "it reads back differently:\n{model}"
                );
            }
            #[cfg(feature = "mlir")]
            assembling::for_each_architecture(&call);
        }
        self.interpreter.dispatch_kernel(range, call)
    }
}

#[cfg(feature = "mlir")]
#[path = "inspect/assembling.rs"]
mod assembling;

/// The PTX of the kernel that `dispatch` dispatches.
#[cfg(feature = "mlir")]
pub fn ptx(dispatch: impl FnOnce(&Accelerator) -> Result<()>) -> String {
    ptx_for("sm_90", dispatch)
}

/// The same for any architecture, and for all the kernels that it dispatches.
#[cfg(feature = "mlir")]
pub fn ptx_for(
    architecture: &'static str,
    dispatch: impl FnOnce(&Accelerator) -> Result<()>,
) -> String {
    struct Compiler(&'static str, std::sync::mpsc::Sender<String>, Target);
    impl backend::Backend for Compiler {
        fn target(&self) -> Option<&Target> {
            Some(&self.2)
        }

        fn cores(&self) -> Option<usize> {
            Some(1)
        }

        fn dispatch_kernel(&self, _: NDRange, call: KernelCall<'_>) -> Result<()> {
            self.1.send(assembling::checked_ptx(&call, self.0)).unwrap();
            Ok(())
        }
    }
    let (sender, receiver) = std::sync::mpsc::channel();
    dispatch(&Accelerator::with_backend(Compiler(architecture, sender, gpu_target(architecture))))
        .unwrap();
    receiver.iter().collect()
}
