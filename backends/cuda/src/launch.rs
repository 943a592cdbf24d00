//! One launch as the driver takes it, whether at once or as a node of a graph.

use std::{ffi::c_void, ptr};

use cudarc::driver::{CudaStream, result, sys};
use smallvec::SmallVec;
use trilby_lowering::{Grid, Param};
use trilby_runtime::{Argument, KernelCall, Program, Result, queue::Setup};

use crate::{allocation_error, code::Code, tensor_map};

#[derive(PartialEq)]
pub(crate) struct Launch {
    function: sys::CUfunction,
    groups: [u64; 3],
    shape: [u64; 3],
    memory: u32,
    private_bytes: u64,
    /// The parameters, and the word at which each starts. A number is in the low bytes of its word.
    words: SmallVec<[u64; 24]>,
    starts: SmallVec<[u16; 24]>,
    /// The words that have the id of the first group.
    first_group: [Option<u16>; 3],
    /// The tensor maps, which are the last parameters.
    maps: Vec<tensor_map::Encoded>,
}

// SAFETY: the function's handle may be used from any thread that has bound its context.
unsafe impl Send for Launch {}

impl Launch {
    #[inline]
    pub fn new(
        program: &Program<Code>,
        call: &KernelCall<'_>,
        grid: &Grid,
        setup: &Setup<'_>,
    ) -> Result<Self> {
        let mut launch = Self::without_parameters(program, call, grid);
        launch.add_parameters(program, call, setup).map(|()| launch)
    }

    /// As [`Self::new`] and then [`Self::queue`], but the launch, which is large, stays where it is.
    #[inline]
    pub fn queue_new(
        program: &Program<Code>,
        call: &KernelCall<'_>,
        grid: &Grid,
        setup: &Setup<'_>,
        stream: &CudaStream,
    ) -> Result<()> {
        let mut launch = Self::without_parameters(program, call, grid);
        launch.add_parameters(program, call, setup)?;
        launch.queue(stream, grid)
    }

    #[inline]
    fn without_parameters(
        Program { code, entry, .. }: &Program<Code>,
        call: &KernelCall<'_>,
        grid: &Grid,
    ) -> Self {
        let (groups, shape) = call.groups(entry, grid, code.max_group_size);
        Self {
            function: code.function,
            groups,
            shape,
            memory: code.dynamic_memory + call.group_bytes() as u32,
            private_bytes: code.private_bytes,
            words: SmallVec::new(),
            starts: SmallVec::new(),
            first_group: [None; 3],
            maps: Vec::new(),
        }
    }

    #[inline]
    fn add_parameters(
        &mut self,
        Program { entry, .. }: &Program<Code>,
        call: &KernelCall<'_>,
        Setup { buffers, reports, upstream }: &Setup<'_>,
    ) -> Result<()> {
        let Self { words, starts, first_group, maps, .. } = self;
        let (mut addresses, size) = (buffers.iter().map(|(at, _)| at.start), call.global_size());
        for &param in &entry.params {
            let start = words.len();
            match (param, param.argument().map(|at| &call.arguments()[at])) {
                (Param::Scalar(_), Some(&Argument::Scalar(bits))) => {
                    words.extend_from_slice(&[bits as u64, (bits >> 64) as u64])
                }
                (Param::Aggregate { .. }, Some(Argument::Bytes(bytes))) => {
                    words.resize(start + bytes.len().div_ceil(size_of::<u64>()), 0);
                    bytemuck::cast_slice_mut(&mut words[start..])[..bytes.len()]
                        .copy_from_slice(bytes);
                }
                (Param::Buffer { .. }, _) => {
                    words.push(addresses.next().expect("each buffer is there"))
                }
                (Param::Length(_), Some(&Argument::Buffer { len, .. })) => words.push(len),
                (Param::FaultRecord, _) => words.push(reports.record),
                (Param::FaultRecordLength, _) => words.push(reports.record_words),
                (Param::Log, _) => words.push(reports.log),
                (Param::LogLength, _) => words.push(reports.log_words),
                (Param::GlobalSize(axis), _) => words.push(size[axis]),
                (Param::First(axis), _) => {
                    first_group[axis] = Some(start as u16);
                    words.push(0);
                }
                (Param::Upstream(position), _) => words.push(upstream.word(position)),
                (Param::TensorMap(number), _) => {
                    maps.push(tensor_map::encode(&entry.maps[number], call, buffers)?);
                    continue;
                }
                (other, _) => unreachable!("the entry of this call for a grid has no {other:?}"),
            }
            starts.push(start as u16);
        }
        Ok(())
    }

    /// Queues the launch, in as many pieces as the GPU's limits need.
    #[inline]
    fn queue(&mut self, stream: &CudaStream, grid: &Grid) -> Result<()> {
        if grid.fits(self.groups) {
            return self.queue_piece(stream, self.groups);
        }
        grid.launches(self.groups).try_for_each(|(first, count)| {
            for (word, id) in self.first_group.into_iter().zip(first) {
                word.into_iter().for_each(|word| self.words[usize::from(word)] = id);
            }
            self.queue_piece(stream, count)
        })
    }

    #[inline]
    fn queue_piece(&self, stream: &CudaStream, groups: [u64; 3]) -> Result<()> {
        let [groups, shape] =
            [groups, self.shape].map(|size| size.map(|extent| extent as u32).into());
        let parameters = &mut self.parameters();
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

    /// Lends the launch as a node of a CUDA graph, for a grid that fits one launch.
    pub fn as_node<R>(&self, take: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> R) -> R {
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
            kernelParams: self.parameters().as_mut_ptr(),
            extra: ptr::null_mut(),
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        })
    }

    /// Where each parameter is.
    #[inline]
    fn parameters(&self) -> SmallVec<[*mut c_void; 24]> {
        let (words, mut all) = (self.words.as_ptr().cast_mut(), SmallVec::new());
        all.extend(self.starts.iter().map(|&start| words.wrapping_add(start.into()).cast()));
        all.extend(self.maps.iter().map(|map| ptr::from_ref(map).cast_mut().cast()));
        all
    }
}
