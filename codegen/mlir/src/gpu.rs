//! From a GPU's launch entry to PTX. A listing takes the same route, and stops on the way.

use std::slice;

use melior::ir::{
    Attribute, BlockLike, Module, RegionLike,
    attribute::{ArrayAttribute, AttributeLike},
    operation::{OperationLike, OperationMutLike, OperationPrintingFlags, OperationRefMut},
};
use trilby_ir::Machine;
use trilby_lowering::Entry;
use trilby_ptx::{Ptx, Request, lines::Frames, workarounds};

use crate::{
    Result, bitcode,
    kernel::{self, Emitted},
    lines,
    session::{Session, version},
};

const TO_LLVM: &str =
    "gpu.module(convert-gpu-to-nvvm,convert-nvvm-to-llvm,reconcile-unrealized-casts)";
const ADD_LINES: &str = "ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}";
const TO_BITCODE: &str = "gpu-module-to-binary{format=llvm}";
const TO_PTX: &str = "gpu-module-to-binary{format=isa}";
/// The source of what follows emission, which can change while the version stays the same.
const LATER_STEPS: [&str; 5] = [
    include_str!("gpu.rs"),
    include_str!("session.rs"),
    include_str!("lines.rs"),
    trilby_ptx::lines::SOURCE,
    workarounds::SOURCE,
];

/// A form that the code has on its way to PTX.
#[derive(Clone, Copy, Debug)]
pub enum Listing {
    /// The `gpu.module`, before MLIR's passes.
    Mlir,
    /// LLVM IR.
    Llvm {
        /// Whether LLVM's optimisations have run.
        optimised: bool,
        /// Whether to leave out all but the entry function.
        entry_only: bool,
    },
}

/// Gives the text that it has kept for a key, or else what the function makes.
pub type Memo<'a> = &'a dyn Fn(&[&str], &mut dyn FnMut() -> Result<String>) -> Result<String>;

/// Compiles an entry. MLIR's passes and LLVM run only if `memo` lacks their result. Its key is all that they are given,
/// so nothing that shapes the code can be missing from it.
pub fn ptx(request: &Request<'_>, memo: Option<Memo<'_>>) -> Result<Ptx> {
    let function = request.entry.module.entry();
    let frames = Frames::new(function, request.sources);
    let session = Session::new(&function.location, Machine::Cuda);
    let mut emitted = kernel::emit(&session.context, request, &frames, optimisation(request.entry));
    let memo = memo.map(|memo| (memo, description(&emitted, &frames)));
    let mut make = || -> Result<String> {
        let ptx = serialise(&session, &mut emitted, TO_PTX)?;
        Ok(workarounds::apply(&lines::restore(&frames, &String::from_utf8_lossy(&ptx))))
    };
    let text = match memo {
        Some((memo, module)) => {
            memo(&[&[&*module, &version()], &LATER_STEPS[..]].concat(), &mut make)
        }
        None => make(),
    }?;
    let Emitted { symbol, dynamic_memory, .. } = emitted;
    Ok(Ptx { text, symbol, dynamic_memory })
}

/// How much LLVM optimises the code that runs. The driver optimises it in any case.
fn optimisation(entry: &Entry) -> u8 {
    if entry.is_long { 0 } else { 3 }
}

/// The module with its target, its options and its line tables.
fn description(emitted: &Emitted<'_>, frames: &Frames<'_>) -> String {
    let flags =
        OperationPrintingFlags::new().print_generic_operation_form().enable_debug_info(true, false);
    let module = emitted.module.as_operation().to_string_with_flags(flags);
    format!("{}\n{}\n{frames}", module.expect("MLIR prints UTF-8"), emitted.parameter_attributes)
}

/// The text of a form that [`ptx`] goes through.
pub fn list(request: &Request<'_>, listing: Listing) -> Result<String> {
    let (entry, function) = (request.entry, request.entry.module.entry());
    let frames = Frames::new(function, request.sources);
    let session = Session::new(&function.location, Machine::Cuda);
    let emit = |level| kernel::emit(&session.context, request, &frames, level);
    match listing {
        Listing::Mlir => {
            let flags =
                OperationPrintingFlags::new().enable_debug_info(true, false).use_local_scope();
            let text = emit(optimisation(entry)).module.as_operation().to_string_with_flags(flags);
            Ok(text.expect("MLIR prints UTF-8") + "\n" + &lines::legend(&frames, "//"))
        }
        Listing::Llvm { optimised, entry_only } => {
            let mut emitted = emit(if optimised { optimisation(entry) } else { 0 });
            let module = serialise(&session, &mut emitted, TO_BITCODE)?;
            let text = bitcode::text(&module, entry_only.then_some(&emitted.symbol));
            Ok(if entry_only { text } else { text + &lines::legend(&frames, ";") })
        }
    }
}

/// Hands the module to LLVM through the pass `last`, and gives what comes back.
fn serialise<'c>(
    session: &'c Session<'_>,
    emitted: &mut Emitted<'c>,
    last: &str,
) -> Result<Vec<u8>> {
    let Emitted { module, parameter_attributes, .. } = emitted;
    session.run("mlir_to_llvm", &format!("{TO_LLVM},{ADD_LINES}"), module)?;
    let attributes = Attribute::parse(&session.context, parameter_attributes);
    function_in(module).set_attribute("arg_attrs", attributes.expect("they are valid"));
    session.run("llvm", last, module)?;
    Ok(object(module))
}

/// The kernel in the one `gpu.module`.
fn function_in<'c, 'm>(module: &'m Module<'c>) -> OperationRefMut<'c, 'm> {
    let contents =
        module.body().first_operation().and_then(|gpu| gpu.region(0).ok()?.first_block());
    let first = contents.and_then(|block| block.first_operation_mut());
    let mut ops = std::iter::successors(first, |op| op.next_in_block_mut());
    ops.find(|op| op.has_attribute("nvvm.kernel")).expect("the module has a kernel")
}

/// The bytes in the `gpu.binary` that the pipeline leaves.
fn object(module: &Module<'_>) -> Vec<u8> {
    let binary = module.body().first_operation().expect("the pipeline leaves a binary");
    let objects = binary.attribute("objects").and_then(ArrayAttribute::try_from);
    let object = objects.and_then(|objects| objects.element(0)).expect("a binary has an object");
    // SAFETY: the elements of a `gpu.binary`'s `objects` are GPU objects, and the context that owns
    // the bytes outlives this function.
    unsafe {
        let bytes = mlir_sys::mlirGPUObjectAttrGetObject(object.to_raw());
        slice::from_raw_parts(bytes.data.cast(), bytes.length).to_vec()
    }
}
