//! The driver's assembler, called directly, so that its machine code can be patched before it is loaded.
//!
//! On Linux the library that the driver itself assembles with exports the toolkit's `nvPTXCompiler` API. The first
//! of that name need not be the driver's own: under WSL2 it is often left over from a package.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    fs,
    path::{Path, PathBuf},
    ptr,
    sync::OnceLock,
};

use libloading::Library;
use trilby_runtime::environment;

const LIBRARY: &str = "libnvidia-ptxjitcompiler.so.1";

type Job = *mut c_void;
/// The result of a call of the library. 0 is success.
type Status = c_int;

/// The functions that give the size of an output, and copy it.
type Output =
    (unsafe extern "C" fn(Job, *mut usize) -> Status, unsafe extern "C" fn(Job, *mut u8) -> Status);

pub(crate) struct Assembler {
    create: unsafe extern "C" fn(*mut Job, usize, *const c_char) -> Status,
    compile: unsafe extern "C" fn(Job, c_int, *const *const c_char) -> Status,
    destroy: unsafe extern "C" fn(*mut Job) -> Status,
    cubin: Output,
    log: Output,
    _library: Library,
}

impl Assembler {
    /// The process's assembler, if there is one for the driver of this CUDA `version`.
    pub fn get(version: i32) -> Option<&'static Self> {
        static LOADED: OnceLock<Option<Assembler>> = OnceLock::new();
        let find = || {
            let is_wanted = is_wanted().unwrap_or(true);
            let load = |path: PathBuf| {
                Self::load(&path, version).inspect_err(|error| tracing::debug!(?path, error)).ok()
            };
            let found = candidates().into_iter().filter(|_| is_wanted).find_map(load);
            if found.is_none() {
                tracing::warn!(
                    "no assembler of the driver's version, so kernels come from its linker and are slower"
                );
            }
            found
        };
        LOADED.get_or_init(find).as_ref()
    }

    fn load(path: &Path, wanted: i32) -> Result<Self, Box<dyn std::error::Error>> {
        // SAFETY: the library is NVIDIA's. The types are those of `nvPTXCompiler.h`, and the functions are
        // kept with the library.
        unsafe {
            let library = Library::new(path)?;
            let version: unsafe extern "C" fn(*mut i32, *mut i32) -> Status =
                *library.get("nvPTXCompilerGetVersion")?;
            let (mut major, mut minor) = (0, 0);
            check(version(&mut major, &mut minor))?;
            if (major, minor) != (wanted / 1000, wanted % 1000 / 10) {
                return Err(format!("it is for CUDA {major}.{minor}").into());
            }
            let output = |name: &str| -> Result<Output, libloading::Error> {
                Ok((*library.get(format!("{name}Size"))?, *library.get(name)?))
            };
            Ok(Self {
                create: *library.get("nvPTXCompilerCreate")?,
                compile: *library.get("nvPTXCompilerCompile")?,
                destroy: *library.get("nvPTXCompilerDestroy")?,
                cubin: output("nvPTXCompilerGetCompiledProgram")?,
                log: output("nvPTXCompilerGetErrorLog")?,
                _library: library,
            })
        }
    }

    /// The cubin for an architecture such as `sm_90a`, with its line tables, or else what is wrong.
    pub fn assemble(&self, ptx: &CStr, architecture: &str) -> Result<Vec<u8>, String> {
        let gpu = CString::new(format!("--gpu-name={architecture}")).expect("a name has no NUL");
        let (options, mut job) =
            ([gpu.as_ptr(), c"--generate-line-info".as_ptr()], ptr::null_mut());
        // SAFETY: the text and the options outlive the job, which only this thread has. Each output gets the
        // room that it asks for, and one byte more for the NUL that the log's size leaves out.
        unsafe {
            check((self.create)(&mut job, ptx.count_bytes(), ptx.as_ptr()))?;
            let read = |(size, copy): Output| {
                let mut len = 0;
                check(size(job, &mut len))?;
                let mut bytes = vec![0; len + 1];
                check(copy(job, bytes.as_mut_ptr()))?;
                bytes.truncate(len);
                Ok(bytes)
            };
            let cubin = match check((self.compile)(job, options.len() as c_int, options.as_ptr())) {
                Ok(()) => read(self.cubin),
                Err(status) => read(self.log)
                    .and_then(|log| Err(format!("{status}: {}", String::from_utf8_lossy(&log)))),
            };
            (self.destroy)(&mut job);
            cubin
        }
    }
}

/// Whether the environment lets it be used.
pub fn is_wanted() -> trilby_runtime::Result<bool> {
    let choices = [("assembler", true), ("linker", false)];
    Ok(environment::choice("TRILBY_ASSEMBLER", &choices)?.unwrap_or(true))
}

/// Where the library may be: beside each part of the driver that is loaded, or wherever the system finds it.
fn candidates() -> Vec<PathBuf> {
    if !cfg!(target_os = "linux") {
        return Vec::new();
    }
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let is_driver = |file: &&Path| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libcuda.so"))
    };
    let mut all = Vec::from_iter(files.filter(is_driver).map(|file| file.with_file_name(LIBRARY)));
    all.dedup();
    all.push(LIBRARY.into());
    all
}

fn check(status: Status) -> Result<(), String> {
    if status == 0 { Ok(()) } else { Err(format!("error {status}")) }
}
