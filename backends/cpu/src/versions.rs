//! A kernel's code without the checks that the lengths of its buffers make needless, and with them.

use std::sync::OnceLock;

use trilby_backend_api::{Argument, Kernel, KernelCall, Result};
use trilby_lowering::launch;

use crate::code::Code;

pub(crate) struct Versions {
    /// The positions of the buffers that must cover the range's width for `lean` to run.
    covering: Vec<usize>,
    lean: Code,
    /// Compiled when a dispatch first needs it.
    checked: OnceLock<Result<Code>>,
}

impl Versions {
    pub fn compile(call: &KernelCall<'_>) -> Result<Self> {
        let (ssa, covering) = launch::without_own_checks(call.kernel().ssa());
        let lean = Code::compile(call.kernel(), &ssa, call.group_size(), false)?;
        Ok(Self { covering, lean, checked: OnceLock::new() })
    }

    pub fn choose(&self, call: &KernelCall<'_>) -> Result<&Code> {
        let (kernel, width) = (call.kernel(), call.global_size()[0]);
        let covers = |&position: &usize| matches!(call.arguments()[position], Argument::Buffer { len, .. } if len >= width);
        if self.covering.iter().all(covers) {
            return Ok(&self.lean);
        }
        let checked = self
            .checked
            .get_or_init(|| Code::compile(kernel, kernel.ssa(), call.group_size(), false));
        checked.as_ref().map_err(Clone::clone)
    }
}

/// The assembly of each version that a dispatch of `kernel` can run, under a comment that says when.
pub fn assembly(kernel: &Kernel, local: Option<[u64; 3]>) -> Result<String> {
    let text = |ssa| -> Result<String> {
        Ok(Code::compile(kernel, ssa, local, true)?.assembly.take().expect("it was asked for"))
    };
    let (ssa, mut covering) = launch::without_own_checks(kernel.ssa());
    if covering.is_empty() {
        return text(&ssa);
    }
    covering.sort_unstable();
    covering.dedup();
    let entry = ssa.entry();
    let name = |&position: &usize| {
        entry.name_of(entry.params()[position]).map_or("_", |name| name.as_str())
    };
    let names = covering.iter().map(name).collect::<Vec<_>>().join(", ");
    Ok(format!(
        "# If these buffers are as long as the range is wide: {names}\n{}\n# Otherwise\n{}",
        text(&ssa)?,
        text(kernel.ssa())?
    ))
}
