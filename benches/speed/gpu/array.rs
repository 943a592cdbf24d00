//! Buffers that the peers can use too, filled and compared on the GPU by `array.cu`.

use std::ops::Range;

use cudarc::driver::{DevicePtr, result};
use trilby::{
    bytemuck::{Pod, pod_collect_to_vec},
    prelude::*,
};

use super::{Argument, Gpu, Source};
use crate::{Result, agreement::Agreement};

pub const SOURCE: Source = Source::kernels("array", include_str!("array.cu"));

/// A buffer of Trilby's, and its address on the GPU.
///
/// Trilby knows nothing of what the peers do with it: read what they wrote with [`Gpu::to_vec`].
pub struct Array<T> {
    pub buffer: Buffer<T>,
    pub address: u64,
}

impl<T> Argument for Array<T> {
    fn word(&self) -> u64 {
        self.address
    }
}

/// Since it writes the buffer, the GPU then has the only current copy.
#[kernel]
fn locate(bytes: &mut [u8], address: &mut [usize]) {
    bytes[0] = 0;
    address[0] = bytes.as_ptr() as usize;
}

impl Gpu {
    /// `len` zeros in a buffer of `accelerator`.
    pub fn zeros_on<T: Pod>(&self, accelerator: &Accelerator, len: usize) -> Result<Array<T>> {
        let (mut buffer, mut address) = (accelerator.zeros(len)?, accelerator.zeros(1)?);
        let call = locate::with(buffer.cast_mut()?, &mut address);
        accelerator.dispatch_kernel(NDRange::new(1), call)?;
        Ok(Array { buffer, address: address.get(0)? as u64 })
    }

    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Array<T>> {
        self.zeros_on(&self.accelerator, len)
    }

    pub fn array<T: Pod>(&self, elements: &[T]) -> Result<Array<T>> {
        let array = self.zeros(elements.len())?;
        // SAFETY: the array has that many elements on the GPU, and they outlast the wait.
        unsafe { result::memcpy_htod_async(array.address, elements, self.stream.cu_stream()) }?;
        self.stream.synchronize()?;
        Ok(array)
    }

    /// A copy of `array` in a buffer of `accelerator`.
    pub fn words_on<T: Pod>(
        &self,
        accelerator: &Accelerator,
        array: &Array<T>,
    ) -> Result<Array<u32>> {
        let copy = self.zeros_on(accelerator, array.buffer.cast::<u32>()?.len())?;
        // SAFETY: both arrays have that many bytes.
        unsafe { self.copy(array.address, copy.address, 4 * copy.buffer.len()) }?;
        self.stream.synchronize()?;
        Ok(copy)
    }

    /// Queues the driver's own copy.
    ///
    /// # Safety
    /// Both addresses must have that many bytes until it is done.
    pub unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result {
        // SAFETY: the caller vouches for the addresses.
        Ok(unsafe { result::memcpy_dtod_async(to, from, bytes, self.stream.cu_stream()) }?)
    }

    /// Random words below `end`, or any words if that is 0.
    pub fn random_words(&self, len: usize, end: u32) -> Result<Array<u32>> {
        self.generate("random_words", len, &[&end])
    }

    pub fn random_floats(&self, len: usize, range: Range<f32>) -> Result<Array<f32>> {
        self.generate("random_floats", len, &[&range.start, &range.end])
    }

    fn generate<T: Pod>(&self, name: &str, len: usize, rest: &[&dyn Argument]) -> Result<Array<T>> {
        self.seed.set(self.seed.get() + 1);
        let (array, seed) = (self.zeros(len)?, self.seed.get());
        let arguments = [&[&len as &dyn Argument, &array, &seed], rest].concat();
        // SAFETY: both generators write `len` elements of four bytes, and take these arguments.
        unsafe { self.twin(&SOURCE, name)?.launch(NDRange::new(len).local(256), &arguments) }?;
        self.stream.synchronize()?;
        Ok(array)
    }

    /// What the GPU holds once the peers' work is done.
    pub fn to_vec<T: Pod>(&self, array: &Array<T>) -> Result<Vec<T>> {
        let mut elements = vec![T::zeroed(); array.buffer.len()];
        self.stream.synchronize()?;
        // SAFETY: the array has that many elements on the GPU.
        unsafe { result::memcpy_dtoh_sync(&mut elements, array.address) }?;
        Ok(elements)
    }

    /// Waits for both sides, and fails unless their results agree and are not all zeros.
    pub fn check<T: Pod>(&self, ours: &Array<T>, theirs: &Array<T>, rule: Agreement) -> Result {
        assert_eq!(ours.buffer.len(), theirs.buffer.len(), "results have one length");
        self.accelerator.synchronize()?;
        if let Agreement::Doubles(part) = rule {
            let doubles = |array| self.to_vec(array).map(|all| pod_collect_to_vec::<T, f64>(&all));
            let (ours, theirs) = (doubles(ours)?, doubles(theirs)?);
            let agree = ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() <= part * b.abs());
            let is_right = agree && theirs.iter().any(|&number| number != 0.0);
            return if is_right {
                Ok(())
            } else {
                Err(format!("{ours:?} is not {theirs:?}").into())
            };
        }
        let words = ours.buffer.cast::<u32>()?.len();
        let found = self.stream.alloc_zeros::<u32>(3)?;
        let (range, address) = (NDRange::groups(1024, 256), found.device_ptr(&self.stream).0);
        // SAFETY: it reads that many words of each array, and writes three.
        unsafe { self.twin(&SOURCE, "compare")?.launch(range, &[&words, ours, theirs, &address]) }?;
        let found = self.stream.clone_dtoh(&found)?;
        let (unequal, error, largest) =
            (found[0], f32::from_bits(found[1]), f32::from_bits(found[2]));
        match rule {
            _ if found[2] == 0 => Err("the peer's result is all zeros".into()),
            Agreement::Bits if unequal == 0 => Ok(()),
            Agreement::Within(part) if error <= part * largest => Ok(()),
            _ => Err(format!(
                "{unequal} of {words} words differ, by up to {error:e} in {largest:e}: not {rule:?}"
            )
            .into()),
        }
    }
}
