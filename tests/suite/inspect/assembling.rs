//! The harness's look at a kernel's code for several generations of GPU. It needs no GPU, but NVIDIA's `ptxas`,
//! and without that says that it skipped, or fails if `REQUIRE_PTXAS` is set.

use std::{collections::HashSet, env, fs, path::Path, process::Command, sync::Mutex};

use tempfile::NamedTempFile;
use trilby::{CodeGenerator, Level, backend::KernelCall, prelude::*};

pub fn for_each_architecture(call: &KernelCall<'_>) {
    // Many tests share kernels.
    static SEEN: Mutex<Option<HashSet<String>>> = Mutex::new(None);
    let text = call.model().to_string();
    let is_new = SEEN.lock().unwrap().get_or_insert_default().insert(text.clone());
    if let Some(folder) = env::var_os("KEEP_PTX").filter(|_| is_new) {
        keep(call, Path::new(&folder));
    }
    // With each, the KiB of group memory that it has.
    let architectures = [("sm_75", 64), ("sm_86", 99), ("sm_90", 227), ("sm_120", 99)];
    // To save time, a second generator gets one of them, which changes from kernel to kernel.
    let (generators, chosen) = (crate::harness::gpu_generators(), text.len() % architectures.len());
    for (number, (architecture, room)) in architectures.into_iter().enumerate() {
        if is_new && call.kernel().features().group_memory <= Some(room << 10) {
            let count = if number == chosen { generators.len() } else { 1 };
            generators[..count]
                .iter()
                .for_each(|&generator| _ = checked_ptx(call, architecture, generator));
        }
    }
}

/// Writes the PTX of Trilby's own generator into `folder`, for `scripts/assemble-suite`.
fn keep(call: &KernelCall<'_>, folder: &Path) {
    for (capability, room) in [(70, 96), (75, 64), (80, 163), (90, 227), (100, 227), (120, 99)] {
        if call.kernel().features().group_memory <= Some(room << 10) {
            let architecture = format!("sm_{capability}");
            let code = call.inspect().architecture(&architecture).gpu_generator(CodeGenerator::Ptx);
            let file = NamedTempFile::with_suffix_in(format!(".{architecture}"), folder).unwrap();
            fs::write(file.keep().unwrap().1, code.code(Level::Ptx).unwrap()).unwrap();
        }
    }
}

/// The kernel's PTX, which must assemble, and without a product that becomes a part of a sum.
pub fn checked_ptx(call: &KernelCall<'_>, architecture: &str, generator: CodeGenerator) -> String {
    let ptx = call
        .inspect()
        .architecture(architecture)
        .gpu_generator(generator)
        .code(Level::Ptx)
        .unwrap();
    assert!(!ptx.contains(".extern .func"), "it needs a library:\n{ptx}");
    assemble(&ptx, "-O0");
    let is_product = |word: &str| word.starts_with("mul.") && word.contains('f');
    if !call.kernel().ssa().entry().fast_math && ptx.split_whitespace().any(is_product) {
        let fused = assemble(&without_fused_ops(&ptx), "-O3").map_or(0, |it| count_fused(&it));
        assert_eq!(fused, 0, "products are contracted for {architecture}:\n{ptx}");
    }
    ptx
}

/// The cubin, if there is an assembler.
fn assemble(ptx: &str, level: &str) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
    let target = ptx.lines().find_map(|line| line.strip_prefix(".target ")).unwrap();
    let mut ptxas = Command::new("ptxas");
    ptxas.args(["-arch", target, level, "-lineinfo", "kernel.ptx", "-o", "kernel.cubin"]);
    let run = ptxas.current_dir(&folder).output();
    assert!(run.is_ok() || env::var_os("REQUIRE_PTXAS").is_none(), "`ptxas` is missing: {run:?}");
    let run = run.inspect_err(|error| crate::harness::skip("with `ptxas`", error)).ok()?;
    assert!(run.status.success(), "{}\n{ptx}", String::from_utf8_lossy(&run.stderr));
    Some(fs::read(folder.path().join("kernel.cubin")).unwrap())
}

/// Puts an op that takes no multiply-add in the place of each that may. The code then computes something else.
fn without_fused_ops(ptx: &str) -> String {
    let replace = |line: &str| {
        let (opcode, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
        let (name, ty) = (opcode.split('.').next()?, opcode.rsplit('.').next()?);
        let ([to, first, others @ ..], "fma" | "div" | "sqrt" | "rcp", "f32" | "f64" | "f32x2") =
            (&Vec::from_iter(operands.split(','))[..], name, ty)
        else {
            return None;
        };
        let bits = if ty == "f32" { "b32" } else { "b64" };
        let mixed = others
            .iter()
            .map(|other| format!("mov.{bits} next, {other}; xor.{bits} all, all, next;"));
        Some(format!(
            "{{ .reg .{bits} all, next; mov.{bits} all, {first}; {} not.{bits} {to}, all; }}",
            String::from_iter(mixed)
        ))
    };
    ptx.lines().map(|line| replace(line).unwrap_or_else(|| line.into()) + "\n").collect()
}

/// How many `FFMA`, `DFMA`, `FFMA2` and `UFFMA` there are. The disassembler takes a third of a second to start.
fn count_fused(cubin: &[u8]) -> usize {
    let number = |at: usize, len: usize| {
        cubin[at..][..len].iter().rfold(0, |all, &byte| all << 8 | byte as usize)
    };
    // The ELF file's sections, and the flag of those that hold code.
    let headers = (0..number(0x3c, 2)).map(|section| number(0x28, 8) + 64 * section);
    let code = headers.filter(|header| number(header + 8, 8) & 4 != 0);
    let starts = code.flat_map(|header| {
        (number(header + 24, 8)..).step_by(16).take(number(header + 32, 8) / 16)
    });
    starts.filter(|&start| matches!(number(start, 2) & 0x1ff, 0x23 | 0x2b | 0x49 | 0x55)).count()
}

#[test]
fn a_contraction_would_be_found() {
    for architecture in ["sm_75", "sm_86", "sm_90", "sm_100", "sm_120"] {
        let packed = (architecture.len() > 5).then_some(("f32x2", "b64"));
        for (ty, bits) in [("f32", "b32"), ("f64", "b64")].into_iter().chain(packed) {
            let ptx = format!(
                ".version 8.7\n.target {architecture}\n.address_size 64
                .entry sum(.param .u64 place) {{ .reg .b64 at; .reg .{bits} x, y, z; ld.param.u64 at, [place];
                ld.global.{bits} x, [at]; ld.global.{bits} y, [at + 8];
                fma.rn.{ty} z, x, y, x;
                mul.{ty} y, x, y; add.{ty} z, z, y; st.global.{bits} [at], z; ret; }}"
            );
            let counts = [ptx.clone(), without_fused_ops(&ptx)]
                .map(|ptx| assemble(&ptx, "-O3").map(|cubin| count_fused(&cubin)));
            if let [Some(both), Some(contracted)] = counts {
                assert!(
                    contracted > 0 && both == 2 * contracted,
                    "{architecture}, {ty}: {counts:?}"
                );
            }
        }
    }
}
