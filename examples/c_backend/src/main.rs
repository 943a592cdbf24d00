//! Runs a kernel as C, and shows that C, the result and a fault.

use trilby::prelude::*;
use trilby_c_backend::{CBackend, Compiler};

#[kernel]
fn gather(kc: &KernelContext, indices: &[u32], table: &[f32], out: &mut [f32]) {
    let i = kc.global_id().x;
    out[i] = table[indices[i] as usize].sqrt();
}

fn main() -> trilby::Result<()> {
    let accelerator = Accelerator::with_backend(CBackend::new(Compiler::from_env().echoing()));
    let table = accelerator.buffer(&[1.0, 4.0, 9.0])?;
    for indices in [[2, 0, 1], [2, 7, 1]] {
        let (input, mut out) = (accelerator.buffer(&indices)?, accelerator.zeros(3)?);
        match accelerator.dispatch_kernel(NDRange::new(3), gather::with(&input, &table, &mut out)) {
            Ok(()) => println!("{indices:?} gives {:?}", out.to_vec()?),
            Err(trilby::Error::Fault(fault)) => println!("{indices:?} faults: {fault}"),
            Err(other) => return Err(other),
        }
    }
    Ok(())
}
