//! Square roots and logarithms of integers.

use trilby_macros::standard;

use crate::Int;

#[standard(integers)]
pub trait __IntRoots: Int {
    /// Finds one bit of the root in each round.
    fn isqrt(self) -> Self {
        assert!(!self.is_negative(), "argument of integer square root cannot be negative");
        let (whole, mut root): (Self::__Unsigned, _) = (self.cast(), <Self::__Unsigned>::ZERO);
        for bit in (0..Self::BITS / 2).rev() {
            let larger = root | <Self::__Unsigned>::ONE << bit;
            root = if larger * larger <= whole { larger } else { root };
        }
        root.cast()
    }

    fn checked_isqrt(self) -> Option<Self> {
        (!self.is_negative()).then(|| self.isqrt())
    }

    fn ilog2(self) -> u32 {
        assert!(self > Self::ZERO, "argument of integer logarithm must be positive");
        Self::BITS - 1 - self.leading_zeros()
    }

    fn ilog(self, base: Self) -> u32 {
        assert!(base > Self::ONE, "base of integer logarithm must be at least 2");
        assert!(self > Self::ZERO, "argument of integer logarithm must be positive");
        let (limit, mut power, mut exponent) = (self / base, Self::ONE, 0);
        while power <= limit {
            (power, exponent) = (power * base, exponent + 1);
        }
        exponent
    }

    fn ilog10(self) -> u32 {
        self.ilog(10u8.cast())
    }
    fn checked_ilog(self, base: Self) -> Option<u32> {
        (self > Self::ZERO && base > Self::ONE).then(|| self.ilog(base))
    }
    fn checked_ilog2(self) -> Option<u32> {
        (self > Self::ZERO).then(|| self.ilog2())
    }
    fn checked_ilog10(self) -> Option<u32> {
        self.checked_ilog(10u8.cast())
    }
}

impl<T: Int> __IntRoots for T {}
