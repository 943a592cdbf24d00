//! Compiles CUDA C++ with `nvcc`, all files at once and while rows run, and calls what they hold.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    env,
    ffi::c_void,
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command},
    sync::Arc,
};

use cudarc::{
    driver::{CudaContext, CudaFunction, CudaModule, LaunchConfig, PushKernelArg},
    nvrtc::Ptx,
};
use libloading::Library;
use tempfile::TempDir;
use trilby::prelude::*;

use super::Gpu;
use crate::Result;

/// A file of CUDA C++. Its functions are `extern "C"`.
#[derive(Clone, Copy)]
pub struct Source {
    pub name: &'static str,
    text: &'static str,
    options: &'static [&'static str],
    is_library: bool,
}

impl Source {
    /// Kernels, for [`Gpu::twin`]. As in Rust, only an explicit `fma` is fused.
    pub const fn kernels(name: &'static str, text: &'static str) -> Self {
        Self { name, text, options: &["-cubin", "-fmad=false"], is_library: false }
    }

    /// Host functions, for [`Gpu::function`]. `links` are options such as `-lcublas`.
    pub const fn library(
        name: &'static str,
        text: &'static str,
        links: &'static [&'static str],
    ) -> Self {
        Self { name, text, options: links, is_library: true }
    }
}

/// Where the toolkit that `nvcc` belongs to keeps its libraries.
pub fn library_folders() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let nvcc = env::split_paths(&path).find_map(|folder| folder.join("nvcc").canonicalize().ok());
    let root = nvcc.and_then(|nvcc| Some(nvcc.parent()?.parent()?.to_owned()));
    root.into_iter().flat_map(|root| ["lib64", "lib"].map(|name| root.join(name)))
}

pub struct Toolkit {
    builds: HashMap<&'static str, Build>,
    folder: TempDir,
}

struct Build {
    nvcc: RefCell<Child>,
    module: OnceCell<Arc<CudaModule>>,
    /// Never unloaded, since the CUDA runtime in it has handlers that run at exit.
    library: OnceCell<&'static Library>,
}

impl Toolkit {
    pub fn start<'s>(
        context: &CudaContext,
        sources: impl Iterator<Item = &'s Source>,
    ) -> Result<Self> {
        let (major, minor) = context.compute_capability()?;
        let mut toolkit = Self { builds: HashMap::new(), folder: tempfile::tempdir()? };
        for source in sources {
            if toolkit.builds.contains_key(source.name) {
                continue;
            }
            let output = toolkit.folder.path().join(source.name);
            let [input, log] = ["cu", "log"].map(|extension| output.with_extension(extension));
            fs::write(&input, source.text)?;
            let mut nvcc = Command::new("nvcc");
            nvcc.args(["-O3", "-std=c++17", &format!("-arch=sm_{major}{minor}"), "-o"]);
            nvcc.args([output, input]).args(source.options).stderr(File::create(log)?);
            if source.is_library {
                nvcc.args(["-shared", "-Xcompiler=-fPIC"]);
                nvcc.args(library_folders().map(|at| format!("-Xlinker=-rpath={}", at.display())));
            }
            let nvcc = nvcc.spawn().map_err(|error| format!("the peers need nvcc: {error}"))?;
            let (module, library) = Default::default();
            toolkit.builds.insert(source.name, Build { nvcc: nvcc.into(), module, library });
        }
        Ok(toolkit)
    }

    /// Waits for every compiler, for a row that needs a quiet host.
    pub fn finish(&self) {
        self.builds.values().for_each(|build| _ = build.nvcc.borrow_mut().wait());
    }

    fn built(&self, source: &Source) -> Result<(&Build, PathBuf)> {
        let (name, build) = (source.name, self.builds.get(source.name));
        let build = build.ok_or_else(|| format!("the row's part does not list `{name}`"))?;
        let output = self.folder.path().join(name);
        if !build.nvcc.borrow_mut().wait()?.success() {
            let log = fs::read_to_string(output.with_extension("log"))?;
            return Err(format!("nvcc cannot compile `{name}`:\n{log}").into());
        }
        Ok((build, output))
    }
}

impl Drop for Toolkit {
    fn drop(&mut self) {
        self.finish();
    }
}

/// What a kernel of CUDA C++ takes: the parameter is the low bytes of this word.
pub trait Argument {
    fn word(&self) -> u64;
}

macro_rules! arguments {
    ($($ty:ty => $word:expr;)*) => {$(
        impl Argument for $ty {
            fn word(&self) -> u64 {
                $word(*self)
            }
        }
    )*};
}
arguments! {
    u32 => u64::from;
    u64 => u64::from;
    usize => |count| count as u64;
    f32 => |number: f32| number.to_bits().into();
    f64 => f64::to_bits;
}

/// A kernel of CUDA C++.
pub struct Twin<'g>(&'g Gpu, pub CudaFunction);

impl Twin<'_> {
    /// Queues the groups of `range`, which must have a local size.
    ///
    /// # Safety
    /// The arguments must be the kernel's, and keep it within their memory over this range.
    pub unsafe fn launch(&self, range: NDRange, arguments: &[&dyn Argument]) -> Result {
        let (size, local) = (range.global_size(), range.local_size().ok_or("no local size")?);
        let grid_dim = [0, 1, 2].map(|axis| size[axis].div_ceil(local[axis]) as u32).into();
        let block_dim = local.map(|extent| extent as u32).into();
        let words: Vec<_> = arguments.iter().map(|argument| argument.word()).collect();
        let mut launch = self.0.stream.launch_builder(&self.1);
        words.iter().for_each(|word| _ = launch.arg(word));
        // SAFETY: the caller vouches for the arguments.
        unsafe { launch.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
        Ok(())
    }
}

/// A host function of CUDA C++: `int f(cudaStream_t, const uint64_t* arguments)`, which gives 0 or
/// the code of an error.
pub struct Function<'g>(&'g Gpu, &'g str, Entry);

type Entry = unsafe extern "C" fn(*mut c_void, *const u64) -> i32;

impl Function<'_> {
    /// # Safety
    /// The function must have that type, and the arguments must be those that it expects.
    pub unsafe fn call(&self, arguments: &[&dyn Argument]) -> Result {
        let Self(gpu, name, entry) = self;
        let words: Vec<_> = arguments.iter().map(|argument| argument.word()).collect();
        // SAFETY: the caller vouches for the type and the arguments.
        match unsafe { entry(gpu.stream.cu_stream().cast(), words.as_ptr()) } {
            0 => Ok(()),
            code => Err(format!("`{name}` failed with code {code}").into()),
        }
    }
}

impl Gpu {
    pub fn twin(&self, source: &Source, name: &str) -> Result<Twin<'_>> {
        let (build, path) = self.toolkit.built(source)?;
        if build.module.get().is_none() {
            _ = build.module.set(self.stream.context().load_module(Ptx::from_file(path))?);
        }
        Ok(Twin(self, build.module.get().expect("it was just set").load_function(name)?))
    }

    pub fn function<'g>(&'g self, source: &Source, name: &'g str) -> Result<Function<'g>> {
        let (build, path) = self.toolkit.built(source)?;
        if build.library.get().is_none() {
            // SAFETY: it is the benchmark's own source, with only the CUDA runtime's initialisers.
            _ = build.library.set(Box::leak(Box::new(unsafe { Library::new(&path) }?)));
        }
        // SAFETY: whoever calls the function vouches for its type, and its library stays loaded.
        let entry = unsafe { build.library.get().expect("it was just set").get::<Entry>(name) }?;
        Ok(Function(self, name, *entry))
    }

    /// Waits until no compiler is running.
    pub fn quieten(&self) {
        self.toolkit.finish();
    }
}
