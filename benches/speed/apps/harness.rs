//! What an application provides, and how its versions are checked and timed.

use trilby::{
    bytemuck::{Pod, cast_slice, pod_collect_to_vec},
    prelude::*,
};

use crate::{
    agreement::Agreement,
    cpu::{CRANELIFT, Cpu, RAYON},
    gpu::{Argument, Gpu, Source, ours},
    table::{Comparison, TRILBY, TWIN},
    timing::{Contender, Figure, Work, measure_on_cpu, repeat},
};

/// The inputs of an application, and its three versions.
pub trait App {
    const SOURCE: Source;
    /// The twin's host function in that source.
    const FUNCTION: &str = "run";
    /// How close the results are where the arithmetic is the same.
    const RULE: Agreement = Agreement::Bits;
    /// How close the twin's is, since it fuses products with sums.
    const TWIN_RULE: Agreement = Self::RULE;

    fn new(size: Size) -> Self;
    fn title(&self) -> String;
    fn trilby(&self, accelerator: &Accelerator) -> trilby::Result<impl Version>;
    fn rayon(&self) -> impl Version;
    /// The arguments of [`Self::FUNCTION`], of which the last is the result.
    fn twin(&self) -> Vec<Operand<'_>>;
}

/// The machine that the inputs are to suit.
#[derive(Clone, Copy)]
pub enum Size {
    Cpu,
    Gpu,
}

impl Size {
    pub fn pick<T>(self, cpu: T, gpu: T) -> T {
        match self {
            Self::Cpu => cpu,
            Self::Gpu => gpu,
        }
    }
}

/// An application that is ready to run, any number of times and with the same result.
pub trait Version {
    fn run(&mut self) -> trilby::Result<()>;
    /// Runs it twice, which shows that a run clears what the last one left, and gives the result.
    fn result(&mut self) -> trilby::Result<Vec<u32>>;
}

/// The version that does `run` to `state`, from which `read` takes the result.
pub fn version<S>(
    state: S,
    run: impl Fn(&mut S) -> trilby::Result<()>,
    read: impl Fn(&S) -> trilby::Result<Vec<u32>>,
) -> impl Version {
    Closures { state, run, read }
}

/// As [`version`], for one on the host, which cannot fail.
pub fn loops<S>(state: S, run: impl Fn(&mut S), read: impl Fn(&S) -> Vec<u32>) -> impl Version {
    let run = move |state: &mut S| {
        run(state);
        Ok(())
    };
    version(state, run, move |state| Ok(read(state)))
}

struct Closures<S, Run, Read> {
    state: S,
    run: Run,
    read: Read,
}

impl<S, Run, Read> Version for Closures<S, Run, Read>
where
    Run: Fn(&mut S) -> trilby::Result<()>,
    Read: Fn(&S) -> trilby::Result<Vec<u32>>,
{
    fn run(&mut self) -> trilby::Result<()> {
        (self.run)(&mut self.state)
    }

    fn result(&mut self) -> trilby::Result<Vec<u32>> {
        (0..2).try_for_each(|_| self.run())?;
        (self.read)(&self.state)
    }
}

pub fn words<T: Pod>(elements: &[T]) -> Vec<u32> {
    pod_collect_to_vec(elements)
}

/// An argument of a twin.
pub enum Operand<'a> {
    Number(u64),
    /// An array on the GPU with these bytes.
    Input(&'a [u8]),
    /// An array on the GPU with this many bytes.
    Zeros(usize),
}

pub fn number(value: impl Argument) -> Operand<'static> {
    Operand::Number(value.word())
}

pub fn input<T: Pod>(elements: &[T]) -> Operand<'_> {
    Operand::Input(cast_slice(elements))
}

pub fn zeros<T>(len: usize) -> Operand<'static> {
    Operand::Zeros(len * size_of::<T>())
}

/// The `i`th random word of a sequence. Different places in one sequence have different words.
pub fn hash(i: usize, seed: u32) -> u32 {
    let mut x = (i as u32).wrapping_add(seed.wrapping_mul(0x9e37_79b9));
    x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// As [`hash`], for a number in [0, 1) that is exact in `f32`.
pub fn unit(i: usize, seed: u32) -> f64 {
    f64::from(hash(i, seed) >> 8) / f64::from(1 << 24)
}

fn check(name: &str, rule: Agreement, ours: &[u32], theirs: &[u32]) -> crate::Result {
    rule.check(ours, theirs).map_err(|error| format!("{name}: {error}").into())
}

pub fn on_gpu<A: App>(gpu: &Gpu) -> crate::Result {
    let app = A::new(Size::Gpu);
    let mut checked = app.trilby(&gpu.accelerator)?;
    let result = checked.result()?;
    let mut contenders = vec![ours(TRILBY, &gpu.accelerator, || checked.run())];
    for (name, accelerator) in &gpu.variations {
        let mut other = app.trilby(accelerator)?;
        check(name, A::RULE, &result, &other.result()?)?;
        contenders.push(ours(name, accelerator, move || other.run()));
    }

    let (mut arguments, mut arrays) = (Vec::new(), Vec::new());
    for operand in app.twin() {
        let array = match operand {
            Operand::Number(word) => {
                arguments.push(word);
                continue;
            }
            Operand::Input(bytes) => gpu.array(bytes)?,
            Operand::Zeros(bytes) => gpu.zeros(bytes)?,
        };
        arguments.push(array.address);
        arrays.push(array);
    }
    let arguments = Vec::from_iter(arguments.iter().map(|word| word as &dyn Argument));
    let function = gpu.function(&A::SOURCE, A::FUNCTION)?;
    // SAFETY: an application lists the arguments of its function, whose arrays are still alive.
    let twin = || unsafe { function.call(&arguments) };
    (0..2).try_for_each(|_| twin())?;
    let theirs = gpu.to_vec(arrays.last().ok_or("the twin has no result")?)?;
    check(TWIN, A::TWIN_RULE, &result, &words(&theirs))?;

    // Some applications launch many small kernels, or wait for them, so the host's speed counts.
    gpu.quieten();
    let mut contenders: Vec<Contender<'_>> = contenders;
    contenders.push(gpu.peer(TWIN, twin));
    gpu.compare(&app.title(), Work::MILLISECONDS, &mut contenders)
}

pub fn on_cpu<A: App>(cpu: &Cpu) -> crate::Result {
    let app = A::new(Size::Cpu);
    let (mut own, mut rayon) = (app.trilby(&cpu.accelerator)?, app.rayon());
    let result = own.result()?;
    check(RAYON, A::RULE, &result, &rayon.result()?)?;
    let mut contenders = vec![Contender::on_host(TRILBY, || Ok(own.run()?))];
    if cfg!(feature = "mlir") {
        let mut quick = cpu.switch.with_cranelift(|| app.trilby(&cpu.accelerator))?;
        check(CRANELIFT, A::RULE, &result, &cpu.switch.with_cranelift(|| quick.result())?)?;
        let run = move || Ok(cpu.switch.with_cranelift(|| quick.run())?);
        contenders.push(Contender::on_host(CRANELIFT, run));
    }
    contenders.push(Contender::on_host(RAYON, || Ok(rayon.run()?)));
    let figures = measure_on_cpu(&mut contenders)?;
    cpu.add("Applications on the CPU", Comparison::new(&app.title(), Work::MILLISECONDS, figures));
    Ok(())
}

/// The first run on a new accelerator, with LLVM in the build and without.
pub fn first_on_cpu<A: App>(cpu: &Cpu) -> crate::Result {
    let (app, mut samples) = (A::new(Size::Cpu), [Vec::new(), Vec::new()]);
    let first = || -> crate::Result<f64> {
        let accelerator = cpu.switch.accelerator(true);
        let mut version = app.trilby(&accelerator)?;
        let time = repeat(1, || Ok(version.run()?))?;
        // The next sample must not meet this one's compilers.
        accelerator.time(|| Ok(()))?;
        Ok(time.as_secs_f64())
    };
    for _ in 0..3 {
        samples[0].push(first()?);
        samples[1].push(cpu.switch.with_cranelift(first)?);
    }
    let figures =
        [TRILBY, "without LLVM"].into_iter().zip(samples).map(|(name, it)| Figure::of(name, it));
    cpu.add(
        "First runs on the CPU",
        Comparison::new(&app.title(), Work::MILLISECONDS, figures.collect()),
    );
    Ok(())
}
