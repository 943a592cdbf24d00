//! Lets idle threads of rayon's current pool help with a dispatch.
//!
//! The caller may hold locks that the pool's other jobs want, and the pool's threads may all be waiting
//! for the caller. So the caller works too, never takes a job from the pool, and waits only for the
//! helpers that have begun. An invitation that comes too late serves the thread's next dispatch, or none.

use std::{
    cell::Cell,
    ops::Range,
    sync::{
        Arc, Condvar, MutexGuard,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use rayon::{ThreadPool, ThreadPoolBuilder};
use trilby_runtime::{
    Mutex,
    fork::{self, Epoch, PerEpoch},
};

/// How many helpers each thread invites, so that no one thread pays for waking them all.
const FAN_OUT: usize = 2;
/// How long the caller looks for the last helper to end before it sleeps, which costs about as much.
const SPIN: Duration = Duration::from_micros(50);

type Help<'a> = dyn Fn(usize) + Sync + 'a;

/// Where one thread offers its work.
#[derive(Default)]
struct Board {
    offer: Mutex<Offer>,
    /// The helpers that are at work. It changes only under the lock.
    working: AtomicUsize,
    all_left: Condvar,
    epoch: Epoch,
}

#[derive(Default)]
struct Offer {
    help: Option<&'static Help<'static>>,
    /// The seats that no helper has taken.
    seats: Range<usize>,
    /// The invitations that the pool has yet to run. Counting them keeps a busy pool's queue short.
    invited: usize,
    is_caller_asleep: bool,
}

thread_local! {
    static BOARD: Cell<Option<Arc<Board>>> = const { Cell::new(None) };
}

/// How many threads a dispatch from this one may use, itself included.
pub(crate) fn thread_count() -> usize {
    match own_pool() {
        None => rayon::current_num_threads(),
        Some(pool) => pool.as_ref().map_or(1, ThreadPool::current_num_threads),
    }
}

/// Whether this thread belongs to one of rayon's pools.
pub fn is_pool_thread() -> bool {
    rayon::current_thread_index().is_some()
}

/// Runs `work`, while helpers may call `help`, each with another of the seats `1..count`.
pub(crate) fn beside(count: usize, help: &Help<'_>, work: impl FnOnce()) {
    if count <= 1 {
        return work();
    }
    // A dispatch may come from another thread-local's destructor.
    let kept = BOARD.try_with(Cell::take).ok().flatten();
    let board = kept.filter(|board| !board.epoch.is_past()).unwrap_or_default();
    let open = Open(&board);
    let mut offer = board.offer.lock();
    // SAFETY: only the lifetime changes. Dropping `open` withdraws the reference, and waits for each
    // helper that has taken it.
    offer.help = Some(unsafe { std::mem::transmute::<&Help<'_>, &'static Help<'static>>(help) });
    offer.seats = 1..count;
    board.invite(offer);
    work();
    drop(open);
    _ = BOARD.try_with(|kept| kept.set(Some(board)));
}

impl Board {
    fn invite(self: &Arc<Self>, mut offer: MutexGuard<'_, Offer>) {
        let count = offer.seats.len().saturating_sub(offer.invited).min(FAN_OUT);
        offer.invited += count;
        drop(offer);
        for board in (0..count).map(|_| self.clone()) {
            match own_pool() {
                Some(pool) => pool.iter().for_each(|pool| {
                    let board = board.clone();
                    pool.spawn(move || board.answer());
                }),
                None => rayon::spawn(move || board.answer()),
            }
        }
    }

    /// If the help panics, rayon ends the process, so the caller is never left waiting.
    fn answer(self: Arc<Self>) {
        let mut offer = self.offer.lock();
        offer.invited -= 1;
        let (Some(help), Some(seat)) = (offer.help, offer.seats.next()) else { return };
        self.working.fetch_add(1, Ordering::Relaxed);
        self.invite(offer);
        help(seat);
        let offer = self.offer.lock();
        if self.working.fetch_sub(1, Ordering::Release) == 1 && offer.is_caller_asleep {
            drop(offer);
            self.all_left.notify_one();
        }
    }
}

/// An offer that stands.
struct Open<'b>(&'b Board);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Board { offer, working, all_left, .. } = self.0;
        offer.lock().help = None;
        let (is_helped, start) = (|| working.load(Ordering::Acquire) > 0, Instant::now());
        while is_helped() {
            if start.elapsed() < SPIN {
                thread::yield_now();
                continue;
            }
            let mut offer = offer.lock();
            offer.is_caller_asleep = true;
            let woken = all_left.wait_while(offer, |_| is_helped());
            woken.unwrap_or_else(|poisoned| poisoned.into_inner()).is_caller_asleep = false;
        }
    }
}

/// The pool that takes the place of rayon's current one, if a fork has left that without threads.
fn own_pool() -> Option<&'static Option<ThreadPool>> {
    static POOL: PerEpoch<Option<ThreadPool>> = PerEpoch::new();
    let is_lost = !Epoch::default().is_first() && (fork::has_survived() || !is_pool_thread());
    is_lost.then(|| POOL.get(|| ThreadPoolBuilder::new().build().ok()))
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    fn pool(threads: usize) -> ThreadPool {
        ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn an_idle_pool_fills_every_seat_with_a_thread_of_its_own() {
        let pool = pool(9);
        for _ in 0..20 {
            let (all, seated) = (Barrier::new(9), Mutex::new(Vec::new()));
            let sit = |seat| {
                seated.lock().push((seat, pool.current_thread_index().is_some()));
                all.wait();
            };
            pool.install(|| beside(thread_count(), &sit, || sit(0)));
            seated.lock().sort_unstable();
            assert_eq!(*seated.lock(), Vec::from_iter((0..9).map(|seat| (seat, true))));
        }
    }

    #[test]
    fn invitations_do_not_pile_up_in_a_busy_pool() {
        let (pool, (started, has_started), (_keep, kept)) =
            (pool(2), mpsc::channel(), mpsc::channel::<()>());
        pool.spawn(move || _ = (started.send(()), kept.recv()));
        has_started.recv().unwrap();
        let owners = pool.install(|| {
            (0..1000).for_each(|_| beside(2, &|_| unreachable!("no thread is idle"), || ()));
            Arc::strong_count(&BOARD.take().unwrap())
        });
        assert_eq!(owners, 2);
    }
}
