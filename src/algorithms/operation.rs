//! How reductions and scans combine their elements.

use crate::prelude::*;

/// An associative operation with an identity. It need not commute: operands keep their order.
///
/// Mark your own `impl` with `#[device]`.
#[device]
pub trait Operation<T>: DeviceType + Copy {
    /// The value that changes nothing when it is combined with another, on either side.
    fn identity(self) -> T;

    /// Combines what stands for some elements with what stands for those just after them.
    fn combine(self, earlier: T, later: T) -> T;

    /// What partial results start from. The sum of no floats is +0, but only -0 changes none.
    #[doc(hidden)]
    fn neutral(self) -> T {
        self.identity()
    }
}

/// Adds numbers. Integers wrap.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Sum;

/// Takes the least number, and the first of equal ones. It skips NaN, and its identity is infinity
/// or the greatest integer.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Min;

/// Takes the greatest number, and the first of equal ones. It skips NaN, and its identity is minus
/// infinity or the least integer.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Max;

#[device]
impl<T: Number> Operation<T> for Sum {
    fn identity(self) -> T {
        T::ZERO
    }

    fn combine(self, earlier: T, later: T) -> T {
        earlier + later
    }

    fn neutral(self) -> T {
        (-0.0f64).cast()
    }
}

#[device]
impl<T: Number> Operation<T> for Min {
    fn identity(self) -> T {
        f64::INFINITY.cast()
    }

    fn combine(self, earlier: T, later: T) -> T {
        if (later < earlier) | is_nan(earlier) { later } else { earlier }
    }
}

#[device]
impl<T: Number> Operation<T> for Max {
    fn identity(self) -> T {
        f64::NEG_INFINITY.cast()
    }

    fn combine(self, earlier: T, later: T) -> T {
        if (later > earlier) | is_nan(earlier) { later } else { earlier }
    }
}

#[device]
#[allow(clippy::eq_op)]
fn is_nan<T: Number>(x: T) -> bool {
    x != x
}
