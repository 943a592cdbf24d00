//! What a kernel can take besides slices and values.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use trilby::{Result, prelude::*};

use crate::harness::{assert_error, everywhere, in_every_mode};

#[derive(Buffers, DeviceType)]
struct Source<'a, T> {
    grid: View<&'a [T], 2>,
    bias: Option<&'a [T]>,
    factor: T,
}

#[derive(Buffers, DeviceType)]
struct Fields<'a, T: Number> {
    source: Source<'a, T>,
    out: &'a mut [T],
    steps: &'a AtomicU32,
    offsets: [usize; 2],
}

#[device]
impl<T: Number> Fields<'_, T> {
    fn update(&mut self, i: usize) {
        let Source { grid, bias, factor } = &self.source;
        self.out[i] = grid[[self.offsets[0], i + self.offsets[1]]] * *factor
            + bias.map_or(T::ZERO, |bias| bias[i]);
        self.steps.fetch_add(1, Relaxed);
    }
}

#[kernel]
fn step<T: Number>(kc: &KernelContext, mut fields: Fields<'_, T>) {
    fields.update(kc.global_id().x);
}

#[compute]
fn twice(
    cc: &ComputeContext,
    grid: &BufferSlice<i32>,
    out: &mut BufferSlice<i32>,
    steps: &mut BufferSlice<u32>,
) -> Result<()> {
    let mut first = cc.zeros(2)?;
    let source = SourceBuffers { grid: grid.view([2, 3]), bias: None, factor: 10 };
    let fields =
        FieldsBuffers { source, out: first.slice_mut(..), steps: &mut *steps, offsets: [1, 1] };
    cc.dispatch_kernel(NDRange::new(2), step::with(fields))?;
    let source = SourceBuffers { grid: grid.view([2, 3]), bias: Some(first.slice(..)), factor: -1 };
    cc.dispatch_kernel(
        NDRange::new(2),
        step::with(FieldsBuffers { source, out, steps, offsets: [0, 0] }),
    )
}

#[test]
fn a_struct_holds_buffers() {
    in_every_mode(|a| {
        let (grid, mut out, mut steps) = (a.buffer(&[1, 2, 3, 4, 5, 6])?, a.zeros(2)?, a.zeros(1)?);
        // The later calls are replayed.
        for round in 1..=3 {
            a.dispatch_compute(twice::with(&grid, &mut out, &mut steps))?;
            assert_eq!((out.to_vec()?, steps.get(0)?), (vec![49, 58], 4 * round));
        }
        Ok(())
    });
}

#[kernel]
fn optional(
    out: Option<&mut [u32]>,
    grid: Option<View<&[u32], 2>>,
    total: &mut u32,
    addend: &u32,
    plain: Option<u32>,
) {
    *total += addend + plain.unwrap_or(0) + grid.map_or(0, |grid| grid[[1, 0]]);
    if let Some(out) = out {
        out[0] = *total;
    }
}

#[test]
fn a_buffer_may_be_absent_or_one_element() {
    everywhere(|a| {
        let (numbers, mut out, mut total) = (a.buffer(&[1, 20, 300])?, a.zeros(1)?, a.zeros(1)?);
        let (one, grid) = (NDRange::new(1), numbers.view([3, 1]));
        a.dispatch_kernel(
            one,
            optional::with(None, Some(grid), &mut total, numbers.slice(..1), None),
        )?;
        assert_eq!((total.get(0)?, out.get(0)?), (21, 0));
        a.dispatch_kernel(
            one,
            optional::with(Some(&mut out), None, &mut total, numbers.slice(2..), Some(4000)),
        )?;
        assert_eq!((total.get(0)?, out.get(0)?), (4321, 4321));
        assert_error(
            a.dispatch_kernel(one, optional::with(None, None, &mut total, &numbers, None)),
            &["one element", "not of 3"],
        );
        assert_eq!(total.get(0)?, 4321);
        Ok(())
    });
}

#[test]
fn a_value_that_holds_a_reference_is_refused() {
    #[kernel]
    fn ignore<T: DeviceType + Copy>(_value: T, out: &mut [u32]) {
        out[0] = 1;
    }
    everywhere(|a| {
        let (one, mut out) = (NDRange::new(1), a.zeros(1)?);
        #[allow(clippy::needless_borrows_for_generic_args)]
        let call = ignore::with(&5u32, &mut out);
        assert_error(a.dispatch_kernel(one, call), &["holds a reference"]);
        assert_error(
            a.dispatch_kernel(one, ignore::with(Some(&[5u32][..]), &mut out)),
            &["holds a reference"],
        );
        assert_error(
            a.dispatch_kernel(one, ignore::with("text", &mut out)),
            &["holds a reference"],
        );
        let pointer = Some(u32::count_ones as fn(u32) -> u32);
        assert_error(a.dispatch_kernel(one, ignore::with(pointer, &mut out)), &["`fn` pointer"]);
        assert_eq!(out.get(0)?, 0);
        Ok(())
    });
}

#[test]
fn a_view_has_up_to_six_axes() {
    #[kernel]
    fn pick<const N: usize>(
        kc: &KernelContext,
        from: View<&[u32], N>,
        places: &[[usize; N]],
        mut to: View<&mut [u32], 1>,
    ) {
        let i = kc.global_id().x;
        if let (Some(from), Some(to)) = (from.get(places[i]), to.get_mut([i])) {
            *to = *from;
        }
    }
    everywhere(|a| {
        let (numbers, mut out) = (a.buffer(&Vec::from_iter(0..96))?, a.buffer(&[7; 3])?);
        let places =
            a.buffer(&[[1, 0, 2, 1, 0, 1], [0, 0, 0, 0, 0, 2], [0, 1, 0, 0, 1, 0], [0; 6]])?;
        a.dispatch_kernel(
            NDRange::new(4),
            pick::with(numbers.view([2, 2, 3, 2, 2, 2]), &places, out.view_mut([3])),
        )?;
        assert_eq!(out.to_vec()?, [48 + 16 + 4 + 1, 7, 24 + 2]);
        Ok(())
    });
}
