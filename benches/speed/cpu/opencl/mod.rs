//! Builds the twins in OpenCL for PoCL's CPU device, and times them on the host's own memory.

mod api;

use std::{
    ffi::CString,
    ptr::{self, null, null_mut},
    time::Duration,
};

use api::{Api, Id, Object, Query, check};
use trilby::NDRange;

use crate::{Result, timing::repeat};

/// A file of OpenCL C, which follows `prelude.cl`.
pub struct Source(&'static str);

pub const ELEMENTWISE: Source = Source(include_str!("elementwise.cl"));
pub const GRIDS: Source = Source(include_str!("grids.cl"));
pub const MATMUL: Source = Source(include_str!("matmul.cl"));
pub const REDUCTIONS: Source = Source(include_str!("reductions.cl"));
pub const SIMULATIONS: Source = Source(include_str!("simulations.cl"));

/// Kernels that run in turn, with the same range and arguments.
#[derive(Clone, Copy)]
pub struct Twin<'a> {
    source: &'static str,
    kernels: &'a [&'a str],
    has_warps: bool,
    scratch: Option<usize>,
}

impl Source {
    pub fn twin<'a>(&self, kernels: &'a [&'a str]) -> Twin<'a> {
        Twin { source: self.0, kernels, has_warps: false, scratch: None }
    }
}

impl Twin<'_> {
    /// It uses the prelude's warp or group operations, of which both forms are worth a try.
    pub fn with_warps(self) -> Self {
        Self { has_warps: true, ..self }
    }

    /// It takes a buffer of that many words before its output.
    pub fn with_scratch(self, words: usize) -> Self {
        Self { scratch: Some(words), ..self }
    }
}

pub struct Pocl {
    api: Api,
    device: Id,
    queue: Object,
    context: Object,
    /// Whether a kernel can ask for sub-groups of a warp's size.
    has_warps: bool,
}

/// A twin that is ready to run.
pub struct Build<'p> {
    pocl: &'p Pocl,
    /// How it does its warp operations, if it has any.
    form: Option<&'static str>,
    kernels: Vec<Object>,
    scratch: Option<Object>,
}

impl Pocl {
    /// Finds PoCL among the platforms, and says which it is.
    pub fn open() -> Result<Self> {
        let (api, threads) = (Api::load()?, rayon::current_num_threads());
        let (mut platforms, mut count) = ([null_mut(); 16], 0);
        let (mut device, mut units) = (null_mut(), 0u32);
        // SAFETY: each call gets objects from the calls before it, and room for what it writes.
        unsafe {
            let text = |query: Query, of, key| api::text(|n, to, size| query(of, key, n, to, size));
            // This fails if there are none, which the search reports.
            (api.clGetPlatformIDs)(platforms.len() as u32, platforms.as_mut_ptr(), &mut count);
            let found = platforms.into_iter().take(count as usize).find_map(|platform| {
                let about = text(api.clGetPlatformInfo, platform, api::PLATFORM_VERSION).ok()?;
                Some((platform, about.split_once("PoCL ")?.1.split(' ').next()?.to_owned()))
            });
            let (platform, version) = found.ok_or("it is not among OpenCL's platforms")?;
            check((api.clGetDeviceIDs)(
                platform,
                api::DEVICE_TYPE_CPU,
                1,
                &mut device,
                null_mut(),
            ))?;
            let (key, to) = (api::DEVICE_MAX_COMPUTE_UNITS, (&raw mut units).cast());
            check((api.clGetDeviceInfo)(device, key, size_of::<u32>(), to, null_mut()))?;
            if units as usize != threads {
                let advice = format!("set POCL_CPU_MAX_CU_COUNT={threads}");
                return Err(format!("it has {units} threads; {advice}").into());
            }
            let name = text(api.clGetDeviceInfo, device, api::DEVICE_NAME)?;
            println!("PoCL {version}, {name}, {units} threads");
            let extensions = text(api.clGetDeviceInfo, device, api::DEVICE_EXTENSIONS)?;
            let has_warps = extensions.contains("cl_intel_required_subgroup_size");
            let context = Object::new(api.clReleaseContext, |status| {
                (api.clCreateContext)(null(), 1, &device, null(), null(), status)
            })?;
            let queue = Object::new(api.clReleaseCommandQueue, |status| {
                (api.clCreateCommandQueueWithProperties)(context.id, device, null(), status)
            })?;
            Ok(Self { api, device, queue, context, has_warps })
        }
    }

    /// The twin in each of its forms.
    pub fn build(&self, twin: Twin<'_>) -> Result<Vec<Build<'_>>> {
        let mut forms = vec![(twin.has_warps.then_some("local memory"), "")];
        if twin.has_warps && self.has_warps {
            forms.push((Some("sub-groups"), "-DSUB_GROUPS"));
        }
        let (api, context) = (&self.api, self.context.id);
        let build = |(form, option)| {
            let program = self.program(twin.source, option)?;
            let kernel = |name: &&str| {
                let name = CString::new(*name)?;
                // SAFETY: the program is built, and the kernel keeps it alive.
                unsafe {
                    Object::new(api.clReleaseKernel, |status| {
                        (api.clCreateKernel)(program.id, name.as_ptr(), status)
                    })
                }
            };
            // SAFETY: the context is alive, and these flags ask for no memory of the host's.
            let scratch = twin.scratch.map(|words| unsafe {
                Object::new(api.clReleaseMemObject, |status| {
                    (api.clCreateBuffer)(
                        context,
                        api::MEM_READ_WRITE,
                        4 * words,
                        null_mut(),
                        status,
                    )
                })
            });
            let kernels = twin.kernels.iter().map(kernel).collect::<Result<_>>()?;
            Ok(Build { pocl: self, form, kernels, scratch: scratch.transpose()? })
        };
        forms.into_iter().map(build).collect()
    }

    fn program(&self, source: &str, option: &str) -> Result<Object> {
        let source = CString::new([include_str!("prelude.cl"), source].concat())?;
        let options = format!("-cl-std=CL3.0 -cl-uniform-work-group-size {option}");
        let (api, device, options) = (&self.api, self.device, CString::new(options)?);
        // SAFETY: the objects are alive, both strings end in a zero, and the log gets the room it needs.
        unsafe {
            let program = Object::new(api.clReleaseProgram, |status| {
                (api.clCreateProgramWithSource)(
                    self.context.id,
                    1,
                    &source.as_ptr(),
                    null(),
                    status,
                )
            })?;
            if (api.clBuildProgram)(program.id, 1, &device, options.as_ptr(), null(), null()) != 0 {
                let log = api::text(|n, to, size| {
                    (api.clGetProgramBuildInfo)(
                        program.id,
                        device,
                        api::PROGRAM_BUILD_LOG,
                        n,
                        to,
                        size,
                    )
                })?;
                return Err(format!("PoCL cannot build the twin:\n{log}").into());
            }
            Ok(program)
        }
    }

    /// A buffer that is `words` itself. PoCL's CPU device makes no copy, so it needs no mapping; if it
    /// did make one, the twin's result would fail its check.
    ///
    /// # Safety
    /// `words` must outlive the buffer's use, and allow the `access`.
    unsafe fn lend(&self, words: *const [u32], access: u64) -> Result<Object> {
        let (flags, address) = (access | api::MEM_USE_HOST_PTR, words.cast_mut().cast());
        // SAFETY: the context is alive, and the caller vouches for the memory.
        unsafe {
            Object::new(self.api.clReleaseMemObject, |status| {
                (self.api.clCreateBuffer)(self.context.id, flags, 4 * words.len(), address, status)
            })
        }
    }
}

impl Build<'_> {
    pub fn label(&self, range: NDRange) -> String {
        match (self.form, range.local_size()) {
            (Some(form), _) => form.into(),
            (None, Some([x, y, _])) => format!("groups of {x}×{y}"),
            (None, None) => "its own choice of groups".into(),
        }
    }

    /// The time for that many runs, each from queueing to the end of `clFinish`.
    ///
    /// # Safety
    /// The arguments must be those that the twin's source asks for, with room for the whole range.
    pub unsafe fn time(
        &self,
        range: NDRange,
        numbers: &[u32],
        inputs: &[&[u32]],
        output: &mut [u32],
        times: u32,
    ) -> Result<Duration> {
        let (pocl, api, queue) = (self.pocl, &self.pocl.api, self.pocl.queue.id);
        let (global, local) = (range.global_size(), range.local_size());
        let (global, local) = (global.as_ptr(), local.as_ref().map_or(null(), |it| it.as_ptr()));
        // SAFETY: the caller vouches for the arguments, which are borrowed until the queue is empty.
        unsafe {
            let inputs = inputs.iter().map(|input| pocl.lend(*input, api::MEM_READ_ONLY));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            let output = pocl.lend(ptr::from_mut(output), api::MEM_READ_WRITE)?;
            let numbers = numbers.iter().map(|it| (size_of::<u32>(), ptr::from_ref(it).cast()));
            let buffers = inputs.iter().chain(&self.scratch).chain([&output]);
            let buffers = buffers.map(|it| (size_of::<Id>(), (&raw const it.id).cast()));
            for (index, (size, value)) in (0..).zip(numbers.chain(buffers)) {
                for kernel in &self.kernels {
                    check((api.clSetKernelArg)(kernel.id, index, size, value))?;
                }
            }
            repeat(times, || {
                let (enqueue, none) = (api.clEnqueueNDRangeKernel, null());
                let queued = self.kernels.iter().try_for_each(|kernel| {
                    check(enqueue(queue, kernel.id, 3, none, global, local, 0, none, none))
                });
                queued.and(check((api.clFinish)(queue)))
            })
        }
    }
}
