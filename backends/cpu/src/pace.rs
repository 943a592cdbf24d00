//! Shares a dispatch's units among threads, unless the same code was so quick before that the calling
//! thread had better run them alone.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use crate::helpers;

/// About what it costs to wake other threads and wait for them.
const WAKING: Duration = Duration::from_micros(20);
/// Tasks for each thread, so that uneven ones balance.
const TASKS_PER_THREAD: u64 = 32;
/// The calling thread starts with one part in this many of a thread's share, which bounds the
/// loss when work turns out to be long.
const TRIAL: u64 = 4;

/// How many units one thread last did in [`WAKING`]. Zero if that is not known.
#[derive(Default)]
pub(crate) struct Pace(AtomicU64);

/// The tasks that are one thread's to begin with, on cache lines of their own.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
}

impl Pace {
    /// Gives each of `0..units` to `task` once, with a worker that the thread has to itself: the
    /// calling thread's `own`, or `another`. The calling thread's first step has at `least` that many.
    pub fn share<W>(
        &self,
        (units, least): (u64, u64),
        (own, another): (&mut W, impl Fn() -> Option<W> + Sync),
        task: impl Fn(&mut W, Range<u64>) + Sync,
    ) {
        let (threads, mut done) = (helpers::thread_count() as u64, 0);
        if units <= self.0.load(Ordering::Relaxed).max(1) {
            let (start, mut time) = (Instant::now(), Duration::ZERO);
            while done < units && time <= WAKING {
                let end = units.min(2 * done + units.div_ceil(threads * TRIAL).max(least));
                task(own, done..end);
                (done, time) = (end, start.elapsed());
            }
            self.note(done, time);
        }
        if done == units {
            return;
        }
        let per_task = (units - done).div_ceil(threads * TASKS_PER_THREAD);
        let tasks = (units - done).div_ceil(per_task);
        let seats = threads.min(tasks);
        let share = |seat: u64| Share {
            next: (seat * tasks / seats).into(),
            end: (seat + 1) * tasks / seats,
        };
        let shares = Vec::from_iter((0..seats).map(share));
        // The first tasks meet cold caches.
        let timed = shares[0].end / 2;
        // A thread takes neighbouring tasks, and then what is left of the others' shares.
        let work = |worker: &mut W, seat: usize| {
            for Share { next, end } in shares[seat..].iter().chain(&shares[..seat]) {
                while next.load(Ordering::Relaxed) < *end
                    && let number = next.fetch_add(1, Ordering::Relaxed)
                    && number < *end
                {
                    let (first, start) =
                        (done + number * per_task, (number == timed).then(Instant::now));
                    let count = per_task.min(units - first);
                    task(worker, first..first + count);
                    if let Some(start) = start {
                        self.note(count, start.elapsed());
                    }
                }
            }
        };
        let help = |seat| another().iter_mut().for_each(|worker| work(worker, seat));
        helpers::beside(shares.len(), &help, || work(own, 0));
    }

    fn note(&self, units: u64, time: Duration) {
        let pace = units as f64 * WAKING.div_duration_f64(time.max(Duration::from_nanos(1)));
        self.0.store(pace as u64, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Mutex, thread};

    use super::*;

    /// The units that were run, in order, and how many of them on the calling thread.
    fn run(pace: u64, units: u64, pause: Duration) -> (Vec<u64>, usize) {
        let seen = Mutex::new(Vec::new());
        Pace(pace.into()).share((units, 1), (&mut true, || Some(false)), |&mut here, part| {
            thread::sleep(pause);
            seen.lock().unwrap().extend(part.map(|unit| (unit, here)));
        });
        let mut seen = seen.into_inner().unwrap();
        seen.sort_unstable();
        (seen.iter().map(|seen| seen.0).collect(), seen.iter().filter(|seen| seen.1).count())
    }

    #[test]
    fn each_unit_runs_once_whatever_the_pace() {
        for units in [1, 2, 63, 64, 1000, 4099] {
            for (pace, pause) in [(0, 0), (u64::MAX, 0), (u64::MAX, 50)] {
                let (seen, _) = run(pace, units, Duration::from_micros(pause));
                assert_eq!(seen, Vec::from_iter(0..units));
            }
        }
    }

    #[test]
    fn the_caller_keeps_only_work_that_is_short() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        assert_eq!(pool.install(|| run(0, 1, Duration::ZERO)).1, 1);
        for pace in [999, 1000] {
            assert!(pool.install(|| run(pace, 1000, Duration::from_millis(10))).1 < 1000);
        }
    }
}
