//! One queue of a GPU: it brings a dispatch's buffers to the device, and launches it on its lane.
//!
//! Dispatches share their lane's small log, for panics. One that prints runs alone, with its own.

use std::{sync::Arc, time::Duration};

use cudarc::driver::{CudaStream, sys::CUevent_flags};
use smallvec::SmallVec;
use trilby_backend_api::{Argument, ComputeCall, DeviceMemory, KernelCall, NDRange, Result};
use trilby_lowering::launch::{Log, MIN_LOG_WORDS};

use crate::{code::Code, device::Device, driver, memory::Mirror, uses::Use, words::Words};

pub(crate) struct Queue {
    pub device: Arc<Device>,
    lane: usize,
    stream: Arc<CudaStream>,
}

impl Queue {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        let mut schedule = device.schedule.lock();
        let lane = schedule.open(&device.context)?;
        let stream = schedule.lanes[lane].stream.clone();
        drop(schedule);
        Ok(Self { device, lane, stream })
    }

    pub fn submit(&self, code: Arc<Code>, call: &KernelCall<'_>, range: NDRange) -> Result<()> {
        let (lane, mut uses) = (self.lane, SmallVec::new());
        self.bring(call, &mut uses)?;
        let footprint = call.footprint();
        let prints = call.kernel().features().prints;
        let own_log =
            prints.then(|| Words::new(&self.stream, call.output().log_words())).transpose()?;
        self.device.bind()?;
        let mut schedule = self.device.schedule.lock();
        if prints || schedule.lanes[lane].is_full() {
            schedule.settle(lane, None)?;
        }
        for (addresses, writes) in &uses {
            schedule.order(lane, addresses, *writes, true)?;
        }
        if let Some(taint) = footprint.inherited() {
            // Earlier dispatches must not find the outputs spoiled.
            schedule.settle(lane, None)?;
            footprint.spoil(&taint);
            return Err(taint.deliver());
        }

        let _span = tracing::trace_span!("launch", kernel = call.name()).entered();
        let own = &schedule.lanes[lane];
        let (record, log) = (own.next_record(), own_log.as_ref().unwrap_or(&own.log));
        let log = [log.address, log.len() as u64];
        let launched = code.launch(&self.stream, call, range, &uses, record, log);
        let printer = own_log.map(|log| (log, code.clone()));
        schedule.note_dispatch(lane, code, footprint, &uses);
        if launched.is_ok() {
            call.count_launch();
        }
        let Some((log, code)) = printer else { return launched };
        schedule.settle(lane, Some(&log)).and(launched)?;
        drop(schedule);
        let wanted = Log(&log.first(MIN_LOG_WORDS)?).wanted() as usize;
        call.output().print_log(Log(&log.first(MIN_LOG_WORDS.saturating_add(wanted))?), &code.sites)
    }

    /// Brings the call's buffers to the device, and lists them.
    #[inline]
    fn bring(&self, call: &KernelCall<'_>, uses: &mut SmallVec<[Use; 8]>) -> Result<()> {
        let allocate = |host| -> Result<Arc<dyn DeviceMemory>> {
            // SAFETY: `on_device` gives the buffer's own memory.
            Ok(Arc::new(unsafe { Mirror::new(&self.device, self.lane, host) }?))
        };
        let device = Arc::as_ptr(&self.device).addr();
        for (argument, access) in call.accesses() {
            if let Argument::Buffer { view, .. } = argument {
                uses.push((
                    view.on_device(device, self.lane, access.writes, allocate)?,
                    access.writes,
                ));
            }
        }
        Ok(())
    }

    pub fn synchronize(&self) -> Result<()> {
        let mut schedule = self.device.settled(self.lane)?;
        let first = schedule.lanes[self.lane].faults.drain(..).find(|taint| !taint.is_delivered());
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
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.lane > 0
            && let Ok(mut schedule) = self.device.settled(self.lane)
        {
            schedule.close(self.lane);
        }
    }
}
