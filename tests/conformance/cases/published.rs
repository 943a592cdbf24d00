//! Results that others have published: Random123's Philox answers, NAS EP, and Life's R-pentomino.

use trilby::{Result, prelude::*, random::philox};

use crate::harness::{compiled, everywhere, on, on_gpu, output};

#[test]
fn philox_gives_the_known_answers() {
    #[kernel]
    fn block(counter: [u32; 4], key: [u32; 2], out: &mut [[u32; 4]]) {
        out[0] = philox(counter, key);
    }
    let cases = [
        ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
        ([!0; 4], [!0; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
        (
            [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
            [0xa4093822, 0x299f31d0],
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
        ),
    ];
    everywhere(|a| {
        for (counter, key, expected) in cases {
            assert_eq!(
                output(a, 1, |out| a
                    .dispatch_kernel(NDRange::new(1), block::with(counter, key, out)))?,
                [expected]
            );
        }
        Ok(())
    });
}

#[kernel]
fn gaussian_pairs(kc: &KernelContext, each: u32, sums: &mut [[f64; 2]]) {
    const FACTOR: u64 = 1_220_703_125;
    let i = kc.global_id().x;
    let mut seed = FACTOR.wrapping_pow(2 * each).wrapping_pow(i as u32).wrapping_mul(271_828_183);
    let mut next = || {
        seed = seed.wrapping_mul(FACTOR) % (1 << 46);
        2.0 * (seed as f64 / (1u64 << 46) as f64) - 1.0
    };
    let mut sum = [0.0; 2];
    for _ in 0..each {
        let (x, y) = (next(), next());
        let t = x * x + y * y;
        if t <= 1.0 {
            let f = (-2.0 * t.ln() / t).sqrt();
            sum = [sum[0] + x * f, sum[1] + y * f];
        }
    }
    sums[i] = sum;
}

fn ep(a: &Accelerator, power: u32, expected: [f64; 2]) -> Result<()> {
    let items = 1 << (power / 2);
    let parts = output(a, items, |sums| {
        a.dispatch_kernel(NDRange::new(items), gaussian_pairs::with(1 << (power / 2), sums))
    })?;
    for (axis, expected) in expected.into_iter().enumerate() {
        let sum: f64 = parts.iter().map(|part| part[axis]).sum();
        assert!((sum / expected - 1.0).abs() < 1e-8, "{sum} for {expected}");
    }
    Ok(())
}

#[test]
fn nas_ep_verifies() {
    on(compiled(), |a| ep(a, 24, [-3.247_834_652_034_74e3, -6.958_407_078_382_297e3]));
    on_gpu(|a| {
        ep(a, 28, [-4.295_875_165_629_892e3, -1.580_732_573_678_431e4])?;
        ep(a, 32, [4.764_367_927_995_374e4, -8.084_072_988_043_731e4])
    });
    // The other backends run its first 2^10 pairs, against the definition in one sequence.
    let mut seed = 271_828_183u128;
    let mut next = || {
        seed = seed * 1_220_703_125 % (1 << 46);
        seed as f64 / 2f64.powi(45) - 1.0
    };
    let pairs = (0..1024)
        .map(|_| (next(), next()))
        .map(|(x, y)| (x, y, x * x + y * y))
        .filter(|pair| pair.2 <= 1.0);
    let sums = pairs.fold([0.0; 2], |[p, q], (x, y, t)| {
        [p + x * (-2.0 * t.ln() / t).sqrt(), q + y * (-2.0 * t.ln() / t).sqrt()]
    });
    everywhere(|a| ep(a, 10, sums));
}

#[kernel]
fn life(kc: &KernelContext, side: usize, before: &[u8], after: &mut [u8]) {
    let centre = (kc.global_id().y + 1) * side + kc.global_id().x + 1;
    let row = |middle: usize| before[middle - 1] + before[middle] + before[middle + 1];
    after[centre] = matches!(
        (row(centre - side) + row(centre) + row(centre + side), before[centre]),
        (3, _) | (4, 1)
    ) as u8;
}

fn population(a: &Accelerator, side: usize, generations: u32) -> Result<usize> {
    let (mut before, mut after) = (a.zeros(side * side)?, a.zeros(side * side)?);
    for (x, y) in [(1, 0), (2, 0), (0, 1), (1, 1), (1, 2)] {
        before.set((side / 2 + y) * side + side / 2 + x, 1)?;
    }
    for _ in 0..generations {
        a.dispatch_kernel(
            NDRange::new([side - 2, side - 2]),
            life::with(side, &before, &mut after),
        )?;
        std::mem::swap(&mut before, &mut after);
    }
    Ok(before.read()?.iter().filter(|&&cell| cell == 1).count())
}

#[test]
fn the_r_pentomino_settles_at_116_cells() {
    on(compiled(), |a| population(a, 600, 1103).map(|cells| assert_eq!(cells, 116)));
    everywhere(|a| population(a, 16, 8).map(|cells| assert_eq!(cells, 18)));
}
