//! A small expression language. A formula is compiled to the op tree while the program runs, and is then dispatched as
//! any kernel is.

mod compile;
mod parse;

use anyhow::{Result, ensure};
use clap::Parser;
use trilby::{Arg, DynKernel, prelude::*};

/// Tabulates a formula in `x` and `y`.
#[derive(Parser)]
pub struct Options {
    /// It may have + - * /, `if a < b then c else d`, sqrt, abs, min, max, sin and exp.
    #[arg(
        default_value = "if x < y then sqrt(x*x + y*y) else exp(-x) * sin(10*y)",
        allow_hyphen_values = true
    )]
    formula: String,
    /// How many values each variable takes, from 0 up to before 1.
    #[arg(long, default_value_t = 8)]
    steps: u8,
    /// Prints the kernel's op tree too.
    #[arg(long)]
    show: bool,
}

fn main() -> Result<()> {
    run(&Options::parse(), &Accelerator::from_env()?)
}

pub(crate) fn run(options: &Options, accelerator: &Accelerator) -> Result<()> {
    let model = compile::compile(&parse::parse(&options.formula)?, &["x", "y"])?;
    if options.show {
        println!("{model:#}");
    }
    let steps = usize::from(options.steps).max(1);
    let along = |stride: usize| {
        Vec::from_iter((0..steps * steps).map(|n| (n / stride % steps) as f32 / steps as f32))
    };
    let (x, y) = (along(1), along(steps));
    let values = evaluate(accelerator, &options.formula, &[("x", &x), ("y", &y)])?;
    for row in values.chunks(steps) {
        println!("{}", row.iter().map(|value| format!("{value:9.4}")).collect::<String>());
    }

    let interpreter = Accelerator::new(Backend::Interpreter)?;
    let expected = evaluate(&interpreter, &options.formula, &[("x", &x), ("y", &y)])?;
    let is_same = |(a, b): (&f32, &f32)| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    ensure!(values.iter().zip(&expected).all(is_same), "the interpreter gives other values");
    Ok(())
}

/// The value of `formula` for each row of the `columns`, which are named for its variables.
pub(crate) fn evaluate(
    accelerator: &Accelerator,
    formula: &str,
    columns: &[(&str, &[f32])],
) -> Result<Vec<f32>> {
    let names: Vec<&str> = columns.iter().map(|&(name, _)| name).collect();
    let kernel = DynKernel::new(&compile::compile(&parse::parse(formula)?, &names)?)?;

    let rows = columns.first().map_or(1, |(_, values)| values.len());
    let inputs = columns.iter().map(|(_, values)| accelerator.buffer(values));
    let inputs = inputs.collect::<trilby::Result<Vec<_>>>()?;
    let mut out = accelerator.zeros::<f32>(rows)?;
    let args = inputs.iter().map(|input| Arg::buffer(input)).chain([Arg::buffer_mut(&mut out)]);
    accelerator.dispatch_kernel(NDRange::new(rows), kernel.with(args)?)?;
    Ok(out.to_vec()?)
}
