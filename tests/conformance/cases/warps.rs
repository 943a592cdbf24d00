//! Warp operations, reductions and scans.

use trilby::prelude::*;

use crate::harness::{assert_error, in_groups, output, warp_test};

crate::harness::internal!("warps.rs");

#[kernel]
fn exchange(kc: &KernelContext, out: &mut [[i64; 8]]) {
    let (lane, i) = (kc.lane_id(), kc.global_id().y * 8 + kc.global_id().x);
    let (byte, float, odd) = kc.shuffle_xor((-(i as i8), i as f64, i % 2 == 1), 5);
    // Only the second warp of each group comes here.
    let votes = if kc.local_id().y >= 4 { kc.ballot(lane % 3 == 0) } else { 0 };
    out[i] = [
        kc.shuffle(i as i64 - (1 << 40), 2 * lane),
        kc.shuffle_up(i as i64, 3),
        kc.shuffle_down(i as i64, 30),
        kc.shuffle_up(i as i64, usize::MAX),
        byte as i64 * 1000 + float as i64 + odd as i64,
        votes as i64,
        kc.all(i < 40) as i64,
        kc.any(i == 33) as i64,
    ];
}

#[warp_test]
fn lanes_exchange_values_and_votes() {
    in_groups(|a| {
        let rows = output(a, 128, |out| {
            a.dispatch_kernel(NDRange::groups([1, 2], [8, 8]), exchange::with(out))
        })?;
        for (i, row) in (0..).zip(rows) {
            let (lane, warp) = (i % 32, i / 32);
            let from = |source: i64| if (0..32).contains(&source) { i - lane + source } else { i };
            let mixed = (i ^ 5) * -999 + (i ^ 5) % 2;
            assert_eq!(
                row,
                [
                    from(2 * lane) - (1 << 40),
                    from(lane - 3),
                    from(lane + 30),
                    i,
                    mixed,
                    warp % 2 * 0x4924_9249,
                    (warp == 0) as i64,
                    (warp == 1) as i64
                ]
            );
        }
        assert_error(
            a.dispatch_kernel(NDRange::groups(1, 48), exchange::with(&mut a.zeros(48)?)),
            &["multiple of 32"],
        );
        Ok(())
    });
}

/// Composes two maps `x → a x + b`, which is associative and does not commute.
#[device]
fn compose([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

#[warp_test]
fn reductions_and_scans_keep_the_order() {
    #[kernel]
    #[allow(clippy::redundant_closure)]
    fn combine(kc: &KernelContext, out: &mut [[[u32; 2]; 4]]) {
        let (scratch, i) = (kc.shared::<[[u32; 2]; 32]>(), kc.global_id().x);
        let (own, op) = ([2 * i as u32 + 3, i as u32], |f, g| compose(f, g));
        out[i] = [
            kc.warp_reduce(own, op),
            kc.warp_scan(own, op),
            kc.group_reduce(scratch, own, op),
            kc.group_scan(scratch, own, op),
        ];
    }
    let over = |items: std::ops::Range<u32>| items.map(|i| [2 * i + 3, i]).reduce(compose).unwrap();
    in_groups(|a| {
        for size in [32, 160] {
            let rows = output(a, 2 * size as usize, |out| {
                a.dispatch_kernel(NDRange::groups(2, size as usize), combine::with(out))
            })?;
            for (i, row) in (0..).zip(rows) {
                let (warp, group) = (i / 32 * 32, i / size * size);
                assert_eq!(
                    row,
                    [
                        over(warp..warp + 32),
                        over(warp..i + 1),
                        over(group..group + size),
                        over(group..i + 1)
                    ]
                );
            }
        }
        Ok(())
    });
}
