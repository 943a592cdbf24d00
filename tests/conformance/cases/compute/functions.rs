//! What a compute function may do, with the same result however it is run.

use std::{
    mem,
    panic::{self, AssertUnwindSafe},
};

use trilby::bytemuck::Pod;

use super::*;

crate::harness::internal!("compute_functions.rs");

#[test]
fn the_designs_example_diffuses() {
    let start: Vec<f32> = (0..40).map(|i| (i * i % 17) as f32).collect();
    in_every_mode(|acc| {
        let (mut a, mut b) = (acc.buffer(&start)?, acc.zeros(start.len())?);
        acc.dispatch_compute(diffuse::with(3, &mut a, &mut b))?;
        assert_eq!(
            (a.to_vec()?, b.to_vec()?),
            (diffused(start.clone(), 6), diffused(start.clone(), 5))
        );
        Ok(())
    });
}

#[test]
fn it_loops_and_branches_on_what_it_reads_back() {
    #[compute]
    fn collatz(cc: &ComputeContext, start: u32) -> Result<(usize, Option<u32>)> {
        let (mut now, mut rounds, mut peak) = (cc.buffer(&[start])?, 0, None);
        while now.get(0)? != 1 {
            let mut next = cc.zeros(1)?;
            match now.get(0)? {
                odd if odd % 2 == 1 => {
                    cc.dispatch_kernel(NDRange::new(1), affine::with(3, 1, &now, &mut next))?
                }
                even => {
                    peak = Some(peak.unwrap_or(0).max(even));
                    next.set(0, even / 2)?;
                }
            }
            (now, rounds) = (next, rounds + 1);
        }
        Ok((rounds, peak))
    }
    in_every_mode(|a| {
        assert_eq!(a.dispatch_compute(collatz::with(7))?, (16, Some(52)));
        assert_eq!(a.dispatch_compute(collatz::with(1))?, (0, None));
        Ok(())
    });
}

#[test]
fn it_nests_and_returns_a_buffer() {
    #[compute]
    fn scaled(cc: &ComputeContext, factor: u32, from: &BufferSlice<u32>) -> Result<Buffer<u32>> {
        let mut to = cc.zeros(from.len())?;
        cc.dispatch_kernel(NDRange::new(from.len()), affine::with(factor, 0, from, &mut to))?;
        Ok(to)
    }
    #[compute]
    fn sixfold(cc: &ComputeContext, from: Buffer<u32>) -> Result<Buffer<u32>> {
        let twice = cc.dispatch_compute(scaled::with(2, &from))?;
        scaled(cc, 3, twice.slice(1..))
    }
    in_every_mode(|a| {
        assert_eq!(a.dispatch_compute(sixfold::with(a.buffer(&[1, 2, 3])?))?.to_vec()?, [12, 18]);
        let five = a.buffer(&[5])?;
        assert_eq!(a.compute(|cc| cc.dispatch_compute(scaled::with(4, &five))?.get(0))?, 20);
        Ok(())
    });
}

#[test]
fn it_changes_what_it_borrows() {
    #[derive(DeviceType)]
    struct Fields {
        now: Buffer<u32>,
        next: Buffer<u32>,
        time: u64,
    }
    #[device]
    impl Fields {
        fn turn(&mut self) {
            mem::swap(&mut self.now, &mut self.next);
            self.time += self.now.len() as u64;
        }
    }
    #[compute]
    fn advance(
        cc: &ComputeContext,
        fields: &mut Fields,
        offsets: &[u32],
        firsts: &mut [u32],
        other: &mut Buffer<u32>,
    ) -> Result<()> {
        for (&offset, first) in offsets.iter().zip(firsts.iter_mut()) {
            let call = affine::with(2, offset, &fields.now, &mut fields.next);
            cc.dispatch_kernel(NDRange::new(2), call)?;
            fields.turn();
            *first = fields.now.get(0)?;
        }
        *other = cc.buffer(firsts)?;
        Ok(())
    }
    in_every_mode(|a| {
        let mut fields = Fields { now: a.buffer(&[1, 10])?, next: a.zeros(2)?, time: 100 };
        let (mut firsts, mut other) = ([0; 3], a.zeros(0)?);
        a.dispatch_compute(advance::with(&mut fields, &[1, 2, 3], &mut firsts, &mut other))?;
        assert_eq!((fields.now.to_vec()?, fields.next.to_vec()?), (vec![19, 91], vec![8, 44]));
        assert_eq!((fields.time, firsts, other.to_vec()?), (106, [3, 8, 19], vec![3, 8, 19]));
        Ok(())
    });
}

#[test]
fn it_has_the_methods_of_buffers_and_ranges() {
    type Findings = ([usize; 3], Option<[usize; 3]>, u32, bool);
    #[compute]
    fn all(cc: &ComputeContext, data: &mut Buffer<u32>) -> Result<Findings> {
        let (front, back) = data.split_at_mut(4);
        cc.dispatch_kernel(NDRange::groups(2, 2), affine::with(10, 0, front, back))?;
        front.fill(7)?;
        front.slice_mut(..=1).copy_from(back.slice(2..4))?;
        back.slice_mut(4..).copy_from(&[5, 6])?;
        data.cast_mut::<u8>()?.set(9, 1)?;
        for element in data.slice_mut(4..6).write()? {
            *element += 1;
        }
        let other = cc.buffer(data.slice(8..).read()?)?;
        let chosen = if other.is_empty() { data.slice(..) } else { &other };
        let sum = chosen.read()?.iter().sum::<u32>() + chosen.cast::<u16>()?.len() as u32;
        let range = NDRange::covering([5, 3], [4, 2]);
        Ok((
            range.global_size(),
            NDRange::new(8).local(4).local_size(),
            sum,
            data.slice(3..3).is_empty(),
        ))
    }
    in_every_mode(|a| {
        let mut data = a.buffer(&ramp(10))?;
        assert_eq!(
            a.dispatch_compute(all::with(&mut data))?,
            ([8, 4, 1], Some([4, 1, 1]), 15, true)
        );
        assert_eq!(data.to_vec()?, [20, 30, 263, 7, 1, 11, 20, 30, 5, 6]);
        Ok(())
    });
}

#[test]
fn it_is_generic_and_passes_any_argument() {
    #[derive(Clone, Copy, DeviceType)]
    enum Rule {
        Keep,
        Scale([f64; 2], Option<i8>),
    }
    #[kernel]
    fn apply<T: Number + Pod, const N: usize>(
        kc: &KernelContext,
        rule: Rule,
        (): (),
        wide: i128,
        unit: T,
        out: &mut [T],
    ) {
        let times = match rule {
            Rule::Keep => 1,
            Rule::Scale([a, b], sign) => {
                (a * b) as i128 * sign.unwrap_or(1) as i128 + (wide >> 100)
            }
        };
        for _ in 0..times as usize * N {
            out[kc.global_id().x] += unit;
        }
    }
    #[kernel]
    unsafe fn first(from: &[u32], to: &mut [u32]) {
        // SAFETY: the caller gives at least one element.
        to[0] = unsafe { *from.get_unchecked(0) };
    }
    #[compute]
    fn twice<T: Number + Pod, const N: usize>(
        cc: &ComputeContext,
        rule: Rule,
        unit: T,
    ) -> Result<(T, u32)> {
        let (mut out, mut word) = (cc.zeros::<T>(2)?, cc.zeros(1)?);
        let mut run = |rule| {
            cc.dispatch_kernel(
                NDRange::new(2),
                apply::with::<T, N>(rule, (), 9 << 100, unit, &mut out),
            )
        };
        run(rule)?;
        run(Rule::Keep)?;
        let from = cc.buffer(&[N as u32])?;
        // SAFETY: there is one element.
        cc.dispatch_kernel(NDRange::new(1), unsafe { first::with(&from, &mut word) })?;
        Ok((out.get(1)?, word.get(0)?))
    }
    in_every_mode(|a| {
        let rule = Rule::Scale([1.5, 2.0], Some(-2));
        assert_eq!(a.dispatch_compute(twice::with::<f32, 2>(rule, 0.5))?, (4.0, 2));
        assert_eq!(a.dispatch_compute(twice::with::<u8, 3>(rule, 1))?, (12, 3));
        Ok(())
    });
}

#[test]
fn it_has_the_hosts_maths() {
    #[compute]
    fn sum(_: &ComputeContext, x: f32, y: f64) -> Result<(f32, f64)> {
        Ok((
            (1..200).map(|n| (x * n as f32).sin().exp()).sum(),
            y.powf(1.7).ln_1p() + y.powi(-9) + y % 0.3,
        ))
    }
    let expected =
        Accelerator::new(Backend::Interpreter).unwrap().compute(|cc| sum(cc, 0.37, 2.9)).unwrap();
    in_every_mode(|a| {
        a.dispatch_compute(sum::with(0.37, 2.9)).map(|got| assert_eq!(got, expected))
    });
}

#[test]
fn it_passes_errors_on_or_recovers_from_them() {
    #[compute]
    fn look_up(cc: &ComputeContext, index: u32, place: usize, recovers: bool) -> Result<u32> {
        let (indices, table, mut out) = (cc.buffer(&[index])?, cc.buffer(&[4, 5])?, cc.zeros(1)?);
        cc.dispatch_kernel(NDRange::new(1), gather::with(&indices, &table, &mut out))?;
        match out.get(place) {
            Err(Error::Fault(_)) if recovers => out.fill(9).and_then(|()| out.get(0)),
            other => other,
        }
    }
    in_every_mode(|a| {
        assert_eq!(a.dispatch_compute(look_up::with(1, 0, false))?, 5);
        assert_eq!(a.dispatch_compute(look_up::with(2, 0, true))?, 9);
        assert_error(
            a.dispatch_compute(look_up::with(1, 3, true)),
            &["the length is 1 but the index is 3"],
        );
        assert_error(
            a.dispatch_compute(look_up::with(2, 0, false)),
            &["kernel `gather`", &format!(":{GATHER_LINE}:")],
        );
        Ok(())
    });
}

#[test]
fn its_own_fault_is_a_panic_and_what_it_dispatched_still_runs() {
    #[compute]
    fn risky(cc: &ComputeContext, way: u32, data: &mut Buffer<u32>) -> Result<usize> {
        cc.dispatch_kernel(NDRange::new(1), bump::with(1, data))?;
        assert!(way != 0, "way {way} is closed");
        Ok(match way {
            1 => data.slice(..7).len(),
            2 => data.get(5).unwrap() as usize,
            _ => [1, 2][way as usize],
        })
    }
    in_every_mode(|a| {
        let mut data = a.zeros(1)?;
        for (way, part) in (0..).zip(["way 0 is closed", "7", "the index is 5", "the index is 3"]) {
            let run = AssertUnwindSafe(|| a.dispatch_compute(risky::with(way, &mut data)));
            let text = *panic::catch_unwind(run).unwrap_err().downcast::<String>().unwrap();
            assert!(text.contains(part), "{text}");
        }
        assert_eq!(data.get(0)?, 4);
        Ok(())
    });
}

#[test]
fn a_fault_is_kept_when_a_computation_ends_in_another_way() {
    #[kernel]
    fn expect_one(data: &[u32]) {
        assert!(data[0] == 1, "not one");
    }
    crate::harness::everywhere(|first| {
        let a = first.queue()?;
        let (short, mut long) = (a.zeros(1)?, a.zeros(4)?);
        for panics in [false, true] {
            let ended = panic::catch_unwind(AssertUnwindSafe(|| {
                a.compute(|cc| {
                    cc.dispatch_kernel(NDRange::new(1), expect_one::with(&short))?;
                    assert!(!panics);
                    long.copy_from(&short)
                })
            }));
            assert!(ended.map_or(panics, |result| result.is_err()));
            assert_error(a.synchronize(), &["not one"]);
        }
        a.synchronize()
    });
}

#[test]
fn what_cannot_be_translated_is_refused_before_anything_runs() {
    #[kernel]
    fn ranged(data: &mut [u32]) {
        data[0] = NDRange::new(3).global_size()[0] as u32;
    }
    #[compute]
    fn late(cc: &ComputeContext, data: &mut Buffer<u32>) -> Result<()> {
        cc.dispatch_kernel(NDRange::new(1), bump::with(1, data))?;
        if data.get(0)? > 5 {
            cc.dispatch_kernel(NDRange::new(1), ranged::with(data))
        } else {
            Ok(())
        }
    }
    #[compute]
    fn borrowing(_: &ComputeContext, count: Option<&mut u32>) -> Result<bool> {
        Ok(count.is_some())
    }
    in_every_mode(|a| {
        let mut data = a.zeros(1)?;
        assert_error(
            a.dispatch_compute(late::with(&mut data)),
            &["functions.rs:", "only a compute function"],
        );
        assert_eq!(data.get(0)?, 0);
        assert_error(a.dispatch_compute(borrowing::with(None)), &["`Option` holds a reference"]);
        Ok(())
    });
}
