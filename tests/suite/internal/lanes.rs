// The tests of the cases' `lanes/mod.rs` that need internals, or one built-in backend.

#[path = "../lanes/code.rs"]
mod code;

use trilby::{CodeGenerator, Result};

#[test]
fn an_accelerator_names_its_code_generator() -> Result<()> {
    let generator = |backend| Result::Ok(Accelerator::new(backend)?.code_generator());
    let best = if cfg!(feature = "mlir") { CodeGenerator::Llvm } else { CodeGenerator::Cranelift };
    assert_eq!(generator(Backend::Cpu)?, Some(best));
    assert_eq!(generator(Backend::Debug(DebugMode::Compiled))?, Some(CodeGenerator::Cranelift));
    assert_eq!(generator(Backend::Interpreter)?, None);
    Ok(())
}
