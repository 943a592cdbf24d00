//! The output of `scripts/coefficients.py f32`. Change the script, not this file.

use super::Coefficients;
use crate::device;

#[device]
impl Coefficients for f32 {
    const LN_2: f32 = 0.6931472;
    const LN_2_LOW: f32 = -1.9046542e-09;
    const LOG2_E: f32 = 1.442695;
    const LOG2_E_LOW: f32 = 1.925963e-08;
    const LOG10_E: f32 = 0.4342945;
    const LOG10_E_LOW: f32 = -1.010305e-08;
    const LOG10_2: f32 = 0.3010254;
    const LOG10_2_LOW: f32 = 4.605039e-06;
    const HALF_PI: f32 = 1.5707964;
    const HALF_PI_LOW: f32 = -4.371139e-08;
    const HALF_PI_LOWEST: f32 = -1.7151245e-15;
    const TWO_OVER_PI: f32 = 0.63661975;
    const THIRD: f32 = 0.33333334;
    const THIRD_LOW: f32 = -9.934108e-09;
    const CBRT_HALF: f32 = 0.7937005;
    const CBRT_QUARTER: f32 = 0.62996054;

    // Error 2^-28.3 on [-0.347, 0.347].
    #[inline]
    fn exp_series(x: f32) -> f32 {
        let p = x.mul_add(0.0013814423, 0.008368796);
        let p = p.mul_add(x, 0.041668396);
        let p = p.mul_add(x, 0.1666652);
        p.mul_add(x, 0.49999994)
    }

    // Error 2^-32.0 on [-0.347, 0.347].
    #[inline]
    fn exp_m1_series(x: f32) -> f32 {
        let p = x.mul_add(0.00019845838, 0.0013940743);
        let p = p.mul_add(x, 0.00833339);
        let p = p.mul_add(x, 0.04166636);
        let p = p.mul_add(x, 0.16666666);
        p.mul_add(x, 0.5)
    }

    // Error 2^-28.9 on [-0.5, 0.5].
    #[inline]
    fn exp2_series(x: f32) -> f32 {
        let p = x.mul_add(0.00015353377, 0.0013398876);
        let p = p.mul_add(x, 0.009618437);
        let p = p.mul_add(x, 0.055503324);
        let p = p.mul_add(x, 0.24022648);
        p.mul_add(x, 0.6931472)
    }

    // Error 2^-37.5 on [0, 0.1205].
    #[inline]
    fn sinh_series(x: f32) -> f32 {
        let p = x.mul_add(0.00019905074, 0.008333289);
        p.mul_add(x, 0.16666667)
    }

    // Error 2^-34.3 on [0, 0.1205].
    #[inline]
    fn cosh_series(x: f32) -> f32 {
        let p = x.mul_add(0.0013946403, 0.041666266);
        p.mul_add(x, 0.5)
    }

    // Error 2^-29.2 on [0, 0.5625].
    #[inline]
    fn tanh_series(x: f32) -> f32 {
        let p = x.mul_add(0.0017369495, -0.0076572783);
        let p = p.mul_add(x, 0.021452049);
        let p = p.mul_add(x, -0.053892728);
        let p = p.mul_add(x, 0.13332695);
        p.mul_add(x, -0.33333316)
    }

    // Error 2^-27.3 on [-0.293, 0.4143].
    #[inline]
    fn ln_series(x: f32) -> f32 {
        let p = x.mul_add(-0.07636102, 0.12763494);
        let p = p.mul_add(x, -0.13160503);
        let p = p.mul_add(x, 0.14201528);
        let p = p.mul_add(x, -0.16623303);
        let p = p.mul_add(x, 0.20001234);
        let p = p.mul_add(x, -0.25000823);
        p.mul_add(x, 0.3333333)
    }

    // Error 2^-14.7 on [-0.293, 0.4143].
    #[inline]
    fn cbrt_series(x: f32) -> f32 {
        let p = x.mul_add(0.12838227, -0.18892126);
        let p = p.mul_add(x, 0.2243635);
        let p = p.mul_add(x, -0.332901);
        p.mul_add(x, 0.9999766)
    }

    // Error 2^-27.9 on [0, 0.625].
    #[inline]
    fn sin_series(x: f32) -> f32 {
        let p = x.mul_add(-0.0001951099, 0.00833213);
        p.mul_add(x, -0.16666654)
    }

    // Error 2^-32.9 on [0, 0.625].
    #[inline]
    fn cos_series(x: f32) -> f32 {
        let p = x.mul_add(2.4428253e-05, -0.0013887273);
        p.mul_add(x, 0.041666646)
    }

    // Error 2^-29.4 on [0, 0.625].
    #[inline]
    fn tan_series(x: f32) -> f32 {
        let p = x.mul_add(0.0044480613, -5.29655e-05);
        let p = p.mul_add(x, 0.0109457);
        let p = p.mul_add(x, 0.021240825);
        let p = p.mul_add(x, 0.054067716);
        let p = p.mul_add(x, 0.13332596);
        p.mul_add(x, 0.33333352)
    }

    // Error 2^-27.6 on [0, 0.25].
    #[inline]
    fn asin_series(x: f32) -> f32 {
        let p = x.mul_add(0.042166017, 0.024179684);
        let p = p.mul_add(x, 0.045470342);
        let p = p.mul_add(x, 0.07495298);
        p.mul_add(x, 0.16666752)
    }

    // Error 2^-28.5 on [0, 1].
    #[inline]
    fn atan_series(x: f32) -> f32 {
        let p = x.mul_add(-0.0017936014, 0.0109145045);
        let p = p.mul_add(x, -0.031177636);
        let p = p.mul_add(x, 0.05795736);
        let p = p.mul_add(x, -0.084034346);
        let p = p.mul_add(x, 0.1095218);
        let p = p.mul_add(x, -0.14264241);
        let p = p.mul_add(x, 0.19998547);
        p.mul_add(x, -0.333333)
    }

    // Error 2^-29.6 on [0, 1].
    #[inline]
    fn erf_series(x: f32) -> f32 {
        let p = x.mul_add(7.8538775e-05, -0.0008010198);
        let p = p.mul_add(x, 0.005188328);
        let p = p.mul_add(x, -0.026853813);
        let p = p.mul_add(x, 0.112835854);
        let p = p.mul_add(x, -0.37612626);
        p.mul_add(x, 0.12837917)
    }

    // Error 2^-29.2 on [0, 3].
    #[inline]
    fn erfc_series(x: f32) -> f32 {
        let p = x.mul_add(0.00025185282, -0.002580209);
        let p = p.mul_add(x, 0.0142039545);
        let p = p.mul_add(x, -0.059838876);
        let p = p.mul_add(x, -1.21637);
        let p = p.mul_add(x, -3.8072238);
        p.mul_add(x, -2.6684167)
    }
}

/// `log2(1 + x) / x`, to the precision that a power in `f32` needs.
#[device]
// Error 2^-35.8 on [-0.293, 0.4143].
#[inline]
pub fn log2_series(x: f64) -> f64 {
    let square = x * x;
    let even = square.mul_add(-0.1428736612770571, -0.14315068056872107);
    let even = even.mul_add(square, -0.18030089631412283);
    let even = even.mul_add(square, -0.24045316196124547);
    let even = even.mul_add(square, -0.36067367477590134);
    let odd = square.mul_add(0.07739563261174316, 0.14475653357799367);
    let odd = odd.mul_add(square, 0.15876751607686798);
    let odd = odd.mul_add(square, 0.2061755353953471);
    let odd = odd.mul_add(square, 0.2885372881984819);
    let p = odd.mul_add(x, even);
    let p = p.mul_add(x, 0.4808983614497995);
    let p = p.mul_add(x, -0.7213475208693866);
    p.mul_add(x, 1.442695040868617)
}

/// `(2ˣ - 1) / x`, likewise.
#[device]
// Error 2^-28.9 on [-0.5, 0.5].
#[inline]
pub fn power_series(x: f64) -> f64 {
    let p = x.mul_add(0.00015353376485882452, 0.001339887560534607);
    let p = p.mul_add(x, 0.009618437295521443);
    let p = p.mul_add(x, 0.05550332465098147);
    let p = p.mul_add(x, 0.24022647914224993);
    p.mul_add(x, 0.6931472028612247)
}
