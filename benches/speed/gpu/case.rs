//! One kernel beside its peers: each runs once on its own output, which is checked, and then all are
//! timed. A peer takes its own arguments, then the inputs, then the output.

use trilby::{bytemuck::Pod, prelude::*};

use super::{Agreement, Argument, Array, Gpu, Source, ours};
use crate::{
    Result,
    table::{TRILBY, TWIN},
    timing::{Contender, Work},
};

/// Queues one run, given the addresses of the inputs and the output.
type Queue<'g> = Box<dyn Fn(&[u64]) -> Result + 'g>;

pub struct Case<'g> {
    gpu: &'g Gpu,
    /// The inputs, and then what the output starts as.
    arrays: Vec<Array<u32>>,
    peers: Vec<(&'static str, Agreement, Queue<'g>)>,
    others: Vec<Contender<'g>>,
    has_vendors: bool,
}

impl<'g> Case<'g> {
    /// Without `has_vendors`, [`Self::vendor`] and [`Self::beside`] add nothing.
    pub fn new(gpu: &'g Gpu, has_vendors: bool) -> Self {
        Self { gpu, arrays: Vec::new(), peers: Vec::new(), others: Vec::new(), has_vendors }
    }

    /// Adds an input, or last of all what the output starts as.
    pub fn with<T: Pod>(mut self, array: Result<Array<T>>) -> Result<Self> {
        self.arrays.push(self.gpu.words_on(&self.gpu.accelerator, &array?)?);
        Ok(self)
    }

    /// Adds the twin, over whichever of `ranges` it runs fastest.
    pub fn twin(
        self,
        (source, name): (&Source, &str),
        ranges: &[NDRange],
        first: &[&dyn Argument],
        rule: Agreement,
    ) -> Result<Self> {
        let (gpu, first) = (self.gpu, words(first));
        let twin = gpu.twin(source, name)?;
        // SAFETY: each row gives its twin the arguments and ranges that its source asks for.
        let launch =
            move |range, arrays: &[u64]| unsafe { twin.launch(range, &joined(&first, arrays)) };
        let (mut best, spare) = ((std::time::Duration::MAX, ranges[0]), self.fresh_output()?);
        let arrays = self.addresses(&spare);
        for &range in ranges.iter().filter(|_| ranges.len() > 1) {
            let time = gpu.peer(TWIN, || launch(range, &arrays)).time(3)?;
            best = std::cmp::min_by_key(best, (time, range), |(time, _)| *time);
        }
        Ok(self.peer(TWIN, rule, move |arrays| launch(best.1, arrays)))
    }

    /// Adds a function of the vendor's library.
    pub fn vendor(
        self,
        (source, name): (&Source, &'g str),
        first: &[&dyn Argument],
        rule: Agreement,
    ) -> Result<Self> {
        if !self.has_vendors {
            return Ok(self);
        }
        let (function, first) = (self.gpu.function(source, name)?, words(first));
        // SAFETY: each row gives its function the arguments that its source lists.
        let call = move |arrays: &[u64]| unsafe { function.call(&joined(&first, arrays)) };
        Ok(self.peer(source.name, rule, call))
    }

    pub fn peer(
        mut self,
        name: &'static str,
        rule: Agreement,
        queue: impl Fn(&[u64]) -> Result + 'g,
    ) -> Self {
        self.peers.push((name, rule, Box::new(queue)));
        self
    }

    /// Adds a vendor's contender that has data of its own.
    pub fn beside(mut self, contender: impl FnOnce() -> Result<Contender<'g>>) -> Result<Self> {
        if self.has_vendors {
            self.others.push(contender()?);
        }
        Ok(self)
    }

    /// `dispatch` queues Trilby's kernel on the `N` inputs and the output.
    pub fn run<const N: usize>(
        mut self,
        title: &str,
        work: Work,
        dispatch: impl Fn(&Accelerator, [&Buffer<u32>; N], &mut Buffer<u32>) -> trilby::Result<()>,
    ) -> Result {
        assert_eq!(self.arrays.len(), N + 1, "a case has its inputs and one output");
        let (gpu, others) = (self.gpu, std::mem::take(&mut self.others));
        let (inputs, mut output) = (buffers(&self.arrays), self.fresh_output()?);
        dispatch(&gpu.accelerator, inputs, &mut output.buffer)?;

        let mut peers = Vec::new();
        for (name, rule, queue) in &self.peers {
            let theirs = self.fresh_output()?;
            let arrays = self.addresses(&theirs);
            queue(&arrays)?;
            gpu.check(&output, &theirs, *rule).map_err(|error| format!("{name}: {error}"))?;
            peers.push(gpu.peer(name, move || {
                let _alive = &theirs;
                queue(&arrays)
            }));
        }

        let (rule, mut contenders) = (self.peers.first().ok_or("there is no twin")?.1, Vec::new());
        let dispatch = &dispatch;
        for (name, accelerator) in &gpu.variations {
            let copies = self.arrays.iter().map(|array| gpu.words_on(accelerator, array));
            let mut copies = copies.collect::<Result<Vec<_>>>()?;
            let mut result = copies.pop().expect("there is an output");
            dispatch(accelerator, buffers(&copies), &mut result.buffer)?;
            accelerator.synchronize()?;
            gpu.check(&output, &result, rule).map_err(|error| format!("{name}: {error}"))?;
            let queue = move || dispatch(accelerator, buffers(&copies), &mut result.buffer);
            contenders.push(ours(name, accelerator, queue));
        }
        let queue = || dispatch(&gpu.accelerator, inputs, &mut output.buffer);
        contenders.insert(0, ours(TRILBY, &gpu.accelerator, queue));
        contenders.extend(peers);
        others.into_iter().for_each(|other| contenders.push(other));
        gpu.compare(title, work, &mut contenders)
    }

    fn fresh_output(&self) -> Result<Array<u32>> {
        self.gpu.words_on(&self.gpu.accelerator, self.arrays.last().ok_or("there is no output")?)
    }

    fn addresses(&self, output: &Array<u32>) -> Vec<u64> {
        let inputs = &self.arrays[..self.arrays.len() - 1];
        inputs.iter().chain([output]).map(|array| array.address).collect()
    }
}

fn buffers<const N: usize>(arrays: &[Array<u32>]) -> [&Buffer<u32>; N] {
    std::array::from_fn(|input| &arrays[input].buffer)
}

fn words(arguments: &[&dyn Argument]) -> Vec<u64> {
    arguments.iter().map(|argument| argument.word()).collect()
}

fn joined<'a>(first: &'a [u64], rest: &'a [u64]) -> Vec<&'a dyn Argument> {
    first.iter().chain(rest).map(|word| word as _).collect()
}
