//! Views with several axes, as parameters, inside kernels and on the host.

use std::{
    panic,
    sync::atomic::{AtomicU32, Ordering},
};

use trilby::{FaultKind, Result, prelude::*};

use crate::harness::{
    assert_error, compiled, everywhere, fastrand, fault, fuses, in_every_mode, in_groups, on,
    output,
};

crate::harness::internal!("views.rs");

#[kernel]
fn copy(kc: &KernelContext, from: View<&[u32], 2>, mut to: View<&mut [u32], 2>) {
    let id = kc.global_id();
    to[[id.y, id.x]] = from[[id.y, id.x]];
}

const COPY_LINE: u32 = line!() - 3;

fn over([height, width]: [usize; 2]) -> NDRange {
    NDRange::new([width, height])
}

fn numbers(len: u32) -> Vec<u32> {
    (0..len).collect()
}

#[test]
fn a_view_can_be_turned_cut_thinned_and_repeated() {
    everywhere(|a| {
        let buffer = a.buffer(&numbers(12))?;
        let whole = buffer.view([3, 4]);
        let cases: [(_, &[u32]); 6] = [
            (whole, &numbers(12)),
            (whole.transposed(), &[0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11]),
            (whole.window([1, 1], [2, 3]), &[5, 6, 7, 9, 10, 11]),
            (whole.step_by([2, 3]), &[0, 3, 8, 11]),
            (whole.window([3, 4], [0, 0]), &[]),
            (View::strided(buffer.slice(2..), [2, 2], [0, 5]), &[2, 7, 2, 7]),
        ];
        for (view, expected) in cases {
            let run = |out: &mut Buffer<u32>| {
                a.dispatch_kernel(over(view.shape()), copy::with(view, out.view_mut(view.shape())))
            };
            assert_eq!(output(a, expected.len(), run)?, expected);
        }
        let run = |out: &mut Buffer<u32>| {
            a.dispatch_kernel(
                over([2, 1]),
                copy::with(whole, out.view_mut([2, 3]).window([0, 1], [2, 1])),
            )
        };
        assert_eq!(output(a, 6, run)?, [0, 0, 0, 0, 4, 0]);
        Ok(())
    });
}

#[test]
fn random_views_of_three_axes_reach_the_elements_that_their_definition_says() {
    #[kernel]
    fn copy(kc: &KernelContext, from: View<&[u32], 3>, mut to: View<&mut [u32], 3>) {
        let id = kc.global_id();
        to[[id.z, id.y, id.x]] = from[[id.z, id.y, id.x]];
    }
    everywhere(|a| {
        let (mut random, buffer) = (fastrand::Rng::with_seed(1), a.buffer(&numbers(4 * 5 * 40))?);
        for _ in 0..12 {
            let start = [4, 5, 40].map(|size| random.usize(..size));
            let size = [0, 1, 2].map(|axis| random.usize(1..=[4, 5, 40][axis] - start[axis]));
            let steps = [0; 3].map(|_| random.usize(1..3));
            let along = |axis: usize| (start[axis]..start[axis] + size[axis]).step_by(steps[axis]);
            let rows = along(0).flat_map(|z| along(1).map(move |y| z * 200 + y * 40));
            let expected: Vec<_> =
                rows.flat_map(|row| along(2).map(move |x| (row + x) as u32)).collect();
            let view = buffer.view([4, 5, 40]).window(start, size).step_by(steps);
            let (range, view) = (NDRange::new(view.transposed().shape()), view);
            let run = |out: &mut Buffer<u32>| {
                a.dispatch_kernel(range, copy::with(view, out.view_mut(view.shape())))
            };
            assert_eq!(output(a, expected.len(), run)?, expected);
        }
        Ok(())
    });
}

#[test]
fn an_index_past_its_own_axis_is_a_fault_though_the_buffer_goes_on() {
    everywhere(|a| {
        let (from, mut to) = (a.buffer(&numbers(64))?, a.zeros(64)?);
        for (shape, message) in [
            ([4, 3], "the length is 3 but the index is 3"),
            ([1, 4], "the length is 1 but the index is 1"),
        ] {
            let range = over([2, 4]);
            let fault = fault(
                a,
                a.dispatch_kernel(range, copy::with(from.view(shape), to.view_mut([8, 8]))),
            );
            assert_eq!(
                (fault.kind(), fault.file(), fault.line()),
                (FaultKind::OutOfBounds, file!(), COPY_LINE)
            );
            assert!(fault.to_string().contains(message), "{fault}");
            to.fill(0)?;
        }
        Ok(())
    });
}

#[test]
fn kernels_make_views_of_their_own_and_pass_them_on() {
    #[device]
    fn row_sum(view: View<&[u32], 2>, row: usize) -> u32 {
        (0..view.shape()[1]).map(|column| view[[row, column]]).sum()
    }
    #[device]
    fn add<T: Number>(view: &mut View<&mut [T], 1>, at: usize, value: T) {
        view[[at]] += value;
    }
    #[kernel]
    fn column_sums(
        kc: &KernelContext,
        from: &[u32],
        mut sums: View<&mut [u32], 1>,
        counts: View<&[AtomicU32], 2>,
    ) {
        let (i, tile) = (kc.local_id().x, kc.shared::<[u32; 6]>());
        View::new(&mut tile[..], [2, 3])[[i / 3, i % 3]] = from[i];
        kc.barrier();
        if i < 3 {
            add(&mut sums, i, row_sum(View::new(&tile[..], [2, 3]).transposed(), i));
        }
        counts[[i % 2, 0]].fetch_add(1, Ordering::Relaxed);
    }
    in_groups(|a| {
        let (from, mut sums, mut counts) =
            (a.buffer(&numbers(6))?, a.buffer(&[10; 6])?, a.zeros(4)?);
        a.dispatch_kernel(
            NDRange::groups(1, 6),
            column_sums::with(&from, sums.view_mut([6]).step_by([2]), counts.view_mut([2, 2])),
        )?;
        assert_eq!(
            (sums.to_vec()?, counts.to_vec()?),
            (vec![13, 10, 15, 10, 17, 10], vec![3, 0, 3, 0])
        );
        Ok(())
    });
}

#[test]
fn a_view_that_does_not_fit_is_refused_on_the_host_and_in_a_kernel() {
    #[kernel]
    fn read(data: &[u32], shape: [usize; 2], out: &mut [u32]) {
        out[0] = View::new(data, shape)[[0, 0]];
    }
    let (data, huge) = ([0u32; 6].as_slice(), 1 << 63);
    let cases: [(&dyn Fn() -> View<&'static [u32], 2>, _); 6] = [
        (
            &|| View::new(&[0; 6], [2, 4]),
            "a view of shape [2, 4] and strides [4, 1] does not fit in 6 elements",
        ),
        (&|| View::new(&[0; 6], [huge, 2]), "does not fit"),
        (&|| View::strided(&[0; 6], [3, 3], [huge, huge]), "does not fit"),
        (
            &|| View::new(&[0; 6][..], [2, 3]).window([1, 1], [1, 3]),
            "a window of shape [1, 3] at [1, 1] is not inside a view of shape [2, 3]",
        ),
        (&|| View::new(&[0; 6][..], [2, 3]).window([0, 2], [1, usize::MAX]), "is not inside"),
        (&|| View::new(&[0; 6][..], [2, 3]).step_by([1, 0]), "step must not be 0"),
    ];
    for (make, message) in cases {
        let payload = panic::catch_unwind(panic::AssertUnwindSafe(make)).unwrap_err();
        let text = payload
            .downcast_ref::<String>()
            .map(|text| &**text)
            .or(payload.downcast_ref().copied());
        assert!(text.unwrap().contains(message), "{text:?}");
    }
    everywhere(|a| {
        for shape in [[2, 4], [huge, 2]] {
            let dispatched = a.dispatch_kernel(
                NDRange::new(1),
                read::with(&a.buffer(data)?, shape, &mut a.zeros(1)?),
            );
            assert_error(
                dispatched.and_then(|()| a.synchronize()),
                &["does not fit in 6 elements", file!()],
            );
        }
        Ok(())
    });
}

#[test]
fn a_compute_function_makes_views_and_their_kernels_fuse() {
    #[compute]
    fn turn(cc: &ComputeContext, from: &Buffer<u32>, to: &mut Buffer<u32>) -> Result<()> {
        let (range, mut between) = (NDRange::new([2, 3]), cc.zeros(6)?);
        cc.dispatch_kernel(
            range,
            copy::with(from.view([2, 3]).transposed(), between.view_mut([3, 2])),
        )?;
        cc.dispatch_kernel(
            range,
            copy::with(between.view([3, 2]), to.view_mut([3, 3]).window([0, 1], [3, 2])),
        )
    }
    let test = |a: &Accelerator| {
        let from = a.buffer(&numbers(6))?;
        assert_eq!(
            output(a, 9, |to| a.dispatch_compute(turn::with(&from, to)))?,
            [0, 0, 3, 0, 1, 4, 0, 2, 5]
        );
        Ok(())
    };
    everywhere(test);
    in_every_mode(test);
    on(compiled(), |a| test(a).map(|()| assert!(!fuses(a) || a.stats().launches == 1)));
}
