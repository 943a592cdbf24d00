//! Times contenders in turns, so that a change in the machine's speed meets them all alike.

use std::time::Instant;

use crate::Result;

const SAMPLES: usize = 15;

/// Runs its work this many times, and returns when all of it has finished.
pub type Contender<'a> = (&'a str, &'a mut dyn FnMut(u32) -> Result);

/// Prints each contender's median time and rate, and the first one's speed over each of the others.
/// A sample is `batch` runs, and the first sample is dropped as a warm-up.
pub fn compare(
    title: &str,
    (amount, unit): (f64, &str),
    batch: u32,
    contenders: &mut [Contender<'_>],
) -> Result {
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..=SAMPLES {
        for ((_, run), samples) in contenders.iter_mut().zip(&mut samples) {
            let start = Instant::now();
            run(batch)?;
            samples.push(start.elapsed().as_secs_f64() / f64::from(batch));
        }
    }
    println!("{title}");
    let mut first = None;
    for ((name, _), samples) in contenders.iter().zip(&mut samples) {
        let samples = &mut samples[1..];
        samples.sort_by(f64::total_cmp);
        let median = samples[SAMPLES / 2];
        let spread = (samples[SAMPLES * 3 / 4] - samples[SAMPLES / 4]) / median * 100.0;
        let ratio = first
            .map_or(String::new(), |first: f64| format!("  Trilby runs at {:.2}×", median / first));
        println!(
            "  {name:<24} {:>9.3} ms ±{spread:>4.1}% {:>9.1} {unit}{ratio}",
            median * 1e3,
            amount / median
        );
        first.get_or_insert(median);
    }
    Ok(())
}
