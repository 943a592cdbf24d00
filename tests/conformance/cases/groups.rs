//! Barriers and group memory.

mod invalid;
mod rounds;

use trilby::{FaultKind, prelude::*};

use crate::harness::{assert_error, fault, in_groups, is_grid, on, output, skip, without_native};

crate::harness::internal!("groups.rs");

#[test]
fn a_return_that_none_takes_keeps_the_barrier() {
    #[kernel]
    fn count(kc: &KernelContext, limit: usize, out: &mut [u32]) {
        let g = kc.global_id().x;
        if g >= limit {
            return;
        }
        kc.barrier();
        out[g] = g as u32 + 1;
    }
    in_groups(|a| {
        let dispatch =
            |out: &mut Buffer<u32>| a.dispatch_kernel(NDRange::groups(1, 8), count::with(8, out));
        assert_eq!(output(a, 8, dispatch)?, [1, 2, 3, 4, 5, 6, 7, 8]);
        Ok(())
    });
}

#[test]
fn each_group_has_its_own_memory() {
    #[kernel]
    fn neighbour(kc: &KernelContext, out: &mut [usize]) {
        let (slots, lane) = (kc.shared::<[usize; 16]>(), kc.local_id().x);
        slots[lane] = kc.group_id().x;
        kc.barrier();
        out[kc.global_id().x] = slots[(lane + 1) % 16];
    }
    in_groups(|a| {
        let ids = output(a, 1024, |out| {
            a.dispatch_kernel(NDRange::groups(64, 16), neighbour::with(out))
        })?;
        assert_eq!(ids, (0..1024).map(|i| i / 16).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_barrier_orders_buffers_too() {
    #[kernel]
    fn rotate(kc: &KernelContext, rounds: u32, ring: &mut [u32]) {
        let i = kc.local_id().x;
        for _ in 0..rounds {
            let taken = ring[(i + 1) % 96];
            kc.barrier();
            ring[i] = taken + 100;
            kc.barrier();
        }
    }
    in_groups(|a| {
        let mut ring = a.buffer(&(0..96).collect::<Vec<u32>>())?;
        a.dispatch_kernel(NDRange::groups(1, 96), rotate::with(5, &mut ring))?;
        assert_eq!(ring.to_vec()?, (0..96).map(|i| (i + 5) % 96 + 500).collect::<Vec<_>>());
        Ok(())
    });
}

#[device]
fn total<T: Number, const N: usize>(kc: &KernelContext, slots: &mut [T; N], own: T) -> T {
    let lane = kc.local_id().x;
    slots[lane] = own;
    let mut stride = N / 2;
    while stride > 0 {
        kc.barrier();
        if lane < stride {
            slots[lane] += slots[lane + stride];
        }
        stride /= 2;
    }
    kc.barrier();
    let sum = slots[0];
    kc.barrier();
    sum
}

#[test]
fn helpers_may_hold_barriers_and_private_arrays_survive_them() {
    #[kernel]
    fn sums<const N: usize>(kc: &KernelContext, out: &mut [u64]) {
        let (slots, lane) = (kc.shared::<[u64; N]>(), kc.local_id().x);
        let mut own = [0; 4];
        own[lane % 4] = lane as u64;
        let first = total(kc, slots, 1);
        if lane == 0 {
            out[N] = first;
        }
        let second = total(kc, slots, own[lane % 4]);
        out[lane] = second + own[lane % 4];
    }
    in_groups(|a| {
        let sums = output(a, 1025, |out| {
            a.dispatch_kernel(NDRange::groups(1, 1024), sums::with::<1024>(out))
        })?;
        assert_eq!(sums, (0..1024).map(|lane| 523_776 + lane).chain([1024]).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_loop_may_depend_on_group_memory() {
    #[kernel]
    fn countdown(kc: &KernelContext, out: &mut [u32]) {
        let left = kc.shared::<u32>();
        if kc.local_id().x == 0 {
            *left = 3 + kc.group_id().x as u32;
        }
        kc.barrier();
        while *left != 0 {
            out[kc.global_id().x] += 1;
            kc.barrier();
            if kc.local_id().x == 1 {
                *left -= 1;
            }
            kc.barrier();
        }
    }
    in_groups(|a| {
        assert_eq!(
            output(a, 4, |out| a.dispatch_kernel(NDRange::groups(2, 2), countdown::with(out)))?,
            [3, 3, 4, 4]
        );
        Ok(())
    });
}

#[kernel]
fn ends<const N: usize>(kc: &KernelContext, out: &mut [u32]) {
    let (low, high) = (kc.shared::<[u32; N]>(), kc.shared::<[u32; N]>());
    let lane = kc.local_id().x;
    low[lane * (N - 1)] = 1 + lane as u32;
    high[lane * (N - 1)] = 10 + lane as u32;
    kc.barrier();
    out[lane] = low[(1 - lane) * (N - 1)] + high[(1 - lane) * (N - 1)];
}

#[test]
fn group_memory_reaches_48_kib_and_beyond() {
    in_groups(|a| {
        let pair = NDRange::groups(1, 2);
        assert_eq!(output(a, 2, |out| a.dispatch_kernel(pair, ends::with::<6144>(out)))?, [13, 11]);
        assert_eq!(output(a, 2, |out| a.dispatch_kernel(pair, ends::with::<8000>(out)))?, [13, 11]);
        match output(a, 2, |out| a.dispatch_kernel(pair, ends::with::<100_000>(out))) {
            Ok(sums) => assert_eq!(sums, [13, 11]),
            refused => assert_error(refused, &["800000 bytes of group memory"]),
        }
        Ok(())
    });
}

#[test]
fn a_divergent_barrier_is_a_fault_on_the_host() {
    #[kernel]
    fn skips(kc: &KernelContext) {
        if kc.local_id().x != 2 {
            kc.barrier();
        }
    }
    #[device]
    fn wait(kc: &KernelContext) {
        kc.barrier();
    }
    #[kernel]
    fn splits(kc: &KernelContext, out: &mut [u32]) {
        if kc.local_id().x < 2 {
            wait(kc);
        } else {
            out[0] = 1;
            wait(kc);
        }
    }
    on(without_native(), |a| {
        if is_grid(a) {
            skip("in a grid", "a GPU promises nothing for a divergent barrier");
            return Ok(());
        }
        let skipped = fault(a, a.dispatch_kernel(NDRange::groups(1, 4), skips::with()));
        assert_eq!((skipped.kind(), skipped.work_item()), (FaultKind::DivergentBarrier, [2, 0, 0]));
        assert!(skipped.to_string().contains("divergent barrier"));
        let split =
            fault(a, a.dispatch_kernel(NDRange::groups(1, 3), splits::with(&mut a.zeros(1)?)));
        assert_eq!(split.kind(), FaultKind::DivergentBarrier);
        Ok(())
    });
}
