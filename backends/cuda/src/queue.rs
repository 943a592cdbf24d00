//! The stream, and the dispatches on it whose outcome is not known yet.
//!
//! Each has a fault record of its own, so work that is queued behind a fault still runs. Settling
//! reads the records, and follows each fault through the dispatches that read what it spoiled.
//! They share a small log for their panics. A dispatch that prints runs alone, with its own.

use std::{sync::Arc, time::Duration};

use cudarc::driver::{CudaContext, CudaStream, sys::CUevent_flags};
use parking_lot::Mutex;
use smallvec::SmallVec;
use trilby_backend_api::{
    Argument, ComputeCall, DeviceMemory, Fault, Footprint, KernelCall, NDRange, Result, Taint,
};
use trilby_lowering::launch::{Log, MIN_LOG_WORDS, RECORD_WORDS, Record};

use crate::{
    code::Code,
    driver,
    memory::{Allocation, Mirror},
};

/// How many dispatches can be unsettled before one has to wait.
const CAPACITY: usize = 4096;
const RECORD_BYTES: usize = size_of::<[u64; RECORD_WORDS]>();

pub(crate) struct Queue {
    stream: Arc<CudaStream>,
    records: Words,
    log: Words,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In order. Each one's position is that of its record.
    unsettled: Vec<(Arc<Code>, Footprint)>,
    /// The faults since the last `synchronize`.
    faults: Vec<Taint>,
}

/// Words on the GPU that start as zeros.
struct Words {
    memory: Allocation,
    len: usize,
}

impl Words {
    fn new(stream: &Arc<CudaStream>, len: usize) -> Result<Self> {
        let words =
            Self { memory: Allocation::new(stream, len.saturating_mul(size_of::<u64>()))?, len };
        words.clear(len).map(|()| words)
    }

    fn first(&self, count: usize) -> Result<Vec<u64>> {
        let mut words = vec![0; count.min(self.len)];
        self.memory.download(0, bytemuck::cast_slice_mut(&mut words)).map(|()| words)
    }

    fn clear(&self, count: usize) -> Result<()> {
        self.memory.set(0..count * size_of::<u64>(), 0)
    }
}

impl Queue {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        // SAFETY: all of this context's memory is used on the one stream, so no events are needed.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream().map_err(driver)?;
        let records = Words::new(&stream, CAPACITY * RECORD_WORDS)?;
        let log = Words::new(&stream, MIN_LOG_WORDS)?;
        Ok(Self { stream, records, log, state: Mutex::default() })
    }

    pub fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The stream, with its context made current on this thread.
    pub fn bind(&self) -> Result<&Arc<CudaStream>> {
        self.stream.context().bind_to_thread().map_err(driver)?;
        Ok(&self.stream)
    }

    pub fn submit(
        self: &Arc<Self>,
        code: Arc<Code>,
        call: &KernelCall<'_>,
        range: NDRange,
    ) -> Result<()> {
        let stream = self.bind()?;
        let allocate = |len| -> Result<Arc<dyn DeviceMemory>> {
            Ok(Arc::new(Mirror { allocation: Allocation::new(stream, len)?, queue: self.clone() }))
        };
        let mut buffers = SmallVec::<[u64; 8]>::new();
        for (argument, access) in call.accesses() {
            if let Argument::Buffer { view, .. } = argument {
                buffers.push(view.on_device(self.id(), access.writes, allocate)?);
            }
        }

        let footprint = call.footprint();
        let prints = call.kernel().features().prints;
        let own_log = prints.then(|| Words::new(stream, call.output().log_words())).transpose()?;
        let log = own_log.as_ref().unwrap_or(&self.log);
        let mut state = self.state.lock();
        if prints || state.unsettled.len() == CAPACITY || footprint.inherited().is_some() {
            self.settle_locked(&mut state, &self.log)?;
        }
        if let Some(taint) = footprint.inherited() {
            footprint.spoil(&taint);
            return Err(taint.deliver());
        }
        let _span = tracing::trace_span!("launch", kernel = call.name()).entered();
        let record = self.records.memory.address + (state.unsettled.len() * RECORD_BYTES) as u64;
        let launched =
            code.launch(call, range, &buffers, record, [log.memory.address, log.len as u64]);
        state.unsettled.push((code.clone(), footprint));
        launched?;
        call.count_launch();
        if !prints {
            return Ok(());
        }
        self.settle_locked(&mut state, log)?;
        let wanted = Log(&log.first(MIN_LOG_WORDS)?).wanted() as usize;
        call.output().print_log(Log(&log.first(MIN_LOG_WORDS.saturating_add(wanted))?), &code.sites)
    }

    pub fn settle(&self) -> Result<()> {
        self.settle_locked(&mut self.state.lock(), &self.log)
    }

    pub fn synchronize(&self) -> Result<()> {
        let mut state = self.state.lock();
        self.settle_locked(&mut state, &self.log)?;
        let first = state.faults.drain(..).find(|taint| !taint.is_delivered());
        first.map_or(Ok(()), |taint| Err(taint.deliver()))
    }

    pub fn time(&self, call: ComputeCall<'_>) -> Result<Duration> {
        let mark =
            || self.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT)).map_err(driver);
        let start = mark()?;
        call.run()?;
        let milliseconds = start.elapsed_ms(&mark()?).map_err(driver)?;
        self.synchronize()?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }

    fn settle_locked(&self, state: &mut State, log: &Words) -> Result<()> {
        if state.unsettled.is_empty() {
            return Ok(());
        }
        let words = self.records.first(state.unsettled.len() * RECORD_WORDS)?;
        let (records, mut panics) = (words.as_chunks::<RECORD_WORDS>().0, Vec::new());
        if records.iter().any(|words| words[0] != 0) {
            self.records.clear(words.len())?;
            panics = log.first(MIN_LOG_WORDS)?;
            self.log.clear(MIN_LOG_WORDS)?;
        }
        state.faults.retain(|taint| !taint.is_delivered());
        for ((code, footprint), words) in state.unsettled.drain(..).zip(records) {
            // A dispatch that read spoiled data may have faulted on it; the cause is what counts.
            let taint = footprint.inherited().or_else(|| {
                let own = Taint::new(Fault::recorded(
                    &code.kernel,
                    Record::read(*words, &code.sites, Log(&panics))?,
                ));
                state.faults.push(own.clone());
                Some(own)
            });
            taint.inspect(|taint| footprint.spoil(taint));
        }
        Ok(())
    }
}
