//! `trilby doctor`. It looks at the machine itself, since the user's program may have features that this
//! command lacks.

use std::{env, io::Write, path::Path, process::Command};

use anyhow::{Context, Result, anyhow, bail, ensure};
use trilby::prelude::*;
use trilby_cuda::Driver;
use trilby_runtime::DiskCache;

use crate::devices::describe;

const MLIR_PREFIX: &str = "MLIR_SYS_220_PREFIX";

const WATCHDOG: &str = "; it drives a display, so the system ends a dispatch that takes more than a few seconds, and the \
    process then loses the GPU. Keep dispatches short, or set a time limit.";

/// Each tool, what needs it, and how to get it.
const TOOLS: [[&str; 3]; 3] = [
    [
        "ptxas",
        "SASS and the report's registers",
        "NVIDIA's CUDA toolkit, or `nvidia-cuda-nvcc` from PyPI",
    ],
    ["nvdisasm", "SASS", "NVIDIA's CUDA toolkit, or `nvidia-cuda-nvdisasm` from PyPI"],
    ["objdump", "LLVM's host assembly", "GNU binutils"],
];

/// It fails only if the backend that a program would get does not work.
pub fn run(out: &mut dyn Write) -> Result<()> {
    let mut show = |name: &str, finding: &Result<String>| match finding {
        Ok(found) => writeln!(out, "ok       {name:<14} {found}"),
        Err(lack) => {
            let text = format!("{lack:#}").replace('\n', &format!("\n{:24}", ""));
            writeln!(out, "missing  {name:<14} {text}")
        }
    };
    let mut backends = Backend::available();
    if !matches!(backends[0], Backend::Cuda(_)) {
        backends.push(Backend::Cuda(0));
    }
    for backend in backends {
        show(&backend.to_string(), &try_backend(backend))?;
    }
    show("NVIDIA driver", &driver())?;
    show("MLIR 22", &mlir())?;
    for tool in TOOLS {
        show(tool[0], &find_tool(tool))?;
    }
    show("cache", &cache())?;
    let name = Accelerator::from_env()
        .map_err(Into::into)
        .and_then(|it| try_kernel(&it).map(|()| it.name()));
    Ok(writeln!(out, "\nA program like this one runs its kernels on {}.", name?)?)
}

#[kernel]
fn square(kc: &KernelContext, data: &mut [u32]) {
    data[kc.global_id().x] *= data[kc.global_id().x];
}

/// Through a compute context, so that every variable of the environment is read.
fn try_kernel(accelerator: &Accelerator) -> Result<()> {
    let mut data = accelerator.buffer(&Vec::from_iter(0..1000))?;
    accelerator.compute(|cc| cc.dispatch_kernel(NDRange::new(1000), square::with(&mut data)))?;
    ensure!(
        data.to_vec()?.into_iter().eq((0..1000).map(|n| n * n)),
        "a kernel gave a wrong result"
    );
    Ok(())
}

fn try_backend(backend: Backend) -> Result<String> {
    try_kernel(&Accelerator::new(backend)?)?;
    let is_watched =
        matches!(backend, Backend::Cuda(ordinal) if trilby_cuda::has_watchdog(ordinal)?);
    Ok(describe(backend)? + if is_watched { WATCHDOG } else { "" })
}

fn driver() -> Result<String> {
    let driver = Driver::find().map_err(|lack| anyhow!("{lack}\nThe toolkit is not needed."))?;
    let warning =
        "; its own assembler was not found, so kernels may be slower than with a driver for 13.5";
    Ok(format!("for CUDA {driver}{}", if driver.lacks_assembler() { warning } else { "" }))
}

fn mlir() -> Result<String> {
    let has_mlir = |prefix: &Path| prefix.join("include/mlir-c/IR.h").is_file();
    let named = env::var_os(MLIR_PREFIX).filter(|prefix| !prefix.is_empty());
    if let Some(prefix) = named.as_deref().map(Path::new) {
        let version = output(prefix.join("bin/llvm-config"), "--version").unwrap_or_default();
        let is_right = has_mlir(prefix) && version.starts_with("22.");
        ensure!(is_right, "{MLIR_PREFIX} is {}, which has no MLIR 22", prefix.display());
        return Ok(format!("in {}", prefix.display()));
    }
    match output("llvm-config-22", "--prefix").filter(|prefix| has_mlir(prefix.as_ref())) {
        Some(prefix) => bail!(
            "it is installed, but a build will not find it without\n\
             export {MLIR_PREFIX}={prefix} TABLEGEN_220_PREFIX={prefix}"
        ),
        None => bail!(
            "only the feature `mlir` needs it\n\
             Run `eval \"$(scripts/setup)\"` in Trilby's repository. It installs Debian's, also without root."
        ),
    }
}

fn find_tool([name, purpose, source]: [&str; 3]) -> Result<String> {
    let missing =
        || format!("only needed for {purpose}\nInstall {source}, and put it on the PATH.");
    output(name, "--version").map(|_| format!("for {purpose}")).with_context(missing)
}

fn cache() -> Result<String> {
    let Some(cache) = DiskCache::from_env() else { return Ok("off".into()) };
    // The folder is made when there is something to keep.
    let nearest = cache.root().ancestors().find(|folder| folder.exists()).unwrap_or(cache.root());
    if let Err(error) = tempfile::tempfile_in(nearest) {
        bail!(
            "cannot write in {}: {error}\nSet TRILBY_CACHE_DIR to another folder.",
            nearest.display()
        );
    }
    Ok(cache.root().display().to_string())
}

/// What `program` prints, if it runs and succeeds.
fn output(program: impl AsRef<Path>, argument: &str) -> Option<String> {
    let run = Command::new(program.as_ref()).arg(argument).output().ok()?;
    run.status.success().then(|| String::from_utf8_lossy(&run.stdout).trim().into())
}
