//! `Clone`, `Default` and `Ord`, written by hand and derived.

use std::cmp::Ordering;

use trilby::prelude::*;

use crate::harness::like_rustc;

#[derive(Copy, PartialEq, Eq, DeviceType)]
struct Stream(u32);

#[device]
impl Clone for Stream {
    fn clone(&self) -> Self {
        Self(self.0 * 3 + 1)
    }
}

#[device]
impl Default for Stream {
    fn default() -> Self {
        Self(42)
    }
}

#[device]
impl Ord for Stream {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0 % 2).cmp(&(other.0 % 2)).then_with(|| (self.0 / 8).cmp(&(other.0 / 8)).reverse())
    }
}

#[device]
impl PartialOrd for Stream {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Copied(Stream);

#[derive(Clone, Default, DeviceType)]
struct Cloned {
    stream: Stream,
    mode: Mode,
    spare: Option<Stream>,
}

#[rustfmt::skip]
#[derive(Clone, Copy)]
#[repr(u8)]
#[derive(DeviceType)]
#[derive(Default)]
enum Mode {
    _Off,
    #[default]
    On,
}

#[derive(DeviceType)]
struct Gain<T>(T);

#[device]
impl<T: Float> Default for Gain<T> {
    fn default() -> Self {
        Self(T::ONE)
    }
}

#[device]
impl<T: Float> Clone for Gain<T> {
    fn clone(&self) -> Self {
        Self(self.0 + self.0)
    }
}

like_rustc! {
    fn a_marked_clone_is_called_wherever_rust_calls_it(x: [u32] = [5], out: [u32; 7]) {
        let (stream, mut all) = (Stream(x[0]), [Stream(0); 2]);
        let cloned = Cloned { stream, mode: Mode::On, spare: Some(stream) }.clone();
        all.fill(stream);
        (out[0], out[1], out[2]) = (stream.clone().0, Copied(stream).clone().0.0, cloned.stream.0);
        (out[3], out[4], out[5]) = (cloned.spare.unwrap().0, all[0].0, all[1].0);
        out[6] = all.iter().cloned().map(|stream| stream.0).sum();
    }

    fn a_marked_default_is_called_wherever_rust_calls_it(x: [u32] = [5], out: [u32; 4]) {
        let Cloned { stream, mode, spare } = Default::default();
        (out[0], out[1], out[2]) = (stream.0, mode as u32 + spare.is_some() as u32, <[Stream; 2]>::default()[1].0);
        out[3] = Gain::<f32>::default().clone().0 as u32;
    }

    fn the_least_and_the_greatest_follow_a_marked_ord(x: [u32] = [9, 3, 5, 16, 18], out: [u32; 5]) {
        let all = || x.iter().map(|&x| Stream(x));
        (out[0], out[1]) = (all().max().unwrap().0, all().min().unwrap().0);
        (out[2], out[3]) = (Stream(x[1]).max(Stream(x[2])).0, std::cmp::min(Stream(x[1]), Stream(x[2])).0);
        out[4] = Stream(x[1]).clamp(Stream(x[2]), Stream(x[2])).0;
    }
}
