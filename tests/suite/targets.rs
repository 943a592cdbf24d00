//! Lowering asks a target what it can do, and an entry says what its parameters are.

use std::{sync::Mutex, time::Duration};

use trilby::{
    AtomicF32, Result,
    backend::{Entry, Grid, KernelCall, Param, Programs, Target},
    prelude::*,
};

use crate::harness::{assert_error, gpu_target};

const GRID: Target = Target::grid(Grid::new([65_535; 3], 64));

/// The entry of the last dispatch of `work`.
fn lower(target: Target, work: impl FnOnce(&Accelerator) -> Result<()>) -> Result<Entry> {
    struct Lowering(Programs<()>, std::sync::Arc<Mutex<Option<Entry>>>);
    impl backend::Backend for Lowering {
        fn dispatch_kernel(&self, _: NDRange, call: KernelCall<'_>) -> Result<()> {
            *self.1.lock().unwrap() = Some(self.0.get(&call)?.entry.clone());
            Ok(())
        }
    }
    let (last, builder) =
        (Default::default(), Accelerator::builder().time_limit(Duration::MAX).background(false));
    work(
        &builder
            .build_with(Lowering(Programs::new(target, |_| Ok(())), std::sync::Arc::clone(&last))),
    )?;
    Ok(last.lock().unwrap().take().unwrap())
}

#[kernel]
fn scale<T: Number>(kc: &KernelContext, by: [T; 2], from: &[T], to: &mut [T]) {
    to[kc.global_id().x] = from[kc.global_id().x] * by[1];
}

fn scaling<T: Number + trilby::bytemuck::Pod>(a: &Accelerator) -> Result<()> {
    a.dispatch_kernel(NDRange::new(4), scale::with([T::ONE; 2], &a.zeros(4)?, &mut a.zeros(4)?))
}

#[kernel]
fn total(kc: &KernelContext, rounds: u32, sum: &[AtomicF32]) {
    let tile = kc.shared::<[f32; 32]>();
    for _ in 0..rounds {
        tile[kc.local_id().x] = kc.shuffle_xor(1.5, 1) + kc.shuffle_xor(kc.local_id().x as f32, 1);
        kc.barrier();
        sum[0].fetch_add(tile[3], std::sync::atomic::Ordering::Relaxed);
    }
}

fn totalling(a: &Accelerator) -> Result<()> {
    a.dispatch_kernel(NDRange::groups(2, 32), total::with(1 << 20, &mut a.zeros(1)?))
}

#[test]
fn a_kernel_that_needs_what_its_target_lacks_is_refused_with_that_reason() -> Result<()> {
    for full in [Target::threads(None), GRID] {
        let mut small = full;
        (small.scalars.has_f64, small.scalars.has_128_bits) = (false, false);
        lower(small, scaling::<f32>)?;
        lower(full, scaling::<f64>)?;
        assert_error(lower(small, scaling::<f64>), &["`scale`", "needs `f64` at", "targets.rs"]);
        assert_error(lower(small, scaling::<u128>), &["needs `u128`"]);
        small.limits.parameter_bytes = 40;
        assert_error(lower(small, scaling::<f32>), &["bytes of arguments, and this device has 40"]);
        small.limits.group_bytes = 64;
        assert_error(
            lower(small, totalling),
            &["128 bytes of group memory, and this device has 64"],
        );
    }
    let mut wide = GRID;
    wide.warp_size = Some(64);
    lower(wide, scaling::<f32>)?;
    assert_error(lower(wide, totalling), &["needs warps of 32 lanes"]);
    Ok(())
}

#[test]
fn an_entry_has_only_what_its_target_asks_for() -> Result<()> {
    let has = |target, words: [&str; 5]| {
        let text = format!("{:#}", *lower(target, totalling).unwrap().module);
        assert_eq!(text.parse::<trilby::Model>().unwrap().stage(), trilby::Stage::MappedPointers);
        words.map(|word| text.split_whitespace().any(|own| own == word))
    };
    let words = ["barrier", "local_id", "intrinsic", "abs", "ptx"];
    assert_eq!(has(Target::threads(None), words), [false; 5]);
    assert_eq!(has(GRID, words), [true, true, true, false, false]);
    // The `abs` tells the addends that NVIDIA's atomic would flush, and the `ptx` keeps a fault's code apart.
    assert_eq!(has(gpu_target("sm_90"), words), [true; 5]);
    Ok(())
}

#[test]
fn an_entry_lists_its_parameters() -> Result<()> {
    use Param::*;
    for (target, align) in [(Target::threads(None), None), (GRID, Some(16))] {
        let buffer =
            |argument, is_read_only| Buffer { argument, is_restrict: true, is_read_only, align };
        let mut expected = vec![Aggregate { argument: 0, size: 8, align: 4 }];
        expected.extend([buffer(1, true), Length(1), buffer(2, false), Length(2)]);
        expected.extend([FaultRecord, FaultRecordLength, Log, LogLength]);
        expected.extend((0..3).map(GlobalSize).chain((0..3).map(First)).chain([Count]));
        let entry = lower(target, scaling::<f32>)?;
        if align.is_some() {
            expected.truncate(5);
            expected.push(GlobalSize(0));
        }
        assert_eq!(entry.params, expected);
        assert_eq!(entry.parameter_bytes(), 8 * expected.len() as u64);
    }
    Ok(())
}
