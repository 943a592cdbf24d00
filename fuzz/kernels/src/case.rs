//! A kernel with one dispatch, as a file, and what comes of running it.

use std::{
    fmt,
    io::{self, Write},
    str::FromStr,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use trilby_ir::{Bits, Module, Staged, Stream, Type};
use trilby_ptx::{Architecture, Request};
use trilby_runtime::{
    Argument, CodeGenerator, Counters, Error, HostArgument, Kernel, KernelCall, NDRange, Native,
    Output, Result, Storage, WorkItem,
};

use crate::data;

const HEADER: &str = "// global size, local size, added group memory, seed, arguments: ";

/// A kernel and a dispatch of it. It displays as IR text, with the dispatch in a comment.
#[derive(Clone)]
pub struct Case {
    pub(crate) module: Module,
    pub(crate) dispatch: Dispatch,
}

#[derive(Clone)]
pub(crate) struct Dispatch {
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
    pub group_bytes: u64,
    /// Decides the data, its alignment and the vector units.
    pub seed: u64,
    /// For each parameter: a number's bits, or a buffer's length.
    pub arguments: Vec<Bits>,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Dispatch { global, local, group_bytes, seed, arguments } = &self.dispatch;
        let numbers = serde_json::to_string(&(global, local, group_bytes, seed, arguments));
        write!(f, "{HEADER}{}\n{:#}", numbers.map_err(|_| fmt::Error)?, self.module)
    }
}

impl FromStr for Case {
    type Err = Box<dyn std::error::Error>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.lines().find_map(|line| line.strip_prefix(HEADER));
        let (global, local, group_bytes, seed, arguments) =
            serde_json::from_str(numbers.ok_or("no comment describes the dispatch")?)?;
        let dispatch = Dispatch { global, local, group_bytes, seed, arguments };
        Ok(Self { module: text.parse()?, dispatch })
    }
}

impl Case {
    /// Its code for an H100.
    pub fn ptx(&self, generator: CodeGenerator) -> Result<String> {
        let tree = Staged::verify(self.module.clone());
        let kernel = Kernel::new(tree.map_err(|error| Error::InvalidIr(error.to_string()))?)?;
        let mut text = String::new();
        let compile = |call: KernelCall<'_>| ptx(&call, generator).map(|code| text = code);
        // SAFETY: the kernel is compiled and not run.
        unsafe { Trial::new(kernel, &self.dispatch).run(compile) }?;
        Ok(text)
    }
}

pub(crate) fn h100() -> Architecture {
    "sm_90".parse().expect("it is known")
}

/// The code that an H100 would get for `call`.
pub(crate) fn ptx(call: &KernelCall<'_>, generator: CodeGenerator) -> Result<String> {
    let (kernel, architecture) = (call.kernel(), h100());
    let entry = &kernel.entry(&kernel.variant(
        &architecture.target(),
        call.group_size(),
        Some(&call.given()),
    ))?;
    let request = Request { entry, sources: &kernel.functions(), architecture };
    Ok(trilby_cuda::ptx(generator, &request, None)?.text)
}

/// What a dispatch leaves if it does not fail.
#[derive(PartialEq)]
pub(crate) struct Results {
    pub buffers: Vec<Vec<u8>>,
    pub printed: Vec<u8>,
}

/// A kernel with the data of its arguments, to be run many times.
pub(crate) struct Trial {
    pub kernel: Arc<Kernel>,
    pub range: NDRange,
    group_bytes: u64,
    inputs: Vec<Input>,
}

enum Input {
    Scalar(Bits),
    Record(Vec<u8>),
    Buffer {
        /// The type of all its elements together.
        array: Type,
        len: u64,
        bytes: Vec<u8>,
        /// Where they start in their allocation.
        start: usize,
    },
}

impl Trial {
    pub fn new(kernel: Arc<Kernel>, dispatch: &Dispatch) -> Self {
        let (entry, random) = (kernel.ssa().entry(), &mut Rng::with_seed(dispatch.seed));
        let arguments = dispatch.arguments.iter().copied().chain(std::iter::repeat(1));
        let input = |(&param, argument): (_, Bits)| match entry.ty(param) {
            Type::Slice(element) => {
                let (len, start) =
                    (argument as u64, random.choice([0, 0, element.align()]).unwrap_or(0));
                let array = Type::Array(element.clone(), len);
                Input::Buffer {
                    bytes: data::bytes(&array, random),
                    array,
                    len,
                    start: start as usize,
                }
            }
            Type::Ref(record) => Input::Record(data::bytes(record, random)),
            _ => Input::Scalar(entry.scalar(param).truncate(argument)),
        };
        let inputs = entry.params().iter().zip(arguments).map(input).collect();
        let range = NDRange::new(dispatch.global);
        let range = dispatch.local.map_or(range, |local| range.local(local));
        Self { kernel, range, group_bytes: dispatch.group_bytes, inputs }
    }

    /// Gives `dispatch` a call with fresh copies of the data.
    ///
    /// # Safety
    /// Unless `dispatch` only interprets the kernel, its unchecked ops must be sound.
    pub unsafe fn run(
        &self,
        dispatch: impl FnOnce(KernelCall<'_>) -> Result<()>,
    ) -> Result<Results> {
        let (counters, printed) = (Arc::<Counters>::default(), Printed::default());
        let output = Output::new(Some(Box::new(printed.clone())), 1 << 22);
        let mut storages = Vec::new();
        for input in &self.inputs {
            if let Input::Buffer { bytes, start, .. } = input {
                storages.push(Storage::zeroed(
                    (start + bytes.len()) as u128,
                    counters.clone(),
                    false,
                )?);
            }
        }
        let (mut unused, mut arguments, mut buffers) = (storages.iter(), Vec::new(), Vec::new());
        for input in &self.inputs {
            arguments.push(match input {
                Input::Scalar(bits) => Argument::Scalar(*bits),
                Input::Record(bytes) => Argument::Bytes(bytes.clone()),
                Input::Buffer { array, len, bytes, start } => {
                    let region =
                        unused.next().expect("each has one").region(*start..start + bytes.len());
                    // SAFETY: nothing else uses the new storage.
                    unsafe { (*region.overwrite()?).copy_from_slice(bytes) };
                    buffers.push((region, array));
                    Argument::Buffer { region, len: *len, exclusive: true }
                }
            });
        }
        let Self { kernel, range, group_bytes, .. } = self;
        // SAFETY: the arguments were made for the parameters, each buffer is the call's alone, and
        // the caller answers for the ops.
        let call = unsafe {
            KernelCall::new(kernel, *range, *group_bytes, &arguments, &NoRust, &counters, &output)
        };
        call?.map_or(Ok(()), dispatch)?;
        let contents = |(region, array): (trilby_runtime::Region<'_>, _)| {
            // SAFETY: the dispatch is over, so nothing writes the bytes.
            let mut bytes = unsafe { &*region.lend(false)? }.to_vec();
            data::level_nans(array, &mut bytes);
            Ok::<_, Error>(bytes)
        };
        let buffers = buffers.into_iter().map(contents).collect::<Result<_>>()?;
        Ok(Results { buffers, printed: printed.0.lock().expect("no writer panics").clone() })
    }
}

#[derive(Clone, Default)]
struct Printed(Arc<Mutex<Vec<u8>>>);

impl Write for Printed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().expect("no writer panics").write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct NoRust;

impl Native for NoRust {
    unsafe fn run(&self, _: WorkItem, _: &[HostArgument<'_>], _: &mut dyn FnMut(Stream, String)) {
        unreachable!("only the debug backend calls a kernel's Rust function")
    }
}
