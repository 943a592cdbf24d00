//! Times contenders in turns, so that a change in the machine's speed meets them all alike.

use std::time::{Duration, Instant};

use crate::Result;

const SAMPLES: usize = 15;
/// A sample is as many runs as fill this time.
const SAMPLE_SECONDS: f64 = 0.005;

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

    /// Work that has finished when `run` returns.
    pub fn on_host(name: &'static str, mut run: impl FnMut() -> Result + 'a) -> Self {
        Self::new(name, move |times| {
            let start = Instant::now();
            (0..times).try_for_each(|_| run())?;
            Ok(start.elapsed())
        })
    }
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
        match self {
            Self::Rate(amount, unit) => format!("{:>8.1} {unit:<7}", amount / seconds),
            Self::Time(scale, unit) => format!("{:>8.3} {unit:<7}", seconds * scale),
        }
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
