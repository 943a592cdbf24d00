// The tests of the cases' `maths.rs` that need internals, or one built-in backend.

/// The cases compare each backend with the interpreter, and this compares that with rustc's code for the same functions.
#[test]
fn the_interpreter_has_the_hosts_bits() -> trilby::Result<()> {
    let interpreter = Accelerator::new(Backend::Interpreter)?;
    macro_rules! compare {
        ($rows:ident, $module:ident) => {
            for ([x, y], row) in $rows(&interpreter)? {
                use trilby::__private::math::$module::*;
                let unary = [
                    exp, exp2, exp_m1, ln, log2, log10, ln_1p, cbrt, sin, cos, tan, asin, acos,
                    atan, sinh, cosh, tanh, asinh, acosh, atanh,
                ];
                let others = [powf(x, y), hypot(x, y), atan2(x, y), powi(x, y as i32), erf(x)];
                let special = [erfc(x), gamma(x), ln_gamma(x)];
                let expected = [&unary.map(|function| function(x))[..], &others, &special].concat();
                assert_eq!(format!("{row:?}"), format!("{expected:?}"), "for {x:?}, {y:?}");
            }
        };
    }
    compare!(single_rows, single);
    compare!(double_rows, double);
    Ok(())
}
