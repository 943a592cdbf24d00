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
    /// The least of none is infinity, but only NaN leaves a NaN as it is.
    #[doc(hidden)]
    fn neutral(self) -> T {
        self.identity()
    }
}

/// Adds numbers. Integers wrap.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Sum;

/// Takes the least number. As `f32::min` in a kernel does, it puts -0 below +0, and skips NaN unless there is
/// nothing else. Its identity is infinity or the greatest integer.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Min;

/// Takes the greatest number. As `f32::max` in a kernel does, it puts +0 above -0, and skips NaN unless there
/// is nothing else. Its identity is minus infinity or the least integer.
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
        if !is_float::<T>() {
            if later < earlier { later } else { earlier }
        } else if const { size_of::<T>() <= 4 } {
            earlier.cast::<f32>().min(later.cast()).cast()
        } else {
            earlier.cast::<f64>().min(later.cast()).cast()
        }
    }

    fn neutral(self) -> T {
        nan_or(f64::INFINITY.cast())
    }
}

#[device]
impl<T: Number> Operation<T> for Max {
    fn identity(self) -> T {
        f64::NEG_INFINITY.cast()
    }

    fn combine(self, earlier: T, later: T) -> T {
        if !is_float::<T>() {
            if later > earlier { later } else { earlier }
        } else if const { size_of::<T>() <= 4 } {
            earlier.cast::<f32>().max(later.cast()).cast()
        } else {
            earlier.cast::<f64>().max(later.cast()).cast()
        }
    }

    fn neutral(self) -> T {
        nan_or(f64::NEG_INFINITY.cast())
    }
}

#[device]
#[allow(clippy::eq_op)]
fn is_float<T: Number>() -> bool {
    let nan: T = f64::NAN.cast();
    nan != nan
}

/// NaN, if the type has one.
#[device]
fn nan_or<T: Number>(integer: T) -> T {
    if is_float::<T>() { f64::NAN.cast() } else { integer }
}
