//! Copies in flight, and what the checker says when a kernel does not wait for them.

use trilby::{Result, f16, matrix::*, prelude::*};

use super::{checked_and_compiled, in_groups, whole};
use crate::harness::{assert_error, fault, output, tensor_test};

crate::harness::internal!("tensors_pipelines.rs");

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

#[tensor_test]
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

#[tensor_test]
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

#[tensor_test]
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

fn hand_factors() -> (Vec<f16>, Vec<f16>) {
    (whole(5, 64 * 64, 100), whole(6, 64 * 16, 100))
}

fn multiply(accelerator: &Accelerator, mistake: u32) -> Result<Vec<f32>> {
    let (a, b) = hand_factors();
    let (a, b) = (accelerator.buffer(&a)?, accelerator.buffer(&b)?);
    output(accelerator, 64 * 16, |c| {
        accelerator.dispatch_kernel(NDRange::groups(1, TEAM), by_hand::with(&a, &b, mistake, c))
    })
}

#[tensor_test]
fn a_team_multiplies_together() {
    let (a, b) = hand_factors();
    let expected =
        Vec::from_iter(super::product(&a, &b, [64, 64, 16]).into_iter().map(|sum| sum as f32));
    checked_and_compiled(|accelerator| multiply(accelerator, 0).map(|c| assert_eq!(c, expected)));
}
