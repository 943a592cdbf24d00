use std::{
    cell::Cell,
    hash::{Hash, Hasher},
};

use trilby::prelude::*;

#[derive(DeviceType)]
struct Count(u32);

impl Extend<u32> for Count {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, _: I) {}
}

#[device]
fn unmarked_extend(count: &mut Count) {
    count.extend([1u32]);
}

#[device]
fn any_hasher(state: &mut impl Hasher) {
    state.write_u8(1);
}

#[device]
fn any_value<T, H>(value: T, state: &mut H)
where
    T: Hash,
    H: Hasher,
{
    value.hash(state);
}

struct Guard;

#[device]
impl Drop for Guard {
    fn drop(&mut self) {}
}

#[device]
fn shared(value: &mut u32) {
    Cell::from_mut(value).set(1);
}

fn main() {}
