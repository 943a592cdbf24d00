//! One queue of a GPU: it brings a dispatch's buffers to the device, and launches it on its stream.
//!
//! Dispatches share their stream's small log, for panics. One that prints runs alone, with its own.

use std::{sync::Arc, time::Duration};

use cudarc::driver::{CudaStream, sys::CUevent_flags};
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use trilby_lowering::entry::{Guard, Log, MIN_LOG_WORDS, Upstream};
use trilby_runtime::{ComputeCall, KernelCall, Result, Sequence};

use crate::{
    code::Code,
    current::{Current, Tidy},
    device::Device,
    driver,
    launch::Launch,
    memory,
    replay::Replays,
    uses::Use,
    words::Words,
};

pub(crate) struct Queue {
    pub device: Arc<Device>,
    pub stream_id: usize,
    pub stream: Arc<CudaStream>,
    replays: Mutex<Replays>,
}

impl Queue {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        let mut schedule = device.schedule.lock();
        let stream_id = schedule.open(&device.context)?;
        let stream = schedule.streams[stream_id].stream.clone();
        drop(schedule);
        Ok(Self { device, stream_id, stream, replays: Mutex::default() })
    }

    pub fn submit(&self, code: Arc<Code>, call: &KernelCall<'_>) -> Result<()> {
        let (stream_id, mut uses) = (self.stream_id, SmallVec::new());
        self.bring(call, &mut uses)?;
        let footprint = call.footprint();
        let prints = call.kernel().features().prints;
        let own_log =
            prints.then(|| Words::new(&self.stream, call.output().log_words())).transpose()?;
        self.device.bind()?;
        let mut schedule = self.device.schedule.lock();
        if prints || !schedule.streams[stream_id].has_room(1) {
            schedule.settle(stream_id, None)?;
        }
        for (addresses, writes) in &uses {
            schedule.order(stream_id, addresses, *writes, true)?;
        }
        let mut upstream = Upstream::default();
        if code.guard != Guard::Needless && schedule.may_fault() {
            if let Some(found) = schedule.upstream(stream_id, &code, &footprint) {
                upstream = found;
            } else {
                // Other queues can dispatch meanwhile, and may share this one.
                schedule.streams[stream_id].lineage.clear();
                MutexGuard::unlocked(&mut schedule, || self.stream.synchronize())
                    .map_err(driver)?;
                schedule.settle(stream_id, None)?;
            }
        }
        if let Some(poison) = footprint.inherited() {
            schedule.streams[stream_id].lineage.clear();
            // Earlier dispatches must not find the outputs poisoned.
            schedule.settle(stream_id, None)?;
            return Err(call.skip(&poison));
        }

        let _span = tracing::trace_span!("launch", kernel = call.name()).entered();
        let reports = schedule.streams[stream_id].reports(&code, 0, own_log.as_ref());
        let launched = Launch::new(&code, call, &uses, reports, &upstream)
            .and_then(|it| it.queue(&self.stream, call));
        let printer = own_log.map(|log| (log, code.clone()));
        schedule.note_dispatch(stream_id, code, footprint, &uses);
        if launched.is_ok() {
            call.count_launch();
        }
        let Some((log, code)) = printer else { return launched };
        schedule.settle(stream_id, Some(&log)).and(launched)?;
        drop(schedule);
        let wanted = Log(&log.first(MIN_LOG_WORDS)?).wanted() as usize;
        call.output().print_log(Log(&log.first(MIN_LOG_WORDS.saturating_add(wanted))?), &code.sites)
    }

    /// Queues `sequence`, whose calls have these `codes`, as one graph if it has come before, and tells
    /// whether it did.
    pub fn replay(&self, codes: Vec<Arc<Code>>, sequence: &Sequence<'_>) -> Result<bool> {
        let (stream_id, calls, mut replays) = (self.stream_id, sequence.calls, self.replays.lock());
        let Some(seen) = replays.repeated(sequence, &codes) else { return Ok(false) };
        // What is uploaded for a later call is nothing that an earlier one uses.
        let mut all = vec![SmallVec::new(); calls.len()];
        calls.iter().zip(&mut all).try_for_each(|(call, uses)| self.bring(call, uses))?;
        let footprints: Vec<_> = calls.iter().map(KernelCall::footprint).collect();
        self.device.bind()?;
        let mut schedule = self.device.schedule.lock();
        if !schedule.streams[stream_id].has_room(calls.len()) {
            schedule.settle(stream_id, None)?;
        }
        for (addresses, writes) in all.iter().flatten() {
            schedule.order(stream_id, addresses, *writes, true)?;
        }
        if footprints.iter().any(|footprint| footprint.inherited().is_some()) {
            return Ok(false);
        }

        let _span = tracing::trace_span!("replay", launches = calls.len()).entered();
        let is_guarded = codes.iter().any(|code| code.guard != Guard::Needless);
        let launch = || {
            let (mut launches, mut ahead) = (Vec::with_capacity(calls.len()), 0);
            for (number, code) in codes.iter().enumerate() {
                let mut upstream = Some(Upstream::default());
                if is_guarded {
                    upstream = schedule.upstream(stream_id, code, &footprints[number]);
                }
                let Some(upstream) = upstream else { return Ok(false) };
                let reports = schedule.streams[stream_id].reports(code, ahead, None);
                launches.push(Launch::new(code, &calls[number], &all[number], reports, &upstream)?);
                ahead += usize::from(code.may_fault());
            }
            seen.launch(&self.stream, sequence, launches).map(|()| true).map_err(driver)
        };
        let launched = { launch }();
        if !matches!(launched, Ok(true)) {
            schedule.streams[stream_id].lineage.clear();
            return launched;
        }
        for ((code, footprint), uses) in codes.into_iter().zip(footprints).zip(&all) {
            schedule.note_dispatch(stream_id, code, footprint, uses);
        }
        calls.iter().for_each(KernelCall::count_launch);
        calls[0].count_replay();
        Ok(true)
    }

    /// Brings the call's buffers to the device, and lists them.
    #[inline]
    fn bring(&self, call: &KernelCall<'_>, uses: &mut SmallVec<[Use; 8]>) -> Result<()> {
        for (region, access) in call.regions() {
            let addresses = memory::bring(region, &self.device, self.stream_id, access.writes)?;
            uses.push((addresses, access.writes));
        }
        Ok(())
    }

    pub fn synchronize(&self) -> Result<()> {
        let _current = Current::keep();
        let mut schedule = self.device.settled(self.stream_id)?;
        let first =
            schedule.streams[self.stream_id].faults.drain(..).find(|poison| !poison.is_delivered());
        first.map_or(Ok(()), |poison| Err(poison.deliver()))
    }

    pub fn time(&self, call: ComputeCall<'_>) -> Result<Duration> {
        let mark = || {
            let _current = Current::keep();
            let event = self.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
            event.map(Tidy::new).map_err(driver)
        };
        let start = mark()?;
        call.run()?;
        let (end, _current) = (mark()?, Current::keep());
        let milliseconds = start.elapsed_ms(&end).map_err(driver)?;
        self.synchronize()?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.stream_id > 0
            && let Ok(mut schedule) = self.device.settled(self.stream_id)
        {
            schedule.close(self.stream_id);
        }
    }
}
