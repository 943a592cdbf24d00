//! What every type of the generated code can do: come from a word of input, and be noted in a log.

use std::array;

use trilby::{
    bf16,
    bytemuck::{Pod, Zeroable},
    f16,
    prelude::*,
};

use crate::library::{Level, Pair, Ring, Shape, Skew};

/// The digests of the values that a work-item has noted, in order. Later ones mix into earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
pub struct Log {
    pub count: usize,
    pub digests: [u64; 32],
}

#[device]
pub trait Value: Copy + PartialOrd + DeviceType {
    const SAMPLE: Self;

    fn of(word: u64) -> Self;

    /// All NaNs have the same one.
    fn digest(self) -> u64;

    fn note(self, log: &mut Log) -> Self {
        let slot = &mut log.digests[log.count % 32];
        *slot = mix(*slot, self.digest());
        log.count += 1;
        self
    }

    fn again(&self) -> Self {
        *self
    }

    fn update(&mut self, change: impl FnOnce(Self) -> Self) {
        *self = change(*self);
    }
}

#[device]
pub fn mix(state: u64, digest: u64) -> u64 {
    (state * 0x9e37_79b9_7f4a_7c15).rotate_left(29) + digest
}

macro_rules! values {
    ($(impl[$($generics:tt)*] $ty:ty = $sample:expr, |$word:pat_param| $of:expr, |$value:pat_param| $digest:expr;)*) => {$(
        #[device]
        impl<$($generics)*> Value for $ty {
            const SAMPLE: Self = $sample;

            fn of($word: u64) -> Self {
                $of
            }

            fn digest(self) -> u64 {
                #[allow(clippy::let_unit_value)]
                let $value = self;
                $digest
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty)*) => {
        values!($(impl[] $ty = 3, |word| word as Self, |x| x as u64;)*);
    };
}
integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

const ODD_FLOATS: [f64; 8] = [0.0, -0.0, f64::NAN, f64::INFINITY, -1e30, 1e-40, 0.1, 4294967296.5];

values! {
    impl[] i128 = 3, |word| word as i64 as i128 * (word >> 8 | 1) as i128, |x| (x as u128).digest();
    impl[] u128 = 3, |word| i128::of(word) as u128, |x| mix((x >> 64) as u64, x as u64);
    impl[] f64 = 1.5,
        |word| if word % 5 == 4 { ODD_FLOATS[word as usize % 8] } else { word as i16 as f64 / 4.0 },
        |x| if x.is_nan() { 1 } else { x.to_bits() };
    impl[] f32 = 1.5, |word| f64::of(word) as f32, |x| (x as f64).digest();
    impl[] f16 = f16::ONE, |word| f16::from_f32(f32::of(word)), |x| x.to_f32().digest();
    impl[] bf16 = bf16::ONE, |word| bf16::from_f32(f32::of(word)), |x| x.to_f32().digest();
    impl[] bool = true, |word| word & 1 == 1, |x| x as u64;
    impl[] char = 'q', |word| word as u8 as char, |x| x as u64;
    impl[] Level = Level::Next, |word| [Level::High, Level::Next, Level::Low][word as usize % 3], |x| x as u64;
    impl[] Skew = Skew(-7), |word| Skew(word as i32), |x| x.0 as u64;
    impl[] () = (), |_| {}, |_| 0;
    impl[A: Value] (A,) = (A::SAMPLE,), |word| (A::of(word),), |(a,)| a.digest();
    impl[A: Value, B: Value] (A, B) = (A::SAMPLE, B::SAMPLE),
        |word| (A::of(word), B::of(word / 3)),
        |(a, b)| mix(a.digest(), b.digest());
    impl[A: Value, B: Value, C: Value] (A, B, C) = (A::SAMPLE, B::SAMPLE, C::SAMPLE),
        |word| (A::of(word), B::of(word / 3), C::of(!word)),
        |(a, b, c)| mix(mix(a.digest(), b.digest()), c.digest());
    impl[T: Value, const N: usize] [T; N] = [T::SAMPLE; N],
        |word| array::from_fn(|index| T::of(word ^ (index as u64 * 5))),
        |all| {
            let mut state = 0;
            for element in all {
                state = mix(state, element.digest());
            }
            state
        };
    impl[T: Value] Option<T> = Some(T::SAMPLE),
        |word| if word % 4 == 1 { None } else { Some(T::of(word)) },
        |x| if let Some(inner) = x { mix(1, inner.digest()) } else { 0 };
    impl[T: Value] Result<T, u8> = Err(9),
        |word| if word % 4 == 2 { Err(word as u8) } else { Ok(T::of(word)) },
        |x| match x {
            Ok(inner) => mix(1, inner.digest()),
            Err(error) => error as u64,
        };
    impl[A: Value, B: Value] Pair<A, B> = Pair { first: A::SAMPLE, second: B::SAMPLE },
        |word| Pair { first: A::of(word), second: B::of(word / 3) },
        |x| mix(x.first.digest(), x.second.digest());
    impl[T: Value] Shape<T> = Shape::Two { mark: 4, item: T::SAMPLE },
        |word| match word % 5 {
            0 => Shape::Empty,
            1 | 2 => Shape::One(T::of(word)),
            _ => Shape::Two { mark: (word / 5) as u8, item: T::of(word) },
        },
        |x| match x {
            Shape::Empty => 0,
            Shape::One(item) => mix(1, item.digest()),
            Shape::Two { mark, item } => mix(2 + mark as u64, item.digest()),
        };
    impl[T: Value] Ring<T> = Ring([T::SAMPLE; 3]), |word| Ring(Value::of(word)), |x| x.0.digest();
}
