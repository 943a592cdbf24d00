//! One launch as the driver takes it, whether at once or as a node of a graph.

use std::{ffi::c_void, ptr};

use cudarc::driver::{CudaStream, result, sys};
use smallvec::SmallVec;
use trilby_lowering::entry::{self, Guard, Upstream};
use trilby_runtime::{Argument, KernelCall, Result};

use crate::{allocation_error, code::Code, grid, tensor_map, uses::Use};

/// Where a launch reports.
#[derive(Clone, Copy)]
pub(crate) struct Reports {
    /// The address of a fault record that holds zeros, and the words from there to the end of its stream's.
    pub record: u64,
    pub record_words: u64,
    pub log: u64,
    pub log_words: u64,
}

#[derive(PartialEq)]
pub(crate) struct Launch {
    function: sys::CUfunction,
    groups: [u64; 3],
    shape: [u64; 3],
    memory: u32,
    private_bytes: u64,
    /// The parameters, and where the id of the first group is among them.
    words: SmallVec<[u64; 32]>,
    first_group: usize,
    /// The last parameters.
    maps: Vec<tensor_map::Encoded>,
}

// SAFETY: the function's handle may be used from any thread that has bound its context.
unsafe impl Send for Launch {}

impl Launch {
    /// `buffers` are those of the call.
    #[inline]
    pub fn new(
        code: &Code,
        call: &KernelCall<'_>,
        buffers: &[Use],
        reports: Reports,
        upstream: &Upstream,
    ) -> Result<Self> {
        let maps = code
            .maps
            .iter()
            .map(|map| tensor_map::encode(map, call, buffers))
            .collect::<Result<_>>()?;
        let (mut words, mut buffers) = (SmallVec::new(), buffers.iter());
        for argument in call.arguments() {
            match argument {
                Argument::Scalar(bits) => {
                    words.extend_from_slice(&[*bits as u64, (*bits >> 64) as u64])
                }
                Argument::Bytes(bytes) => {
                    let start = words.len();
                    words.resize(start + word_count(bytes), 0);
                    bytemuck::cast_slice_mut(&mut words[start..])[..bytes.len()]
                        .copy_from_slice(bytes);
                }
                Argument::Buffer { len, .. } => words.extend_from_slice(&[
                    buffers.next().expect("each buffer is there").0.start,
                    *len,
                ]),
            }
        }
        let (Reports { record, record_words, log, log_words }, [width, height, depth]) =
            (reports, call.global_size());
        words.extend_from_slice(&[
            record,
            record_words,
            log,
            log_words,
            width,
            height,
            depth,
            0,
            0,
            0,
        ]);
        let first_group = words.len() - 3;
        if code.guard == Guard::OnEntry {
            words.extend(upstream.words());
        }
        let (groups, group) = code.grid(call);
        let (shape, memory) =
            (entry::gpu_shape(group), code.dynamic_memory + call.group_bytes() as u32);
        Ok(Self {
            function: code.function,
            groups,
            shape,
            memory,
            private_bytes: code.private_bytes,
            words,
            first_group,
            maps,
        })
    }

    /// Queues it, in as many pieces as the GPU's limits need.
    #[inline]
    pub fn queue(mut self, stream: &CudaStream, call: &KernelCall<'_>) -> Result<()> {
        if grid::fits(self.groups) {
            return self.queue_piece(stream, call, self.groups);
        }
        grid::launches(self.groups).try_for_each(|(first, count)| {
            self.words[self.first_group..][..3].copy_from_slice(&first);
            self.queue_piece(stream, call, count)
        })
    }

    #[inline]
    fn queue_piece(
        &self,
        stream: &CudaStream,
        call: &KernelCall<'_>,
        groups: [u64; 3],
    ) -> Result<()> {
        let [groups, shape] =
            [groups, self.shape].map(|size| size.map(|extent| extent as u32).into());
        let parameters = &mut self.parameters(call);
        // SAFETY: the pointers follow the entry's parameters, and the driver copies what they
        // point at before it returns. The buffers are freed in stream order, after the launch.
        unsafe {
            result::launch_kernel(
                self.function,
                groups,
                shape,
                self.memory,
                stream.cu_stream(),
                parameters,
            )
        }
        .map_err(|error| allocation_error(error, self.private_bytes as usize))
    }

    /// Lends it as a node, for a grid that fits one launch.
    pub fn as_node<R>(
        &self,
        call: &KernelCall<'_>,
        take: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> R,
    ) -> R {
        let [groups, shape] =
            [self.groups, self.shape].map(|size| size.map(|extent| extent as u32));
        take(&sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function,
            gridDimX: groups[0],
            gridDimY: groups[1],
            gridDimZ: groups[2],
            blockDimX: shape[0],
            blockDimY: shape[1],
            blockDimZ: shape[2],
            sharedMemBytes: self.memory,
            kernelParams: self.parameters(call).as_mut_ptr(),
            extra: ptr::null_mut(),
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        })
    }

    /// Where each parameter is. A number's is its low bytes.
    #[inline]
    fn parameters(&self, call: &KernelCall<'_>) -> SmallVec<[*mut c_void; 36]> {
        let place = |word: usize| self.words[word..].as_ptr().cast_mut().cast();
        let (mut all, mut next) = (SmallVec::new(), 0);
        for argument in call.arguments() {
            all.push(place(next));
            if let Argument::Buffer { .. } = argument {
                all.push(place(next + 1));
            }
            next += if let Argument::Bytes(bytes) = argument { word_count(bytes) } else { 2 };
        }
        all.extend((next..self.words.len()).map(place));
        all.extend(self.maps.iter().map(|map| ptr::from_ref(map).cast_mut().cast()));
        all
    }
}

fn word_count(bytes: &[u8]) -> usize {
    bytes.len().div_ceil(size_of::<u64>())
}
