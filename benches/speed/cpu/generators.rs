//! The CPU backend with each of its code generators, as one backend, so that both use the same buffers.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use trilby::{backend::KernelCall, prelude::*};
use trilby_cpu::{Compiler, Cpu};

/// Says which generator runs: the build's own, or else Cranelift.
#[derive(Clone, Default)]
pub struct Switch(Arc<AtomicBool>);

struct Both(Switch, [Cpu; 2]);

impl Switch {
    /// Without a `background`, each dispatch runs its best code.
    pub fn accelerator(&self, background: bool) -> Accelerator {
        Accelerator::builder().background(background).build_with(Both(
            self.clone(),
            [Compiler::default(), Compiler::CRANELIFT].map(Cpu::new),
        ))
    }

    pub fn with_cranelift<R>(&self, work: impl FnOnce() -> R) -> R {
        self.0.store(true, Relaxed);
        let result = work();
        self.0.store(false, Relaxed);
        result
    }
}

impl backend::Backend for Both {
    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> trilby::Result<()> {
        self.1[usize::from(self.0.0.load(Relaxed))].dispatch_kernel(range, call)
    }
}
