//! Which items a chain of iterators consumes, as its closures and the iterators that it borrows show.

// The chains are spelled as they are to test that spelling.
#![allow(clippy::iter_skip_next, clippy::iter_overeager_cloned, clippy::suspicious_map)]

use trilby::prelude::*;

use crate::harness::{assert_error, compiled, fault, like_rustc, on};

like_rustc! {
    fn a_zip_takes_one_item_too_many_when_rusts_does(x: [u32] = [3, 9], out: [u32; 6]) {
        let [a, b, c, d, e, f] = out else { return };
        for _ in (0u32..).map(|_| *a += 1).zip(x) {}
        for _ in (0..x[1]).map(|_| *b += 1).zip(x) {}
        (0u32..).map(|_| *c += 1).zip(x).for_each(|_| {});
        (0..x[1]).map(|_| *d += 1).zip(x.iter().filter(|_| true)).for_each(|_| {});
        let mut pairs = (0..x[1]).map(|_| *e += 1).zip(0..x[0]);
        while pairs.next().is_some() {}
        for _ in (0u32..).map(|_| *f += 1).zip(x).skip(5) {}
    }

    fn a_spent_range_contains_nothing(x: [u8] = [255], out: [u32; 2]) {
        let mut range = x[0]..=x[0];
        out[0] = range.contains(&x[0]) as u32;
        range.next();
        out[1] = range.contains(&x[0]) as u32;
    }
}

like_rustc! {
    fn a_folded_zip_trusts_the_length_of_a_borrowed_iterator(x: [u32] = [10, 20, 30, 40], out: [u32; 3]) {
        let mut items = x.iter();
        out[0] = items.by_ref().zip([1, 2].iter()).map(|(a, b)| a * b).sum();
        out[1] = *items.next().unwrap();
        let mut items = x.iter();
        out[2] = items.by_ref().zip(0..1).count() as u32 + items.sum::<u32>();
    }

    fn only_a_failing_request_drops_the_last_items(x: [u32] = [2, 5], out: [u32; 6]) {
        let [a, b, c, d, e, f] = out else { return };
        (0..x[0]).map(|_| *a += 1).skip(2).take(3).for_each(|()| {});
        for () in (0..x[0]).map(|_| *b += 1).skip(2).take(3) {}
        for _ in (0..x[0]).zip((0..x[0]).map(|_| *c += 1).skip(2)) {}
        (0..x[1]).map(|_| *d += 1).zip((0..x[0]).rev()).skip(3).for_each(|_| {});
        let mut steps = (0..x[0]).map(|_| *e += 1).step_by(3);
        steps.next();
        steps.next_back();
        let mut items = 0..x[1];
        _ = items.by_ref().enumerate().skip(2);
        *f = items.start + 1;
    }

    fn skipping_closes_an_inverted_range(x: [u32] = [3, 1], out: [u32; 4]) {
        let [mut a, mut b, mut c, mut d] = [x[0]..x[1], x[0]..x[1], x[0]..x[1], x[0]..x[1]];
        a.by_ref().skip(2).next();
        b.by_ref().skip(x[1] as usize - 1).next();
        c.by_ref().rev().skip(2).next();
        d.by_ref().take(2).next_back();
        out.copy_from_slice(&[a.start, b.start, c.end, d.end]);
    }
}

#[derive(DeviceType)]
struct Fragile(u32);

#[device]
impl Clone for Fragile {
    fn clone(&self) -> Self {
        assert!(self.0 != 0);
        Self(self.0)
    }
}

#[test]
fn items_that_are_passed_over_are_cloned_too() {
    #[kernel]
    fn pass_over<const STEPS: bool>(out: &mut [u32]) {
        let all = [Fragile(1), Fragile(out[0]), Fragile(2)];
        out[0] = match STEPS {
            true => all.iter().cloned().step_by(2).map(|it| it.0).sum(),
            false => all.iter().cloned().skip(2).map(|it| it.0).sum(),
        };
    }
    on(compiled(), |a| {
        let one = NDRange::new(1);
        fault(a, a.dispatch_kernel(one, pass_over::with::<true>(&mut a.zeros(1)?)));
        fault(a, a.dispatch_kernel(one, pass_over::with::<false>(&mut a.zeros(1)?)));
        Ok(())
    });
}

#[test]
fn chains_whose_effects_depend_on_the_librarys_inner_calls_are_refused() {
    #[kernel]
    fn backwards(x: &[u32], out: &mut [u32]) {
        out[0] = (0..9).map(|i| x[i]).take(3).rev().skip(1).sum();
    }
    #[kernel]
    fn shortened(x: &[u32], out: &mut [u32]) {
        out[0] = (0..9).map(|i| x[i]).zip(1u32..).step_by(2).skip(1).count() as u32;
    }
    #[kernel]
    fn indexed(x: &[u32], out: &mut [u32]) {
        out[0] = (0..9).map(|i| x[i]).skip(1).zip(x).rev().count() as u32;
    }
    #[kernel]
    fn borrowed(out: &mut [u32]) {
        out[0] = (out[0]..9).by_ref().step_by(2).sum();
    }
    assert_error(backwards::model().map(drop), &["`skip` on a `take` that runs backwards"]);
    assert_error(shortened::model().map(drop), &["`skip` on a `zip`", "write a loop"]);
    assert_error(indexed::model().map(drop), &["reverse a `zip`"]);
    assert_error(borrowed::model().map(drop), &["`step_by` on a borrowed range"]);
}
