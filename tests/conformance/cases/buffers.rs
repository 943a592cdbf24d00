//! Buffers and their views, and when their contents move.

use std::panic::{AssertUnwindSafe, catch_unwind};

use trilby::{Stats, prelude::*};

use crate::harness::{assert_error, build, compiled, everywhere, fastrand};

#[kernel]
fn add(kc: &KernelContext, from: &[u32], to: &mut [u32]) {
    let i = kc.global_id().x;
    to[i] += from[i];
}

#[test]
fn a_fill_of_any_pattern_covers_its_view_and_no_more() {
    fn check<const N: usize>(a: &Accelerator) -> trilby::Result<()> {
        let pattern: [u8; N] = std::array::from_fn(|i| (i * 7 + 1) as u8);
        for (start, count) in [(4, 4), (1, 3), (8, 40_000 / N * 4), (2, 9000 / N + 1)] {
            let (mut model, part) = (vec![0; start + count * N + 9], start..start + count * N);
            let mut buffer = a.buffer(&model)?;
            a.dispatch_kernel(NDRange::new(1), touch::with(&mut buffer))?;
            buffer.slice_mut(part.clone()).cast_mut()?.fill(pattern)?;
            model[part].as_chunks_mut().0.fill(pattern);
            assert!(buffer.to_vec()? == model, "{count} of {N} bytes from {start}");
        }
        Ok(())
    }
    #[kernel]
    fn touch(data: &mut [u8]) {
        data[0] = 0;
    }
    everywhere(|a| {
        [check::<1>, check::<2>, check::<3>, check::<4>, check::<12>, check::<256>, check::<512>]
            .into_iter()
            .try_for_each(|check| check(a))
    });
}

#[test]
fn any_mix_of_operations_agrees_with_a_vec() {
    everywhere(|a| {
        let mut random = fastrand::Rng::with_seed(7);
        let mut model: Vec<u32> = (0..60).collect();
        let mut buffer = a.buffer(&model)?;
        for _ in 0..400 {
            let (start, value) = (random.usize(..60), random.u32(..));
            let part = start..random.usize(start..=60);
            match random.u8(..7) {
                0 => {
                    buffer.slice_mut(part.clone()).fill(value).map(|()| model[part].fill(value))?
                }
                1 => buffer.set(start, value).map(|()| model[start] = value)?,
                2 => buffer
                    .slice_mut(part.clone())
                    .write()
                    .map(|lent| [lent, &mut model[part]].map(<[u32]>::reverse))
                    .map(drop)?,
                3 => assert_eq!(buffer.slice(part.clone()).read()?, &model[part]),
                4 => {
                    let (part, triple) = (start..start + part.len() / 3 * 3, [value, 1, 2]);
                    buffer.slice_mut(part.clone()).cast_mut()?.fill(triple)?;
                    model[part].as_chunks_mut().0.fill(triple);
                }
                _ => {
                    let half = part.len() / 2;
                    let (from, to) = buffer.slice_mut(part).split_at_mut(half);
                    a.dispatch_kernel(NDRange::new(half), add::with(from, to))?;
                    (start..start + half).for_each(|i| model[i + half] += model[i]);
                }
            }
        }
        assert_eq!(buffer.to_vec()?, model);
        Ok(())
    });
}

#[test]
fn data_moves_only_when_the_other_side_needs_it() {
    let moved = |Stats { uploads, bytes_uploaded, downloads, bytes_downloaded, .. }| {
        [uploads, bytes_uploaded, downloads, bytes_downloaded]
    };
    everywhere(|a| {
        let moves = a.target().is_some_and(|target| target.has_own_memory);
        let expect = |counts| assert_eq!(moved(a.stats()), if moves { counts } else { [0; 4] });
        let (from, mut to) = (a.buffer(&[1; 100])?, a.zeros(100)?);
        expect([0, 0, 0, 0]);
        for _ in 0..3 {
            a.dispatch_kernel(NDRange::new(100), add::with(&from, &mut to))?;
        }
        assert_eq!((from.get(0)?, to.get(99)?), (1, 3));
        expect([1, 400, 1, 4]);
        assert_eq!((to.to_vec()?, to.to_vec()?), (vec![3; 100], vec![3; 100]));
        expect([1, 400, 2, 400]);
        to.fill(7)?;
        a.dispatch_kernel(NDRange::new(100), add::with(&from, &mut to))?;
        to.set(5, 0)?;
        a.dispatch_kernel(NDRange::new(100), add::with(&from, &mut to))?;
        expect([2, 404, 2, 400]);
        assert_eq!(to.slice(4..=6).to_vec()?, [9, 1, 9]);
        Ok(())
    });
}

#[test]
fn mistakes_are_errors_and_lose_nothing() {
    everywhere(|a| {
        let mut buffer = a.buffer(&[1u32, 2, 3])?;
        assert_error(buffer.get(3), &["length is 3", "index is 3"]);
        assert_error(buffer.set(usize::MAX, 0), &["out of bounds"]);
        assert_error(buffer.copy_from(&[1, 2]), &["2 elements", "of 3"]);
        assert_error(buffer.cast::<u64>(), &["12 bytes"]);
        assert_error(buffer.slice(1..).cast::<u64>(), &["aligned"]);
        assert_error(a.zeros::<u64>(usize::MAX), &["out of memory"]);
        assert_error(a.zeros::<()>(1), &["need a size"]);
        let foreign = Accelerator::new(Backend::Cpu)?.buffer(&[1, 1, 1])?;
        assert_error(
            a.dispatch_kernel(NDRange::new(3), add::with(&foreign, &mut buffer)),
            &["`from`", "another accelerator"],
        );
        assert!(catch_unwind(AssertUnwindSafe(|| buffer.slice(2..4).len())).is_err());
        assert!(catch_unwind(AssertUnwindSafe(|| buffer.split_at_mut(4).0.len())).is_err());
        assert_eq!(buffer.cast::<u8>()?.slice(4..).slice(..5).to_vec()?, [2, 0, 0, 0, 3]);
        assert_eq!(buffer.read()?.as_ptr().addr() % 256, 0);
        Ok(())
    });
}

#[test]
fn a_buffer_may_go_before_its_dispatch_or_after_its_accelerator() -> trilby::Result<()> {
    for backend in compiled() {
        let own = build(backend, Accelerator::builder());
        let mut to = own.zeros(1 << 20)?;
        for round in 1..=4 {
            own.dispatch_kernel(
                NDRange::new(1 << 20),
                add::with(&own.buffer(&vec![round; 1 << 20])?, &mut to),
            )?;
        }
        drop(own);
        assert!(to.read()?.iter().all(|&sum| sum == 10));
    }
    Ok(())
}
