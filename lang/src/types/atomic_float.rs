//! Atomic floats, which the standard library lacks.

use std::{
    cmp,
    sync::atomic::{AtomicU32, AtomicU64, Ordering},
};

macro_rules! atomic_float {
    ($name:ident, $float:ty, $bits:ty) => {
        #[doc = concat!("An atomic `", stringify!($float), "`. A kernel takes a buffer of the plain type as a slice of these.")]
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.load(Ordering::Relaxed).fmt(f)
            }
        }

        impl $name {
            /// One that holds `value`.
            pub const fn new(value: $float) -> Self {
                Self(<$bits>::new(value.to_bits()))
            }

            /// The value.
            pub fn load(&self, ordering: Ordering) -> $float {
                <$float>::from_bits(self.0.load(ordering))
            }

            /// Replaces the value.
            pub fn store(&self, value: $float, ordering: Ordering) {
                self.0.store(value.to_bits(), ordering);
            }

            /// Replaces the value, and gives the old one.
            pub fn swap(&self, value: $float, ordering: Ordering) -> $float {
                <$float>::from_bits(self.0.swap(value.to_bits(), ordering))
            }

            /// Adds to the value, and gives the old one. On a GPU this is one instruction, unless an `f32`
            /// addend is below 2⁻¹⁰¹ in size.
            pub fn fetch_add(&self, value: $float, ordering: Ordering) -> $float {
                let add = |bits| Some((<$float>::from_bits(bits) + value).to_bits());
                let (Ok(old) | Err(old)) = self.0.fetch_update(ordering, Ordering::Relaxed, add);
                <$float>::from_bits(old)
            }

            /// Subtracts from the value, and gives the old one.
            pub fn fetch_sub(&self, value: $float, ordering: Ordering) -> $float {
                self.fetch_add(-value, ordering)
            }

            /// Replaces the value if it has the bits of `expected`, so a NaN can match and -0 is not +0. It gives
            /// the old value, as `Ok` if it replaced that.
            pub fn compare_exchange(&self, expected: $float, new: $float, success: Ordering, failure: Ordering) -> Result<$float, $float> {
                let old = self.0.compare_exchange(expected.to_bits(), new.to_bits(), success, failure);
                old.map(<$float>::from_bits).map_err(<$float>::from_bits)
            }

            /// The same. It never fails without cause.
            pub fn compare_exchange_weak(&self, expected: $float, new: $float, success: Ordering, failure: Ordering) -> Result<$float, $float> {
                self.compare_exchange(expected, new, success, failure)
            }

            /// Replaces the value with what `update` makes of it, unless that is `None`, and gives the old one.
            pub fn fetch_update(&self, set: Ordering, fetch: Ordering, mut update: impl FnMut($float) -> Option<$float>) -> Result<$float, $float> {
                let old = self.0.fetch_update(set, fetch, |bits| update(<$float>::from_bits(bits)).map(<$float>::to_bits));
                old.map(<$float>::from_bits).map_err(<$float>::from_bits)
            }

            /// Keeps the lesser of the value and `value`, and gives the old one. It skips a NaN, and puts -0 below +0.
            pub fn fetch_min(&self, value: $float, ordering: Ordering) -> $float {
                self.fetch_extreme(value, ordering, cmp::Ordering::Less)
            }

            /// As [`Self::fetch_min`], for the greater.
            pub fn fetch_max(&self, value: $float, ordering: Ordering) -> $float {
                self.fetch_extreme(value, ordering, cmp::Ordering::Greater)
            }

            fn fetch_extreme(&self, value: $float, ordering: Ordering, side: cmp::Ordering) -> $float {
                let wins = |old: $float| !value.is_nan() && (old.is_nan() || value.total_cmp(&old) == side);
                let update = |old| Some(if wins(old) { value } else { old });
                let (Ok(old) | Err(old)) = self.fetch_update(ordering, Ordering::Relaxed, update);
                old
            }
        }
    };
}
atomic_float!(AtomicF32, f32, AtomicU32);
atomic_float!(AtomicF64, f64, AtomicU64);
