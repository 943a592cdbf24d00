//! `trilby doctor`. It looks at the machine itself, since the user's program may have features that this
//! command lacks.

use std::{env, io::Write, path::Path, process::Command};

use anyhow::{Context, Result, bail, ensure};
use cudarc::driver::sys;
use trilby::prelude::*;
use trilby_runtime::DiskCache;

use crate::devices::describe;

const MLIR_PREFIX: &str = "MLIR_SYS_220_PREFIX";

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
    if matches!(backend, Backend::Cuda(_)) && !cfg!(feature = "cuda") {
        bail!("this command was built without the feature `cuda`, which needs the next two");
    }
    try_kernel(&Accelerator::new(backend)?)?;
    Ok(describe(backend)?)
}

fn driver() -> Result<String> {
    const ADVICE: &str = "Install NVIDIA's driver. The toolkit is not needed.";
    let mut version = 0;
    // SAFETY: this only tries to load the driver's library, whose initialisers are sound.
    ensure!(unsafe { sys::is_culib_present() }, "there is no libcuda\n{ADVICE}");
    // SAFETY: the driver is loaded, and writes one number.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().context(ADVICE)?;
    let version @ (major, minor) = (version / 1000, version % 1000 / 10);
    ensure!(major >= 12, "it is for CUDA {major}.{minor}, and 12.0 is the least\n{ADVICE}");
    let warning = if version < (13, 5) && assembler_version() != Some(version) {
        "; its own assembler was not found, so kernels may be slower than with a driver for 13.5"
    } else {
        ""
    };
    Ok(format!("for CUDA {major}.{minor}{warning}"))
}

/// That of the library through which the CUDA backend gets the quickest machine code that it can mend.
fn assembler_version() -> Option<(i32, i32)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the library is NVIDIA's, and the function writes two numbers.
    let status = unsafe {
        let library = libloading::Library::new("libnvidia-ptxjitcompiler.so.1").ok()?;
        let version: unsafe extern "C" fn(*mut i32, *mut i32) -> i32 =
            *library.get("nvPTXCompilerGetVersion").ok()?;
        version(&mut major, &mut minor)
    };
    (status == 0).then_some((major, minor))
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
            "the features `mlir` and `cuda` need it to build\n\
             Run `eval \"$(scripts/setup)\"` in Trilby's repository. It installs Debian's or conda-forge's."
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
