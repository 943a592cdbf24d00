//! The output of `scripts/coefficients.py f64`. Change the script, not this file.

use super::Coefficients;
use crate::device;

#[device]
impl Coefficients for f64 {
    const LN_2: f64 = 0.6931471805599453;
    const LN_2_LOW: f64 = 2.3190468138462996e-17;
    const LOG2_E: f64 = 1.4426950408889634;
    const LOG2_E_LOW: f64 = 2.0355273740931033e-17;
    const LOG10_E: f64 = 0.4342944819032518;
    const LOG10_E_LOW: f64 = 1.098319650216765e-17;
    const LOG10_2: f64 = 0.30102999566395283;
    const LOG10_2_LOW: f64 = 2.8363394551044964e-14;
    const HALF_PI: f64 = 1.5707963267948966;
    const HALF_PI_LOW: f64 = 6.123233995736766e-17;
    const HALF_PI_LOWEST: f64 = -1.4973849048591698e-33;
    const TWO_OVER_PI: f64 = 0.6366197723675814;
    const THIRD: f64 = 0.3333333333333333;
    const THIRD_LOW: f64 = 1.850371707708594e-17;
    const CBRT_HALF: f64 = 0.7937005259840998;
    const CBRT_QUARTER: f64 = 0.6299605249474366;

    // Error 2^-57.9 on [-0.347, 0.347].
    #[inline]
    fn exp_series(x: f64) -> f64 {
        let p = x.mul_add(2.4999935344276933e-08, 2.7630411145838526e-07);
        let p = p.mul_add(x, 2.7557587610325597e-06);
        let p = p.mul_add(x, 2.4801492678923925e-05);
        let p = p.mul_add(x, 0.00019841269504272533);
        let p = p.mul_add(x, 0.001388888894399547);
        let p = p.mul_add(x, 0.008333333333495938);
        let p = p.mul_add(x, 0.04166666666652895);
        let p = p.mul_add(x, 0.1666666666666641);
        p.mul_add(x, 0.5000000000000011)
    }

    // Error 2^-61.7 on [-0.347, 0.347].
    #[inline]
    fn exp_m1_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(2.5109107099449077e-08, 2.7557244036555665e-06);
        let even = even.mul_add(square, 0.00019841269886268435);
        let even = even.mul_add(square, 0.008333333333321586);
        let odd = square.mul_add(2.087533909560243e-09, 2.755740298571206e-07);
        let odd = odd.mul_add(square, 2.4801587171687843e-05);
        let odd = odd.mul_add(square, 0.001388888888896304);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, 0.041666666666666505);
        let p = p.mul_add(x, 0.16666666666666677);
        p.mul_add(x, 0.5)
    }

    // Error 2^-58.0 on [-0.5, 0.5].
    #[inline]
    fn exp2_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(7.073783332092201e-09, 1.3215435281637557e-06);
        let even = even.mul_add(square, 0.00015403530457113926);
        let even = even.mul_add(square, 0.009618129107594117);
        let odd = square.mul_add(4.434768620372492e-10, 1.0178199593785624e-07);
        let odd = odd.mul_add(square, 1.5252733493061185e-05);
        let odd = odd.mul_add(square, 0.001333355814677471);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, 0.055504108664820084);
        let p = p.mul_add(x, 0.2402265069591013);
        p.mul_add(x, 0.6931471805599453)
    }

    // Error 2^-61.7 on [0, 0.1205].
    #[inline]
    fn sinh_series(x: f64) -> f64 {
        let p = x.mul_add(2.5109170061969077e-08, 2.7557243865466203e-06);
        let p = p.mul_add(x, 0.00019841269886427304);
        let p = p.mul_add(x, 0.008333333333321528);
        p.mul_add(x, 0.16666666666666677)
    }

    // Error 2^-58.0 on [0, 0.1205].
    #[inline]
    fn cosh_series(x: f64) -> f64 {
        let p = x.mul_add(2.763157297852917e-07, 2.480148913381084e-05);
        let p = p.mul_add(x, 0.0013888888947790495);
        let p = p.mul_add(x, 0.04166666666651244);
        p.mul_add(x, 0.5000000000000013)
    }

    // Error 2^-59.3 on [0, 0.5625].
    #[inline]
    fn tanh_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(9.491284656159293e-06, 9.344082419551662e-05);
        let even = even.mul_add(square, 0.0005895588169615531);
        let even = even.mul_add(square, 0.0035921120749242068);
        let even = even.mul_add(square, 0.02186948842295);
        let odd = square.mul_add(-1.4853947848134088e-06, -3.361501450389837e-05);
        let odd = odd.mul_add(square, -0.00023761865110938132);
        let odd = odd.mul_add(square, -0.0014557310127232977);
        let odd = odd.mul_add(square, -0.008863233856292776);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, -0.05396825396372335);
        let p = p.mul_add(x, 0.13333333333324177);
        p.mul_add(x, -0.3333333333333327)
    }

    // Error 2^-59.3 on [-0.293, 0.4143].
    #[inline]
    fn ln_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(-0.024289513192375805, -0.06276321343481639);
        let even = even.mul_add(square, -0.05326240073844106);
        let even = even.mul_add(square, -0.06269881343231871);
        let even = even.mul_add(square, -0.07141994066238103);
        let even = even.mul_add(square, -0.08333346001726488);
        let even = even.mul_add(square, -0.10000000378360922);
        let even = even.mul_add(square, -0.12499999982054402);
        let even = even.mul_add(square, -0.16666666666914584);
        let odd = square.mul_add(0.05699457943465403, 0.05415502150801144);
        let odd = odd.mul_add(square, 0.05817746699487806);
        let odd = odd.mul_add(square, 0.06675163807589446);
        let odd = odd.mul_add(square, 0.07691712769896063);
        let odd = odd.mul_add(square, 0.09090933598933067);
        let odd = odd.mul_add(square, 0.11111110513239537);
        let odd = odd.mul_add(square, 0.1428571429388673);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, 0.1999999999994579);
        let p = p.mul_add(x, -0.24999999999998918);
        p.mul_add(x, 0.33333333333333454)
    }

    // Error 2^-33.3 on [-0.293, 0.4143].
    #[inline]
    fn cbrt_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(-0.054196830007493035, -0.09318047732442186);
        let even = even.mul_add(square, -0.09957171391454421);
        let even = even.mul_add(square, -0.12486382824923346);
        let even = even.mul_add(square, -0.1728388849096287);
        let odd = square.mul_add(0.09512844182043231, 0.09109464304882037);
        let odd = odd.mul_add(square, 0.11096461327035126);
        let odd = odd.mul_add(square, 0.1440337112478874);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, 0.22222220846124568);
        let p = p.mul_add(x, -0.3333333364420558);
        p.mul_add(x, 1.0000000000263713)
    }

    // Error 2^-57.8 on [0, 0.625].
    #[inline]
    fn sin_series(x: f64) -> f64 {
        let p = x.mul_add(1.5894083210956952e-10, -2.5050711569519845e-08);
        let p = p.mul_add(x, 2.75573133960621e-06);
        let p = p.mul_add(x, -0.00019841269828958322);
        let p = p.mul_add(x, 0.008333333333321355);
        p.mul_add(x, -0.16666666666666627)
    }

    // Error 2^-63.8 on [0, 0.625].
    #[inline]
    fn cos_series(x: f64) -> f64 {
        let p = x.mul_add(-1.1357044497251033e-11, 2.0875672502690025e-09);
        let p = p.mul_add(x, -2.7557313974565134e-07);
        let p = p.mul_add(x, 2.4801587288156974e-05);
        let p = p.mul_add(x, -0.0013888888888871967);
        p.mul_add(x, 0.04166666666666659)
    }

    // Error 2^-59.7 on [0, 0.625].
    #[inline]
    fn tan_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(-2.532638258845598e-05, -2.8166815839556266e-05);
        let even = even.mul_add(square, 8.246440210000604e-05);
        let even = even.mul_add(square, 0.0005887449799784464);
        let even = even.mul_add(square, 0.0035920975095918733);
        let even = even.mul_add(square, 0.02186948837935458);
        let odd = square.mul_add(1.0033785866971753e-05, 5.07556960255708e-05);
        let odd = odd.mul_add(square, 6.921966365878541e-05);
        let odd = odd.mul_add(square, 0.00024417805263965105);
        let odd = odd.mul_add(square, 0.0014560695010354824);
        let odd = odd.mul_add(square, 0.008863238245318294);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, 0.05396825397363239);
        let p = p.mul_add(x, 0.13333333333324002);
        p.mul_add(x, 0.3333333333333339)
    }

    // Error 2^-55.9 on [0, 0.25].
    #[inline]
    fn asin_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(0.03191234330540023, 0.019528353663486125);
        let even = even.mul_add(square, 0.012169221560461255);
        let even = even.mul_add(square, 0.01735970496737053);
        let even = even.mul_add(square, 0.030381959137705278);
        let odd = square.mul_add(-0.01622437440647334, 0.006527938129579985);
        let odd = odd.mul_add(square, 0.013885233718172551);
        let odd = odd.mul_add(square, 0.022371758034917175);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, 0.04464285682830804);
        let p = p.mul_add(x, 0.07500000000337041);
        p.mul_add(x, 0.16666666666665408)
    }

    // Error 2^-57.6 on [0, 1].
    #[inline]
    fn atan_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(-0.0001521591493762313, -0.0028848971087243394);
        let even = even.mul_add(square, -0.013900505869677414);
        let even = even.mul_add(square, -0.029903817146351586);
        let even = even.mul_add(square, -0.04219177924276178);
        let odd = square.mul_add(1.322490056960402e-05, 0.0008313140992922834);
        let odd = odd.mul_add(square, 0.007196463110613122);
        let odd = odd.mul_add(square, 0.021984798846833145);
        let odd = odd.mul_add(square, 0.0366418871303569);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, 0.04722321886671381);
        let p = p.mul_add(x, -0.052535184787325266);
        let p = p.mul_add(x, 0.05880527804484746);
        let p = p.mul_add(x, -0.06666404057274636);
        let p = p.mul_add(x, 0.0769227983947691);
        let p = p.mul_add(x, -0.09090907003031728);
        let p = p.mul_add(x, 0.11111111007030246);
        let p = p.mul_add(x, -0.14285714282575326);
        let p = p.mul_add(x, 0.19999999999951465);
        p.mul_add(x, -0.3333333333333307)
    }

    // Error 2^-56.9 on [0, 1].
    #[inline]
    fn erf_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(1.371099736756755e-08, 1.6447132074226744e-06);
        let even = even.mul_add(square, 0.00012055293578917283);
        let odd = square.mul_add(-7.779500223584706e-10, -1.6206317657115439e-07);
        let odd = odd.mul_add(square, -1.492471234196851e-05);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, -0.0008548325929378773);
        let p = p.mul_add(x, 0.005223977606119715);
        let p = p.mul_add(x, -0.026866170643111597);
        let p = p.mul_add(x, 0.11283791670944185);
        let p = p.mul_add(x, -0.3761263890318352);
        p.mul_add(x, 0.12837916709551256)
    }

    // Error 2^-57.1 on [0, 5].
    #[inline]
    fn erfc_series(x: f64) -> f64 {
        let square = x * x;
        let even = square.mul_add(-7.018871827524966e-12, -1.9030900040547172e-09);
        let even = even.mul_add(square, -4.8173946509098606e-08);
        let even = even.mul_add(square, 2.9547891816693335e-07);
        let even = even.mul_add(square, 1.3952846267660428e-05);
        let odd = square.mul_add(1.7215366477519662e-10, 1.2290139877979494e-08);
        let odd = odd.mul_add(square, 8.369437784966386e-08);
        let odd = odd.mul_add(square, -3.0757365974906707e-06);
        let p = odd.mul_add(x, even);
        let p = p.mul_add(x, -3.923982334338945e-05);
        let p = p.mul_add(x, 3.7937581700977114e-05);
        let p = p.mul_add(x, 0.00034237524254509595);
        let p = p.mul_add(x, -0.0028535082749743205);
        let p = p.mul_add(x, 0.014475749826963157);
        let p = p.mul_add(x, -0.05995999001466985);
        let p = p.mul_add(x, -1.2163466576872255);
        let p = p.mul_add(x, -3.807225345853586);
        p.mul_add(x, -2.6684166967815997)
    }
}

/// `atanh(s) = s + s³/3 + s⁵ p(s²)`.
#[device]
// Error 2^-73.5 on [0, 0.0295].
#[inline]
pub fn atanh_series(x: f64) -> f64 {
    let p = x.mul_add(0.05996101755487182, 0.05837217956569946);
    let p = p.mul_add(x, 0.06668168121318932);
    let p = p.mul_add(x, 0.07692278191175737);
    let p = p.mul_add(x, 0.09090909438734089);
    let p = p.mul_add(x, 0.11111111108739116);
    let p = p.mul_add(x, 0.14285714285722675);
    p.mul_add(x, 0.19999999999999987)
}

/// `(1 + 2s) exp(s²) erfc(s) = 1 + p((s - 4) / (s + 4))`.
#[device]
// Error 2^-58.1 on [-0.78, 0.76].
#[inline]
pub fn scaled_erfc_series(x: f64) -> f64 {
    let square = x * x;
    let even = square.mul_add(-9.827486211502307e-09, 1.0375446276945358e-07);
    let even = even.mul_add(square, -8.201080016781899e-07);
    let even = even.mul_add(square, 5.706893543368048e-06);
    let even = even.mul_add(square, -2.439821735475825e-05);
    let even = even.mul_add(square, -0.00019925692585408156);
    let even = even.mul_add(square, 0.0050319700125712455);
    let even = even.mul_add(square, 0.03716751553431666);
    let even = even.mul_add(square, 0.09373283499851091);
    let even = even.mul_add(square, 0.06809705425468887);
    let odd = square.mul_add(-1.1975264902060469e-08, 6.634751567723688e-08);
    let odd = odd.mul_add(square, 3.0033819316512945e-07);
    let odd = odd.mul_add(square, -1.1225228149700157e-05);
    let odd = odd.mul_add(square, 0.0001506226846932804);
    let odd = odd.mul_add(square, -0.0007577734932832938);
    let odd = odd.mul_add(square, -0.016197734031917183);
    let odd = odd.mul_add(square, -0.06633036581412212);
    let odd = odd.mul_add(square, -0.10103906603623274);
    let p = odd.mul_add(x, even);
    let p = p.mul_add(x, 0.015379652102618697);
    let p = p.mul_add(x, -0.1396211168405625);
    p.mul_add(x, 0.2329951186255525)
}

/// `Γ(2 + x) = 1 + GAMMA_SLOPE x + x² p(x)`.
#[device]
// Error 2^-60.4 on [-0.5, 0.5].
#[inline]
pub fn gamma_series(x: f64) -> f64 {
    let square = x * x;
    let even = square.mul_add(-1.3109266312483875e-06, -3.6120389090827288e-06);
    let even = even.mul_add(square, -1.5294973016164937e-05);
    let even = even.mul_add(square, -6.078216431869459e-05);
    let even = even.mul_add(square, -0.00024094260953371342);
    let even = even.mul_add(square, -0.0009195737615255537);
    let even = even.mul_add(square, -0.0028526458240294614);
    let even = even.mul_add(square, -0.0002669820686926826);
    let odd = square.mul_add(6.771523120923564e-07, 1.7809007927801788e-06);
    let odd = odd.mul_add(square, 7.664489409015941e-06);
    let odd = odd.mul_add(square, 3.044475292267355e-05);
    let odd = odd.mul_add(square, 0.00012167494624434136);
    let odd = odd.mul_add(square, 0.0004903883587028115);
    let odd = odd.mul_add(square, 0.0021039333451508884);
    let odd = odd.mul_add(square, 0.01115404571801387);
    let p = odd.mul_add(x, even);
    let p = p.mul_add(x, 0.07424901075351527);
    let p = p.mul_add(x, 0.08157691924708593);
    p.mul_add(x, 0.4118403304264397)
}

pub const GAMMA_SLOPE: f64 = 0.42278433509846713;
pub const GAMMA_SLOPE_LOW: f64 = 4.942915152430645e-18;
pub const LN_ROOT_TAU: f64 = 0.9189385332046728;

/// 2/π in base 2⁶⁴, starting with its whole part.
pub const TWO_OVER_PI_WORDS: [u64; 20] = [
    0x0000_0000_0000_0000,
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];
