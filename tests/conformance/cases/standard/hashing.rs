//! `Hash` and `Hasher` make the same calls as on the host.

use std::hash::{Hash, Hasher};

use trilby::prelude::*;

use super::{as_on_host, mix};
use crate::harness::{assert_error, everywhere};

/// It has only the required methods, and tells where each write ends.
#[derive(DeviceType)]
struct Bytes(u64);

#[device]
impl Hasher for Bytes {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(mix(self.0, 1000), |all, &byte| mix(all, byte.into()));
    }
}

/// It tells some types apart that have the same bytes.
#[derive(DeviceType)]
struct Words<const SALT: u64>(Bytes);

#[device]
impl<const SALT: u64> Hasher for Words<SALT> {
    fn finish(&self) -> u64 {
        self.0.finish() ^ SALT
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    fn write_u8(&mut self, value: u8) {
        Hasher::write_u64(self, value as u64 + 1);
    }

    fn write_u32(&mut self, value: u32) {
        Hasher::write_u64(self, value as u64 + 2);
    }

    fn write_usize(&mut self, value: usize) {
        Hasher::write_u64(self, value as u64 + 3);
    }

    fn write_isize(&mut self, value: isize) {
        Hasher::write_i16(self, value as i16);
    }
}

#[device]
#[derive(DeviceType, Hash)]
struct Key<'a, T> {
    small: u8,
    large: T,
    name: &'a str,
}

#[device]
#[derive(DeviceType, Hash)]
enum Shape {
    Point,
    Line(u32, bool),
    Box { side: i16 },
}

#[device]
#[derive(DeviceType, Hash)]
#[repr(i8)]
enum Level {
    Low = -3,
    High = 9,
}

#[device]
#[derive(DeviceType, Hash)]
enum Only {
    One(#[cfg(false)] u8, u32),
    #[cfg(false)]
    Other,
}

/// Device code cannot hash its field, which is no error until it tries.
#[device]
#[derive(DeviceType, Hash, PartialEq)]
struct Verdict(std::cmp::Ordering);

#[derive(DeviceType)]
struct Unordered(u32, u32);

#[device]
impl Hash for Unordered {
    fn hash<H: Hasher>(&self, mut state: &mut H) {
        self.0.min(self.1).hash(state);
        state.write_u8(7);
        Hash::hash(&self.0.max(self.1), &mut state);
    }
}

#[device]
macro_rules! hashed {
    ($value:expr) => {{
        let (value, mut bytes, mut words) = ($value, Bytes(0), Words::<5>(Bytes(0)));
        value.hash(&mut bytes);
        value.hash(&mut words);
        (bytes.finish(), Hasher::finish(&words))
    }};
}

as_on_host! {
    fn values_are_hashed_as_on_the_host(a, b: u32 = [0, 3, 0x8001_02ff]) {
        =>
        hashed!((a, b as i8, a as i32, b as usize, -(b as isize), a as u128 * 77, (b as u16,), ())),
        hashed!((a < b, char::from(b as u8), "text", a.checked_sub(b))),
        hashed!(([a, b], [a as i8; 3], [a < b; 2], ['x', char::from(a as u8)], [[a as u16; 2]; 2], [0u64; 0])),
        hashed!((&b.to_le_bytes()[..a as usize % 4], &[(a, b), (b, 1)][a as usize % 2..])),
        hashed!([Key { small: a as u8, large: [b as u64], name: "key" }]),
        hashed!([Shape::Point, Shape::Line(a, a < b), Shape::Box { side: b as i16 }]),
        hashed!((if a < b { Level::Low } else { Level::High }, Only::One(a), Unordered(a, b))),
        { let mut state = Words::<1>(Bytes(0)); Hasher::write_i32(&mut state, a as i32); Hasher::write(&mut state, b"ab"); 5.hash(&mut state); Hasher::finish(&state) },
        Verdict(a.cmp(&b)) == Verdict(b.cmp(&a)),
    }
}

#[test]
fn what_would_hash_differently_is_refused() {
    #[derive(DeviceType)]
    struct Hiding(u64);

    impl Hiding {
        fn write_u8(&mut self, _: u8) {}
    }

    #[device]
    impl Hasher for Hiding {
        fn finish(&self) -> u64 {
            self.0
        }

        fn write(&mut self, _: &[u8]) {
            self.0 += 1;
        }
    }

    #[kernel]
    fn wide() {
        [1u32, 2][..].hash(&mut Bytes(0));
    }
    #[kernel]
    fn hidden() {
        Hiding(0).write_u8(1);
    }
    everywhere(|a| {
        let one = NDRange::new(1);
        assert_error(a.dispatch_kernel(one, wide::with()), &["hashing.rs:", "hash an array"]);
        assert_error(a.dispatch_kernel(one, hidden::with()), &["hashing.rs:", "inherent method"]);
        Ok(())
    });
}
