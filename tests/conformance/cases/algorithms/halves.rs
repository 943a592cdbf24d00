//! The algorithms on `f16` and `bf16`.

use trilby::{
    algorithms::{Even, Key, Max, Min, Sum, histogram, matmul, reduce, sort},
    bf16, f16,
    prelude::*,
};

use crate::harness::{fastrand, in_groups, warp_test};

fn algorithms<H: Float + Key>() {
    let mut random = fastrand::Rng::with_seed(3);
    let values = Vec::from_iter((0..700).map(|_| (random.f32() * 20.0 - 10.0).cast::<H>()));
    let wide = |all: &[H]| Vec::from_iter(all.iter().map(|it| it.cast::<f64>()));
    let mut sorted = wide(&values);
    sorted.sort_by(f64::total_cmp);
    let mut counts = [0; 12];
    sorted
        .iter()
        .filter(|&&it| (-3.0..6.0).contains(&it))
        .for_each(|it| counts[((it + 3.0) * 12.0 / 9.0) as usize] += 1);
    in_groups(|a| {
        let mut buffer = a.buffer(&values)?;
        assert_eq!(
            wide(&[reduce(a, &buffer, Min)?, reduce(a, &buffer, Max)?]),
            [sorted[0], sorted[699]]
        );
        assert_eq!(reduce(a, &a.buffer(&[H::ONE; 200])?, Sum)?, 200u8.cast());
        let mut found = a.zeros(12)?;
        histogram(a, &buffer, &mut found, Even::<H> { low: (-3).cast(), high: 6.cast() })?;
        assert_eq!(found.to_vec()?, counts);
        sort(a, &mut buffer)?;
        assert_eq!(wide(&buffer.to_vec()?), sorted);
        let (square, mut product) = (a.buffer(&[1, 2, 3, 4].map(Number::cast::<H>))?, a.zeros(4)?);
        matmul(a, &square, &square, &mut product, [2, 2, 2])?;
        assert_eq!(wide(&product.to_vec()?), [7.0, 10.0, 15.0, 22.0]);
        Ok(())
    });
}

#[warp_test]
fn algorithms_take_halves() {
    algorithms::<f16>();
    algorithms::<bf16>();
}
