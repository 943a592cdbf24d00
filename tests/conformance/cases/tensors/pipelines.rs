//! Copies in flight, and what the checker says when a kernel does not wait for them.

use trilby::{Result, f16, matrix::*, prelude::*};

use super::{checked_and_compiled, in_groups, whole};
use crate::harness::{assert_error, fault, on, output};

const SLABS: usize = 5;

const RIGHT: u32 = 0;
const READS_BEFORE_WAITING: u32 = 1;
const RELEASES_BEFORE_READING: u32 = 2;
const COPIES_WITHOUT_ACQUIRING: u32 = 3;
const PRODUCER_FAULTS: u32 = 4;
const CONSUMER_FAULTS: u32 = 5;
const FIRST_FAULTS: u32 = 6;

/// Copies a matrix's first slabs of 8 × 64 to `out`, through two stages, making the `mistake`.
#[kernel]
fn relay(
    kc: &KernelContext,
    from: &[f16],
    rows: usize,
    columns: usize,
    mistake: u32,
    out: &mut [f16],
) {
    let from = Matrix::<f16>::new(from, [rows, columns]);
    let tiles = kc.shared::<[Tile<f16, 8, 64>; 2]>();
    assert!(mistake != FIRST_FAULTS || kc.local_id().x != 0, "the first sets up no signal");
    let ring = Pipeline::new(kc, kc.shared::<Signals<2>>(), (kc.group_size().x - TEAM) / 32);
    kc.in_roles(
        (ring, tiles),
        |(mut ring, tiles)| {
            for slab in 0..SLABS {
                let stage =
                    if mistake == COPIES_WITHOUT_ACQUIRING { slab % 2 } else { ring.acquire(kc) };
                ring.copy(kc, &mut tiles[stage], from, [8 * slab, 8]);
                assert!(mistake != PRODUCER_FAULTS || slab < 3, "the producer gives up");
                ring.commit(kc);
            }
        },
        |(mut ring, tiles), team| {
            for slab in 0..SLABS {
                let stage =
                    if mistake == READS_BEFORE_WAITING && slab == 2 { 0 } else { ring.wait(kc) };
                assert!(
                    mistake != CONSUMER_FAULTS || slab < 1 || kc.local_id().x != 200,
                    "a consumer gives up"
                );
                if mistake == RELEASES_BEFORE_READING {
                    ring.release(kc);
                }
                for at in (kc.local_id().x % TEAM..512).step_by(TEAM) {
                    let element = tiles[stage].get([at / 64, at % 64]);
                    if team == 0 {
                        out[slab * 512 + at] = element;
                    }
                }
                if mistake != RELEASES_BEFORE_READING {
                    ring.release(kc);
                }
            }
        },
    );
}

fn run(accelerator: &Accelerator, teams: usize, mistake: u32) -> Result<()> {
    let (from, mut out) = (accelerator.zeros(40 * 72)?, accelerator.zeros(SLABS * 512)?);
    let call = relay::with(&from, 40, 72, mistake, &mut out);
    accelerator.dispatch_kernel(NDRange::groups(1, (teams + 1) * TEAM), call)?;
    accelerator.synchronize()
}

#[test]
fn copies_arrive_with_zeros_past_the_edges_however_the_matrix_is_aligned() {
    let all = whole::<f16>(4, 40 * 80, 1000);
    in_groups(|accelerator| {
        let buffer = accelerator.buffer(&all)?;
        for (offset, rows, columns) in [(8, 35, 48), (0, 40, 75), (3, 20, 72), (0, 0, 0)] {
            let out = output(accelerator, SLABS * 512, |out| {
                let call = relay::with(buffer.slice(offset..), rows, columns, RIGHT, out);
                accelerator.dispatch_kernel(NDRange::groups(1, 2 * TEAM), call)
            })?;
            let expected = (0..out.len()).map(|at| match (at / 64, at % 64 + 8) {
                (row, column) if row < rows && column < columns => {
                    all[offset + row * columns + column]
                }
                _ => f16::ZERO,
            });
            assert_eq!(out, Vec::from_iter(expected), "for {rows} × {columns}");
        }
        Ok(())
    });
}

#[test]
fn the_checker_reports_a_tile_that_is_read_or_overwritten_too_early() {
    on([Backend::Interpreter], |accelerator| {
        for mistake in [READS_BEFORE_WAITING, RELEASES_BEFORE_READING, COPIES_WITHOUT_ACQUIRING] {
            let parts = [
                "race on `tiles[0]",
                "an asynchronous copy writes",
                ".get([at / 64",
                "between `wait` and `release`",
            ];
            assert_error(run(accelerator, 1, mistake), &parts);
        }
        Ok(())
    });
}

#[test]
fn a_fault_in_either_role_or_before_ends_the_dispatch_and_the_next_one_works() {
    checked_and_compiled(|accelerator| {
        for (mistake, message) in [
            (FIRST_FAULTS, "the first"),
            (PRODUCER_FAULTS, "the producer"),
            (CONSUMER_FAULTS, "a consumer"),
        ] {
            let text = fault(accelerator, run(accelerator, 2, mistake)).to_string();
            assert!(text.contains(message), "{text}");
            run(accelerator, 2, RIGHT)?;
        }
        Ok(())
    });
}

#[test]
fn a_matrix_that_does_not_fit_and_a_group_without_teams_are_faults() {
    checked_and_compiled(|accelerator| {
        let (from, mut out) = (accelerator.zeros(64)?, accelerator.zeros(SLABS * 512)?);
        for (rows, group, message) in [(1 << 61, 2 * TEAM, "does not fit"), (8, 160, "whole teams")]
        {
            let call = relay::with(&from, rows, 8, RIGHT, &mut out);
            let text =
                fault(accelerator, accelerator.dispatch_kernel(NDRange::groups(1, group), call))
                    .to_string();
            assert!(text.contains(message), "{text}");
            out.fill(f16::ZERO)?;
        }
        Ok(())
    });
}

/// A team's product of 64 × 64 by 64 × 16, in which the tiles are written by the work-items themselves.
#[kernel]
fn by_hand(kc: &KernelContext, a: &[f16], b: &[f16], mistake: u32, c: &mut [f32]) {
    let (left, right) = (kc.shared::<Tile<f16, 64, 64>>(), kc.shared::<Tile<f16, 64, 16, true>>());
    for at in (kc.local_id().x..64 * 64).step_by(TEAM) {
        left.set([at / 64, at % 64], a[at]);
        if at < 64 * 16 {
            right.set([at / 16, at % 16], b[at]);
        }
    }
    kc.barrier();
    let mut sums = Accumulator::<f32, 16>::filled(0.0);
    if mistake != 1 || kc.row_in_team() < 48 {
        sums.add_tile_by_tile(kc, left, right);
    }
    if mistake == 2 && kc.local_id().x == 0 {
        right.set([0, 0], a[0]);
    }
    sums.store(kc, c, [64, 16], [kc.row_in_team(), 0]);
}

#[test]
fn a_team_multiplies_together_and_the_checker_guards_its_tiles() {
    let (a, b) = (whole::<f16>(5, 64 * 64, 100), whole::<f16>(6, 64 * 16, 100));
    let multiply = |accelerator: &Accelerator, mistake| {
        let (a, b) = (accelerator.buffer(&a)?, accelerator.buffer(&b)?);
        output(accelerator, 64 * 16, |c| {
            accelerator.dispatch_kernel(NDRange::groups(1, TEAM), by_hand::with(&a, &b, mistake, c))
        })
    };
    let expected =
        Vec::from_iter(super::product(&a, &b, [64, 64, 16]).into_iter().map(|sum| sum as f32));
    checked_and_compiled(|accelerator| multiply(accelerator, 0).map(|c| assert_eq!(c, expected)));
    on([Backend::Interpreter], |accelerator| {
        assert_error(
            multiply(accelerator, 1),
            &["(96, 0, 0) has returned", "every work-item of the team"],
        );
        assert_error(
            multiply(accelerator, 2),
            &["race on `right", "add_tile_by_tile(kc, left, right)"],
        );
        Ok(())
    });
}

/// Leaves copies in flight in its even groups. The odd ones look for what lands in their memory meanwhile.
#[kernel]
fn abandon(kc: &KernelContext, from: &[f16], rows: usize, ending: u32, strays: &mut [u32]) {
    let (from, group) = (Matrix::<f16>::new(from, [rows, 64]), kc.group_id().x);
    let tiles = kc.shared::<[Tile<f16, 128, 64>; 2]>();
    let mut ring = Pipeline::new(kc, kc.shared::<Signals<2>>(), 1);
    if group % 2 == 0 {
        for stage in 0..2 {
            ring.copy(kc, &mut tiles[ring.acquire(kc)], from, [(group + stage) * 128 % rows, 0]);
            if ending == 0 || stage == 0 {
                ring.commit(kc);
            }
        }
        return;
    }
    for round in 0..2 * 128 {
        tiles[round / 128].set([round % 128, kc.lane_id()], f16::ZERO);
    }
    for round in 0..2 * 128 {
        kc.barrier();
        if tiles[round / 128].get([round % 128, kc.lane_id()]) != f16::ZERO {
            strays[kc.global_id().x] = 1;
        }
    }
}

#[test]
fn a_gpu_waits_for_the_copies_that_a_kernel_leaves_in_flight() {
    let test = |accelerator: &Accelerator| {
        let mut ones = accelerator.zeros(64 << 21)?;
        ones.fill(f16::ONE)?;
        for (ending, groups) in [(0, 40_000), (1, 4000)] {
            let strays = output(accelerator, groups * 32, |strays| {
                let call = abandon::with(&ones, 1 << 21, ending, strays);
                accelerator.dispatch_kernel(NDRange::groups(groups, 32), call)
            })?;
            assert!(!strays.contains(&1));
        }
        Ok(())
    };
    on(crate::harness::gpu(), test);
    super::as_sm_80(test);
    #[cfg(feature = "mlir")]
    for (architecture, wait) in [
        ("sm_86", "cp.async.wait_all"),
        ("sm_90", "again: mbarrier.test_wait"),
        ("sm_120", "again: mbarrier.test_wait"),
    ] {
        let ptx = crate::harness::ptx_for(architecture, |a| {
            let (from, mut strays) = (a.zeros(64 * 256)?, a.zeros(64)?);
            a.dispatch_kernel(NDRange::groups(2, 32), abandon::with(&from, 256, 0, &mut strays))
        });
        assert!(
            ptx.contains(wait) && ptx.contains("globaltimer") == (architecture != "sm_86"),
            "{ptx}"
        );
    }
}
