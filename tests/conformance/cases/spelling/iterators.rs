//! How often a `zip` runs the closures of its first side.

use trilby::prelude::*;

use crate::harness::like_rustc;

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
