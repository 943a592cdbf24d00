//! A driver that is too old, is broken or has no GPU, is an error that says so, and the default is then the CPU.
//! With any other, machine code comes from a tool that suits it.

#![cfg(target_os = "linux")]

use trilby::prelude::*;

use crate::{
    child::{is_child, rerun_on_driver},
    interop::double,
};

/// A library with as much of the driver as is asked before a GPU is opened. `INIT` is the error that it gives, or 1 for
/// a GPU, or negative to leave `cuInit` out.
const DRIVER: &str = r#"
#if VERSION
int cuDriverGetVersion(int *version) { *version = VERSION; return INIT == 34 ? INIT : 0; }
#endif
#if INIT >= 0
int cuInit(unsigned flags) { return INIT > 1 ? INIT : 0; }
#endif
int cuDeviceGetCount(int *count) { *count = INIT == 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 75 ? 9 : 0; return 0; }
int cuGetErrorString(int error, const char **text) { *text = "no device"; return 0; }
"#;

#[test]
fn a_driver_that_cannot_serve_is_an_error() {
    if is_child() {
        assert_eq!(Accelerator::from_env().unwrap().name(), "cpu");
        return eprintln!("{}", Accelerator::new(Backend::Cuda(0)).unwrap_err());
    }
    for (version, init, expected) in [
        (11_080, 0, "the driver is for CUDA 11.8; install one for 12.0 or later"),
        (0, 0, "the NVIDIA driver is broken (it has no `cuDriverGetVersion`)"),
        (13_000, 100, "the driver says: no device"),
        (13_000, 0, "the driver has 0 GPUs"),
        (13_000, -1, "the NVIDIA driver is broken (it has no `cuInit`)"),
        (13_000, 1, "the NVIDIA driver is broken (it has no `cuDevicePrimaryCtxRetain`)"),
        (13_000, 34, "is the CUDA toolkit's stub"),
    ] {
        let source = format!("#define VERSION {version}\n#define INIT {init}\n{DRIVER}");
        let error = rerun_on_driver("driver::a_driver_that_cannot_serve_is_an_error", &source, "");
        assert!(error.contains(expected) && error.contains("`cpu`"), "{error}");
    }
}

/// The library that the driver assembles with. Its code is an ELF file without sections.
const ASSEMBLER: &str = r#"
#include <string.h>
#ifdef MAJOR
int nvPTXCompilerGetVersion(int *major, int *minor) { *major = MAJOR; *minor = MINOR; return 0; }
#endif
int nvPTXCompilerCreate(void) { return 0; }
int nvPTXCompilerDestroy(void) { return 0; }
int nvPTXCompilerCompile(void) { return FAILS; }
int nvPTXCompilerGetCompiledProgramSize(void *job, size_t *len) { *len = 64; return 0; }
int nvPTXCompilerGetCompiledProgram(void *job, char *code) { memcpy(code, "\177ELF\2\1\1", 7); return 0; }
int nvPTXCompilerGetErrorLogSize(void *job, size_t *len) { *len = 0; return 0; }
int nvPTXCompilerGetErrorLog(void) { return 0; }
"#;

#[test]
fn machine_code_comes_from_the_drivers_own_assembler_or_else_from_its_linker() -> trilby::Result<()>
{
    if is_child() {
        let a = Accelerator::new(Backend::Cuda(0))?;
        let mut data = a.buffer(&[21])?;
        a.dispatch_kernel(NDRange::new(1), double::with(&mut data))?;
        assert_eq!(data.get(0)?, 42);
        return Ok(());
    }
    for (version, capability, assembler, expected) in [
        (13_000, 90, "-DMAJOR=13 -DMINOR=0 -DFAILS=0", "the assembler's code"),
        (13_000, 90, "-DMAJOR=12 -DMINOR=2 -DFAILS=0", "the linker's code"),
        (12_080, 86, "-DMAJOR=13 -DMINOR=0 -DFAILS=0", "the linker's code"),
        (13_000, 90, "-DMAJOR=13 -DMINOR=0 -DFAILS=3", "the linker's code"),
        (13_000, 75, "-DFAILS=0", "the linker's code"),
        (13_050, 90, "-DMAJOR=13 -DMINOR=5 -DFAILS=0", "PTX"),
        (13_000, 130, "-DMAJOR=13 -DMINOR=0 -DFAILS=0", "PTX"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let build = |source: &str, options: &str, library: &str| {
            std::fs::write(folder.path().join("source.c"), source).unwrap();
            let mut cc = crate::child::c_compiler();
            cc.args(["-shared", "-fPIC", "source.c", "-o", library]).args(options.split(' '));
            assert!(cc.current_dir(&folder).status().unwrap().success());
        };
        let options = format!("-DVERSION={version} -DCAPABILITY={capability}");
        build(include_str!("interop/lazy_driver.c"), &options, "libcuda.so");
        build(ASSEMBLER, assembler, "libnvidia-ptxjitcompiler.so.1");
        let others = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = [folder.path().into()].into_iter().chain(std::env::split_paths(&others));
        let said = crate::child::rerun(
            "driver::machine_code_comes_from_the_drivers_own_assembler_or_else_from_its_linker",
            &[
                ("LD_LIBRARY_PATH", &std::env::join_paths(folders).unwrap()),
                ("TRILBY_CACHE_DIR", "off".as_ref()),
                ("TRILBY_ASSEMBLER", "".as_ref()),
            ],
        );
        assert_eq!(said.trim(), format!("loaded {expected}"), "for {options} and {assembler}");
    }
    Ok(())
}
