//! Atomic floats, which the standard library lacks.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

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
        }
    };
}
atomic_float!(AtomicF32, f32, AtomicU32);
atomic_float!(AtomicF64, f64, AtomicU64);
