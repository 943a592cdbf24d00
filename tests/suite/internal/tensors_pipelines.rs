// The tests of the cases' `tensors/pipelines.rs` that need internals, or one built-in backend.

use crate::harness::on;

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
fn the_checker_guards_a_teams_tiles() {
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
