//! A kernel that reads past the end of its buffer, for a sanitizer to find:
//!
//! ```sh
//! cargo build --release --example overrun
//! compute-sanitizer target/release/examples/overrun
//! ```

use trilby::prelude::*;

/// # Safety
/// `row` must be a row of `matrix`.
#[device]
unsafe fn first_in_row(matrix: &[f32], row: usize) -> f32 {
    // SAFETY: the caller promises the row.
    unsafe { *matrix.get_unchecked(row * 10) }
}

#[kernel]
fn first_column(kc: &KernelContext, matrix: &[f32], column: &mut [f32]) {
    let row = kc.global_id().x;
    // SAFETY: none, on purpose: `main` asks for one row too many.
    column[row] = unsafe { first_in_row(matrix, row) };
}

fn main() -> trilby::Result<()> {
    let accelerator = Accelerator::new(Backend::Cuda(0))?;
    let (matrix, mut column) = (accelerator.zeros(10 * 10)?, accelerator.zeros(11)?);
    accelerator.dispatch_kernel(NDRange::new(11), first_column::with(&matrix, &mut column))?;
    accelerator.synchronize()
}
