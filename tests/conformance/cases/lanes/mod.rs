//! Work-items that share SIMD lanes compute, and fault, as they do alone.

use std::sync::atomic::{
    AtomicU32,
    Ordering::{Acquire, Relaxed, Release},
};

use trilby::{FaultKind, prelude::*};

use crate::harness::{everywhere, fault, in_groups, output};

crate::harness::internal!("lanes.rs");

#[test]
fn a_lane_that_is_masked_off_does_not_load_store_or_divide() {
    #[kernel]
    fn guarded(kc: &KernelContext, divisors: &[i32], short: &[i32], out: &mut [i32]) {
        let i = kc.global_id().x;
        if divisors[i] != 0 && divisors[i] != -1 {
            out[i] = i32::MIN / divisors[i] + (i as i64 % divisors[i] as i64) as i32;
        }
        if i >= 3 && i - 3 < short.len() {
            out[i] += short[i - 3] + short[divisors[i].unsigned_abs() as usize];
        }
    }
    everywhere(|a| {
        for n in [13, 70] {
            let divisors: Vec<i32> =
                (0..n).map(|i| if i < 3 { 1 << 30 } else { i % 5 - 2 }).collect();
            let (short, mut out) =
                (a.buffer(&[10, 20, 30, 40])?, a.buffer(&vec![7; n as usize + 9])?);
            let stored = a.buffer(&divisors)?;
            let call = guarded::with(&stored, &short, out.slice_mut(..n as usize));
            a.dispatch_kernel(NDRange::new(n as usize), call)?;
            let expected = (0..n + 9).map(|i| {
                let divisor = divisors.get(i as usize).copied().unwrap_or(0);
                let own =
                    i32::MIN.checked_div(divisor).map_or(7, |quotient| quotient + i % divisor);
                own + if (3..7).contains(&i) { 10 * (i - 2) + 10 * (divisor.abs() + 1) } else { 0 }
            });
            assert_eq!(out.to_vec()?, Vec::from_iter(expected));
        }
        Ok(())
    });
}

#[test]
fn a_fault_names_its_own_lane_and_values() {
    #[kernel]
    fn look_up(kc: &KernelContext, keys: &[u32], table: &[u32]) {
        let id = kc.global_id();
        let key = keys[id.y * 10 + id.x] + kc.local_id().z as u32;
        for round in 0..key % 4 {
            assert!(key != 7 || round < 2, "key {key} in round {round} of {:?}", (id.x, id.y));
        }
        assert_eq!(table[key as usize], 0);
    }
    everywhere(|a| {
        let cases = [
            (7, FaultKind::Panic, "key 7 in round 2 of (8, 4)"),
            (9, FaultKind::OutOfBounds, "is 9"),
        ];
        for (key, kind, text) in cases {
            let keys =
                a.buffer(&Vec::from_iter((0..60).map(|i| if i == 48 { key } else { i % 6 })))?;
            let range = NDRange::new([10, 6]).local([5, 3]);
            let fault = fault(a, a.dispatch_kernel(range, look_up::with(&keys, &a.zeros(8)?)));
            assert_eq!((fault.kind(), fault.work_item()), (kind, [8, 4, 0]));
            assert!(fault.to_string().contains(text), "{fault}");
        }
        Ok(())
    });
}

#[kernel]
fn in_turn(kc: &KernelContext, lock: &[AtomicU32], total: &mut [u32]) {
    let ticket = lock[0].fetch_add(1, Relaxed);
    while lock[1].load(Acquire) != ticket {}
    total[0] += kc.global_id().x as u32;
    lock[1].store(ticket + 1, Release);
}

#[test]
fn a_work_item_may_wait_for_its_neighbour() {
    in_groups(|a| {
        let run = |total: &mut Buffer<u32>| {
            a.dispatch_kernel(NDRange::new(40), in_turn::with(&mut a.zeros(2)?, total))
        };
        assert_eq!(output(a, 1, run)?, [40 * 39 / 2]);
        Ok(())
    });
}

#[test]
fn an_index_that_is_usually_consecutive_is_right_where_it_is_not() {
    #[kernel]
    fn neighbours(kc: &KernelContext, from: &[u32], to: &mut [u32]) {
        let (i, n) = (kc.global_id().x, from.len());
        let before = (i as i32 - 1).max(0) as usize;
        to[(i + 5) % n] = from[before] + 100 * from[(i as u8).wrapping_add(250) as usize % n];
    }
    everywhere(|a| {
        let from = a.buffer(&Vec::from_iter(0..100))?;
        let to =
            output(a, 100, |to| a.dispatch_kernel(NDRange::new(100), neighbours::with(&from, to)))?;
        let expected = (95..195)
            .map(|i| i % 100)
            .map(|i: u32| i.saturating_sub(1) + 100 * ((i + 250) % 256 % 100));
        assert_eq!(to, Vec::from_iter(expected));
        Ok(())
    });
}
