//! MLIR's context for one kernel, and what it has complained of.

use std::{
    cell::RefCell,
    ffi::{CStr, c_char, c_int},
    rc::Rc,
    sync::Once,
};

use melior::{
    Context,
    dialect::DialectRegistry,
    ir::{Module, operation::OperationLike},
    pass::PassManager,
    utility,
};
use trilby_ir::{Location, Machine};
use trilby_lowering::CodegenError;

use crate::Result;

pub(crate) struct Session<'a> {
    pub context: Context,
    diagnostics: Rc<RefCell<Vec<String>>>,
    location: &'a Location,
}

impl<'a> Session<'a> {
    /// A context for the kernel at `location`.
    pub fn new(location: &'a Location, machine: Machine) -> Self {
        let _span = tracing::debug_span!("pass", name = "mlir_context").entered();
        let (context, diagnostics) = (context(machine), Rc::new(RefCell::new(Vec::new())));
        let sink = diagnostics.clone();
        context.attach_diagnostic_handler(move |diagnostic| {
            sink.borrow_mut().push(format!("{}: {diagnostic}", diagnostic.location()));
            true
        });
        Self { context, diagnostics, location }
    }

    /// Runs MLIR's passes, in a span of this `name`.
    pub fn run(&self, name: &str, pipeline: &str, module: &mut Module<'_>) -> Result<()> {
        let _span = tracing::debug_span!("pass", name).entered();
        let (passes, pipeline) =
            (PassManager::new(&self.context), format!("builtin.module({pipeline})"));
        utility::parse_pass_pipeline(passes.as_operation_pass_manager(), &pipeline)
            .expect("the pipeline is valid");
        if module.as_operation().verify() && passes.run(module).is_ok() {
            Ok(())
        } else {
            Err(self.failure())
        }
    }

    pub fn failure(&self) -> CodegenError {
        let (location, diagnostics) = (self.location, self.diagnostics.borrow().join("\n"));
        CodegenError::Compile(format!("{location}: MLIR cannot compile the kernel: {diagnostics}"))
    }
}

fn context(machine: Machine) -> Context {
    static PASSES: Once = Once::new();
    PASSES.call_once(|| {
        utility::register_all_passes();
        disable_faulty_passes();
    });
    let registry = DialectRegistry::new();
    utility::register_all_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    utility::register_all_llvm_translations(&context);
    let own: &[&str] = if machine == Machine::Cuda { &["gpu", "nvvm"] } else { &[] };
    for dialect in ["arith", "cf", "llvm"].iter().chain(own) {
        context.get_or_load_dialect(dialect);
    }
    context
}

/// LLVM 22 looks for a CRC in each loop that carries a `select`, and follows every path through the loop's
/// arithmetic to do so. A chain of `min` or `max` doubles the paths at each step.
///
/// Its straight-line strength reduction gets one address from another by the difference of their indices, which it
/// takes before their sign extension, where that can wrap.
///
/// Its vectoriser of a GPU's accesses takes two addresses for one if they have the same base and index, whatever
/// the index is multiplied by. Lowering has merged the accesses already.
fn disable_faulty_passes() {
    unsafe extern "C" {
        fn LLVMParseCommandLineOptions(
            count: c_int,
            words: *const *const c_char,
            about: *const c_char,
        );
    }
    let words = [
        c"trilby",
        c"-disable-loop-idiom-hashrecognize",
        c"-opt-disable=slsr",
        c"-disable-nvptx-load-store-vectorizer",
    ]
    .map(CStr::as_ptr);
    // SAFETY: the strings are static and end in zeros, and no compilation has begun to read the options.
    unsafe { LLVMParseCommandLineOptions(words.len() as c_int, words.as_ptr(), c"".as_ptr()) }
}

/// The versions of Trilby and LLVM.
pub(crate) fn version() -> String {
    unsafe extern "C" {
        safe fn LLVMGetVersion(major: &mut u32, minor: &mut u32, patch: &mut u32);
    }
    let [mut major, mut minor, mut patch] = [0; 3];
    LLVMGetVersion(&mut major, &mut minor, &mut patch);
    format!("{} {major}.{minor}.{patch}", env!("CARGO_PKG_VERSION"))
}
