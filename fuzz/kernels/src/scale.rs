//! Kernels of any length that repeat one pattern, to measure how compiling grows with them.

use std::time::{Duration, Instant};

use trilby_cpu::{Compiler, Cpu};
use trilby_ir::{Module, Staged};
use trilby_runtime::{Backend, CodeGenerator, Error, Kernel, Result};

use crate::case::{Dispatch, Trial, ptx};

/// Each pattern's name, and its ops. `$` stands for the number of the repeat.
pub const PATTERNS: [(&str, &str); 6] = [
    (
        "arithmetic",
        "%a$ = load %sum : u32
         %b$ = const $ : u32
         %c$ = mul %a$, %x : u32
         %d$ = xor %c$, %b$ : u32
         %e$ = shr %d$, %x : u32
         %f$ = add %d$, %e$ : u32
         store %sum, %f$",
    ),
    (
        "accesses",
        "%a$ = load %sum : u32
         %b$ = cast %a$ : u64
         %c$ = index %data, %b$ : &u32
         %d$ = load %c$ : u32
         %e$ = add %a$, %d$ : u32
         store %sum, %e$",
    ),
    (
        "branches",
        "%a$ = load %sum : u32
         %b$ = const $ : u32
         %c$ = gt %a$, %b$ : bool
         if %c$ {
             %d$ = load %own : u32
             %e$ = sub %a$, %d$ : u32
             store %sum, %e$
             store %own, %a$
         }",
    ),
    (
        "loops",
        "%a$ = const 0 : u32
         for %a$, %x as ^l$(%i$: u32) {
             %b$ = load %sum : u32
             %c$ = mul %b$, %b$ : u32
             %d$ = add %c$, %i$ : u32
             store %sum, %d$
         }",
    ),
    (
        "variables",
        "%v$ = variable u32 : &u32
         %a$ = load %sum : u32
         store %v$, %a$
         %b$ = lt %a$, %x : bool
         if %b$ {
             %c$ = mul %a$, %a$ : u32
             store %v$, %c$
         }
         %d$ = load %v$ : u32
         %e$ = add %d$, %x : u32
         store %sum, %e$",
    ),
    (
        "barriers",
        "%a$ = load %sum : u32
         store %mine, %a$
         barrier
         %b$ = load %first : u32
         barrier
         %c$ = add %a$, %b$ : u32
         store %sum, %c$",
    ),
];

/// What a kernel can be compiled with.
pub const GENERATORS: [&str; 4] = ["cranelift", "llvm", "ptx", "mlir"];

const START: &str = "trilby_ir 1
stage op_tree
kernel @long(%data: &[u32], %out: &[u32], %x: u32) {
    %sum = variable u32 : &u32
    %board = shared [u32; 64] : &[u32; 64]
    %id = local_id x : u64
    %zero = const 0 : u64
    %mine = index %board, %id : &u32
    %first = index %board, %zero : &u32
    %own = index %out, %id : &u32
    %start = load %own : u32
    store %sum, %start
";

const END: &str = "%end = load %sum : u32
    store %own, %end
    return
}";

/// The time from the text of `pattern`, repeated to about so many `ops`, to its code.
pub fn compile_time(pattern: &str, ops: usize, generator: &str) -> Result<Duration> {
    let repeats = ops / pattern.lines().filter(|line| line.trim() != "}").count();
    let body: String =
        (0..repeats).map(|number| pattern.replace('$', &number.to_string()) + "\n").collect();
    let (text, start) = ([START, &body, END].concat(), Instant::now());
    let invalid = |error: &dyn std::error::Error| Error::InvalidIr(error.to_string());
    let module: Module = text.parse().map_err(|error| invalid(&error))?;
    let kernel = Kernel::new(Staged::verify(module).map_err(|error| invalid(&error))?)?;
    let dispatch = Dispatch {
        global: [64, 1, 1],
        local: Some([64, 1, 1]),
        group_bytes: 0,
        seed: 0,
        arguments: vec![64; 3],
    };
    let trial = Trial::new(kernel, &dispatch);
    let compile = |call: trilby_runtime::KernelCall<'_>| match generator {
        "cranelift" => Cpu::new(Compiler::CRANELIFT).prepare(trial.range, call),
        "llvm" => Cpu::default().prepare(trial.range, call),
        "ptx" => ptx(&call, CodeGenerator::Ptx).map(drop),
        _ => ptx(&call, trilby_cuda::generator(Some(CodeGenerator::Llvm))?).map(drop),
    };
    // SAFETY: the kernel is compiled and not run.
    unsafe { trial.run(compile) }.map(|_| start.elapsed())
}
