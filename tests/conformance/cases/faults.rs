//! What a fault reports, and what it leaves behind.

use trilby::{Error, FaultKind, prelude::*};

use crate::harness::{assert_error, everywhere, fault, in_groups, output};

crate::harness::internal!("faults.rs");

const GATHER_LINE: u32 = line!() + 4;
#[kernel]
fn gather(kc: &KernelContext, indices: &[usize], from: &[u32], to: &mut [u32]) {
    let i = kc.global_id().x;
    to[i] = from[indices[i]];
}

#[kernel]
fn copy(kc: &KernelContext, from: &[u32], to: &mut [u32]) {
    to[kc.global_id().x] = from[kc.global_id().x];
}

#[test]
fn an_index_out_of_bounds_says_everything() {
    everywhere(|a| {
        let (indices, from) = (a.buffer(&[0, 1, 77, 2])?, a.buffer(&[5, 6, 7])?);
        let fault = fault(
            a,
            a.dispatch_kernel(NDRange::new(4), gather::with(&indices, &from, &mut a.zeros(4)?)),
        );
        assert_eq!((fault.kind(), fault.kernel()), (FaultKind::OutOfBounds, "gather"));
        assert_eq!(
            (fault.file(), fault.line(), fault.work_item()),
            (file!(), GATHER_LINE, [2, 0, 0])
        );
        let place = format!("{}:{GATHER_LINE}", file!());
        assert_error::<()>(
            Err(fault.into()),
            &[&place, "out of bounds", "is 3 but the index is 77", "(2, 0, 0)", "gather"],
        );
        assert_eq!(
            output(a, 2, |to| a
                .dispatch_kernel(NDRange::new(2), gather::with(&indices, &from, to)))?,
            [5, 6]
        );
        Ok(())
    });
}

#[test]
fn every_kind_of_fault_is_found_at_its_line() {
    const FIRST: u32 = line!() + 4;
    #[rustfmt::skip]
    #[device]
    fn fail(case: u32, n: i32, slice: &[i32]) -> i32 {
        if case == 0 { return 7 / (n + 1); }
        if case == 1 { return 7 % (n + 1); }
        if case == 2 { return i32::MIN / n; }
        if case == 3 { return i32::MIN % n; }
        if case == 4 { return [1, 2][n as usize]; }
        if case == 5 { return slice[(1 - n) as usize..][0]; }
        if case == 6 { return slice[..=n as usize].len() as i32; }
        if case == 7 { _ = slice[9]; }
        if case == 8 { _ = 1u128 / (n + 1) as u128; }
        assert!(case != 9, "case {{nine}}");
        if case == 10 { panic!() }
        n
    }
    #[kernel]
    fn run(case: u32, data: &mut [i32]) {
        data[0] = fail(case, data[0], data);
    }
    use FaultKind::*;
    let kinds = [
        Division,
        Division,
        Division,
        Division,
        OutOfBounds,
        OutOfBounds,
        OutOfBounds,
        OutOfBounds,
        Division,
        Panic,
        Panic,
    ];
    everywhere(|a| {
        for (case, kind) in (0..).zip(kinds) {
            let fault = fault(
                a,
                a.dispatch_kernel(NDRange::new(1), run::with(case, &mut a.buffer(&[-1])?)),
            );
            assert_eq!((fault.kind(), fault.line()), (kind, FIRST + case), "{fault}");
            assert_eq!(fault.message().contains("case {nine}"), case == 9);
        }
        a.dispatch_kernel(NDRange::new(1), run::with(11, &mut a.buffer(&[-1])?))
    });
}

#[test]
fn no_garbage_passes_for_a_result() {
    everywhere(|a| {
        let four = NDRange::new(4);
        let (bad, good) = (a.buffer(&[0, 9, 0, 0])?, a.buffer(&[1, 2, 3, 4])?);
        let (mut poisoned, mut derived, mut apart) = (a.buffer(&[8; 6])?, a.zeros(4)?, a.zeros(4)?);
        let first = a.dispatch_kernel(four, gather::with(&bad, &good, poisoned.slice_mut(..4)));
        _ = a.dispatch_kernel(four, copy::with(&poisoned, &mut derived));
        a.dispatch_kernel(four, copy::with(&good, &mut apart))?;
        assert_eq!(apart.to_vec()?, [1, 2, 3, 4]);

        let fault = fault(a, first);
        for _ in 0..2 {
            for read in [
                poisoned.to_vec().err(),
                poisoned.get(0).err(),
                poisoned.set(0, 1).err(),
                derived.write().err(),
                apart.copy_from(&derived).err(),
            ] {
                assert!(matches!(read, Some(Error::Fault(same)) if same == fault));
            }
        }
        assert_eq!(
            (poisoned.slice(4..).to_vec()?, good.to_vec()?, apart.to_vec()?),
            (vec![8, 8], vec![1, 2, 3, 4], vec![1, 2, 3, 4])
        );
        poisoned.fill(3)?;
        derived.copy_from(&[4, 3, 2, 1])?;
        assert_eq!((poisoned.to_vec()?, derived.to_vec()?), (vec![3; 6], vec![4, 3, 2, 1]));
        Ok(())
    });
}

#[test]
fn a_buffer_that_is_only_read_survives_even_if_it_is_borrowed_mutably() {
    #[kernel]
    fn peek(source: &mut [u32], out: &mut [u32]) {
        out[0] = source[5];
    }
    everywhere(|a| {
        let mut source = a.buffer(&[1])?;
        fault(a, a.dispatch_kernel(NDRange::new(1), peek::with(&mut source, &mut a.zeros(1)?)));
        assert_eq!(source.to_vec()?, [1]);
        Ok(())
    });
}

#[test]
fn a_fault_ends_those_who_wait() {
    #[kernel]
    fn abandoned(kc: &KernelContext, data: &[u32]) {
        let done = kc.shared::<u32>();
        if kc.local_id().x == 0 {
            *done = 0;
        }
        kc.barrier();
        while *done == 0 {
            kc.barrier();
            if kc.local_id().x == 40 {
                *done = data[3];
            }
            kc.barrier();
        }
    }
    in_groups(|a| {
        let fault =
            fault(a, a.dispatch_kernel(NDRange::groups(3, 64), abandoned::with(&a.buffer(&[1])?)));
        assert_eq!(fault.work_item()[0] % 64, 40);
        Ok(())
    });
}

#[test]
fn a_kernel_that_cannot_compile_fails_each_time_and_touches_nothing() {
    #[device]
    fn even(n: u32) -> bool {
        n == 0 || odd(n - 1)
    }
    #[device]
    fn odd(n: u32) -> bool {
        n != 0 && even(n - 1)
    }
    const CALL: u32 = line!() - 2;
    #[kernel]
    fn recursive(data: &mut [u32]) {
        data[0] = even(data[0]) as u32;
    }
    everywhere(|a| {
        let mut data = a.buffer(&[4])?;
        for _ in 0..3 {
            assert_error(
                a.dispatch_kernel(NDRange::new(1), recursive::with(&mut data)),
                &[&format!("faults.rs:{CALL}"), "`even` is recursive"],
            );
        }
        assert_eq!(data.to_vec()?, [4]);
        Ok(())
    });
}

#[test]
fn a_shared_buffer_survives_even_if_references_pass_through_memory() {
    #[kernel]
    fn mix(from: &[u32], to: &mut [u32]) {
        let (sources, (low, high)) = ([from, &from[1..]], to.split_at_mut(1));
        let targets = [low, high];
        targets[from[0] as usize][0] = sources[from[0] as usize][5];
    }
    everywhere(|a| {
        let from = a.buffer(&[1, 2])?;
        fault(a, a.dispatch_kernel(NDRange::new(1), mix::with(&from, &mut a.zeros(2)?)));
        assert_eq!(from.to_vec()?, [1, 2]);
        Ok(())
    });
}

#[test]
fn a_buffer_one_short_of_the_range_faults_after_one_that_covered_it() {
    everywhere(|a| {
        let (from, mut to) = (a.buffer(&[1, 2, 3])?, a.zeros(4)?);
        a.dispatch_kernel(NDRange::new(3), copy::with(&from, &mut to))?;
        let short = fault(a, a.dispatch_kernel(NDRange::new(4), copy::with(&from, &mut to)));
        assert_eq!((short.kind(), short.work_item()), (FaultKind::OutOfBounds, [3, 0, 0]));
        Ok(())
    });
}
