//! Dispatches that async code waits for.
//!
//! Each is recorded, so it owns its buffers and whatever else wants them waits for it. That is why its
//! future may be dropped or forgotten.

use std::{future, pin::Pin, task::Poll};

use futures_channel::oneshot::{self, Receiver};
use trilby_runtime::graph::Recorder;

use super::background;
use crate::{Accelerator, Call, Error, NDRange, Result};

impl Accelerator {
    /// Starts a dispatch on a [queue](Self::queue) of its own, and gives a future that is ready when it
    /// has ended, with its fault if it has one. Any executor can run that.
    ///
    /// Compiling, copying and waiting are left to another thread. Dropping the future does not stop the
    /// dispatch: a later use of its buffers waits for it, and a read gives its fault.
    pub fn dispatch_async<'a>(
        &self,
        range: NDRange,
        call: Call<'a>,
    ) -> impl Future<Output = Result<()>> + Send + use<'a> {
        let (started, epoch) = (self.start(range, &call), self.epoch());
        async move {
            let mut ending = started?;
            let lost = |_| Err(Error::Backend("the backend panicked during a dispatch".into()));
            // A fork's child does not have the thread that would answer.
            future::poll_fn(|context| match epoch.check() {
                Ok(()) => {
                    Pin::new(&mut ending).poll(context).map(|ended| ended.unwrap_or_else(lost))
                }
                inherited => Poll::Ready(inherited),
            })
            .await
        }
    }

    fn start(&self, range: NDRange, call: &Call<'_>) -> Result<Receiver<Result<()>>> {
        let queue = self.queue()?;
        let recorder = Recorder::new(Box::new(queue.runner()?));
        if let Some(checked) = self.checked(range, call)? {
            call.record(&checked, &recorder)?;
        }
        let (sender, receiver) = oneshot::channel();
        let finish = move || {
            let ended = recorder.finish().and(queue.synchronize());
            // Once the program hears, its own handles are the last.
            drop((recorder, queue));
            _ = sender.send(ended);
        };
        background::run(finish);
        Ok(receiver)
    }
}
