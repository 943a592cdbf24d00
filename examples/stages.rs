//! Prints a kernel's op tree, its lowered form and its SSA form, and then runs the last.

use trilby::prelude::*;

#[kernel]
fn saxpy(kc: &KernelContext, a: f32, x: &[f32], y: &mut [f32]) {
    let i = kc.global_id().x;
    y[i] += a * x[i];
}

fn main() -> trilby::Result<()> {
    let accelerator = Accelerator::new(Backend::Debug(LowerToSsa))?; // prints each stage, then runs
    let x = accelerator.buffer(&[1.0f32, 2.0, 3.0])?;
    let mut y = accelerator.zeros::<f32>(3)?;
    accelerator.dispatch_kernel(NDRange::new(3), saxpy::with(2.0, &x, &mut y))?;
    assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
    Ok(())
}
