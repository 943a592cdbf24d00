//! Dry runs: dispatches that are only expected, so that what they would launch can be compiled ahead.

use std::sync::Weak;

use crate::{KernelCall, with_compiler_stack};
use rustc_hash::FxHashSet;

use crate::graph::{Runner, batch::Batch, plan::Plan};

/// Takes what a [`crate::graph::Recorder`] would be given, and runs none of it.
#[derive(Default)]
pub struct DryRun {
    current: Batch,
    planned: Vec<(Batch, Plan)>,
    /// The batches that the function would end with. They are planned last, when its temporaries are gone.
    endings: Vec<Batch>,
    /// The kernels in all those batches.
    known: FxHashSet<u64>,
    has_ended: bool,
}

impl DryRun {
    /// Expects `call`.
    pub fn expect(&mut self, call: &KernelCall<'_>, runner: &dyn Runner) {
        let prints = call.kernel().features().prints;
        if prints || self.current.is_full_for(call) {
            self.cut(runner);
        }
        // Pending accesses without a recorder hold nothing up.
        self.current.push(call, None, &Weak::new());
        if prints {
            self.cut(runner);
        }
    }

    /// Expects the dispatches so far to be run, as when the host reads a result.
    pub fn cut(&mut self, runner: &dyn Runner) {
        if let Some(batch) = self.take() {
            self.plan(batch, runner);
        }
    }

    /// Expects the function to end. What comes next is another way through it.
    pub fn end(&mut self) {
        let batch = self.take();
        self.endings.extend(batch);
        self.has_ended = true;
    }

    /// The dispatches since the last cut, if they count. Later ways start in the middle of a batch,
    /// which would be fused otherwise, so they count only for kernels that the first has missed.
    fn take(&mut self) -> Option<Batch> {
        let (batch, before) = (self.current.take(), self.known.len());
        self.known.extend(batch.dispatches.iter().map(|dispatch| dispatch.kernel.id()));
        (!batch.dispatches.is_empty() && (!self.has_ended || self.known.len() > before))
            .then_some(batch)
    }

    /// Compiles all that is expected, and waits for the `best` code if that is wanted.
    pub fn compile(mut self, runner: &dyn Runner, best: bool) {
        std::mem::take(&mut self.endings).into_iter().for_each(|batch| self.plan(batch, runner));
        runner.planner().ahead.compile(
            self.planned.iter().map(|(batch, plan)| (batch, plan)),
            runner,
            best,
        );
    }

    fn plan(&mut self, mut batch: Batch, runner: &dyn Runner) {
        batch.find_temporaries();
        let plan = with_compiler_stack(|| runner.planner().make(&batch, runner));
        self.planned.push((batch, plan));
    }
}
