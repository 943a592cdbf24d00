//! What a kernel's code for the GPU costs: registers, spills, group memory and bounds checks.

use std::{collections::BTreeMap, fmt};

use trilby_ir::Check;
use trilby_ptx::toolkit::Cubin;

use super::GpuCode;
use crate::{Error, Result};

/// What a kernel's code for the GPU uses. It displays as a short table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The assembler's figures. There are none without `ptxas` or the feature `mlir`.
    pub resources: Option<Resources>,
    /// The bytes of group memory: as assembled if there are `resources`, and else as declared.
    /// A dispatch adds its `#[shared]` parameters.
    pub group_memory: u64,
    /// The lines whose checks of an index or a range are left after Trilby's passes, in order.
    /// LLVM and `ptxas` may still remove or hoist some.
    pub bounds_checks: Vec<CheckedLine>,
    title: String,
    /// Why there are no `resources`.
    obstacle: Option<String>,
}

/// What `ptxas` says that one work-item needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// 32-bit registers.
    pub registers: u64,
    /// The bytes of its stack frame, which holds spills and arrays that are indexed at run time.
    pub stack_bytes: u64,
    /// The bytes that the code's spill instructions store, each counted once.
    pub spill_store_bytes: u64,
    /// The bytes that they load.
    pub spill_load_bytes: u64,
}

/// A line of source that has bounds checks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckedLine {
    /// The path of its file.
    pub file: String,
    /// Its number, from 1.
    pub line: u32,
    /// How many checks the code has for it: one in a loop counts once, and one in a device
    /// function once for each call.
    pub checks: usize,
}

impl Report {
    pub(super) fn new(code: &GpuCode) -> Result<Self> {
        let kernel = &code.kernel;
        let mut report = Self {
            resources: None,
            group_memory: kernel.features().group_memory.unwrap_or(0),
            bounds_checks: checked_lines(code),
            title: format!("`{}` on {}", kernel.name(), code.architecture),
            obstacle: None,
        };
        match assembled(code) {
            Ok((resources, bytes)) => {
                (report.resources, report.group_memory) = (Some(resources), bytes);
            }
            Err(Error::Unavailable(why)) => report.obstacle = Some(why),
            Err(error) => return Err(error),
        }
        Ok(report)
    }
}

/// The assembler's figures, and the bytes of group memory.
fn assembled(code: &GpuCode) -> Result<(Resources, u64)> {
    let ptx = code.ptx()?;
    let cubin = Cubin::assemble(&ptx.text, code.architecture)?;
    let (registers, stack_bytes) = (cubin.registers()?, cubin.stack_frame()?);
    let [spill_store_bytes, spill_load_bytes] = cubin.spills()?;
    let resources = Resources { registers, stack_bytes, spill_store_bytes, spill_load_bytes };
    Ok((resources, cubin.shared_memory() + ptx.dynamic_memory))
}

fn checked_lines(code: &GpuCode) -> Vec<CheckedLine> {
    let mut counts = BTreeMap::<_, usize>::new();
    for (check, location) in code.entry.remaining_checks() {
        if matches!(check, Check::Index | Check::Range) {
            *counts.entry((location.file(), location.line())).or_default() += 1;
        }
    }
    let lines = counts.into_iter();
    lines.map(|((file, line), checks)| CheckedLine { file: file.into(), line, checks }).collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title)?;
        if let Some(Resources { registers, stack_bytes, spill_store_bytes, spill_load_bytes }) =
            self.resources
        {
            writeln!(f, "registers      {registers}")?;
            writeln!(f, "stack          {stack_bytes} bytes")?;
            writeln!(
                f,
                "spills         {spill_store_bytes} bytes stored, {spill_load_bytes} loaded"
            )?;
        }
        if let Some(why) = &self.obstacle {
            writeln!(f, "registers      unknown: {why}")?;
        }
        writeln!(f, "group memory   {} bytes", self.group_memory)?;
        let total: usize = self.bounds_checks.iter().map(|line| line.checks).sum();
        writeln!(f, "bounds checks  {total}")?;
        for CheckedLine { file, line, checks } in &self.bounds_checks {
            writeln!(f, "{checks:>5} at {file}:{line}")?;
        }
        Ok(())
    }
}
