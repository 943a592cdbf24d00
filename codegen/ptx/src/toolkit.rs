//! Runs the assembler and the disassemblers, which only inspection needs. They come from the `PATH`.

use std::{fs, io, process::Command};

use tempfile::TempDir;
use trilby_lowering::CodegenError as Error;

use crate::Architecture;

type Result<T> = std::result::Result<T, Error>;

const SOURCE: &str = "kernel.ptx";
const OBJECT: &str = "kernel.cubin";

/// A kernel that `ptxas` has assembled.
pub struct Cubin {
    folder: TempDir,
    /// What `ptxas -v` said.
    log: String,
}

impl Cubin {
    /// Assembles `ptx` as the driver does. The error is [`Error::Unavailable`] if there is no `ptxas`.
    pub fn assemble(ptx: &str, gpu: Architecture) -> Result<Self> {
        let unwritable =
            |error| Error::Inspection(format!("cannot write a file for `ptxas`: {error}"));
        let folder = tempfile::tempdir().map_err(unwritable)?;
        fs::write(folder.path().join(SOURCE), ptx).map_err(unwritable)?;
        let architecture = format!("-arch={}", gpu.name_for(ptx));
        let arguments = [&architecture, "-v", "-lineinfo", SOURCE, "-o", OBJECT];
        let [_, log] = run("ptxas", &in_toolkit("nvidia-cuda-nvcc"), &arguments, &folder)?;
        Ok(Self { folder, log })
    }

    /// The machine code, with the place in the source before each run of instructions.
    pub fn disassemble(&self) -> Result<String> {
        let arguments = ["--print-code", "--print-line-info-inline", OBJECT];
        run("nvdisasm", &in_toolkit("nvidia-cuda-nvdisasm"), &arguments, &self.folder)
            .map(|[sass, _]| sass)
    }

    /// The machine code, with the two words of each instruction on a line each.
    pub fn disassemble_with_encoding(&self) -> Result<String> {
        let arguments = ["--print-code", "--print-instruction-encoding", OBJECT];
        run("nvdisasm", &in_toolkit("nvidia-cuda-nvdisasm"), &arguments, &self.folder)
            .map(|[sass, _]| sass)
    }

    /// The registers of one thread.
    pub fn registers(&self) -> Result<u64> {
        self.required("registers")
    }

    /// The bytes of one thread's stack frame.
    pub fn stack_frame(&self) -> Result<u64> {
        self.required("bytes stack frame")
    }

    /// The bytes that the code's spills store, and those that they load.
    pub fn spills(&self) -> Result<[u64; 2]> {
        Ok([self.required("bytes spill stores")?, self.required("bytes spill loads")?])
    }

    /// The bytes of static shared memory, which the log leaves out if there are none.
    pub fn shared_memory(&self) -> u64 {
        self.figure("bytes smem").unwrap_or(0)
    }

    fn required(&self, unit: &str) -> Result<u64> {
        let log = &self.log;
        let missing = || Error::Inspection(format!("`ptxas -v` gave no count of {unit}:\n{log}"));
        self.figure(unit).ok_or_else(missing)
    }

    /// The number that the log has before `unit`.
    fn figure(&self, unit: &str) -> Option<u64> {
        let number = |(end, _)| self.log[..end].split_whitespace().next_back()?.parse().ok();
        self.log.match_indices(unit).find_map(number)
    }
}

fn in_toolkit(package: &str) -> String {
    format!("NVIDIA's CUDA toolkit, and in `{package}` on PyPI")
}

/// The standard output and error of `tool`, which comes with `source`.
pub fn run(tool: &str, source: &str, arguments: &[&str], folder: &TempDir) -> Result<[String; 2]> {
    let output = Command::new(tool).args(arguments).current_dir(folder).output();
    let output = output.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            Error::Unavailable(format!("`{tool}` is not on the PATH; it is in {source}"))
        }
        _ => Error::Inspection(format!("cannot run `{tool}`: {error}")),
    })?;
    let [text, log] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if !output.status.success() {
        return Err(Error::Inspection(format!(
            "`{tool}` failed ({}): {}",
            output.status,
            log.trim()
        )));
    }
    Ok([text, log])
}
