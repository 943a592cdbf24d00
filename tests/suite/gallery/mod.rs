//! Each example passes its own check on every backend, at a small size, and draws the same picture.

mod edges;
mod examples;
mod formulas;
mod life;

use std::{fs, io, sync::OnceLock};

use clap::Parser;
use examples::*;
use trilby::{bf16, prelude::*};

use crate::harness::{NATIVE, backends, compiled, everywhere, in_groups, is_only_gpu, on, output};

fn options<O: Parser>(words: &str, paths: &[&std::path::Path]) -> O {
    let words = ["example"].into_iter().chain(words.split_whitespace());
    O::try_parse_from(words.map(AsRef::as_ref).chain(paths.iter().copied())).unwrap()
}

fn passes<O: Parser>(
    words: &str,
    run: fn(&O, &Accelerator) -> anyhow::Result<()>,
) -> impl Fn(&Accelerator) -> trilby::Result<()> {
    move |a| {
        run(&options(words, &[]), a).unwrap();
        Ok(())
    }
}

/// Runs an example that writes a picture. Native mode has the host's maths library, so its may differ.
fn draws<O: Parser, R>(words: &str, run: fn(&O, &Accelerator) -> anyhow::Result<R>) {
    let (folder, first) = (tempfile::tempdir().unwrap(), OnceLock::new());
    let path = folder.path().join("picture.png");
    let options = options(&format!("{words} -o"), &[&path]);
    let draw = |a: &Accelerator| {
        run(&options, a).unwrap();
        let picture = image::open(&path).unwrap().into_rgb8();
        assert!(picture.pixels().any(|pixel| *pixel != picture[(0, 0)]), "it has one colour");
        fs::remove_file(&path).unwrap();
        picture
    };
    in_groups(|a| {
        let picture = draw(a);
        assert!(&picture == first.get_or_init(|| picture.clone()), "the pictures differ");
        Ok(())
    });
    on([NATIVE], |a| {
        draw(a);
        Ok(())
    });
}

#[test]
fn mandelbrot() {
    draws("--size 19 --rounds 30", mandelbrot::run);
}

#[test]
fn nbody() {
    draws("--bodies 21 --steps 3 --size 32", nbody::run);
}

#[test]
#[cfg(feature = "num-complex")]
fn fft() {
    draws("--power 5", fft::run);
}

#[test]
fn heal() {
    draws("-x 14 -y 5 -r 4", heal::run);
}

#[test]
fn cascade() {
    draws("--heads 1 --largest 2", cascade::run);
}

#[test]
fn tracer() {
    draws("--height 5 --samples 2", tracer::run);
}

#[test]
fn black_scholes() {
    everywhere(passes("--count 3", black_scholes::run));
}

#[test]
fn attention() {
    on([NATIVE].into_iter().chain(compiled()), passes("--heads 2 --tokens 9", attention::run));
}

#[test]
fn matmul() {
    on([NATIVE].into_iter().chain(compiled()), passes("--size 64", matmul::run));
}

/// The whole ladder would take the interpreter minutes.
#[test]
fn the_rungs_of_matmul_have_no_race() {
    use matmul::rungs::*;
    let ([m, k, n], number) = ([64, 32, 64], |n: usize| (n * n % 7) as f32);
    let data = Vec::from_iter((0..m * k).map(number));
    let sum = |at: usize| (0..k).map(|p| data[at / n * k + p] * data[p * n + at % n]).sum::<f32>();
    let expected = Vec::from_iter((0..m * n).map(sum));
    on([Backend::Interpreter], |a| {
        let halves = a.buffer(&Vec::from_iter(data.iter().copied().map(bf16::from_f32)))?;
        let floats = a.buffer(&data)?;
        let (left, right) = (floats.view([m, k]), floats.view([k, n]));
        let rungs: [&dyn Fn(&mut Buffer<f32>) -> _; 3] = [
            &|c| {
                a.dispatch_kernel(
                    NDRange::groups([4, 4], [16, 16]),
                    tiled::with(left, right, c.view_mut([m, n])),
                )
            },
            &|c| {
                a.dispatch_kernel(
                    NDRange::groups([1, 1], [16, 16]),
                    in_registers::with(left, right, c.view_mut([m, n])),
                )
            },
            &|c| {
                a.dispatch_kernel(
                    NDRange::groups([1, 4], [32, 1]),
                    on_tensor_cores::with(halves.view([m, k]), halves.view([k, n]), c),
                )
            },
        ];
        for rung in rungs {
            assert!(output(a, m * n, rung)? == expected);
        }
        Ok(())
    });
}

#[test]
fn a_custom_backend_and_a_custom_pass() {
    for backend in if is_only_gpu() { compiled() } else { backends() } {
        custom_backend::run(backend).unwrap();
        let outcome = custom_pass::run(Accelerator::builder().backend(backend).writer(io::sink()));
        assert_eq!(outcome.is_ok(), backend != NATIVE, "on {backend:?}: {outcome:?}");
    }
}

#[cfg(feature = "cuda")]
#[test]
fn cublas_between_two_kernels() {
    on(crate::harness::gpu(), |a| {
        cublas::run(a).unwrap();
        Ok(())
    });
}
