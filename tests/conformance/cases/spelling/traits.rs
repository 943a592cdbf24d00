//! `Clone`, `Default`, `PartialEq` and `Ord`, written by hand and derived.

use std::cmp::Ordering;

use trilby::{f16, prelude::*};

use crate::harness::{everywhere, like_rustc};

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

#[device]
#[derive(Default, DeviceType)]
enum Level<T> {
    #[cfg(any())]
    Absent,
    #[default]
    Low,
    _High,
    _Exact(T),
}

like_rustc! {
    fn a_default_variant_may_follow_an_absent_one(x: [u32] = [5], out: [u32; 1]) {
        out[0] = matches!(Level::<u32>::default(), Level::Low) as u32;
    }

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

#[derive(DeviceType)]
struct Tripwire;

#[device]
impl PartialEq for Tripwire {
    fn eq(&self, _: &Self) -> bool {
        panic!("it was compared")
    }
}

type Word = u32;

/// Rust does not promise in which order a derived `eq` takes the fields, so this holds kernels to the host's.
macro_rules! compared_in_the_order_of_the_host {
    ($($name:ident: $ty:ty = $a:expr, $b:expr;)*) => {$(
        #[test]
        #[allow(unused_parens)]
        fn $name() {
            #[device]
            #[derive(PartialEq, DeviceType)]
            struct Pair(Tripwire, #[cfg(any())] u8, $ty);
            #[device]
            #[derive(PartialEq, DeviceType)]
            enum Choice { _Other(u8), Pair(Tripwire, $ty) }
            #[device]
            fn equal(of_enum: bool) -> bool {
                match of_enum {
                    true => Choice::Pair(Tripwire, $a) == Choice::Pair(Tripwire, $b),
                    false => Pair(Tripwire, $a) == Pair(Tripwire, $b),
                }
            }
            #[kernel]
            fn run(of_enum: bool, out: &mut [u32]) {
                out[0] = equal(of_enum) as u32;
            }

            for of_enum in [false, true] {
                let trips = std::panic::catch_unwind(|| equal(of_enum)).is_err();
                everywhere(|a| {
                    let mut out = a.zeros(1)?;
                    let result = a.dispatch_kernel(NDRange::new(1), run::with(of_enum, &mut out));
                    assert_eq!(result.and_then(|()| a.synchronize()).is_err(), trips);
                    Ok(())
                });
            }
        }
    )*};
}

compared_in_the_order_of_the_host! {
    a_derived_eq_with_an_integer: u32 = 1, 2;
    a_derived_eq_with_a_size: usize = 1, 2;
    a_derived_eq_with_a_half: f16 = f16::ZERO, f16::ONE;
    a_derived_eq_with_a_reference: &'static bool = &true, &false;
    a_derived_eq_with_an_alias: Word = 1, 2;
    a_derived_eq_with_parentheses: (u32) = 1, 2;
    a_derived_eq_with_a_tuple: (u32,) = (1,), (2,);
    a_derived_eq_with_an_array: [u8; 1] = [1], [2];
}

/// `u32` also has bytemuck's `zeroed`, which this file does not import.
#[device]
trait Blank {
    fn zeroed() -> Self;
}

#[device]
impl Blank for u32 {
    fn zeroed() -> Self {
        3
    }
}

like_rustc! {
    fn a_trait_may_have_its_own_zeroed(x: [u32] = [1], out: [u32; 1]) {
        out[0] = u32::zeroed() + x[0];
    }
}
