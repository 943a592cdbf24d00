//! Spans: sets of dispatches for which one analysis holds, and whose members are cheap to tell.
//!
//! When a kernel keeps getting new numbers, another thread looks for how they change together, and analyses the kernel
//! for the widest stretch of such numbers that loses nothing.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    sync::{Arc, Weak},
};

use trilby_lowering::{Given, Loss, Point, Specialiser};

use super::lattice::Lattice;
use crate::{Compiling, Job, Mutex, Urgency};

/// How many spans are kept, and how many of the latest points that were in none.
const MAX_SPANS: usize = 32;
const MAX_MISSES: usize = 32;
/// The most misses that are let pass after a search has found nothing.
const MAX_PAUSE: u32 = 1 << 10;
/// The misses at the end of a pause that the next search needs.
const FRESH_MISSES: u32 = 8;

/// The answers of one analysis of one kernel.
pub(crate) struct Spans<T>(Arc<Mutex<State<T>>>);

struct Span<T> {
    lattice: Lattice,
    steps: Vec<RangeInclusive<i64>>,
    answer: T,
}

struct State<T> {
    /// The newest is first, here and among the misses.
    spans: VecDeque<Span<T>>,
    misses: VecDeque<Point>,
    search: Option<Arc<Job>>,
    /// How many misses are to pass before the next search, and how many did before the last.
    pause: (u32, u32),
}

impl<T> Default for Spans<T> {
    fn default() -> Self {
        let (spans, misses, search, pause) = Default::default();
        Self(Arc::new(Mutex::new(State { spans, misses, search, pause })))
    }
}

impl<T: Send + 'static> Spans<T> {
    /// Lends the answer for a span that has `point`.
    #[inline]
    pub fn find<R>(&self, point: &[u64], take: impl FnOnce(&mut T) -> R) -> Option<R> {
        let spans = &mut self.0.lock().spans;
        let span = spans.iter_mut().find(|span| span.lattice.reaches(point, &span.steps))?;
        Some(take(&mut span.answer))
    }

    /// Counts a miss that is of no use, since searches have found nothing of late. Otherwise it gives `false`.
    pub fn skip_miss(&self) -> bool {
        let left = &mut self.0.lock().pause.0;
        let is_skipped = *left > FRESH_MISSES;
        *left -= u32::from(is_skipped);
        is_skipped
    }

    /// Notes that the dispatch `given` at `point` was in no span, and may begin a search for one. `analyse` gives the
    /// answer for some dispatches around it, and what that loses against this one's own.
    pub fn missed(
        &self,
        (point, given): (&[u64], &Given),
        (specialiser, compiling): (&Arc<Specialiser>, &Compiling),
        analyse: impl Fn(&Given) -> (T, Loss) + Send + 'static,
    ) {
        let mut state = self.0.lock();
        state.misses.retain(|other| other[..] != *point);
        state.pause.0 = state.pause.0.saturating_sub(1);
        let is_due = state.search.is_none() && state.pause.0 == 0;
        let lattice = is_due.then(|| Lattice::through(point, nearest_first(&state.misses, point)));
        state.misses.truncate(MAX_MISSES - 1);
        state.misses.push_front(point.into());
        let Some(lattice) = lattice.flatten() else { return };

        let (own, specialiser, given) =
            (Arc::downgrade(&self.0), specialiser.clone(), given.clone());
        let search = move || end_search(&own, widest(lattice, given, &specialiser, analyse));
        let search = state.search.insert(compiling.job(search)).clone();
        drop(state);
        search.start(Urgency::First);
    }
}

/// A kernel that is dispatched from several places has numbers that change together for each.
fn nearest_first<'p>(points: &'p VecDeque<Point>, to: &[u64]) -> Vec<&'p Point> {
    let mut points = Vec::from_iter(points);
    points.sort_by_cached_key(|point| point.iter().zip(to).filter(|(a, b)| a != b).count());
    points
}

/// The first span of the least loss, among ever narrower ones around the lattice's origin, which is `given`.
fn widest<T>(
    lattice: Lattice,
    mut given: Given,
    specialiser: &Specialiser,
    analyse: impl Fn(&Given) -> (T, Loss),
) -> Option<Span<T>> {
    let _span =
        tracing::debug_span!("span", kernel = specialiser.function().name.as_str()).entered();
    // Buffers and loops mostly end at a power of two.
    let up_to = |n: i64, times: i64| (times << (i64::BITS - n.leading_zeros())) - 1;
    let block = |n: i64, part: i64| {
        let size = ((up_to(n, 1) + 1) / part).max(1);
        (n / size * size, n / size * size + size - 1)
    };
    let widths: [&dyn Fn(i64) -> (i64, i64); 8] = [
        &|n| (1, up_to(n, 16)),
        &|n| (1, up_to(n, 4)),
        &|n| (n / 8, up_to(n, 4)),
        &|n| (1, up_to(n, 2)),
        &|n| (1, up_to(n, 1)),
        &|n| block(n, 2),
        &|n| block(n, 8),
        &|n| block(n, 32),
    ];
    let (mut best, mut least) = (None, Loss::Much);
    for steps in widths.map(|bounds| lattice.steps(bounds)) {
        if least == Loss::Nothing || steps.iter().all(|times| times.start() == times.end()) {
            continue;
        }
        let drifts = lattice.directions().zip(&steps);
        given.drifts =
            drifts.map(|(steps, times)| specialiser.drift(steps, times.clone())).collect();
        let (answer, loss) = analyse(&given);
        tracing::debug!(?steps, ?loss);
        if loss < least {
            (best, least) = (Some((steps, answer)), loss);
        }
    }
    best.map(|(steps, answer)| Span { lattice, steps, answer })
}

fn end_search<T>(state: &Weak<Mutex<State<T>>>, found: Option<Span<T>>) {
    let Some(state) = state.upgrade() else { return };
    let mut state = state.lock();
    let pause = if found.is_some() { 0 } else { (2 * state.pause.1 + 1).min(MAX_PAUSE) };
    (state.search, state.pause) = (None, (pause, pause));
    if let Some(span) = found {
        state.spans.truncate(MAX_SPANS - 1);
        state.spans.push_front(span);
    }
}
