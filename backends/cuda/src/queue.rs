//! One queue of a GPU: it brings a dispatch's buffers to the device, and launches it on its lane.
//!
//! Dispatches share their lane's small log, for panics. One that prints runs alone, with its own.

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
    pub lane: usize,
    pub stream: Arc<CudaStream>,
    replays: Mutex<Replays>,
}

impl Queue {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        let mut schedule = device.schedule.lock();
        let lane = schedule.open(&device.context)?;
        let stream = schedule.lanes[lane].stream.clone();
        drop(schedule);
        Ok(Self { device, lane, stream, replays: Mutex::default() })
    }

    pub fn submit(&self, code: Arc<Code>, call: &KernelCall<'_>) -> Result<()> {
        let (lane, mut uses) = (self.lane, SmallVec::new());
        self.bring(call, &mut uses)?;
        let footprint = call.footprint();
        let prints = call.kernel().features().prints;
        let own_log =
            prints.then(|| Words::new(&self.stream, call.output().log_words())).transpose()?;
        self.device.bind()?;
        let mut schedule = self.device.schedule.lock();
        if prints || !schedule.lanes[lane].has_room(1) {
            schedule.settle(lane, None)?;
        }
        for (addresses, writes) in &uses {
            schedule.order(lane, addresses, *writes, true)?;
        }
        let mut upstream = Upstream::default();
        if code.guard != Guard::Needless && schedule.may_fault() {
            if let Some(found) = schedule.upstream(lane, &code, &footprint) {
                upstream = found;
            } else {
                // Other queues can dispatch meanwhile, and may share this one.
                schedule.lanes[lane].lineage.clear();
                MutexGuard::unlocked(&mut schedule, || self.stream.synchronize())
                    .map_err(driver)?;
                schedule.settle(lane, None)?;
            }
        }
        if let Some(taint) = footprint.inherited() {
            schedule.lanes[lane].lineage.clear();
            // Earlier dispatches must not find the outputs spoiled.
            schedule.settle(lane, None)?;
            return Err(call.skip(&taint));
        }

        let _span = tracing::trace_span!("launch", kernel = call.name()).entered();
        let reports = schedule.lanes[lane].reports(&code, 0, own_log.as_ref());
        let launched = Launch::new(&code, call, &uses, reports, &upstream)
            .and_then(|it| it.queue(&self.stream, call));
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

    /// Queues `sequence`, whose calls have these `codes`, as one graph if it has come before, and tells
    /// whether it did.
    pub fn replay(&self, codes: Vec<Arc<Code>>, sequence: &Sequence<'_>) -> Result<bool> {
        let (lane, calls, mut replays) = (self.lane, sequence.calls, self.replays.lock());
        let Some(seen) = replays.repeated(sequence, &codes) else { return Ok(false) };
        // What is uploaded for a later call is nothing that an earlier one uses.
        let mut all = vec![SmallVec::new(); calls.len()];
        calls.iter().zip(&mut all).try_for_each(|(call, uses)| self.bring(call, uses))?;
        let footprints: Vec<_> = calls.iter().map(KernelCall::footprint).collect();
        self.device.bind()?;
        let mut schedule = self.device.schedule.lock();
        if !schedule.lanes[lane].has_room(calls.len()) {
            schedule.settle(lane, None)?;
        }
        for (addresses, writes) in all.iter().flatten() {
            schedule.order(lane, addresses, *writes, true)?;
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
                    upstream = schedule.upstream(lane, code, &footprints[number]);
                }
                let Some(upstream) = upstream else { return Ok(false) };
                let reports = schedule.lanes[lane].reports(code, ahead, None);
                launches.push(Launch::new(code, &calls[number], &all[number], reports, &upstream)?);
                ahead += usize::from(code.may_fault());
            }
            seen.launch(&self.stream, sequence, launches).map(|()| true).map_err(driver)
        };
        let launched = { launch }();
        if !matches!(launched, Ok(true)) {
            schedule.lanes[lane].lineage.clear();
            return launched;
        }
        for ((code, footprint), uses) in codes.into_iter().zip(footprints).zip(&all) {
            schedule.note_dispatch(lane, code, footprint, uses);
        }
        calls.iter().for_each(KernelCall::count_launch);
        calls[0].count_replay();
        Ok(true)
    }

    /// Brings the call's buffers to the device, and lists them.
    #[inline]
    fn bring(&self, call: &KernelCall<'_>, uses: &mut SmallVec<[Use; 8]>) -> Result<()> {
        for (view, access) in call.views() {
            let addresses = memory::bring(view, &self.device, self.lane, access.writes)?;
            uses.push((addresses, access.writes));
        }
        Ok(())
    }

    pub fn synchronize(&self) -> Result<()> {
        let _current = Current::keep();
        let mut schedule = self.device.settled(self.lane)?;
        let first = schedule.lanes[self.lane].faults.drain(..).find(|taint| !taint.is_delivered());
        first.map_or(Ok(()), |taint| Err(taint.deliver()))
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
        if self.lane > 0
            && let Ok(mut schedule) = self.device.settled(self.lane)
        {
            schedule.close(self.lane);
        }
    }
}
