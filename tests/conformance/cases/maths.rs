//! The maths functions, half floats and random numbers have the host's bits on every backend.
//! `trilby-lang`'s own tests measure the accuracy of those.

use trilby::{bf16, erf, erfc, f16, gamma, ln_gamma, prelude::*, random::Philox};

use crate::harness::{as_sm_75, everywhere, fastrand, in_groups, output};

crate::harness::internal!("maths.rs");

macro_rules! same_bits {
    ($($test:ident: $ty:ident, $rows:ident;)*) => {$(
        same_bits!(@one $test, $ty, $rows, [exp exp2 exp_m1 ln log2 log10 ln_1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh] [powf hypot atan2]);
    )*};
    (@one $test:ident, $ty:ident, $rows:ident, [$($unary:ident)*] [$($binary:ident)*]) => {
        /// Pairs of operands, each with the results of all the functions.
        fn $rows(a: &Accelerator) -> trilby::Result<Vec<([$ty; 2], [$ty; 28])>> {
            #[kernel]
            fn all<T: Float>(kc: &KernelContext, pairs: &[[T; 2]], out: &mut [[T; 28]]) {
                let [x, y] = pairs[kc.global_id().x];
                out[kc.global_id().x] = [$(x.$unary(),)* $(x.$binary(y),)* x.powi(y.cast()), erf(x), erfc(x), gamma(x), ln_gamma(x)];
            }
            let mut random = fastrand::Rng::with_seed(5);
            let special = [0.0, -0.0, 1.0, -1.0, $ty::INFINITY, $ty::NEG_INFINITY, $ty::NAN, $ty::from_bits(1), $ty::MAX];
            let mut value = || match random.u8(..4) {
                0 => special[random.usize(..special.len())],
                1 => $ty::from_bits(random.u64(..) as _),
                scale => (random.$ty() - 0.4) * if scale == 2 { 2.0 } else { 200.0 },
            };
            let pairs: Vec<_> = (0..1000).map(|_| [value(), value()]).collect();
            let input = a.buffer(&pairs)?;
            let rows = output(a, pairs.len(), |out| a.dispatch_kernel(NDRange::new(pairs.len()), all::with(&input, out)))?;
            Ok(pairs.into_iter().zip(rows).collect())
        }

        #[test]
        fn $test() {
            let expected = $rows(&Accelerator::new(Backend::Interpreter).unwrap()).unwrap();
            // Native mode follows the host's own library.
            in_groups(|a| {
                for (row, expected) in $rows(a)?.iter().zip(&expected) {
                    assert_eq!(format!("{row:?}"), format!("{expected:?}"));
                }
                Ok(())
            });
        }
    };
}
same_bits! {
    single_precision_functions_agree: f32, single_rows;
    double_precision_functions_agree: f64, double_rows;
}

macro_rules! halves {
    ($($test:ident: $ty:ident;)*) => {$(
        #[test]
        fn $test() {
            #[device]
            fn results(bits: u16) -> [f32; 8] {
                let (x, y) = ($ty::from_bits(bits), $ty::from_bits(bits.wrapping_mul(40_503)));
                let middle = x.to_f32() / 2.0 + f32::from($ty::from_bits(bits.wrapping_add(1))) / 2.0;
                let [below, above] = [-1, 1].map(|step| f32::from_bits((middle.to_bits() as i32 + step) as u32));
                let mut sum = $ty::ONE;
                sum += x;
                let order = if x < y { -x } else if x >= y { x / y } else { $ty::MAX };
                [x, $ty::from_f32(middle), $ty::from_f32(below), $ty::from_f32(above), sum, x * y, x - y, order].map(|half| half.to_f32())
            }
            #[kernel]
            fn all(kc: &KernelContext, halves: &[$ty], out: &mut [[f32; 8]]) {
                out[kc.global_id().x] = results(halves[kc.global_id().x].to_bits());
            }
            let test = |a: &Accelerator| {
                let stride = if a.target().is_some() { 1 } else { 31 };
                let values: Vec<$ty> = (0..=u16::MAX).step_by(stride).map($ty::from_bits).collect();
                let input = a.buffer(&values)?;
                let rows = output(a, values.len(), |out| a.dispatch_kernel(NDRange::new(values.len()), all::with(&input, out)))?;
                let canonical = |row: [f32; 8]| row.map(|x| (!x.is_nan()).then(|| x.to_bits()));
                // A NaN's neighbours depend on its payload, which is not promised.
                for (half, row) in values.iter().zip(rows).filter(|(half, _)| !results(half.to_bits())[1].is_nan()) {
                    assert_eq!(canonical(row), canonical(results(half.to_bits())), "for {half:?}");
                }
                Ok(())
            };
            everywhere(test);
            as_sm_75(test);
        }
    )*};
}
halves! {
    f16_rounds_as_on_the_host: f16;
    bf16_rounds_as_on_the_host: bf16;
}

#[test]
fn random_numbers_are_the_hosts_and_have_the_right_moments() {
    #[device]
    fn draw(stream: u64) -> [f64; 4] {
        let mut random = Philox::new(2026, stream);
        [
            random.uniform_f32() as f64,
            random.uniform_f64(),
            random.normal_f32() as f64,
            random.normal_f64(),
        ]
    }
    #[kernel]
    fn all(kc: &KernelContext, out: &mut [[f64; 4]]) {
        out[kc.global_id().x] = draw(kc.global_id().x as u64);
    }
    let draws: Vec<_> = (0..40_000).map(draw).collect();
    for (column, moments) in
        [[0.5, 1.0 / 3.0], [0.5, 1.0 / 3.0], [0.0, 1.0], [0.0, 1.0]].into_iter().enumerate()
    {
        for (power, expected) in (1..).zip(moments) {
            assert!(
                (draws.iter().map(|row| row[column].powi(power)).sum::<f64>() / 40_000.0
                    - expected)
                    .abs()
                    < 0.025
            );
        }
    }
    everywhere(|a| {
        output(a, 200, |out| a.dispatch_kernel(NDRange::new(200), all::with(out)))
            .map(|rows| assert_eq!(rows, draws[..200]))
    });
}
