//! Runs a campaign. `docs/testing.md` describes them.

use std::{error::Error, fs, ops::Range, panic, path::PathBuf, process::ExitCode, time::Instant};

use lexopt::prelude::*;
use trilby_fuzz::{
    Case, Tally, Targets, check_hardened, check_kernel, check_text, damaged_text, scale,
    weakened_text,
};
use trilby_runtime::Backend;

const USAGE: &str = "\
usage: trilby-fuzz kernels FIRST..END [--gpu]   compare random kernels on the host, or on the GPU
       trilby-fuzz text FIRST..END              read, run and compile damaged IR text
       trilby-fuzz read FILE                    do the same with any text
       trilby-fuzz hardened FIRST..END          run the damaged texts that `DynKernel::new` accepts
       trilby-fuzz scale PATTERN OPS GENERATOR  measure the time and memory to compile a long kernel
       trilby-fuzz show SEED                    print a random kernel
       trilby-fuzz damage SEED                  print a damaged text
       trilby-fuzz replay FILE [--gpu]          compare a kernel that a campaign saved
       trilby-fuzz ptx FILE                     print its PTX
Failures are saved in the current folder.";

/// How many kernels one accelerator gets, since it keeps the code of each.
const KERNELS_PER_GPU: u64 = 500;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match run() {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("trilby-fuzz: {error}");
            ExitCode::from(2)
        }
    }
}

/// Gives the number of failures.
fn run() -> Outcome<u64> {
    let (mut parser, mut words, mut on_gpu) = (lexopt::Parser::from_env(), Vec::new(), false);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("gpu") => on_gpu = true,
            Value(word) => words.push(word.string()?),
            other => return Err(format!("{}\n{USAGE}", other.unexpected()).into()),
        }
    }
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["kernels", seeds] => {
            let mut gpus = Vec::new();
            campaign(range(seeds)?, |seed, tally| {
                if on_gpu && (gpus.is_empty() || seed % KERNELS_PER_GPU == 0) {
                    gpus = open_gpus()?;
                }
                let checked = check_kernel(seed, Targets { host: !on_gpu, gpus: &gpus }, tally);
                // If it was lost, opening it again ends the campaign.
                gpus.retain(|_| checked.is_ok());
                Ok(checked.err().map(|failure| (failure.0.to_string(), failure.1.to_string())))
            })
        }
        ["text", seeds] => campaign(range(seeds)?, |seed, tally| {
            let text = damaged_text(seed);
            Ok(check_text(&text, seed % 4 == 0, tally)
                .err()
                .map(|mismatch| (mismatch.to_string(), text)))
        }),
        ["hardened", seeds] => campaign(range(seeds)?, |seed, tally| {
            let text = if seed % 4 == 0 { weakened_text(seed) } else { damaged_text(seed) };
            Ok(check_hardened(&text, tally).err().map(|mismatch| (mismatch.to_string(), text)))
        }),
        ["read", file] => {
            let checked = check_text(&fs::read_to_string(file)?, true, &mut Tally::new());
            Ok(checked.inspect_err(|mismatch| println!("{mismatch}")).is_err().into())
        }
        ["scale", name, ops, generator] if scale::GENERATORS.contains(&generator) => {
            let names = scale::PATTERNS.map(|(name, _)| name);
            let known = scale::PATTERNS.into_iter().find(|(known, _)| *known == name);
            let (_, pattern) = known.ok_or_else(|| format!("the patterns are {names:?}"))?;
            let time = scale::compile_time(pattern, ops.parse()?, generator)?;
            println!("{name}, {ops} ops, {generator}: {time:.2?}, {} MiB", peak_kibibytes() >> 10);
            Ok(0)
        }
        ["show", seed] => {
            print!("{}", Case::random(seed.parse()?));
            Ok(0)
        }
        ["damage", seed] => {
            print!("{}", damaged_text(seed.parse()?));
            Ok(0)
        }
        ["ptx", file] => {
            print!(
                "{}",
                fs::read_to_string(file)?.parse::<Case>()?.ptx(trilby_cuda::generator(None)?)?
            );
            Ok(0)
        }
        ["replay", file] => {
            let case: Case = fs::read_to_string(file)?.parse()?;
            let gpus = if on_gpu { open_gpus()? } else { Vec::new() };
            // SAFETY: a campaign saves only kernels from the generator.
            let checked =
                unsafe { case.check(Targets { host: !on_gpu, gpus: &gpus }, &mut Tally::new()) };
            Ok(checked.inspect_err(|mismatch| println!("{mismatch}")).is_err().into())
        }
        _ => Err(USAGE.into()),
    }
}

fn range(text: &str) -> Outcome<Range<u64>> {
    let (first, end) = text.split_once("..").ok_or("give the seeds as FIRST..END")?;
    Ok(first.parse()?..end.parse()?)
}

/// Tries each seed. A failure is a problem, and the text to save for it.
fn campaign(
    seeds: Range<u64>,
    mut attempt: impl FnMut(u64, &mut Tally) -> Outcome<Option<(String, String)>>,
) -> Outcome<u64> {
    // A panic is a finding, and shrinking repeats it many times.
    panic::set_hook(Box::new(|_| {}));
    let (start, mut tally, mut failures) = (Instant::now(), Tally::new(), 0);
    for seed in seeds.clone() {
        // The last that is shown tells what crashed or hangs.
        eprint!("seed {seed}\r");
        if let Some((problem, text)) = attempt(seed, &mut tally)? {
            let path = PathBuf::from(format!("seed-{seed}.trilby"));
            fs::write(&path, text)?;
            println!("{}: {}", path.display(), problem.lines().next().unwrap_or_default());
            failures += 1;
        }
    }
    println!("seeds {seeds:?}: {failures} failed in {:.0?}; {tally:?}", start.elapsed());
    Ok(failures)
}

fn peak_kibibytes() -> i64 {
    // SAFETY: zeros are a valid `rusage`, and the call only fills it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage.ru_maxrss
    }
}

/// The first GPU, once for each generator.
fn open_gpus() -> Outcome<Vec<Box<dyn Backend>>> {
    let open =
        |generator| Ok(Box::new(trilby_cuda::Cuda::new(0, Some(generator))?) as Box<dyn Backend>);
    trilby_cuda::generators()?.into_iter().map(open).collect()
}
