//! `Extend`, `clone_from`, slices behind a bound, `?` through one, the operators of `NonZero`, and functions that a glob imports.

use std::{
    borrow::{Borrow, BorrowMut},
    iter::*,
    num::NonZero,
};

use trilby::{bytemuck::*, prelude::*};

use super::{all, as_on_host};
use crate::harness::{assert_error, everywhere};

#[derive(DeviceType)]
struct Stack<const N: usize>([u32; N], usize);

#[device]
impl<const N: usize> Extend<u32> for Stack<N> {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, items: I) {
        for item in items {
            self.0[self.1 % N] = item;
            self.1 += 1;
        }
    }
}

#[device]
impl<'a, const N: usize> Extend<&'a u32> for Stack<N> {
    fn extend<I: IntoIterator<Item = &'a u32>>(&mut self, items: I) {
        self.extend(items.into_iter().map(|item| item + 1));
    }
}

#[derive(DeviceType)]
struct Total(u64);

#[device]
impl Extend<u8> for Total {
    fn extend<I>(&mut self, items: I)
    where
        I: IntoIterator<Item = u8>,
    {
        self.0 += all(items) >> 1;
    }
}

#[derive(DeviceType)]
struct Generation(u32);

#[device]
impl Clone for Generation {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[device]
fn seen<A: AsRef<[u8]> + ?Sized, B: Borrow<[u8]> + ?Sized>(a: &A, b: &B) -> (u64, u64) {
    (all(a.as_ref()), all(b.borrow()))
}

#[device]
fn turned<A: AsMut<[u8]> + ?Sized, B: BorrowMut<[u8]> + ?Sized>(a: &mut A, b: &mut B) {
    a.as_mut().reverse();
    b.borrow_mut().rotate_left(1);
}

#[device]
impl From<&Generation> for Total {
    fn from(generation: &Generation) -> Self {
        Self(generation.0 as u64 + 9)
    }
}

#[device]
fn passed_up<E, F: From<E>>(result: Result<u32, E>) -> Result<u32, F> {
    Ok(result? + 1)
}

as_on_host! {
    fn a_question_mark_converts_through_a_bound(a, b: u32 = [0, 3]) {
        =>
        passed_up::<_, Total>(a.checked_sub(b).ok_or(&Generation(b))).map_err(|total| total.0),
    }

    fn a_type_is_extended_and_cloned_into(a, b: u32 = [0, 3, 8]) {
        =>
        { let mut stack = Stack([0; 5], 0); stack.extend(a..b); stack.extend(&[a, b]); stack.extend(once(a)); (stack.0, stack.1) },
        { let mut total = Total(1); total.extend([200, 2]); total.0 },
        { let (mut to, from) = (Generation(a), Generation(b)); to.clone_from(&from); to.0 },
        { let mut to = [None, Some(Generation(a))]; to.clone_from(&[Some(Generation(b)), None]); to.map(|it| it.map(|it| it.0)) },
        { let mut to = (a, 1.5); Clone::clone_from(&mut to, &(b, 2.5)); to },
    }

    fn a_bound_gives_the_slice_of_a_type_without_a_size(a, b: u32 = [0, 3, 0x0102_0304]) {
        let bytes = b.to_le_bytes();
        =>
        (seen(&bytes[..a as usize % 4], &bytes), seen("text", &bytes[1..]), seen(&&bytes, &&bytes[2..])),
        { let (mut p, mut q) = (bytes, bytes); turned(&mut p[1..], &mut q); turned(&mut q, &mut p[..3]); (p, q) },
        cast::<u32, [i16; 2]>(b),
    }

    fn non_zero_has_its_operators(a, b: u32 = [0, 3, 0x8000_0000]) {
        let (p, q) = (NonZero::new(a).unwrap_or(NonZero::<u32>::MIN), NonZero::new(b as i32).unwrap_or(NonZero::<i32>::MAX));
        =>
        [(p | p.saturating_add(b)).get(), (p | b).get(), (b | p).get(), (p | 16).get()],
        { let mut r = q; r |= a as i32; r |= q.wrapping_abs(); (r.get(), (-(q | 1)).get()) },
        { let (mut x, mut y) = (b, b); x /= p; y %= p; (x, y) },
    }
}

#[test]
fn a_cast_of_another_layout_names_the_type() {
    #[kernel]
    fn optional() {
        cast::<u32, Option<NonZero<u32>>>(1);
    }
    everywhere(|a| {
        let result = a.dispatch_kernel(NDRange::new(1), optional::with());
        assert_error(result, &["provided.rs:", "cannot convert `Option` by its bytes"]);
        Ok(())
    });
}
