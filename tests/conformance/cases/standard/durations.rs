//! `Duration`.

use std::time::Duration;

use trilby::prelude::*;

use super::as_on_host;

#[device]
fn parts(duration: Duration) -> (u64, u32) {
    (duration.as_secs(), duration.subsec_nanos())
}

as_on_host! {
    fn durations_are_exact(a, b: u64 = [0, 1, 7, 999_999_999, 1_000_000_000, 1_500_000_001, 1 << 40, u64::MAX / 3, u64::MAX]) {
        let (long, short) = (Duration::new(a, b as u32 % 1_000_000_000), Duration::from_nanos(b));
        let mut sum = Duration::from_micros(a);
        =>
        (parts(Duration::from_millis(a)), parts(Duration::from_hours(a >> 12)), parts(Duration::default())),
        (long.as_millis(), long.as_micros(), long.as_nanos()),
        (long.subsec_millis(), long.subsec_micros(), long.is_zero()),
        (long.as_secs_f32(), long.as_secs_f64()),
        (long.checked_add(short).map(parts), long.checked_sub(short).map(parts), parts(long.abs_diff(short))),
        (parts(long.saturating_add(short)), parts(short.saturating_sub(long)), parts(long.saturating_mul(b as u32))),
        (long.checked_mul(b as u32).map(parts), long.checked_div(b as u32).map(parts)),
        (long < short, long == short, parts(long.min(Duration::MAX / 2))),
        { sum += 3 * short; sum -= short; sum /= 7; parts([sum, short * 2].iter().sum()) },
    }

    fn seconds_are_rounded_to_nanoseconds(a, b: f64 = [-0.0, 5e-324, 4e-10, 5e-10, 0.000_976_562_5, 0.002_929_687_5, 0.3, 0.999_999_999_7, 2.7, 1e15, 9e18]) {
        =>
        (parts(Duration::from_secs_f64(a + b)), parts(Duration::from_secs_f32((a + b) as f32))),
    }
}
