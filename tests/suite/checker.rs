//! The interpreter's verdicts on races and unwritten memory, at every stage and in several orders.

use std::sync::atomic::{AtomicU32, Ordering, Ordering::*, fence};

use trilby::{
    Error, FaultKind, Result,
    bytemuck::{Pod, Zeroable},
    prelude::*,
};
use trilby_interpreter::{Interpreter, Order};
use trilby_ir::Stage;

use crate::harness::assert_error;

#[path = "../../examples/race/scan.rs"]
mod scan;

/// What a dispatch should come to.
#[derive(Clone, Copy, Debug)]
pub enum Verdict<'t> {
    Clean,
    /// A fault of this kind, with all these parts in its text.
    Is(FaultKind, &'t [&'t str]),
}
use Verdict::*;

const READ_WRITE: Verdict = Is(FaultKind::Race, &["read-write race"]);
const WRITE_WRITE: Verdict = Is(FaultKind::Race, &["write-write race"]);
const RACE: Verdict = Is(FaultKind::Race, &["race"]);
const UNINITIALISED: Verdict = Is(FaultKind::Uninitialised, &["uninitialised"]);

pub const ORDERS: [Order; 5] =
    [Order::Forward, Order::Reverse, Order::Shuffled(1), Order::Shuffled(2), Order::Shuffled(3)];

#[track_caller]
pub fn check(expected: Verdict, dispatch: impl Fn(&Accelerator) -> Result<()>) {
    check_in(&ORDERS, expected, dispatch);
}

#[track_caller]
pub fn check_in(orders: &[Order], expected: Verdict, run: impl Fn(&Accelerator) -> Result<()>) {
    for &stage in Stage::ALL {
        for &order in orders {
            let found = run(&Accelerator::with_backend(Interpreter::new(stage).in_order(order)));
            let agrees = match (expected, &found) {
                (Clean, Ok(())) => true,
                (Is(kind, parts), Err(Error::Fault(fault))) => {
                    let text = fault.to_string();
                    fault.kind() == kind && parts.iter().all(|part| text.contains(part))
                }
                _ => false,
            };
            assert!(agrees, "at {stage}, {order:?}: expected {expected:?}, found {found:?}");
        }
    }
}

/// Checks a kernel with this body. `data` and `flags` are 256 zeros each, and `case` counts the
/// verdicts, so that each can have its own variant.
macro_rules! verdicts {
    ($range:expr, $verdicts:expr, |$kc:ident, $case:ident, $data:ident, $flags:ident| $body:block) => {{
        #[kernel]
        #[allow(unused_variables)]
        fn subject($kc: &KernelContext, $case: u32, $data: &mut [u32], $flags: &[AtomicU32]) $body

        for (case, verdict) in (0..).zip($verdicts) {
            println!("case {case}");
            $crate::checker::check(verdict, |a| {
                let (mut data, mut flags) = (a.zeros(256)?, a.zeros(256)?);
                a.dispatch_kernel($range, subject::with(case, &mut data, &mut flags))
            });
        }
    }};
}
pub(crate) use verdicts;

#[test]
fn shared_reads_and_own_updates_are_clean_and_a_shift_in_place_is_not() {
    let shift = Is(FaultKind::Race, &["read-write race on `data[", "of kernel `subject`"]);
    verdicts!(NDRange::new(8), [Clean, shift], |kc, case, data, flags| {
        let i = kc.global_id().x + 1;
        data[i] += data[if case == 0 { 0 } else { i - 1 }];
    });
}

#[test]
fn writes_to_one_element_race_unless_they_agree() {
    let in_buffer = Is(FaultKind::Race, &["write-write race on `data[5]`"]);
    let in_group = Is(FaultKind::Race, &["write-write race on `slots[1][2]`"]);
    let verdicts = [in_buffer, in_group, Clean, Clean];
    verdicts!(NDRange::groups(2, 4), verdicts, |kc, case, data, flags| {
        let (slots, i) = (kc.shared::<[[u32; 3]; 2]>(), kc.global_id().x);
        let value = if case < 2 { i as u32 } else { 1 };
        if case.is_multiple_of(2) {
            data[5] = value;
        } else {
            slots[1][2] = value;
            kc.barrier();
            data[i] = slots[1][2];
        }
    });
}

#[test]
fn writes_that_agree_hide_nothing_else() {
    let verdicts = [READ_WRITE, READ_WRITE, WRITE_WRITE, WRITE_WRITE, Clean];
    verdicts!(NDRange::groups(1, 6), verdicts, |kc, case, data, flags| {
        let odd_one = kc.local_id().x == 3;
        match case {
            0 if odd_one => data[1] = data[0],
            2 if odd_one => data[0] = 2,
            _ => {}
        }
        data[0] = 1;
        if case == 4 {
            kc.barrier();
        }
        match case {
            1 if odd_one => data[1] = data[0],
            3 | 4 if odd_one => data[0] = 2,
            _ => {}
        }
    });
}

#[test]
fn a_leader_needs_a_barrier_and_a_warp_operation_is_none() {
    let race = Is(FaultKind::Race, &["read-write race on `slots[", "kc.barrier()"]);
    verdicts!(NDRange::groups(2, 32), [Clean, race, race], |kc, case, data, flags| {
        let slots = kc.shared::<[u32; 32]>();
        slots[kc.local_id().x] = 1;
        match case {
            0 => kc.barrier(),
            1 => _ = kc.ballot(true),
            _ => {}
        }
        if kc.local_id().x == 0 {
            // The division faults on what has not been written yet, which must not hide the race.
            data[kc.group_id().x] = slots.iter().map(|slot| 1 / *slot).sum();
        }
    });
}

#[test]
fn a_barrier_orders_only_its_own_group() {
    verdicts!(NDRange::groups(2, 4), [Clean, READ_WRITE], |kc, case, data, flags| {
        let i = kc.global_id().x;
        data[i] = 1;
        kc.barrier();
        data[8 + i] = data[i ^ if case == 0 { 1 } else { 4 }];
    });
}

#[test]
fn no_reader_is_forgotten() {
    verdicts!(NDRange::groups(3, 4), [READ_WRITE; 3], |kc, case, data, flags| {
        let i = kc.global_id().x;
        data[1 + i] = data[0];
        kc.barrier();
        if i == 4 * case as usize {
            data[0] = 1;
        }
    });
    verdicts!(NDRange::groups(1, 4), [READ_WRITE; 4], |kc, case, data, flags| {
        let i = kc.local_id().x;
        data[1 + i] = data[0];
        if i == case as usize {
            data[0] = 1;
        }
    });
}

#[test]
fn a_plain_access_races_with_an_atomic_one() {
    let mixed = Is(FaultKind::Race, &["race on `count`", "atomically"]);
    verdicts!(NDRange::groups(2, 8), [Clean, mixed, mixed, mixed], |kc, case, data, flags| {
        let (count, spare) = (kc.shared::<AtomicU32>(), kc.shared::<AtomicU32>());
        let lane = kc.local_id().x;
        if lane == 2 {
            count.store(0, Relaxed);
            spare.store(0, Relaxed);
        }
        kc.barrier();
        match case {
            0 | 1 => _ = count.fetch_add(1, Relaxed),
            2 => data[kc.global_id().x] = count.load(Relaxed),
            _ => count.store(0, Relaxed),
        }
        if case == 0 {
            kc.barrier();
        }
        if lane == 5 {
            // This is a plain load and a plain store of each.
            std::mem::swap(count, spare);
        }
        kc.barrier();
        data[kc.global_id().x] = count.load(Relaxed) + spare.load(Relaxed);
    });
}

/// The first to take a ticket publishes, and the others wait for that.
#[kernel]
fn publish(orderings: [Ordering; 2], fences: [bool; 2], flags: &[AtomicU32], data: &mut [u32]) {
    let ticket = flags[0].fetch_add(1, Relaxed) as usize;
    if ticket == 0 {
        data[0] = 7;
        if fences[0] {
            fence(Release);
        }
        flags[1].store(1, orderings[0]);
    } else {
        while flags[1].load(orderings[1]) == 0 {}
        if fences[1] {
            fence(Acquire);
        }
        data[ticket] = data[0];
    }
}

#[test]
fn publishing_takes_a_release_and_an_acquire() {
    for (orderings, fences, verdict) in [
        ([Release, Acquire], [false, false], Clean),
        ([SeqCst, SeqCst], [false, false], Clean),
        ([Relaxed, Relaxed], [true, true], Clean),
        ([Release, Relaxed], [false, true], Clean),
        ([Relaxed, Acquire], [true, false], Clean),
        ([Relaxed, Relaxed], [false, false], READ_WRITE),
        ([Release, Relaxed], [true, false], READ_WRITE),
        ([Relaxed, Acquire], [false, true], READ_WRITE),
    ] {
        check(verdict, |a| {
            let (mut flags, mut data) = (a.zeros(2)?, a.zeros(3)?);
            a.dispatch_kernel(
                NDRange::new(3),
                publish::with(orderings, fences, &mut flags, &mut data),
            )
        });
    }
}

#[test]
fn an_update_continues_a_release_sequence_and_a_store_ends_it() {
    verdicts!(NDRange::new(3), [Clean, READ_WRITE, READ_WRITE], |kc, case, data, flags| {
        let ticket = flags[0].fetch_add(1, Relaxed);
        while flags[1].load(Relaxed) != ticket {}
        match (ticket, case) {
            (0, _) => {
                data[0] = 7;
                flags[1].store(1, Release);
                // A release covers only what came before it.
                data[1] = 8;
            }
            (1, 1) => flags[1].store(2, Relaxed),
            (1, _) => _ = flags[1].fetch_add(1, Relaxed),
            _ => data[2] = flags[1].load(Acquire) + data[case as usize / 2],
        }
    });
}

#[test]
fn the_last_group_may_read_what_all_wrote_before_their_barriers() {
    verdicts!(NDRange::groups(6, 8), [Clean, RACE, RACE], |kc, case, data, flags| {
        let (is_last, lane) = (kc.shared::<bool>(), kc.local_id().x);
        data[kc.global_id().x] = data[100] + 1;
        if case != 1 {
            kc.barrier();
        }
        if lane == 0 {
            *is_last = flags[0].fetch_add(1, if case == 2 { Release } else { AcqRel }) == 5;
        }
        kc.barrier();
        if *is_last {
            data[50 + lane] = (0..6).map(|group| data[8 * group + lane]).sum();
            data[100] = 1;
        }
    });
}

#[test]
fn a_lock_protects_only_those_who_take_it() {
    verdicts!(NDRange::new(12), [Clean, READ_WRITE], |kc, case, data, flags| {
        let i = kc.global_id().x;
        if case == 1 && i == 5 {
            data[1] = data[0];
            return;
        }
        while flags[0].compare_exchange(0, 1, Acquire, Relaxed).is_err() {}
        data[0] += 1;
        flags[0].store(0, Release);
    });
}

#[test]
fn a_compare_exchange_has_the_ordering_of_its_outcome() {
    const VERDICTS: [Verdict; 8] = [RACE, Clean, Clean, RACE, RACE, Clean, RACE, Clean];
    #[kernel]
    fn hand_over(kc: &KernelContext, case: usize, data: &mut [u32], flag: &[AtomicU32]) {
        if kc.local_id().x == 0 {
            data[0] = 1;
            return flag[0].store(1, Release);
        }
        while flag[0].load(Relaxed) == 0 {}
        _ = match case {
            0 => flag[0].compare_exchange(9, 2, Acquire, Relaxed),
            1 => flag[0].compare_exchange(9, 2, Relaxed, Acquire),
            2 => flag[0].compare_exchange(1, 2, Acquire, Relaxed),
            3 => flag[0].compare_exchange(1, 2, Release, Acquire),
            4 => flag[0].compare_exchange_weak(9, 2, SeqCst, Relaxed),
            5 => flag[0].compare_exchange_weak(9, 2, Release, SeqCst),
            6 => flag[0].fetch_update(AcqRel, Relaxed, |_| None),
            _ => flag[0].fetch_update(Relaxed, Acquire, |_| None),
        };
        data[1] = data[0];
    }
    for (case, verdict) in VERDICTS.into_iter().enumerate() {
        check(verdict, |a| {
            let (mut data, mut flag) = (a.zeros(2)?, a.zeros(1)?);
            a.dispatch_kernel(NDRange::groups(1, 2), hand_over::with(case, &mut data, &mut flag))
        });
    }
}

#[test]
fn a_group_must_not_end_with_a_copy_in_flight() {
    use trilby::{f16, matrix::*};

    /// The first warp fills so many stages, and the second waits for so many.
    #[kernel]
    fn fetch(kc: &KernelContext, from: &[f16], filled: usize, awaited: usize) {
        let tiles = kc.shared::<[Tile<f16, 8, 64>; 2]>();
        let mut ring = Pipeline::new(kc, kc.shared::<Signals<2>>(), 1);
        if kc.local_id().x < 32 {
            for _ in 0..filled {
                let stage = ring.acquire(kc);
                ring.copy(kc, &mut tiles[stage], Matrix::<f16>::new(from, [8, 64]), [0, 0]);
                ring.commit(kc);
            }
        } else {
            for _ in 0..awaited {
                ring.wait(kc);
                ring.release(kc);
            }
        }
    }
    let in_flight = Is(FaultKind::Race, &["ends while a copy to `tiles[", "still in flight"]);
    for (filled, awaited, verdict) in [(3, 3, Clean), (1, 0, in_flight), (3, 2, in_flight)] {
        check_in(&ORDERS[..3], verdict, |a| {
            a.dispatch_kernel(NDRange::groups(2, 64), fetch::with(&a.zeros(512)?, filled, awaited))
        });
    }
}

#[test]
fn neighbouring_bytes_and_fields_do_not_race() {
    #[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
    #[bytemuck(crate = "trilby::bytemuck")]
    #[repr(C)]
    struct Pixel {
        depth: u32,
        colour: [u8; 4],
    }
    #[kernel]
    fn paint(kc: &KernelContext, whole: bool, pixels: &mut [Pixel]) {
        let i = kc.global_id().x;
        match i {
            0..4 => pixels[1].colour[i] += 1,
            4 => pixels[1].depth += 1,
            _ => pixels[whole as usize] = Pixel { depth: 0, colour: [9; 4] },
        }
    }
    for (whole, verdict) in [(false, Clean), (true, Is(FaultKind::Race, &["`pixels[1]."]))] {
        check(verdict, |a| {
            a.dispatch_kernel(NDRange::new(6), paint::with(whole, &mut a.zeros(2)?))
        });
    }
}

#[test]
fn a_skipped_write_leaves_group_memory_uninitialised() {
    #[kernel]
    fn gap(
        kc: &KernelContext,
        #[shared] _pad: &mut [u8],
        #[shared] slots: &mut [u64],
        out: &mut [u64],
    ) {
        let lane = kc.local_id().x;
        if lane != 2 {
            slots[lane] = 0;
        }
        kc.barrier();
        out[lane] = slots[(lane + 1) % 4];
    }
    let verdict = Is(FaultKind::Uninitialised, &["uninitialised", "(1, 0, 0) reads `slots[2]`"]);
    check(verdict, |a| a.dispatch_kernel(NDRange::groups(1, 4), gap::with(3, 4, &mut a.zeros(4)?)));
}

#[test]
fn an_atomic_in_group_memory_must_be_zeroed_before_a_barrier() {
    let verdicts = [Clean, Clean, UNINITIALISED, UNINITIALISED];
    verdicts!(NDRange::groups(2, 8), verdicts, |kc, case, data, flags| {
        let count = kc.shared::<AtomicU32>();
        if case == 1 || (case != 3 && kc.local_id().x == 0) {
            count.store(0, Relaxed);
        }
        if case == 0 {
            kc.barrier();
        }
        count.fetch_add(1, Relaxed);
        kc.barrier();
        data[kc.global_id().x] = count.load(Relaxed);
    });
}

#[test]
fn padding_and_absent_variants_need_no_writing() {
    verdicts!(NDRange::groups(1, 2), [Clean], |kc, case, data, flags| {
        let (padded, optional) = (kc.shared::<[(u8, u64); 2]>(), kc.shared::<[Option<u32>; 2]>());
        let lane = kc.local_id().x;
        (padded[lane].0, padded[lane].1) = (1, 2);
        optional[lane] = if lane == 0 { None } else { Some(3) };
        kc.barrier();
        let (pair, option) = (padded[1 - lane], optional[1 - lane]);
        data[lane] = pair.0 as u32 + pair.1 as u32 + option.unwrap_or(0);
    });
}

#[test]
fn an_overrun_inside_a_buffer_is_out_of_bounds() {
    #[kernel]
    unsafe fn overrun(checked: bool, at: usize, rows: &mut [[u32; 4]]) {
        // SAFETY: it is not safe, but only the interpreter runs it.
        *(if checked { &mut rows[0][at] } else { unsafe { rows[0].get_unchecked_mut(at) } }) = 1;
    }
    for checked in [true, false] {
        check(Is(FaultKind::OutOfBounds, &["the length is 4 but the index is 5"]), |a| {
            let mut rows = a.zeros(2)?;
            // SAFETY: the interpreter checks every access.
            a.dispatch_kernel(NDRange::new(1), unsafe { overrun::with(checked, 5, &mut rows) })
        });
    }
}

#[test]
fn a_report_shows_both_places_and_the_calls_to_them() {
    const FIRST: u32 = line!() + 3;
    #[device]
    fn put(slot: &mut u32, value: u32) {
        *slot = value;
    }
    #[kernel]
    fn clash(kc: &KernelContext, data: &mut [u32]) {
        if kc.global_id().y == 0 {
            put(&mut data[3], 1);
        } else {
            put(&mut data[3], 2);
        }
    }
    let [store, first, second] = [0, 5, 7].map(|line| format!("{}:{}:", file!(), FIRST + line));
    let parts =
        [&store, &first, &second, "*slot = value;", "^", "(0, 0, 0) writes", "(0, 1, 0) writes"];
    check(Is(FaultKind::Race, &parts), |a| {
        a.dispatch_kernel(NDRange::new([1, 2]), clash::with(&mut a.zeros(4)?))
    });
}

#[test]
fn the_guide_shows_what_its_example_prints() -> Result<()> {
    let printed = scan::outcomes(&Accelerator::new(Backend::Interpreter)?)?;
    let printed = printed.replace("tests/suite/../../", "");
    assert!(include_str!("../../docs/checking.md").contains(&printed), "it lacks:\n{printed}");
    Ok(())
}

/// Random accesses between barriers, against a comparison of every pair of them.
#[test]
fn verdicts_agree_with_the_definition() {
    const GROUP: usize = 3;
    const PHASES: usize = 3;
    /// 0 for nothing, 1 to read or the value to write; and the element.
    type Step = [u8; 2];
    #[kernel]
    fn play<const SYNCHRONISES: bool>(
        kc: &KernelContext,
        scripts: &[[[Step; 2]; PHASES]],
        flags: &[AtomicU32],
        data: &mut [u8],
    ) {
        let i = kc.global_id().x;
        for steps in scripts[i] {
            for [action, element] in steps {
                match action {
                    0 => {}
                    1 => data[2 + i] = data[element as usize],
                    value => data[element as usize] = value,
                }
                if SYNCHRONISES {
                    flags[i].fetch_add(1, AcqRel);
                }
            }
            kc.barrier();
        }
    }
    let mut random = fastrand::Rng::with_seed(0);
    let interpreters = ORDERS.map(|order| Interpreter::new(Stage::Ssa).in_order(order));
    let accelerators = interpreters.map(Accelerator::with_backend);
    let mut races = 0;
    for trial in 0..600 {
        let (items, rarity) = (GROUP * random.usize(1..=3), random.u8(2..12));
        let mut step = || match random.u8(..rarity) {
            0 => [[1, 1, 2, 2, 2, 3][random.usize(..6)], random.u8(..2)],
            _ => [0, 0],
        };
        let scripts: Vec<_> = (0..items).map(|_| [(); PHASES].map(|()| [step(), step()])).collect();
        let accesses = (0..items).flat_map(|item| {
            let steps = scripts[item].as_flattened().iter().enumerate();
            steps.filter(|(_, step)| step[0] != 0).map(move |(n, &step)| (item, n / 2, step))
        });
        let is_racy = accesses.clone().any(|(a, a_phase, [a_action, a_element])| {
            accesses.clone().any(|(b, b_phase, [b_action, b_element])| {
                let unordered = a != b && (a / GROUP != b / GROUP || a_phase == b_phase);
                unordered && a_element == b_element && a_action != b_action
            })
        });
        races += u32::from(is_racy);
        for a in &accelerators {
            let (scripts_there, range) = (a.buffer(&scripts).unwrap(), NDRange::new(items));
            let (mut flags, mut data) = (a.zeros(items).unwrap(), a.zeros(2 + items).unwrap());
            let call = match trial % 2 {
                0 => play::with::<false>(&scripts_there, &mut flags, &mut data),
                _ => play::with::<true>(&scripts_there, &mut flags, &mut data),
            };
            let found = a.dispatch_kernel(range.local(GROUP), call);
            assert_eq!(found.is_err(), is_racy, "{scripts:?}: {found:?}");
        }
    }
    assert!((100..500).contains(&races), "both verdicts are common, not {races} races");
}

#[test]
fn what_was_printed_arrives_with_the_race() -> Result<()> {
    #[kernel]
    fn talk(kc: &KernelContext, data: &mut [usize]) {
        let i = kc.global_id().x;
        println!("I am {i}");
        data[0] = i;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let builder = Accelerator::builder().writer(file.reopen().unwrap());
    let a = builder.backend(Backend::Interpreter).build()?;
    assert_error(a.dispatch_kernel(NDRange::new(2), talk::with(&mut a.zeros(1)?)), &["race"]);
    assert_eq!(std::fs::read_to_string(file).unwrap(), "I am 0\nI am 1\n");
    Ok(())
}
