//! Counter-based random numbers, which need no state in memory. The host gets the same bits.

use crate::{
    DeviceType, device,
    math::{double, single},
};

/// Philox4x32-10 (Salmon and others, 2011): four random words for each counter and key.
#[device]
pub fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (p, q) = (0xD251_1F53 * counter[0] as u64, 0xCD9E_8D57 * counter[2] as u64);
        counter = [
            (q >> 32) as u32 ^ counter[1] ^ key[0],
            q as u32,
            (p >> 32) as u32 ^ counter[3] ^ key[1],
            p as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    counter
}

/// One stream of [`philox`] words. Give each work-item its own stream.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Philox {
    seed: u64,
    stream: u64,
    /// How many words have been given.
    position: u64,
    /// The rest of the current block, first word next.
    words: [u32; 4],
}

#[device]
impl Philox {
    /// The start of a stream. Streams that differ in either number are independent.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, position: 0, words: [0; 4] }
    }

    /// 32 random bits.
    pub fn next_u32(&mut self) -> u32 {
        if self.position.is_multiple_of(4) {
            let (block, stream, seed) = (self.position / 4, self.stream, self.seed);
            let counter =
                [block as u32, (block >> 32) as u32, stream as u32, (stream >> 32) as u32];
            self.words = philox(counter, [seed as u32, (seed >> 32) as u32]);
        }
        let [word, second, third, fourth] = self.words;
        (self.words, self.position) = ([second, third, fourth, 0], self.position.wrapping_add(1));
        word
    }

    /// 64 random bits.
    pub fn next_u64(&mut self) -> u64 {
        self.next_u32() as u64 | (self.next_u32() as u64) << 32
    }

    /// A multiple of 2⁻²⁴ from 0 up to before 1.
    pub fn uniform_f32(&mut self) -> f32 {
        (self.next_u32() >> 8) as f32 * (f32::EPSILON / 2.0)
    }

    /// A multiple of 2⁻⁵³ from 0 up to before 1.
    pub fn uniform_f64(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 * (f64::EPSILON / 2.0)
    }

    /// A sample of the standard normal distribution, by the method of Box and Muller.
    pub fn normal_f32(&mut self) -> f32 {
        (-2.0 * single::ln(1.0 - self.uniform_f32())).sqrt()
            * single::cos(std::f32::consts::TAU * self.uniform_f32())
    }

    /// As [`Self::normal_f32`], in `f64`.
    pub fn normal_f64(&mut self) -> f64 {
        (-2.0 * double::ln(1.0 - self.uniform_f64())).sqrt()
            * double::cos(std::f64::consts::TAU * self.uniform_f64())
    }
}
