//! A backend of your own. This one gives each kernel's first small dispatch to the interpreter, which finds
//! races, and all others to a fast backend. Buffers follow by themselves.

use std::{collections::HashSet, env, sync::Mutex};

use anyhow::{Result, bail, ensure};
use trilby::{Error, FaultKind, backend::KernelCall, prelude::*};

/// The most work-items that are worth interpreting.
const SMALL: usize = 4096;

struct TrustButVerify {
    interpreter: Box<dyn backend::Backend>,
    fast: Box<dyn backend::Backend>,
    /// The names of the kernels that the interpreter has passed.
    trusted: Mutex<HashSet<String>>,
}

impl backend::Backend for TrustButVerify {
    fn inner(&self) -> Option<&dyn backend::Backend> {
        Some(&*self.fast)
    }

    fn name(&self) -> String {
        format!("{}, after the interpreter", self.fast.name())
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> trilby::Result<()> {
        let (name, items) = (call.name().to_owned(), range.global_size().iter().product::<usize>());
        if items > SMALL || self.trusted.lock().unwrap().contains(&name) {
            println!("`{name}` runs on {}", self.fast.name());
            return self.fast.dispatch_kernel(range, call);
        }
        println!("`{name}`, with its {} ops, is checked", call.model().ops().count());
        self.interpreter.dispatch_kernel(range, call)?;
        self.trusted.lock().unwrap().insert(name);
        Ok(())
    }
}

#[kernel]
fn double(kc: &KernelContext, data: &mut [u32]) {
    data[kc.global_id().x] *= 2;
}

/// It has a race, which a fast backend would not report.
#[kernel]
fn total(kc: &KernelContext, data: &[u32], sum: &mut [u32]) {
    sum[0] += data[kc.global_id().x];
}

fn main() -> Result<()> {
    let name = env::var("TRILBY_BACKEND").ok().filter(|name| !name.trim().is_empty());
    run(name.map_or(Ok(Backend::Cpu), |name| name.parse())?)
}

pub(crate) fn run(fast: Backend) -> Result<()> {
    let (interpreter, fast) = (Backend::Interpreter.open()?, fast.open()?);
    let accelerator =
        Accelerator::with_backend(TrustButVerify { interpreter, fast, trusted: Mutex::default() });

    let (range, mut data) = (NDRange::new(100), accelerator.buffer(&[1; 100])?);
    for _ in 0..3 {
        accelerator.dispatch_kernel(range, double::with(&mut data))?;
    }
    ensure!(data.to_vec()? == [8; 100], "each dispatch should have doubled the data");

    match accelerator.dispatch_kernel(range, total::with(&data, &mut accelerator.zeros(1)?)) {
        Err(Error::Fault(fault)) if fault.kind() == FaultKind::Race => println!("{fault}"),
        other => bail!("the race was not found: {other:?}"),
    }
    Ok(())
}
