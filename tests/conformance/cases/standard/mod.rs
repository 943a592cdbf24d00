//! The standard library and everyday syntax, against the same code on the host.

// The cases call each method by its name, whether or not another would be neater.
#![allow(clippy::all)]

mod arrays;
mod bounds;
mod casts;
mod cells;
mod collections;
mod conversions;
mod deref;
mod durations;
mod faults;
mod halves;
mod hashing;
mod holders;
mod iterators;
mod macros;
mod numbers;
mod options;
mod provided;
mod slices;
mod syntax;
mod text;
mod unbounded;

use std::cmp::Ordering;

use trilby::prelude::*;

/// A number that changes with any part of a value.
#[device]
pub(crate) trait Digest {
    fn digest(self) -> u64;
}

#[device]
fn mix(a: u64, b: u64) -> u64 {
    (a ^ a >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(b).wrapping_add(1)
}

macro_rules! digests {
    ($([$($generics:tt)*] $ty:ty: |$it:ident| $digest:expr;)*) => {$(
        #[device]
        impl<$($generics)*> Digest for $ty {
            fn digest(self) -> u64 {
                let $it = self;
                $digest
            }
        }
    )*};
    ($($ty:ty)*) => { digests! { $([] $ty: |it| it as u64;)* } };
}
digests!(bool char u8 u16 u32 u64 usize i8 i16 i32 i64 Ordering);
digests! {
    [] (): |_it| 0;
    [] u128: |it| mix((it >> 64) as u64, it as u64);
    [] i128: |it| (it as u128).digest();
    [] f32: |it| (it as f64).digest();
    [] f64: |it| if it.is_nan() { 1 } else { it.to_bits() };
    [T: Digest + Copy] &T: |it| (*it).digest();
    [T: Digest + Copy] &mut T: |it| (*it).digest();
    [T: Digest + Copy] &[T]: |it| all(it);
    [T: Digest + Copy] &mut [T]: |it| all(it);
    [T: Digest, const N: usize] [T; N]: |it| all(it);
    [T: Digest] Option<T>: |it| it.map_or(0, |it| mix(1, it.digest()));
    [T: Digest, E: Digest] Result<T, E>: |it| it.map_or_else(|it| mix(2, it.digest()), |it| mix(3, it.digest()));
    [A: Digest, B: Digest] (A, B): |it| mix(it.0.digest(), it.1.digest());
    [A: Digest, B: Digest, C: Digest] (A, B, C): |it| ((it.0, it.1), it.2).digest();
}

/// The digest of all the `items`, taken one by one.
#[device]
fn all(items: impl IntoIterator<Item: Digest>) -> u64 {
    let mut digest = 7;
    for item in items {
        digest = mix(digest, item.digest());
    }
    digest
}

#[device]
pub(crate) fn digest_of(value: impl Digest) -> u64 {
    value.digest()
}

/// Declares tests in which each expression must be the same on every backend as on the host, for each pair of `values`.
macro_rules! as_on_host {
    ($(fn $name:ident($a:ident, $b:ident: $ty:ty = $values:expr) { $(let $local:pat = $init:expr;)* => $($expr:expr,)* })*) => {$(
        #[test]
        fn $name() {
            const TEXTS: &[&str] = &[$(stringify!($expr)),*];
            #[trilby::device]
            #[allow(unused_assignments, unused_mut, unused_variables)]
            fn case($a: $ty, $b: $ty, out: &mut [u64]) {
                $(let $local = $init;)*
                let mut next = 0;
                $(out[next] = super::digest_of($expr); next += 1;)*
            }
            #[trilby::kernel]
            fn run(kc: &trilby::KernelContext, values: &[$ty], out: &mut [u64]) {
                let (i, len) = (kc.global_id().x, values.len());
                case(values[i / len], values[i % len], &mut out[i * const { TEXTS.len() }..]);
            }
            super::compare(&$values, TEXTS, case, |a, range, values, out| a.dispatch_kernel(range, run::with(values, out)));
        }
    )*};
}
pub(crate) use as_on_host;

#[track_caller]
pub(crate) fn compare<T: trilby::bytemuck::Pod + std::fmt::Debug>(
    values: &[T],
    texts: &[&str],
    case: fn(T, T, &mut [u64]),
    run: impl Fn(&Accelerator, NDRange, &Buffer<T>, &mut Buffer<u64>) -> trilby::Result<()>,
) {
    let pairs = Vec::from_iter(values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))));
    let mut expected = vec![0; pairs.len() * texts.len()];
    pairs.iter().zip(expected.chunks_mut(texts.len())).for_each(|(&(a, b), out)| case(a, b, out));
    crate::harness::everywhere(|a| {
        let mut out = a.zeros(expected.len())?;
        run(a, NDRange::new(pairs.len()), &a.buffer(values)?, &mut out)?;
        let wrong = out.to_vec()?.iter().zip(&expected).position(|(a, b)| a != b);
        let wrong = wrong.map(|at| (texts[at % texts.len()], pairs[at / texts.len()]));
        assert!(wrong.is_none(), "{wrong:?}");
        Ok(())
    });
}
