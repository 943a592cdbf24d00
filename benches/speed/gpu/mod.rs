//! Runs the GPU's rows, and gives them what they share: contenders that are timed by device events,
//! compiled CUDA C++, and arrays that both sides can use.

mod array;
mod case;
mod pytorch;
mod toolkit;

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
    time::{Duration, Instant},
};

pub use array::Array;
pub use case::Case;
use cudarc::driver::{CudaContext, CudaStream, sys::CUevent_flags};
pub use pytorch::pytorch;
use toolkit::Toolkit;
pub use toolkit::{Argument, Source, library_folders};
use trilby::{CodeGenerator, prelude::*};

pub use crate::agreement::Agreement;
use crate::{
    Result, attempt,
    table::{Comparison, OWN_PTX, Ratio, TRILBY, TWIN, Tables, UNCHECKED},
    timing::{self, Contender, Figure, Work},
};

const RATIOS: [Ratio; 3] = [
    Ratio { heading: "Over CUDA C++", of: TRILBY, over: TWIN },
    Ratio { heading: "Over itself without checks", of: TRILBY, over: UNCHECKED },
    Ratio { heading: "Default build over it", of: OWN_PTX, over: TRILBY },
];

/// The name that selects some comparisons, and what makes them.
pub type Row = (&'static str, fn(&Gpu) -> Result);

/// Rows that belong together, and the CUDA C++ that they need.
pub struct Part {
    pub name: &'static str,
    pub heading: &'static str,
    pub sources: &'static [Source],
    pub rows: &'static [Row],
}

/// Trilby and its peers on one GPU.
pub struct Gpu {
    pub accelerator: Accelerator,
    /// The same with other code, for kernels that have run on it with the same data.
    pub variations: Vec<(&'static str, Accelerator)>,
    /// Where the peers' work goes.
    pub stream: Arc<CudaStream>,
    toolkit: Toolkit,
    tables: RefCell<Tables>,
    /// The heading of the part that is running.
    heading: Cell<&'static str>,
    /// The seed of the last random array.
    seed: Cell<u32>,
}

/// Runs `rows` and prints their table. One that fails does not stop the others.
pub fn run(accelerator: Accelerator, rows: &[(&Part, &Row)]) -> Result {
    let (start, context) = (Instant::now(), CudaContext::new(0)?);
    // SAFETY: the peers use their memory on one stream only.
    unsafe { context.disable_event_tracking() };
    println!("GPU, {}", context.name()?);
    let sources = rows.iter().flat_map(|(part, _)| part.sources).chain([&array::SOURCE]);
    let (toolkit, stream) = (Toolkit::start(&context, sources)?, context.new_stream()?);
    // SAFETY: a row gives it only dispatches that have passed their checks on the same data.
    let unchecked = unsafe { Accelerator::builder().without_checks() };
    let mut variations = vec![(UNCHECKED, unchecked.backend(Backend::Cuda(0)).build()?)];
    if accelerator.code_generator() != Some(CodeGenerator::Ptx) {
        let own = Accelerator::builder().gpu_generator(CodeGenerator::Ptx);
        variations.push((OWN_PTX, own.backend(Backend::Cuda(0)).build()?));
    }
    let gpu = Gpu {
        accelerator,
        variations,
        stream,
        toolkit,
        tables: RefCell::default(),
        heading: Cell::default(),
        seed: Cell::new(0),
    };
    let mut failed = Vec::new();
    for (part, (name, row)) in rows {
        gpu.heading.set(part.heading);
        if !attempt(name, || row(&gpu)) {
            failed.push(*name);
        }
    }
    gpu.tables.borrow().print(&RATIOS);
    println!("took {:.0?}", start.elapsed());
    if failed.is_empty() { Ok(()) } else { Err(format!("failed: {}", failed.join(", ")).into()) }
}

/// A contender whose `queue` dispatches one run on `accelerator`.
pub fn ours<'a>(
    name: &'static str,
    accelerator: &'a Accelerator,
    mut queue: impl FnMut() -> trilby::Result<()> + 'a,
) -> Contender<'a> {
    Contender::new(name, move |times| {
        // One run goes first, so that the GPU is busy while the host queues the timed ones.
        queue()?;
        Ok(accelerator.time(|| (0..times).try_for_each(|_| queue()))?)
    })
}

impl Gpu {
    /// As [`ours`], for a contender whose `queue` puts one run on [`Self::stream`].
    pub fn peer<'a>(
        &'a self,
        name: &'static str,
        mut queue: impl FnMut() -> Result + 'a,
    ) -> Contender<'a> {
        let mark = || self.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        Contender::new(name, move |times| {
            queue()?;
            let start = mark()?;
            (0..times).try_for_each(|_| queue())?;
            Ok(Duration::from_secs_f32(start.elapsed_ms(&mark()?)? / 1e3))
        })
    }

    /// Times the contenders, of which Trilby is the first, and adds them to the table.
    pub fn compare(&self, title: &str, work: Work, contenders: &mut [Contender<'_>]) -> Result {
        timing::measure(contenders).map(|figures| self.report(title, work, figures))
    }

    pub fn report(&self, title: &str, work: Work, figures: Vec<Figure>) {
        self.tables.borrow_mut().add(self.heading.get(), Comparison::new(title, work, figures));
    }

    /// As [`Self::compare`], for a result that has this `error`.
    pub fn compare_inexact(
        &self,
        title: &str,
        work: Work,
        error: f64,
        contenders: &mut [Contender<'_>],
    ) -> Result {
        let exact = Comparison::new(title, work, timing::measure(contenders)?);
        self.tables
            .borrow_mut()
            .add(self.heading.get(), Comparison { error: Some(error), ..exact });
        Ok(())
    }
}
