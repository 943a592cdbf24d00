//! A prefix sum in group memory, as it is often first written, and as it should be.

use trilby::prelude::*;

pub const SIZE: usize = 64;

#[kernel]
pub fn hasty(kc: &KernelContext, data: &mut [u32]) {
    let (sums, i) = (kc.shared::<[u32; SIZE]>(), kc.local_id().x);
    sums[i] = data[i];
    for round in 0..SIZE.ilog2() {
        kc.barrier();
        let before = if i >= 1 << round { sums[i - (1 << round)] } else { 0 };
        sums[i] += before;
    }
    data[i] = sums[i];
}

#[kernel]
pub fn mended(kc: &KernelContext, data: &mut [u32]) {
    let (sums, i) = (kc.shared::<[u32; SIZE]>(), kc.local_id().x);
    sums[i] = data[i];
    for round in 0..SIZE.ilog2() {
        kc.barrier();
        let before = if i >= 1 << round { sums[i - (1 << round)] } else { 0 };
        kc.barrier();
        sums[i] += before;
    }
    data[i] = sums[i];
}

/// What each of the two kernels makes of a row of ones: its first sums, or its fault.
pub fn outcomes(accelerator: &Accelerator) -> trilby::Result<String> {
    let (range, mut data) = (NDRange::groups(1, SIZE), accelerator.buffer(&[1; SIZE])?);
    let ran = accelerator.dispatch_kernel(range, hasty::with(&mut data));
    let first = match ran.and_then(|()| data.slice(..8).to_vec()) {
        Ok(sums) => format!("hasty: {sums:?}"),
        Err(fault) => fault.to_string(),
    };
    data.fill(1)?;
    accelerator.dispatch_kernel(range, mended::with(&mut data))?;
    Ok(format!("{first}\nmended: {:?}", data.slice(..8).to_vec()?))
}
