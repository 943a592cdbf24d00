//! Atomics in buffers and in group memory, and group memory that the dispatch sizes.

use std::{
    hint::spin_loop,
    sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::*, fence},
};

use trilby::{AtomicF32, AtomicF64, FaultKind, prelude::*};

use crate::harness::{assert_error, everywhere, fault, in_groups, output};

crate::harness::internal!("atomics.rs");

#[test]
fn no_update_is_lost() {
    #[kernel]
    fn update(
        kc: &KernelContext,
        wide: &[AtomicU64],
        signed: &[AtomicI32],
        single: &[AtomicF32],
        double: &[AtomicF64],
    ) {
        let i = kc.global_id().x;
        wide[0].fetch_add(1 << 33, Relaxed);
        wide[1].fetch_or(1 << (i % 64), Release);
        wide[2].fetch_xor(i as u64 + 1, AcqRel);
        wide[3].fetch_max(u64::MAX - i as u64, SeqCst);
        _ = wide[4].fetch_update(Relaxed, Relaxed, |old| Some(old + 3));
        let mut seen = 0;
        while let Err(now) = wide[5].compare_exchange_weak(seen, seen + 2, Release, Relaxed) {
            seen = now;
        }
        signed[0].fetch_min(5 - i as i32, Acquire);
        signed[1].fetch_sub(2, Relaxed);
        signed[2].fetch_and(!(1 << (i % 8)), Relaxed);
        if signed[3].swap(1, SeqCst) == 0
            && signed[4].compare_exchange(0, 7, AcqRel, Acquire) == Ok(0)
        {
            signed[5].store(signed[4].load(SeqCst) + 1, Release);
        }
        single[0].fetch_add(0.5, Relaxed);
        double[0].fetch_sub(0.25, Relaxed);
    }
    everywhere(|a| {
        let (mut wide, mut signed, mut single, mut double) =
            (a.zeros(6)?, a.buffer(&[0, 0, -1, 0, 0, 0])?, a.zeros(1)?, a.zeros(1)?);
        a.dispatch_kernel(
            NDRange::new(1000),
            update::with(&mut wide, &mut signed, &mut single, &mut double),
        )?;
        assert_eq!(wide.to_vec()?, [1000 << 33, u64::MAX, 1000, u64::MAX, 3000, 2000]);
        assert_eq!(
            (signed.to_vec()?, single.get(0)?, double.get(0)?),
            (vec![-994, -2000, -256, 1, 7, 8], 500.0, -250.0)
        );
        Ok(())
    });
}

#[test]
fn the_dispatch_sizes_group_memory() {
    #[kernel]
    fn histogram(
        kc: &KernelContext,
        #[shared] pad: &mut [u8],
        #[shared] bins: &[AtomicU32],
        totals: &[AtomicU32],
    ) {
        let (lane, own) = (kc.local_id().x, kc.shared::<[usize; 64]>());
        own[lane] = kc.global_id().x;
        if lane == 0 {
            pad[pad.len() - 1] = 1;
            bins.iter().for_each(|bin| bin.store(0, Relaxed));
        }
        kc.barrier();
        bins[own[63 - lane] % bins.len()].fetch_add(pad[pad.len() - 1] as u32, Relaxed);
        kc.barrier();
        if let Some(bin) = bins.get(lane) {
            totals[lane].fetch_add(bin.load(Relaxed), Relaxed);
        }
    }
    in_groups(|a| {
        let run = |pad, bins| {
            output(a, bins, |totals| {
                a.dispatch_kernel(NDRange::groups(3, 64), histogram::with(pad, bins, totals))
            })
        };
        assert_eq!((run(3, 4)?, run(60_001, 4)?), (vec![48; 4], vec![48; 4]));
        assert!(a.stats().compiles <= 2, "more than the general code and one variant");
        assert_eq!(run(7, 5)?, [39, 39, 38, 38, 38]);
        assert_error(run(usize::MAX, 1), &["group memory"]);
        Ok(())
    });
}

/// Each group takes a ticket, waits for the one before it, and passes on a running sum.
#[kernel]
fn relay(kc: &KernelContext, flags: &[AtomicU32], steps: &[u32], sums: &mut [u32]) {
    if kc.local_id().x == 0 {
        let ticket = flags[0].fetch_add(1, Relaxed) as usize;
        while flags[1].load(Relaxed) != ticket as u32 {
            spin_loop();
        }
        fence(Acquire);
        sums[ticket + 1] = sums[ticket] + steps[ticket];
        flags[1].store(ticket as u32 + 1, Release);
    }
}

#[test]
fn groups_wait_for_earlier_tickets_until_one_faults() {
    everywhere(|a| {
        let (range, steps) = (NDRange::groups(40, 2), a.buffer(&[2; 40])?);
        let sums = output(a, 41, |sums| {
            a.dispatch_kernel(range, relay::with(&mut a.zeros(2)?, &steps, sums))
        })?;
        assert_eq!(sums, (0..41).map(|n| 2 * n).collect::<Vec<_>>());
        let short = a.dispatch_kernel(
            range,
            relay::with(&mut a.zeros(2)?, steps.slice(..7), &mut a.zeros(41)?),
        );
        assert_eq!(fault(a, short).kind(), FaultKind::OutOfBounds);
        Ok(())
    });
}

#[test]
fn every_row_runs_even_if_the_kernel_never_asks_for_it() {
    #[kernel]
    fn columns(kc: &KernelContext, counts: &[AtomicU32]) {
        counts[kc.global_id().x].fetch_add(1, Relaxed);
    }
    everywhere(|a| {
        for range in [NDRange::new([3, 5, 7]), NDRange::new([3, 5, 7]).local([2, 2, 2])] {
            assert_eq!(
                output(a, 3, |counts| a.dispatch_kernel(range, columns::with(counts)))?,
                [35; 3]
            );
        }
        Ok(())
    });
}

#[test]
fn a_buffer_may_be_only_loaded_from() {
    #[kernel]
    fn peek(flags: &[AtomicU32], out: &mut [u32]) {
        out[0] = flags[0].load(Relaxed) + flags[1].load(Acquire);
    }
    everywhere(|a| {
        let (mut flags, mut out) = (a.buffer(&[4, 5])?, a.zeros(1)?);
        a.dispatch_kernel(NDRange::new(1), peek::with(&mut flags, &mut out))?;
        assert_eq!(out.get(0)?, 9);
        Ok(())
    });
}

#[test]
fn a_float_add_keeps_subnormals() {
    #[kernel]
    fn add(kc: &KernelContext, sums: &[AtomicF32], addends: &[f32], before: &mut [f32]) {
        let i = kc.global_id().x;
        before[i] = if i.is_multiple_of(2) {
            sums[i].fetch_add(addends[i], Relaxed)
        } else {
            sums[i].fetch_sub(-addends[i], AcqRel)
        };
        sums[before.len()].fetch_add(f32::from_bits(3), Relaxed);
    }
    // Around the subnormals, and around the least addend that is left to the GPU's instruction.
    let sizes =
        [0, 1, 0x7f_ffff, 0x80_0000, 0x80_0001, 25 << 23, (26 << 23) - 1, 26 << 23, 127 << 23];
    let numbers = Vec::from_iter(sizes.into_iter().map(f32::from_bits).flat_map(|x| [x, -x]));
    let pairs = numbers.iter().flat_map(|&a| numbers.iter().flat_map(move |&b| [(a, b); 2]));
    let (starts, addends): (Vec<f32>, Vec<f32>) = pairs.unzip();
    let bits = |numbers: &[f32]| Vec::from_iter(numbers.iter().map(|x| x.to_bits()));
    let mut expected = Vec::from_iter(starts.iter().zip(&addends).map(|(a, b)| (a + b).to_bits()));
    expected.push(3 * starts.len() as u32);
    everywhere(|a| {
        let (mut sums, addends) = (a.buffer(&[&starts[..], &[0.0]].concat())?, a.buffer(&addends)?);
        let before = output(a, starts.len(), |before| {
            a.dispatch_kernel(NDRange::new(starts.len()), add::with(&mut sums, &addends, before))
        })?;
        assert_eq!((bits(sums.read()?), bits(&before)), (expected.clone(), bits(&starts)));
        Ok(())
    });
}

macro_rules! float_extremes {
    ($($test:ident: $atomic:ident $ty:ident;)*) => {$(
        #[test]
        fn $test() {
            use std::sync::atomic::Ordering::{AcqRel, Relaxed};

            #[kernel]
            fn update(kc: &KernelContext, values: &[$ty], cells: &[trilby::$atomic]) {
                let value = values[kc.global_id().x];
                cells[0].fetch_min(value, Relaxed);
                cells[1].fetch_max(value, AcqRel);
                cells[2].fetch_min(value.abs().min(0.0).copysign(value), Relaxed);
                let _ = cells[3].fetch_update(Relaxed, Relaxed, |count| Some(count + 1.0));
                let _ = cells[4].compare_exchange(0.0, 5.0, Relaxed, Relaxed);
                if cells[5].compare_exchange_weak($ty::NAN, 1.0, Relaxed, Relaxed).is_ok() {
                    cells[6].fetch_add(1.0, Relaxed);
                }
            }
            let values = Vec::from_iter((0..300).map(|n| if n % 7 == 0 { $ty::NAN } else { (n * 37 % 300 - 100) as $ty }));
            everywhere(|a| {
                let mut cells = a.buffer(&[$ty::NAN, -1.0, 0.0, 0.0, -0.0, $ty::NAN, 0.0])?;
                a.dispatch_kernel(NDRange::new(300), update::with(&a.buffer(&values)?, &mut cells))?;
                let [least, most] = [$ty::min, $ty::max].map(|pick| values.iter().copied().fold($ty::NAN, pick));
                assert_eq!(format!("{:?}", cells.to_vec()?), format!("{:?}", [least, most, -0.0, 300.0, -0.0, 1.0, 1.0]));
                Ok(())
            });
        }
    )*};
}
float_extremes! {
    single_floats_take_extremes_and_exchanges: AtomicF32 f32;
    double_floats_take_extremes_and_exchanges: AtomicF64 f64;
}
