//! What panics on the host is a fault.

use trilby::prelude::*;

use crate::harness::{everywhere, fault};

macro_rules! panicking {
    (|$n:ident, $s:ident| $($case:expr => $message:literal,)*) => {
        const MESSAGES: &[&str] = &[$($message),*];

        #[device]
        #[allow(unused_assignments)]
        fn case(mut which: usize, $n: u8, $s: &mut [u8]) {
            $(
                if which == 0 {
                    let _ = $case;
                }
                which = which.wrapping_sub(1);
            )*
        }
    };
}
panicking! {
    |n, s|
    n.strict_add(n) => "attempt to add with overflow",
    n.strict_shl(n as u32) => "attempt to shift left with overflow",
    (n as i8).isqrt() => "cannot be negative",
    n.ilog(n - 199) => "must be at least 2",
    'a'.to_digit(n as u32) => "invalid radix",
    i8::try_from(n).unwrap() => "TryFromIntError",
    u8::try_from(n as u16).unwrap_err() => "on an `Ok` value: 200",
    s.windows(n as usize - 200) => "window size must be non-zero",
    s.rotate_right(4) => "self.len()",
    s.copy_within(1.., 2) => "dest is out of bounds",
    s.swap_with_slice(&mut [n]) => "different lengths",
    &"né"[n as usize - 198..] => "not a char boundary",
    "né".split_at(n as usize - 198) => "not a char boundary",
    "né".parse::<u8>().unwrap() => "InvalidDigit",
    std::str::from_utf8(&[b'a', 0xe2, 0x82, n]).unwrap() => "valid_up_to: 1, error_len: Some(2)",
    std::time::Duration::MAX * n as u32 => "overflow when multiplying",
    s[{ let mut last = 3..=3; last.next_back(); last }].len() => "limits of an exhausted range",
    s.select_nth_unstable(3) => "greater than length",
}

#[test]
fn the_library_faults_where_the_host_panics() {
    #[kernel]
    fn run(which: usize, s: &mut [u8]) {
        case(which, s[0], s);
    }
    for which in 0..MESSAGES.len() {
        assert!(std::panic::catch_unwind(|| case(which, 200, &mut [200; 3])).is_err());
    }
    everywhere(|a| {
        for (which, message) in MESSAGES.iter().enumerate().filter(|_| !a.name().contains("native"))
        {
            let dispatched =
                a.dispatch_kernel(NDRange::new(1), run::with(which, &mut a.buffer(&[200; 3])?));
            let text = fault(a, dispatched).to_string();
            assert!(text.contains(message) && text.contains("faults.rs"), "{text}");
        }
        Ok(())
    });
}
