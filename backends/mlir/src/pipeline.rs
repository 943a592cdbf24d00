//! From a kernel in SSA form to PTX.

use std::{cell::RefCell, rc::Rc, sync::Once};

use melior::{
    Context, StringRef,
    dialect::DialectRegistry,
    ir::{
        Attribute, BlockLike, Module, RegionLike,
        attribute::{ArrayAttribute, AttributeLike},
        operation::{OperationLike, OperationMutLike, OperationRefMut},
    },
    pass::PassManager,
    utility,
};
use trilby_ir::{Staged, stage::Ssa};
use trilby_lowering::{
    Access, Features,
    launch::{self, Site},
};

use crate::{Target, errata, kernel};

const TO_LLVM: &str = "builtin.module(gpu.module(convert-gpu-to-nvvm,convert-nvvm-to-llvm,reconcile-unrealized-casts))";
const TO_PTX: &str = "builtin.module(gpu-module-to-binary{format=isa})";

/// MLIR rejected the code, with these diagnostics.
#[derive(Clone, Debug, thiserror::Error)]
#[error("MLIR cannot compile the kernel: {0}")]
pub struct Error(String);

/// A kernel that is ready for the driver. Its parameters are those of [`launch::for_gpu`].
#[derive(Clone, Debug)]
pub struct Ptx {
    /// The PTX.
    pub text: String,
    /// The name of its entry.
    pub symbol: String,
    /// The bytes of dynamic shared memory that a launch must give.
    pub dynamic_memory: u64,
    /// What its fault record can name.
    pub sites: Vec<Site>,
}

/// Compiles a kernel with these features and accesses, for groups of size `local` if it sees them.
pub fn compile(
    ssa: &Staged<Ssa>,
    features: &Features,
    accesses: &[Access],
    local: Option<[u64; 3]>,
    target: Target,
) -> Result<Ptx, Error> {
    let entry = launch::for_gpu(ssa, features, local);
    let _span = tracing::debug_span!("mlir").entered();
    let context = context();
    let diagnostics = Rc::new(RefCell::new(Vec::new()));
    let sink = diagnostics.clone();
    context.attach_diagnostic_handler(move |diagnostic| {
        sink.borrow_mut().push(format!("{}: {diagnostic}", diagnostic.location()));
        true
    });

    let interface = kernel::Interface { source: ssa.entry(), features, accesses, local, target };
    let kernel::Emitted { mut module, symbol, dynamic_memory, parameter_attributes } =
        kernel::emit(&context, &entry.module, &interface);
    let run = |pipeline, module: &mut Module<'_>| {
        let passes = PassManager::new(&context);
        utility::parse_pass_pipeline(passes.as_operation_pass_manager(), pipeline)
            .expect("the pipeline is valid");
        let succeeded = module.as_operation().verify() && passes.run(module).is_ok();
        succeeded.then_some(()).ok_or_else(|| Error(diagnostics.borrow().join("\n")))
    };
    run(TO_LLVM, &mut module)?;
    let attributes = Attribute::parse(&context, &parameter_attributes).expect("they are valid");
    function_in(&module).set_attribute("arg_attrs", attributes);
    run(TO_PTX, &mut module)?;
    Ok(Ptx { text: errata::avoid(&assembly(&module)), symbol, dynamic_memory, sites: entry.sites })
}

fn context() -> Context {
    static PASSES: Once = Once::new();
    PASSES.call_once(utility::register_all_passes);
    let registry = DialectRegistry::new();
    utility::register_all_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    utility::register_all_llvm_translations(&context);
    for dialect in ["arith", "cf", "gpu", "llvm", "nvvm"] {
        context.get_or_load_dialect(dialect);
    }
    context
}

/// The kernel in the one `gpu.module`.
fn function_in<'c, 'm>(module: &'m Module<'c>) -> OperationRefMut<'c, 'm> {
    let contents =
        module.body().first_operation().and_then(|gpu| gpu.region(0).ok()?.first_block());
    let first = contents.and_then(|block| block.first_operation_mut());
    let mut ops = std::iter::successors(first, |op| op.next_in_block_mut());
    ops.find(|op| op.has_attribute("nvvm.kernel")).expect("the module has a kernel")
}

/// The text in the `gpu.binary` that the pipeline leaves.
fn assembly(module: &Module<'_>) -> String {
    let binary = module.body().first_operation().expect("the pipeline leaves a binary");
    let objects = binary.attribute("objects").and_then(ArrayAttribute::try_from);
    let object = objects.and_then(|objects| objects.element(0)).expect("a binary has an object");
    // SAFETY: the elements of a `gpu.binary`'s `objects` are GPU objects, and the context that owns
    // the text outlives this function.
    let text =
        unsafe { StringRef::from_raw(mlir_sys::mlirGPUObjectAttrGetObject(object.to_raw())) };
    text.as_str().expect("PTX is ASCII").into()
}
