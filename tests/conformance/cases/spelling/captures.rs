//! A closure moves what it consumes, and only rustc knows which types a use consumes.

use trilby::prelude::*;

use crate::harness::like_rustc;

#[derive(DeviceType)]
struct Moved(u32);

#[derive(Clone, Copy, DeviceType)]
struct Copied(u32);

#[device]
fn finish_later<T: std::ops::AddAssign>(mut total: T, step: T, other: T) -> (T, T) {
    let finish = || {
        total += step;
        total
    };
    total = other;
    (finish(), total)
}

#[device]
fn twice(next: impl FnOnce(u32) -> u32 + Copy) -> u32 {
    let again = || next(1);
    next(next(1)) * 100 + again()
}

#[device]
fn twice_behind<F: FnOnce(u32) -> u32 + Copy>(next: &mut F) -> u32 {
    next(1) * 100 + next(1)
}

#[device]
fn twice_in_place(mut next: impl FnMut(u32) -> u32 + Copy) -> u32 {
    next(1) * 100 + next(1)
}

#[device]
fn only_once<F: FnOnce(u32) -> u32>(next: F) -> F {
    next
}

#[device]
fn call(next: impl FnOnce(u32) -> u32) -> u32 {
    next(1)
}

like_rustc! {
    fn a_call_by_value_copies_the_closure(x: [u32] = [6], out: [u32; 7]) {
        let mut total = x[0];
        let mut next = move |step: u32| { total += step; total };
        (out[0], out[1], out[2]) = (twice(next), twice_behind(&mut next), twice_in_place(next));
        (out[3], out[4]) = (call(&mut next), next(1));
        let once = only_once(move |step| { total += step; total });
        (out[5], out[6]) = (once(1), once(1));
    }

    fn a_closure_that_changes_a_variable_may_still_move_it(x: [u32] = [6], out: [u32; 6]) {
        let (mut moved, mut copied) = (Moved(x[0]), Copied(x[0]));
        let finish = || { moved.0 ^= 1; moved };
        moved = Moved(1000);
        (out[0], out[1]) = (finish().0, moved.0);

        copied.0 += 1;
        let mut next = || { copied.0 += 1; copied };
        (out[2], out[3]) = (next().0, copied.0);
        (out[4], out[5]) = finish_later(x[0], 1, 50);
    }

    fn a_pattern_or_an_inner_closure_moves_too(x: [u32] = [6], out: [u32; 4]) {
        let (mut slot, mut inner) = (Some(Moved(x[0])), Moved(x[0]));
        let take = || { slot = Some(Moved(slot.map_or(0, |it| it.0) + 1)); if let Some(it) = slot { it.0 } else { 0 } };
        let nest = || { let read = move || inner; read().0 };
        (slot, inner) = (None, Moved(9));
        (out[0], out[1], out[2], out[3]) = (take(), slot.is_none() as u32, nest(), inner.0);
    }

    fn a_moved_variable_outlives_its_block(x: [u32] = [6, 7], out: [u32; 2]) {
        let [first, second] = std::array::from_fn(|i| { let own = Moved(x[i]); || own });
        (out[0], out[1]) = (first().0, second().0);
    }
}
