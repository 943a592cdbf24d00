//! The two ways from an entry to PTX: Trilby's own generator, and MLIR's GPU dialect.

use trilby_ptx::{Ptx, Request};
use trilby_runtime::{CodeGenerator, DiskCache, Error, Result, environment};

const VARIABLE: &str = "TRILBY_GPU_GENERATOR";

/// The generators that this build has, of which the first is the default.
const GENERATORS: &[CodeGenerator] = &[
    #[cfg(feature = "mlir")]
    CodeGenerator::Llvm,
    CodeGenerator::Ptx,
];

/// The generator that the environment names, or else all that this build has, with the default first.
pub fn generators() -> Result<Vec<CodeGenerator>> {
    let choices =
        [("ptx", CodeGenerator::Ptx), ("mlir", CodeGenerator::Llvm), ("llvm", CodeGenerator::Llvm)];
    match environment::choice(VARIABLE, &choices)? {
        Some(named) if !GENERATORS.contains(&named) => Err(lacking(&format!("{VARIABLE}: "))),
        Some(named) => Ok(vec![named]),
        None => Ok(GENERATORS.into()),
    }
}

/// `wanted` if this build can use it for a GPU. Without one, the environment's or the default. It fails if the
/// environment's choice of an assembler means nothing.
pub fn generator(wanted: Option<CodeGenerator>) -> Result<CodeGenerator> {
    crate::assembler::is_wanted()?;
    match wanted {
        None => Ok(generators()?[0]),
        Some(wanted) if GENERATORS.contains(&wanted) => Ok(wanted),
        Some(CodeGenerator::Llvm) => Err(lacking("")),
        Some(other) => Err(Error::Unavailable(format!(
            "`{other:?}` makes no code for a GPU; choose `Ptx` or `Llvm`"
        ))),
    }
}

fn lacking(prefix: &str) -> Error {
    Error::Unavailable(format!(
        "{prefix}this build has no route through MLIR; turn on Trilby's feature `mlir`"
    ))
}

/// The PTX of an entry. Only LLVM's takes long enough to be kept on the `disk`.
pub fn ptx(
    generator: CodeGenerator,
    request: &Request<'_>,
    disk: Option<&DiskCache>,
) -> Result<Ptx> {
    #[cfg(feature = "mlir")]
    if generator == CodeGenerator::Llvm {
        return trilby_runtime::in_compiler(|| match disk {
            Some(disk) => trilby_mlir::ptx(request, Some(&|key, make| disk.get(key, make))),
            None => trilby_mlir::ptx(request, None),
        });
    }
    _ = (generator, disk);
    Ok(trilby_ptx::generate(request))
}
