//! A loop that could be endless does not start behind a fault, and other loops are still fused.

use trilby::FaultKind;

use super::*;
use crate::harness::fault;

/// Checks that every link points forwards.
#[kernel]
fn check_links(kc: &KernelContext, next: &[u64], start: &mut [u64]) {
    let i = kc.global_id().x;
    assert!(next[i] > i as u64 && next[i] <= next.len() as u64);
    start[i] = next[i];
}

/// Loops in the way that `HOW` picks. Below 4 that takes years unless the links are checked.
#[kernel]
fn follow<const HOW: u32>(
    kc: &KernelContext,
    step: u64,
    next: &[u64],
    start: &[u64],
    out: &mut [u64],
) {
    let (i, last) = (kc.global_id().x, next[next.len() - 1]);
    let mut value = start[i];
    if HOW == 0 {
        while value < next.len() as u64 {
            value = next[value as usize];
        }
    } else if HOW == 1 {
        for round in 0..last - 64 {
            value = value * value + round;
        }
    } else if HOW == 2 {
        for round in 0..if last < 64 { u64::MAX } else { 1 } {
            value = value * value + round;
        }
    } else if HOW == 3 {
        let rounds = (last - 64) as u16;
        for a in 0..rounds {
            for b in 0..rounds {
                value = (0..rounds).fold(value, |value, c| value * value + (a ^ b ^ c) as u64);
            }
        }
    } else if HOW == 4 {
        value += next.iter().sum::<u64>() + (0..step).map(|k| k * value).sum::<u64>();
    } else if HOW == 5 {
        for _ in 0..1000 * step {
            if value > last {
                break;
            }
            value += 3;
        }
    } else if HOW == 6 {
        let mut rest = last;
        while rest > 0 {
            (value, rest) = (value + rest % 10, rest / 10);
        }
    } else if HOW == 7 {
        let x = value as f32;
        value = value.pow(last as u32) + (x.powi(last as i32) + x.sin() + x % last as f32) as u64;
        value += (value as f64 % last as f64 + (value as f64).tan()) as u64;
    }
    out[i] = value;
}

/// The number of launches, if the last link is `last`.
fn run<const HOW: u32>(a: &Accelerator, last: u64) -> Result<u64> {
    let next = a.buffer(&Vec::from_iter((1..64).chain([last])))?;
    let (range, mut out) = (NDRange::new(64), a.zeros(64)?);
    launches(a, |cc| {
        let mut start = cc.zeros(64)?;
        cc.dispatch_kernel(range, check_links::with(&next, &mut start))?;
        cc.dispatch_kernel(range, follow::with::<HOW>(3, &next, &start, &mut out))
    })
}

#[test]
fn a_fault_at_the_last_work_item_keeps_the_first_out_of_an_endless_loop() {
    where_fused(|a| {
        for run in [run::<0>, run::<1>, run::<2>, run::<3>] {
            assert_eq!(run(a, 64)?, 2);
            assert_eq!(fault(a, run(a, 5).map(drop)).kind(), FaultKind::Panic);
        }
        Ok(())
    });
}

#[test]
fn short_loops_are_fused_behind_a_check() {
    where_fused(|a| {
        assert_eq!(
            [run::<4>(a, 64)?, run::<5>(a, 64)?, run::<6>(a, 64)?, run::<7>(a, 64)?],
            [1; 4]
        );
        Ok(())
    });
}

#[test]
fn any_loop_is_fused_behind_a_kernel_that_cannot_fault() {
    #[kernel]
    fn collatz(kc: &KernelContext, data: &mut [u32]) {
        let value = &mut data[kc.global_id().x];
        while *value != 1 {
            *value = if *value & 1 == 0 { *value / 2 } else { 3 * *value + 1 };
        }
    }
    where_fused(|a| {
        let (range, mut data) = (NDRange::new(9), a.buffer(&ramp(9))?);
        let count = launches(a, |cc| {
            cc.dispatch_kernel(range, bump::with(1, &mut data))?;
            cc.dispatch_kernel(range, collatz::with(&mut data))
        })?;
        assert_eq!((count, data.to_vec()?), (1, vec![1; 9]));
        Ok(())
    });
}
