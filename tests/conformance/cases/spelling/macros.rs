//! Functions that macros write. The expected values are written out, since the host's copy could be wrong too.

use trilby::prelude::*;

use crate::harness::{everywhere, output};

#[device]
fn scale(x: u32) -> u32 {
    x / 2
}

const K: u32 = 5;

macro_rules! stage {
    ($name:ident, |$x:ident| $call:expr, $k:expr, $pattern:pat) => {
        #[derive(DeviceType)]
        struct Row([u32; 2 * $k]);

        #[device]
        fn $name($x: u32) -> [u32; 8] {
            const TWICE: u32 = 2 * $k;
            let scale = |x: u32| x ^ 1000;
            let x = 7;
            [
                $x * $k,
                TWICE,
                Row([0; 2 * $k]).0.len() as u32,
                const { 10 - $k },
                matches!($x * $k, 12) as u32,
                scale($call),
                x + $x,
                match $x {
                    n @ $pattern => n,
                    _ => 0,
                },
            ]
        }
    };
}
stage!(written, |x| scale(x) + K, 1 + 2, 3 | 4);

#[test]
fn a_fragment_keeps_its_grouping_and_its_hygiene() {
    #[kernel]
    fn run(x: u32, out: &mut [u32]) {
        out.copy_from_slice(&written(x));
    }
    let expected = [12, 6, 6, 7, 1, 7 ^ 1000, 11, 4];
    assert_eq!(written(4), expected);
    everywhere(|a| {
        let run = |out: &mut _| a.dispatch_kernel(NDRange::new(1), run::with(4, out));
        assert_eq!(output(a, 8, |out| run(out))?, expected);
        Ok(())
    });
}

macro_rules! with_statements {
    ($name:ident($x:ident), $block:block, $($statement:stmt),* => $result:expr) => {
        #[device]
        fn $name(mut $x: u32) -> u32 {
            $block
            $($statement)*
            $result
        }
    };
}
with_statements!(stated(x), { x += 1; }, let y = x * 2, let z = y + 1 => z * y);

#[derive(Default)]
/// A comment stands between its derives.
#[derive(DeviceType)]
struct Commented(u32);

#[device]
impl PartialEq<u32> for Commented {
    fn eq(&self, other: &u32) -> bool {
        self.0 + 3 == *other
    }
}

crate::harness::like_rustc! {
    fn fragments_can_be_statements(input: [u32] = [3], out: [u32; 2]) {
        out[0] = stated(input[0]);
        out[1] = [Commented::default()].iter().zip(input).any(|(a, b)| a == b) as u32;
    }
}
