//! At each limit a kernel works, and past it the refusal is a clear error.

use std::fmt::Write;

use trilby::{Model, Result, Stage, prelude::*};
use trilby_fuzz::{Case, Tally, Targets};

use crate::harness::{assert_error, compiled, gpu, on, output};

/// A kernel that runs `body`, after `declarations`. `%own` refers to the work-item's number.
fn text(declarations: &str, body: &str) -> String {
    format!(
        "// global size, local size, added group memory, seed, arguments: [[9,1,1],null,0,1,[9]]
        trilby_ir 1
        stage op_tree
        {declarations}
        kernel @large(%out: &[u64]) {{
            %id = global_id x : u64
            %own = index %out, %id : &u64
            {body}
            return
        }}"
    )
}

fn lowered(text: &str) -> Result<Model> {
    text.parse::<Model>()?.lower_to(Stage::MappedPointers)
}

/// On every backend and after every pass.
fn assert_runs(text: &str) {
    let last = lowered(text).unwrap();
    assert!(last.to_string().parse::<Model>().unwrap() == last);
    let (case, gpu) = (text.parse::<Case>().unwrap(), gpu().map(|gpu| gpu.open().unwrap()));
    // SAFETY: these kernels check every access, and have no variables.
    unsafe { case.check(Targets { host: true, gpus: gpu.as_slice() }, &mut Tally::new()) }.unwrap();
}

fn nested_branches(depth: usize) -> String {
    let open =
        |n| format!("%n{n} = const {} : u64\n%c{n} = ne %id, %n{n} : bool\nif %c{n} {{\n", n + 5);
    text(
        "",
        &((0..depth).map(open).collect::<String>() + "store %own, %id\n" + &"}\n".repeat(depth)),
    )
}

/// `count` functions, each of which calls the one before it so many `times`.
fn calls(count: usize, times: usize) -> String {
    let mut functions = "device @f0(%to: &u64, %x: u64) {\nstore %to, %x\nreturn\n}\n".to_string();
    for n in 1..count {
        let calls = format!("call @f{} %to, %x\n", n - 1).repeat(times);
        writeln!(functions, "device @f{n}(%to: &u64, %x: u64) {{\n{calls}return\n}}").unwrap();
    }
    text(&functions, &format!("call @f{} %own, %id", count - 1))
}

#[test]
fn branches_and_calls_nest_to_the_limit() {
    assert_runs(&nested_branches(255));
    assert_runs(&calls(255, 1));
    assert_error(lowered(&nested_branches(256)), &["more than 256 deep"]);
    assert_error(lowered(&nested_branches(20_000)), &["line 779", "at most 256 deep"]);
    assert_error(lowered(&calls(20_000, 1)), &["`f256` nests", "more than 256 deep"]);
}

#[test]
fn a_kernel_too_long_for_full_optimisation_has_the_same_results() {
    let short_loop = |n| {
        format!(
            "for %id, %end as ^l{n}(%i{n}: u64) {{\n%a{n} = load %own : u64\n\
             %b{n} = mul %a{n}, %end : u64\n%c{n} = add %b{n}, %i{n} : u64\nstore %own, %c{n}\n}}\n"
        )
    };
    assert_runs(&text(
        "",
        &("%end = const 7 : u64\n".to_string() + &(0..300).map(short_loop).collect::<String>()),
    ));
}

#[test]
fn inlining_that_doubles_is_refused_before_it_starts() {
    assert_error(lowered(&calls(200, 2)), &["`f17` has more than 250000 ops", "loop"]);
}

#[test]
fn types_that_nest_or_double_are_refused() {
    let structs = |fields: &str| {
        let declare = |n: usize| {
            format!(
                "struct !s{} size 0 align 1 {{{}}}\n",
                n + 1,
                fields.replace('$', &format!("!s{n}"))
            )
        };
        "struct !s0 size 0 align 1 {}\n".to_string() + &(0..300).map(declare).collect::<String>()
    };
    assert_error(lowered(&text(&structs("a: $ at 0"), "")), &["line 261", "at most 256 deep"]);
    assert_error(lowered(&text(&structs("a: $ at 0, b: $ at 0"), "")), &["line 22,", "parts"]);
    let endless = "[[u8; 0]; 18446744073709551615]";
    assert_runs(&text(
        "",
        &format!(
            "%a = table {endless} \"\" : &{endless}\n%b = variable {endless} : &{endless}\ncopy %b, %a"
        ),
    ));
}

#[kernel]
fn spread<const LEN: usize>(kc: &KernelContext, out: &mut [u32]) {
    let (id, mut table) = (kc.global_id().x, [0; LEN]);
    for step in 1..4 {
        table[(id * step * 7919) % LEN] += step as u32;
    }
    out[id] = table[id * 7919 % LEN];
}

#[test]
fn private_memory_has_a_limit() {
    on(compiled().into_iter().chain([Backend::Interpreter]), |a| {
        let range = NDRange::new(3);
        assert_eq!(
            output(a, 3, |out| a.dispatch_kernel(range, spread::with::<4000>(out)))?,
            [6, 1, 1]
        );
        let mut out = a.buffer(&[7; 3])?;
        let refused = a.dispatch_kernel(range, spread::with::<{ 1 << 30 }>(&mut out));
        assert_error(refused, &["limits.rs:", "16 MiB of variables"]);
        assert_eq!(out.to_vec()?, [7; 3]);
        let large = a.dispatch_kernel(range, spread::with::<150_000>(&mut out));
        if a.name().starts_with("cuda") {
            assert_error(large, &["cannot dispatch `spread`", "private memory"]);
        } else {
            assert_eq!(large.and_then(|()| out.to_vec())?, [6, 1, 1]);
        }
        Ok(())
    });
}

/// A function for each name, which adds 1 to the result of the next in a chain of 250 operators.
macro_rules! chain {
    ($last:ident) => {
        #[device]
        fn $last(x: u32) -> u32 { x }
    };
    ($name:ident $next:ident $($rest:ident)*) => {
        chain!(@repeat $name $next [^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0 ^ 0]);
        chain!($next $($rest)*);
    };
    (@repeat $name:ident $next:ident [$($more:tt)*]) => {
        #[device]
        #[allow(clippy::identity_op)]
        fn $name(x: u32) -> u32 {
            $next(x + 1) $($more)* $($more)* $($more)* $($more)* $($more)* $($more)* $($more)* $($more)* $($more)* $($more)*
        }
    };
}
chain!(first second third);

#[test]
fn deep_source_is_reflected_on_a_small_stack() {
    #[kernel]
    fn deep(out: &mut [u32]) {
        out[0] = first(5);
    }
    let reflect = || deep::model().map(drop);
    std::thread::Builder::new()
        .stack_size(64 << 10)
        .spawn(reflect)
        .unwrap()
        .join()
        .unwrap()
        .unwrap();
    on([Backend::Interpreter], |a| {
        assert_eq!(output(a, 1, |out| a.dispatch_kernel(NDRange::new(1), deep::with(out)))?, [7]);
        Ok(())
    });
}

#[test]
fn a_small_stack_compiles_and_runs_kernels_with_large_arrays() {
    #[kernel]
    fn large(out: &mut [u32]) {
        let mut array = [1u32; 1 << 18];
        array[out[0] as usize] = 4;
        out[0] = array[out[1] as usize];
    }
    #[kernel]
    fn step(kc: &KernelContext, data: &mut [u32]) {
        data[kc.global_id().x] += 1;
    }
    let run = || {
        on([Backend::Cpu, crate::harness::NATIVE], |a| {
            let run = |out: &mut _| a.dispatch_kernel(NDRange::new(1), large::with(out));
            assert_eq!(output(a, 2, |out| run(out))?, [4, 0]);
            Ok(())
        });
        for backend in crate::harness::backends() {
            let a = Accelerator::builder().backend(backend).writer(std::io::sink()).build()?;
            let (mut data, range) = (a.buffer(&[3u32, 1])?, NDRange::new(2));
            a.compute(|cc| {
                (0..2).try_for_each(|_| cc.dispatch_kernel(range, step::with(&mut data)))
            })?;
            assert_eq!(data.to_vec()?, [5, 3]);
            if !matches!(backend, Backend::Debug(_)) {
                trilby::algorithms::sort(&a, &mut data)?;
                assert_eq!(data.to_vec()?, [3, 5]);
            }
        }
        trilby::Result::Ok(())
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(run).unwrap().join().unwrap().unwrap();
}
