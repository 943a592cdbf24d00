//! One kernel beside its peers: each runs once and is checked, and then all are timed.
//!
//! All work on the same memory, Trilby's buffers, so that none has better pages or alignment. A twin
//! takes its own numbers, then the inputs, then the output. Numbers are `u32`, or an `f32`'s bits.

use std::{cell::RefCell, rc::Rc, time::Duration};

use trilby::{
    bytemuck::{Pod, cast_slice, cast_slice_mut},
    prelude::*,
};

use super::{CRANELIFT, Cpu, ISPC, POCL, RAYON, ispc, opencl};
use crate::{
    Result,
    agreement::Agreement,
    table::{Comparison, TRILBY},
    timing::{Contender, Work, fastest, measure_on_cpu, repeat},
};

/// Does the work that many times on the inputs and the output, and says how long that took.
type Run<'c, const N: usize> = Box<dyn Fn([&[u32]; N], &mut [u32], u32) -> Result<Duration> + 'c>;

struct Peer<'c, const N: usize> {
    name: &'static str,
    rule: Agreement,
    /// Ways to run it, of which the fastest counts, and what tells them apart.
    ways: Vec<(String, Run<'c, N>)>,
}

/// A case with `N` inputs.
pub struct Case<'c, const N: usize> {
    cpu: &'c Cpu,
    inputs: [Buffer<u32>; N],
    /// What the output starts as.
    start: Buffer<u32>,
    peers: Vec<Peer<'c, N>>,
    /// The peers whose means it stays out of.
    uncounted: Vec<&'static str>,
}

impl<'c, const N: usize> Case<'c, N> {
    pub fn new(cpu: &'c Cpu, inputs: [Buffer<u32>; N], start: Buffer<u32>) -> Self {
        Self { cpu, inputs, start, peers: Vec::new(), uncounted: Vec::new() }
    }

    /// Adds the twin in OpenCL, whose kernels run in turn over whichever of `ranges` is fastest.
    pub fn opencl(
        mut self,
        twin: opencl::Twin<'_>,
        ranges: &[NDRange],
        numbers: &[u32],
        rule: Agreement,
    ) -> Result<Self> {
        let Some(pocl) = self.cpu.pocl() else { return Ok(self) };
        let mut ways = Vec::<(_, Run<'c, N>)>::new();
        for build in pocl.build(twin)?.into_iter().map(Rc::new) {
            for &range in ranges {
                let (build, numbers) = (build.clone(), numbers.to_vec());
                let label = build.label(range);
                // SAFETY: each row gives its twin the arguments and ranges that its source asks for.
                let run: Run<'c, N> = Box::new(move |inputs, output, times| unsafe {
                    build.time(range, &numbers, &inputs, output, times)
                });
                ways.push((label, run));
            }
        }
        self.peers.push(Peer { name: POCL, rule, ways });
        Ok(self)
    }

    /// Adds the twin in ISPC, for whichever target is fastest.
    pub fn ispc(
        mut self,
        twin: (&ispc::Source, &str),
        units: ispc::Units,
        numbers: &[u32],
        rule: Agreement,
    ) -> Result<Self> {
        let mut ways = Vec::<(_, Run<'c, N>)>::new();
        for function in ispc::functions(twin)? {
            let (label, numbers) = (function.target.into(), numbers.to_vec());
            let run: Run<'c, N> = Box::new(move |inputs, output, times| {
                repeat(times, || {
                    // SAFETY: each row gives its twin the arguments and units that its source asks for.
                    unsafe { function.run(units, &numbers, &inputs, output) };
                    Ok(())
                })
            });
            ways.push((label, run));
        }
        self.peers.push(Peer { name: ISPC, rule, ways });
        Ok(self)
    }

    /// Adds the rayon loop.
    pub fn rayon<I: Pod, O: Pod>(
        mut self,
        rule: Agreement,
        work: impl Fn([&[I]; N], &mut [O]) + 'c,
    ) -> Self {
        let run: Run<'c, N> = Box::new(move |inputs, output, times| {
            repeat(times, || {
                work(inputs.map(cast_slice), cast_slice_mut(output));
                Ok(())
            })
        });
        self.peers.push(Peer { name: RAYON, rule, ways: vec![(String::new(), run)] });
        self
    }

    /// Keeps this case out of a peer's mean.
    pub fn uncounted(mut self, peer: &'static str) -> Self {
        self.uncounted.push(peer);
        self
    }

    /// `dispatch` runs Trilby's kernel on the inputs and the output.
    pub fn run(
        self,
        title: &str,
        work: Work,
        dispatch: impl Fn(&Accelerator, [&Buffer<u32>; N], &mut Buffer<u32>) -> trilby::Result<()>,
    ) -> Result {
        let (accelerator, buffers) = (&self.cpu.accelerator, self.inputs.each_ref());
        let inputs: Vec<_> = buffers.iter().map(|it| it.read()).collect::<trilby::Result<_>>()?;
        let inputs = std::array::from_fn(|index| inputs[index]);
        let mut ours = accelerator.buffer(self.start.read()?)?;
        dispatch(accelerator, buffers, &mut ours)?;

        let output = &RefCell::new(accelerator.buffer(self.start.read()?)?);
        let time = |run: &Run<'c, N>, times| run(inputs, output.borrow_mut().write()?, times);
        let mut contenders = vec![Contender::on_host(TRILBY, || {
            Ok(dispatch(accelerator, buffers, &mut output.borrow_mut())?)
        })];
        if cfg!(feature = "mlir") {
            let quick = || {
                self.cpu
                    .switch
                    .with_cranelift(|| dispatch(accelerator, buffers, &mut output.borrow_mut()))
            };
            quick()?;
            let rule = self.peers.last().ok_or("there is no peer")?.rule;
            rule.check(ours.read()?, output.borrow().read()?)
                .map_err(|error| format!("{CRANELIFT}: {error}"))?;
            contenders.push(Contender::on_host(CRANELIFT, move || Ok(quick()?)));
        }
        let mut choices = Vec::new();
        for Peer { name, rule, ways } in self.peers {
            let Some((label, run)) = fastest(ways, |(_, run)| time(run, 1))? else { continue };
            output.borrow_mut().copy_from(self.start.read()?)?;
            time(&run, 1)?;
            let checked = rule.check(ours.read()?, output.borrow().read()?);
            checked.map_err(|error| format!("{name} {label}: {error}"))?;
            choices.extend((!label.is_empty()).then(|| format!("{name}: {label}")));
            contenders.push(Contender::new(name, move |times| time(&run, times)));
        }

        let figures = measure_on_cpu(&mut contenders)?;
        let comparison =
            Comparison { uncounted: self.uncounted, ..Comparison::new(title, work, figures) };
        self.cpu.add("CPU kernels", comparison);
        if !choices.is_empty() {
            println!("  {}", choices.join("; "));
        }
        Ok(())
    }
}
