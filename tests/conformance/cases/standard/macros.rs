//! The user's macros in device code. The expected values are written out, since the host's copy could be wrong too.

use trilby::prelude::*;

use crate::harness::{everywhere, output};

#[device]
macro_rules! square {
    ($x:expr) => {
        $x * $x
    };
}

#[allow(unused_macros)]
macro_rules! sum {
    () => { 0 };
    ($first:expr $(, $rest:expr)*) => { $first + sum!($($rest),*) };
}

#[allow(unused_macros)]
macro_rules! shadowing {
    ($x:expr) => {{
        let x = 100;
        x + $x
    }};
}

#[device]
macro_rules! declare {
    ($name:ident = $value:expr) => {
        let mut $name = $value;
        $name += 1;
    };
}

#[device]
macro_rules! leave_if {
    ($condition:expr) => {
        if $condition {
            return;
        }
    };
}

#[device]
macro_rules! here {
    () => {
        line!()
    };
}

#[derive(DeviceType)]
struct Side(u32);

#[device]
macro_rules! multiples {
    ($($name:ident = $factor:literal),*) => {$(
        fn $name(&self) -> u32 {
            $factor * self.0
        }
    )*};
}

#[device]
impl Side {
    multiples!(both = 2, around = 4);

    fn area(&self) -> u32 {
        square!(self.0)
    }
}

#[kernel]
fn expanded(x: u32, out: &mut [u32]) {
    out[0] = 100 / square!(x + 1);
    out[1] = 2 * sum!(x, square!(x), 1);
    out[2] = shadowing!(x);
    declare!(y = x);
    assert!(square!(y - 1) * 2 == 8 && matches!(sum!(y), n if n == 3));
    out[3] = Side(y).area() + Side(y).around() - 2 * Side(y).both();
    out[4] = here!() - line!() + 1;
    leave_if!(x == 2);
    out[5] = 1;
}

#[test]
fn a_macro_expands_as_rustc_expands_it() {
    assert_eq!((square!(1 + 2), Side(3).area()), (9, 9));
    everywhere(|a| {
        let run = |out: &mut _| a.dispatch_kernel(NDRange::new(1), expanded::with(2, out));
        assert_eq!(output(a, 6, |out| run(out))?, [11, 14, 102, 9, 1, 0]);
        Ok(())
    });
}

fn offset() -> u32 {
    1000
}

#[kernel]
fn with_local_macros(seed: u32, out: &mut [u32]) {
    let (mut a, mut b, offset) = (seed, 1, 10);
    macro_rules! round {
        ($($step:expr),*) => {$(
            let t = a + $step;
            a = b;
            b = t + offset;
        )*};
    }
    macro_rules! store {
        () => {};
        ($at:literal $($rest:tt)*) => {
            out[$at] = square!(a) + b;
            round!(1);
            store!($($rest)*);
        };
    }
    let t = 100;
    round!(t, t);
    store!(0 1);
    {
        macro_rules! round {
            () => {
                t
            };
        }
        out[2] = round!();
    }
    let a = a + b;
    out[3] = a;
}

#[test]
fn a_macro_in_a_function_sees_the_variables_before_it() {
    assert_eq!(offset(), 1000);
    everywhere(|a| {
        let run = |out: &mut _| a.dispatch_kernel(NDRange::new(1), with_local_macros::with(2, out));
        assert_eq!(
            output(a, 4, |out| run(out))?,
            [112 * 112 + 111, 111 * 111 + 123, 100, 123 + 122]
        );
        Ok(())
    });
}

#[kernel]
fn with_conditional_macros(out: &mut [u32]) {
    let (i, t) = (5, 6);
    #[cfg(test)]
    macro_rules! chosen {
        ($x:expr) => {{
            let mut t = t;
            for i in 0..i {
                t += i * $x;
            }
            t + i
        }};
    }
    #[cfg(not(test))]
    macro_rules! chosen {
        ($x:expr) => {
            0
        };
    }
    macro_rules! place {
        () => {
            line!()
        };
    }
    fn inner() -> u32 {
        place!() - line!()
    }
    out[0] = chosen!(i + t);
    out[1] = place!() - line!() + inner();
}

#[test]
fn a_macro_in_a_function_keeps_its_condition_its_place_and_its_own_variables() {
    everywhere(|a| {
        let run =
            |out: &mut _| a.dispatch_kernel(NDRange::new(1), with_conditional_macros::with(out));
        assert_eq!(output(a, 2, |out| run(out))?, [6 + 10 * 11 + 5, 0]);
        Ok(())
    });
}
