//! Chooses among candidates of some work by timing them.

use std::{fmt::Debug, sync::OnceLock, time::Duration};

use trilby_runtime::DiskCache;
use trilby_runtime::Registry;

use super::Accelerator;
use crate::{Error, Result};

/// Each candidate is timed this often, in turns, and its least time counts.
const ROUNDS: usize = 3;
/// A sample is as many runs as fill this time, up to [`LONGEST_BATCH`].
const SAMPLE: Duration = Duration::from_millis(2);
const LONGEST_BATCH: u32 = 50;

/// Runs the candidate at a position.
type Run<'r> = dyn FnMut(usize) -> Result<()> + 'r;

/// What an accelerator has learnt.
#[derive(Default)]
pub(super) struct Tuning {
    hardware: OnceLock<Option<String>>,
    /// The position of the best candidate, by the description of the choice.
    choices: Registry<String, usize>,
}

impl Accelerator {
    /// How many groups it takes to keep the device busy: the GPU's multiprocessors, the threads of rayon's
    /// current pool, or else 1.
    pub fn cores(&self) -> usize {
        self.backend.cores().unwrap_or(1)
    }

    /// The quickest of `candidates` for the work called `name`, at sizes like those of `shape`.
    ///
    /// If that is not known yet, `run` is timed several times with each candidate, so running it again
    /// must do no harm. The choice is kept in the disk cache, for this device and for shapes whose sizes
    /// round up to the same powers of two. A candidate that the device refuses is passed over. A backend
    /// for debugging times nothing and takes the first.
    #[doc(alias = "autotune")]
    pub fn tune<'v, V: Debug>(
        &self,
        name: &str,
        shape: &[usize],
        candidates: &'v [V],
        mut run: impl FnMut(&V) -> Result<()>,
    ) -> Result<&'v V> {
        let shown = Vec::from_iter(candidates.iter().map(|it| it as &dyn Debug));
        Ok(&candidates
            [self.choose(name, shape, &shown, &mut |position| run(&candidates[position]))?])
    }

    /// As `tune`, by positions, so that it is compiled once.
    fn choose(
        &self,
        name: &str,
        shape: &[usize],
        candidates: &[&dyn Debug],
        run: &mut Run<'_>,
    ) -> Result<usize> {
        let hardware = match (self.hardware(), candidates) {
            (_, []) => {
                return Err(Error::Unavailable(format!(
                    "`{name}` has no candidates to choose from"
                )));
            }
            (None, _) | (_, [_]) => return Ok(0),
            (Some(hardware), _) => hardware,
        };
        let class = shape.iter().map(|size| usize::BITS - size.saturating_sub(1).leading_zeros());
        let (class, cores) = (Vec::from_iter(class), self.cores());
        let choice = format!("{name} at {class:?} on {cores} cores among {candidates:?}");
        let best = self.once(&self.shared.tuning.choices, choice.clone(), true, || {
            let mut measure = || self.quickest(candidates, run);
            let Some(disk) = DiskCache::from_env() else { return measure() };
            let key = ["tuning", env!("CARGO_PKG_VERSION"), hardware, &choice];
            let kept = disk.get(&key, || measure().map(|best| best.to_string()))?;
            kept.parse().ok().filter(|best| *best < candidates.len()).map_or_else(measure, Ok)
        })?;
        Ok(*best)
    }

    fn hardware(&self) -> Option<&String> {
        self.epoch().check().ok()?;
        let describe = || {
            let device = self.backend.hardware()?;
            // A wrapper's timings may not be its device's.
            Some(if self.backend.inner().is_some() {
                device + " in " + &self.name()
            } else {
                device
            })
        };
        self.shared.tuning.hardware.get_or_init(describe).as_ref()
    }

    fn quickest(&self, candidates: &[&dyn Debug], run: &mut Run<'_>) -> Result<usize> {
        let mut time = |position, batch| {
            self.time(|| (0..batch).try_for_each(|_| run(position))).map(|all| all / batch)
        };
        let (mut field, mut refusal) = (Vec::new(), None);
        for position in 0..candidates.len() {
            // The first run compiles.
            match time(position, 1) {
                Ok(_) => field.push((time(position, 1)?, position)),
                Err(error @ Error::Refused { .. }) => refusal = refusal.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        for _ in 0..ROUNDS {
            for (least, position) in &mut field {
                let batch = (SAMPLE.div_duration_f64(*least) as u32).clamp(1, LONGEST_BATCH);
                *least = time(*position, batch)?.min(*least);
            }
        }
        for (time, position) in &field {
            tracing::debug!(candidate = ?candidates[*position], ?time, "tuning");
        }
        let best = field.into_iter().min().map(|(_, position)| position);
        best.ok_or_else(|| refusal.expect("each candidate ran or was refused"))
    }
}
