//! Sequences of launches that repeat, as CUDA graphs.
//!
//! A graph is made for some kernels in some order. Whatever else differs when the sequence comes again,
//! such as a scalar, an address, a grid or a variant, is set in the nodes that it differs in.

use std::{ptr, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream, DriverError, sys};
use rustc_hash::FxHashMap;
use trilby_runtime::{Result, Sequence};

use crate::{driver, launch::Launch};

/// How many sequences one queue remembers. The one that was seen longest ago goes first.
const MAX_SEQUENCES: usize = 64;

/// The sequences that one queue has seen.
#[derive(Default)]
pub(crate) struct Replays {
    seen: FxHashMap<Vec<usize>, Seen>,
    clock: u64,
}

pub(crate) struct Seen {
    time: u64,
    graph: Option<Graph>,
}

struct Graph {
    context: Arc<CudaContext>,
    graph: sys::CUgraph,
    executable: sys::CUgraphExec,
    /// Each node, and what the executable has in it.
    nodes: Vec<(sys::CUgraphNode, Launch)>,
}

// SAFETY: the driver's handles may be used from any thread that has bound their context.
unsafe impl Send for Graph {}

impl Replays {
    /// What is kept of `sequence`, unless this is its first time.
    pub fn repeated(&mut self, sequence: &Sequence<'_>) -> Option<&mut Seen> {
        let mut key = Vec::with_capacity(3 * sequence.calls.len());
        for (position, call) in sequence.calls.iter().enumerate() {
            let after = sequence.after(position);
            key.extend([call.kernel().id() as usize, after.len()]);
            key.extend_from_slice(after);
        }
        self.clock += 1;
        if self.seen.contains_key(&key) {
            let seen = self.seen.get_mut(&key)?;
            seen.time = self.clock;
            return Some(seen);
        }
        if self.seen.len() == MAX_SEQUENCES {
            let oldest = self.seen.values().map(|seen| seen.time).min();
            self.seen.retain(|_, seen| Some(seen.time) != oldest);
        }
        self.seen.insert(key, Seen { time: self.clock, graph: None });
        None
    }
}

impl Seen {
    /// Queues the `launches` of `sequence`, or none if that fails. The context must be current.
    pub fn launch(
        &mut self,
        stream: &CudaStream,
        sequence: &Sequence<'_>,
        launches: impl Iterator<Item = Result<Launch>>,
    ) -> Result<()> {
        let graph = match self.graph.take() {
            Some(mut graph) => graph.update(launches).map(|()| graph)?,
            None => {
                let launches = launches.collect::<Result<_>>()?;
                Graph::new(stream.context(), sequence, launches).map_err(driver)?
            }
        };
        // SAFETY: each node is a sound launch, and follows all those that it conflicts with.
        unsafe { sys::cuGraphLaunch(self.graph.insert(graph).executable, stream.cu_stream()) }
            .result()
            .map_err(driver)
    }
}

impl Graph {
    fn new(
        context: &Arc<CudaContext>,
        sequence: &Sequence<'_>,
        launches: Vec<Launch>,
    ) -> Result<Self, DriverError> {
        let _span = tracing::debug_span!("pass", name = "cuda_graph").entered();
        let (graph, executable) = (ptr::null_mut(), ptr::null_mut());
        let mut new = Self { context: context.clone(), graph, executable, nodes: Vec::new() };
        // SAFETY: the driver writes one handle.
        unsafe { sys::cuGraphCreate(&mut new.graph, 0) }.result()?;
        for (position, launch) in launches.into_iter().enumerate() {
            let (mut node, after): (_, Vec<_>) = (
                ptr::null_mut(),
                sequence.after(position).iter().map(|&n| new.nodes[n].0).collect(),
            );
            let first = after.first().map_or(ptr::null(), |_| after.as_ptr());
            // SAFETY: those nodes are the graph's own, and the driver copies the parameters.
            let add = |parameters: &_| unsafe {
                sys::cuGraphAddKernelNode_v2(&mut node, new.graph, first, after.len(), parameters)
            };
            launch.as_node(add).result()?;
            new.nodes.push((node, launch));
        }
        // SAFETY: the graph is alive, and the driver writes one handle.
        unsafe { sys::cuGraphInstantiateWithFlags(&mut new.executable, new.graph, 0) }.result()?;
        Ok(new)
    }

    fn update(&mut self, launches: impl Iterator<Item = Result<Launch>>) -> Result<()> {
        for ((node, held), launch) in self.nodes.iter_mut().zip(launches) {
            if !launch.as_ref().is_ok_and(|launch| launch == held) {
                let launch = launch?;
                // SAFETY: the node is the executable's own, and its new function is of the same context. Launches that are
                // already queued keep what they had.
                let set = |parameters: &_| unsafe {
                    sys::cuGraphExecKernelNodeSetParams_v2(self.executable, *node, parameters)
                };
                launch.as_node(set).result().map_err(driver)?;
                *held = launch;
            }
        }
        Ok(())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: this owns both, and the driver lets a launch that is under way finish. It only
            // gives an error for a handle that is still null.
            unsafe {
                _ = (sys::cuGraphExecDestroy(self.executable), sys::cuGraphDestroy(self.graph))
            };
        }
    }
}
