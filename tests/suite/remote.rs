//! A pretended device, so that copies can be watched without a GPU.

use std::{
    ops::Range,
    ptr,
    sync::{Arc, Mutex},
};

use trilby::{Result, backend::KernelCall, prelude::*};
use trilby_runtime::{DeviceMemory, HostSide};

/// Brings the buffers of each kernel that it accepts to the device, and leaves them as they are.
/// Other kernels run on the CPU.
pub struct Remote(Box<dyn backend::Backend>, fn(&str) -> bool);

impl Remote {
    pub fn accelerator(accepts: fn(&str) -> bool) -> Result<Accelerator> {
        Ok(Accelerator::with_backend(Self(Backend::Cpu.open()?, accepts)))
    }
}

impl backend::Backend for Remote {
    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        if !self.1(call.name()) {
            return self.0.dispatch_kernel(range, call);
        }
        call.regions()
            .try_for_each(|(view, access)| view.on_device(0, 0, access.writes, mirror).map(drop))
    }
}

struct Mirror(Mutex<Vec<u8>>);

fn mirror(host: HostSide) -> Result<Arc<dyn DeviceMemory>> {
    Ok(Arc::new(Mirror(vec![0; host.bytes.len()].into())))
}

impl DeviceMemory for Mirror {
    fn device(&self) -> usize {
        0
    }

    fn address(&self) -> u64 {
        self.0.lock().unwrap().as_ptr().expose_provenance() as u64
    }

    fn upload(&self, _: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        self.0.lock().unwrap()[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&self.0.lock().unwrap()[offset..][..bytes.len()]);
        Ok(())
    }

    fn copy(&self, offset: usize, from: Range<u64>) -> Result<()> {
        let start = ptr::with_exposed_provenance::<u8>(from.start as usize);
        // SAFETY: they are the addresses of a mirror that nothing writes meanwhile.
        let bytes = unsafe { &*ptr::slice_from_raw_parts(start, from.count()) }.to_vec();
        self.upload(0, offset, &bytes)
    }

    unsafe fn another(&self, host: HostSide) -> Result<Arc<dyn DeviceMemory>> {
        mirror(host)
    }

    fn fill(&self, queue: usize, bytes: Range<usize>, pattern: &[u8]) -> Result<()> {
        self.upload(queue, bytes.start, &pattern.repeat(bytes.len() / pattern.len()))
    }

    fn settle(&self, _: Range<usize>, _: bool) -> Result<()> {
        Ok(())
    }
}
