//! Stands in for the functions of MinGW's C library that are wrong. Its `fma` rounds more than once, and its `round`
//! takes the float just below a half up. Rust's `mul_add` and `round` call them, so the evaluator, and device
//! functions that run on the host, would not give the bits of compiled code.

macro_rules! replace {
    ($($name:ident($($x:ident),*): $float:ty;)*) => {$(
        // SAFETY: it has the signature and the meaning of C's function. MinGW's is in an archive, from which the linker
        // takes only what is still undefined.
        #[unsafe(no_mangle)]
        extern "C" fn $name($($x: $float),*) -> $float {
            libm::$name($($x),*)
        }
    )*};
}

replace! {
    fma(a, b, c): f64;
    fmaf(a, b, c): f32;
    round(x): f64;
    roundf(x): f32;
}
