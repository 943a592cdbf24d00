//! The code for a gang has the vector ops that its kernel allows, and no others.

use std::cell::Cell;

use trilby::{
    Call, Level, Model, Result,
    backend::{KernelCall, Masks, Programs, Target, VectorUnit},
    prelude::*,
};

use crate::benchmark::kernels::{elementwise, grids, matmul, reductions, simulations};

const WIDE: VectorUnit =
    VectorUnit { register_bytes: 64, registers: 32, masks: Masks::Free, width: None };

/// The lanes of a gang, and its code.
fn gang(
    unit: VectorUnit,
    range: NDRange,
    call: Call<'_>,
    a: &Accelerator,
) -> Result<(u64, String)> {
    UNIT.set(unit);
    a.dispatch_kernel(range, call)?;
    Ok(SEEN.take())
}

thread_local! {
    static UNIT: Cell<VectorUnit> = const { Cell::new(WIDE) };
    static SEEN: Cell<(u64, String)> = Cell::default();
}

/// An accelerator that lowers each dispatch for `UNIT`, leaves the entry in `SEEN`, and runs nothing.
fn watcher() -> Accelerator {
    struct Watcher;
    impl backend::Backend for Watcher {
        fn dispatch_kernel(&self, _: NDRange, call: KernelCall<'_>) -> Result<()> {
            let programs = Programs::new(Target::threads(Some(UNIT.get())), |_| Ok(()));
            let entry = &programs.get(&call)?.entry;
            SEEN.set((entry.gang_size, format!("{:#}", *entry.module)));
            Ok(())
        }
    }
    Accelerator::builder().background(false).build_with(Watcher)
}

#[track_caller]
fn check((width, code): (u64, String), expected: u64, present: &[&str], absent: &[&str]) {
    assert_eq!(width, expected, "{code}");
    present.iter().for_each(|word| assert!(code.contains(word), "no `{word}` in\n{code}"));
    absent.iter().for_each(|word| assert!(!code.contains(word), "`{word}` in\n{code}"));
}

#[test]
fn consecutive_elements_move_as_vectors_and_masks_appear_only_where_lanes_part() -> Result<()> {
    let w = &watcher();
    let (x, mut y) = (w.zeros::<f32>(1 << 20)?, w.zeros::<f32>(1 << 20)?);
    let (scattered, square) = (["gather", "scatter"], NDRange::new([64, 64]));
    let mut saxpy = |n| gang(WIDE, NDRange::new(n), elementwise::saxpy::with(2.0, &x, &mut y), w);
    check(saxpy(1024)?, 32, &["f32x32", "prefetch"], &["gather", "scatter", "boolx"]);
    check(saxpy(1001)?, 32, &["boolx32"], &scattered);
    check(saxpy(2)?, 1, &[], &["f32x"]);
    let naive = gang(WIDE, square, matmul::naive::with(64, 64, &x, &x, &mut y), w)?;
    check(naive, 64, &["splat"], &["gather", "boolx"]);
    let escape = gang(WIDE, square, grids::mandelbrot::with(64, 9, y.cast_mut()?), w)?;
    check(escape, 32, &["mask_bits", "select"], &scattered);
    let bodies = simulations::n_body::with(x.cast()?, y.cast_mut()?);
    check(gang(WIDE, NDRange::groups(1, 256), bodies, w)?, 64, &["permute"], &scattered);
    Ok(())
}

#[test]
fn a_warp_is_one_gang_and_its_shuffles_are_permutes() -> Result<()> {
    let w = &watcher();
    let (x, words, mut y) = (w.zeros(64)?, w.zeros(64)?, w.zeros(64)?);
    let call = reductions::sparse::with(&words, &words, &x, &x, &mut y);
    let (width, code) = gang(WIDE, NDRange::groups(1, 64), call, w)?;
    assert_eq!([" permute ", " gather "].map(|op| code.matches(op).count()), [5, 1], "{code}");
    check((width, code), 32, &[], &["shared"]);
    Ok(())
}

#[test]
fn work_items_run_alone_where_lanes_would_hang_or_lose() -> Result<()> {
    #[kernel]
    fn chase(kc: &KernelContext, links: &[u32], out: &mut [u32]) {
        out[kc.global_id().x] = links[links[links[kc.global_id().x] as usize] as usize];
    }
    let (w, range) = (&watcher(), NDRange::new(64));
    let (mut x, mut y) = (w.zeros(64)?, w.zeros(64)?);
    assert_eq!(gang(WIDE, range, super::in_turn::with(&mut x, &mut y), w)?.0, 1);
    assert_eq!(gang(trilby_cpu::Compiler::CRANELIFT.unit, range, chase::with(&x, &mut y), w)?.0, 1);
    assert_eq!(gang(WIDE, range, chase::with(&x, &mut y), w)?.0, 32);
    Ok(())
}

#[test]
fn the_lanes_print_as_text_that_reads_back() -> Result<()> {
    let text = elementwise::saxpy::model()?.code(Level::Lanes)?;
    assert!(text.contains(" : f32x") && text.contains("stage mapped_pointers"), "{text}");
    assert_eq!(text.parse::<Model>()?.to_string(), text);
    Ok(())
}
