//! Times contenders in turns, so that a change in the machine's speed meets them all alike.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::Result;

const SAMPLES: usize = 15;
/// A sample is as many runs as fill this time.
const SAMPLE_SECONDS: f64 = 0.005;
/// On the CPU a sample is longer, since it starts by waking the threads.
const CPU_SAMPLE_SECONDS: f64 = 0.02;
/// A contender on the CPU takes as many samples as fit this time, but at least [`FEWEST_SAMPLES`].
const CPU_SECONDS: f64 = 1.0;
const FEWEST_SAMPLES: usize = 3;
/// Long enough for the last contender's idle threads to stop spinning.
const PAUSE: Duration = Duration::from_millis(2);

/// One side of a comparison.
pub struct Contender<'a> {
    name: &'static str,
    time: Box<dyn FnMut(u32) -> Result<Duration> + 'a>,
}

impl<'a> Contender<'a> {
    /// `time` does the work that many times, and says how long all of them took.
    pub fn new(name: &'static str, time: impl FnMut(u32) -> Result<Duration> + 'a) -> Self {
        Self { name, time: Box::new(time) }
    }

    pub fn time(&mut self, times: u32) -> Result<Duration> {
        (self.time)(times)
    }

    /// The seconds of one run in a batch of `times`, which starts on quiet cores.
    fn sample_after_pause(&mut self, times: u32) -> Result<f64> {
        thread::sleep(PAUSE);
        Ok(self.time(times)?.as_secs_f64() / f64::from(times))
    }

    /// Work that has finished when `run` returns.
    pub fn on_host(name: &'static str, mut run: impl FnMut() -> Result + 'a) -> Self {
        Self::new(name, move |times| repeat(times, &mut run))
    }
}

/// The host's time for that many runs.
pub fn repeat(times: u32, mut run: impl FnMut() -> Result) -> Result<Duration> {
    let start = Instant::now();
    (0..times).try_for_each(|_| run())?;
    Ok(start.elapsed())
}

/// How a time is shown.
#[derive(Clone, Copy)]
pub enum Work {
    /// How much one run does, and the unit of that amount for each second.
    Rate(f64, &'static str),
    /// How many of a unit make a second.
    Time(f64, &'static str),
}

impl Work {
    pub const MILLISECONDS: Self = Self::Time(1e3, "ms");
    pub const MICROSECONDS: Self = Self::Time(1e6, "µs");

    pub fn show(self, seconds: f64) -> String {
        let (figure, unit) = match self {
            Self::Rate(amount, unit) => (amount / seconds, unit),
            Self::Time(scale, unit) => (seconds * scale, unit),
        };
        // Three digits, or all those before the point.
        let decimals = (2.0 - figure.log10().floor()).clamp(0.0, 6.0) as usize;
        format!("{figure:.decimals$} {unit}")
    }

    pub fn bytes(count: usize) -> Self {
        Self::Rate(count as f64 / 1e9, "GB/s")
    }

    pub const fn flops(count: usize) -> Self {
        Self::Rate(count as f64 / 1e12, "TFLOP/s")
    }

    pub fn items(count: usize) -> Self {
        Self::Rate(count as f64 / 1e9, "G/s")
    }
}

/// The time of one run of a contender.
#[derive(Clone, Copy)]
pub struct Figure {
    pub name: &'static str,
    /// The median, in seconds.
    pub seconds: f64,
    /// The width of the middle half of the samples, over the median.
    pub spread: f64,
}

impl Figure {
    pub fn of(name: &'static str, mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let quartile = |which: usize| samples[samples.len() * which / 4];
        Self { name, seconds: quartile(2), spread: (quartile(3) - quartile(1)) / quartile(2) }
    }
}

/// Each contender's figure, after a warm-up.
pub fn measure(contenders: &mut [Contender<'_>]) -> Result<Vec<Figure>> {
    let mut slowest = Duration::ZERO;
    for contender in &mut *contenders {
        contender.time(1)?;
        slowest = slowest.max(contender.time(1)?);
    }
    let batch = ((SAMPLE_SECONDS / slowest.as_secs_f64()) as u32).clamp(1, 1000);
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..SAMPLES {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            samples.push(contender.time(batch)?.as_secs_f64() / f64::from(batch));
        }
    }
    let names = contenders.iter().map(|contender| contender.name);
    Ok(names.zip(samples).map(|(name, samples)| Figure::of(name, samples)).collect())
}

/// As [`measure`], for contenders that share the CPU and have each run before. Their speeds can lie
/// far apart, so each has its own batch, and a slow one sits out some of the rounds.
pub fn measure_on_cpu(contenders: &mut [Contender<'_>]) -> Result<Vec<Figure>> {
    let mut plans = Vec::new();
    for contender in &mut *contenders {
        let seconds = contender.sample_after_pause(1)?;
        let batch = ((CPU_SAMPLE_SECONDS / seconds) as u32).clamp(1, 1000);
        let count = ((CPU_SECONDS / seconds) as usize).clamp(FEWEST_SAMPLES, SAMPLES);
        plans.push((batch, count, Vec::new()));
    }
    for round in 0..SAMPLES {
        for (contender, (batch, count, samples)) in contenders.iter_mut().zip(&mut plans) {
            if samples.len() * SAMPLES <= round * *count {
                samples.push(contender.sample_after_pause(*batch)?);
            }
        }
    }
    let names = contenders.iter().map(|contender| contender.name);
    Ok(names.zip(plans).map(|(name, (.., samples))| Figure::of(name, samples)).collect())
}

/// The candidate with the shortest run, where `time` makes one. All get two turns, since a first run
/// may compile, and those that are close and quick get more.
pub fn fastest<T>(
    mut candidates: Vec<T>,
    mut time: impl FnMut(&T) -> Result<Duration>,
) -> Result<Option<T>> {
    if candidates.len() < 2 {
        return Ok(candidates.pop());
    }
    let mut field: Vec<_> = candidates.into_iter().map(|one| (Duration::MAX, one)).collect();
    for round in 1..=SAMPLES {
        for (least, candidate) in &mut field {
            *least = time(candidate)?.min(*least);
        }
        field.sort_by_key(|(least, _)| *least);
        let best = field[0].0.as_secs_f64();
        if round >= 2 {
            field.retain(|(least, _)| least.as_secs_f64() < 1.25 * best);
            if field.len() < 2 || best * (round * field.len()) as f64 > CPU_SECONDS / 2.0 {
                break;
            }
        }
    }
    Ok(Some(field.swap_remove(0).1))
}
