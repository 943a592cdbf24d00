//! The stream, and the dispatches on it whose outcome is not known yet.
//!
//! Each has a fault record of its own, so work that is queued behind a fault still runs. Settling
//! reads the records, and follows each fault through the dispatches that read what it spoiled.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};
use parking_lot::Mutex;
use smallvec::SmallVec;
use trilby_backend_api::{
    Argument, DeviceMemory, Fault, Footprint, KernelCall, NDRange, Result, Taint,
};
use trilby_lowering::launch::{RECORD_WORDS, Record};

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
    records: Allocation,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In order. Each one's position is that of its record.
    unsettled: Vec<(Arc<Code>, Footprint)>,
    /// The faults since the last `synchronize`.
    faults: Vec<Taint>,
}

impl Queue {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        // SAFETY: all of this context's memory is used on the one stream, so no events are needed.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream().map_err(driver)?;
        let records = Allocation::new(&stream, CAPACITY * RECORD_BYTES)?;
        records.set(0..CAPACITY * RECORD_BYTES, 0)?;
        Ok(Self { stream, records, state: Mutex::default() })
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
        let mut state = self.state.lock();
        if state.unsettled.len() == CAPACITY || footprint.inherited().is_some() {
            self.settle_locked(&mut state)?;
        }
        if let Some(taint) = footprint.inherited() {
            footprint.spoil(&taint);
            return Err(taint.deliver());
        }
        let _span = tracing::trace_span!("launch", kernel = call.name()).entered();
        let record = self.records.address + (state.unsettled.len() * RECORD_BYTES) as u64;
        let launched = code.launch(call, range, &buffers, record);
        state.unsettled.push((code, footprint));
        launched.inspect(|()| call.count_launch())
    }

    pub fn settle(&self) -> Result<()> {
        self.settle_locked(&mut self.state.lock())
    }

    pub fn synchronize(&self) -> Result<()> {
        let mut state = self.state.lock();
        self.settle_locked(&mut state)?;
        let first = state.faults.drain(..).find(|taint| !taint.is_delivered());
        first.map_or(Ok(()), |taint| Err(taint.deliver()))
    }

    fn settle_locked(&self, state: &mut State) -> Result<()> {
        if state.unsettled.is_empty() {
            return Ok(());
        }
        let mut records = vec![[0u64; RECORD_WORDS]; state.unsettled.len()];
        self.records.download(0, bytemuck::cast_slice_mut(&mut records))?;
        if records.iter().any(|words| words[0] != 0) {
            self.records.set(0..records.len() * RECORD_BYTES, 0)?;
        }
        state.faults.retain(|taint| !taint.is_delivered());
        for ((code, footprint), words) in state.unsettled.drain(..).zip(records) {
            // A dispatch that read spoiled data may have faulted on it; the cause is what counts.
            let taint = footprint.inherited().or_else(|| {
                let own =
                    Taint::new(Fault::recorded(&code.kernel, Record::read(words, &code.sites)?));
                state.faults.push(own.clone());
                Some(own)
            });
            taint.inspect(|taint| footprint.spoil(taint));
        }
        Ok(())
    }
}
