//! Buffers that take over a `Vec`'s memory, and give it back.

use std::marker::PhantomData;

use bytemuck::Pod;
use trilby_runtime::Storage;

use super::{Buffer, check_element};
use crate::{Accelerator, Result};

impl Accelerator {
    /// A buffer that has the memory of `elements` as its own on the host, so nothing is copied.
    ///
    /// The elements are copied after all if they do not start at a multiple of 16 bytes, as they do
    /// with the usual allocators.
    pub fn buffer_from_vec<T: Pod>(&self, elements: Vec<T>) -> Result<Buffer<T>> {
        self.epoch().check()?;
        check_element::<T>()?;
        let len = elements.len();
        match Storage::of_vec(elements, self.counters().clone()) {
            Ok(storage) => Ok(Buffer { storage, len, element: PhantomData }),
            Err(elements) => self.buffer(&elements),
        }
    }
}

impl<T: Pod> Buffer<T> {
    /// The elements, in the memory that [`Accelerator::buffer_from_vec`] took over. Those of any other
    /// buffer are copied.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        // This runs all recorded dispatches that share the storage.
        self.write()?;
        let Self { storage, len, element } = self;
        storage.into_vec().or_else(|storage| Self { storage, len, element }.to_vec())
    }
}
