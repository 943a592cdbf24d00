//! The driver's assembler, called directly, so that its machine code can be mended before it is loaded.
//!
//! On Linux the library that the driver itself assembles with exports the toolkit's `nvPTXCompiler` API. The
//! driver's linker hands out machine code too, but it assembles as for separate compilation: divisions become
//! calls, a team's products no longer overlap, and kernels with tiles fail on a misaligned address.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    ptr,
    sync::OnceLock,
};

use libloading::Library;

const LIBRARY: &str = "libnvidia-ptxjitcompiler.so.1";

type Job = *mut c_void;
/// 0 is success.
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
    /// The process's own, if the driver has one.
    pub fn get() -> Option<&'static Self> {
        static LOADED: OnceLock<Option<Assembler>> = OnceLock::new();
        let warn = |error: &_| tracing::warn!(%error, "cannot mend the driver's machine code; install one for CUDA 13.5");
        LOADED.get_or_init(|| Self::load().inspect_err(warn).ok()).as_ref()
    }

    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: the driver loads the same library. The types are those of `nvPTXCompiler.h`, and the
        // functions are kept with the library.
        unsafe {
            let library = Library::new(LIBRARY)?;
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

fn check(status: Status) -> Result<(), String> {
    if status == 0 { Ok(()) } else { Err(format!("error {status}")) }
}
