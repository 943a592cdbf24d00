//! A compute function's model as machine code. It calls back for all that only the host can do.

use std::{
    any::Any,
    panic::{self, AssertUnwindSafe},
    ptr, slice,
};

use trilby_cranelift::JitCode;
use trilby_ir::{Bits, Check, Message, OpData, OpKind, Staged, Stream, stage::MappedPointers};
use trilby_runtime::{Host, Kernel, ModelMemory, Result};

use crate::code::cranelift;

/// The code of one compute function, from Cranelift.
pub struct ComputeCode {
    compiled: JitCode,
    /// The code points at its ops.
    _entry: Staged<MappedPointers>,
}

/// One run of the code.
struct Run<'a> {
    host: &'a mut dyn Host,
    /// The message under way, its number of words, and those that it has so far.
    message: Option<(&'a Message, u64, Vec<u64>)>,
    /// A panic cannot unwind through the code.
    panic: Option<Box<dyn Any + Send>>,
}

impl ComputeCode {
    /// Compiles the compute function whose stages `function` holds.
    pub fn new(function: &Kernel) -> Result<Self> {
        let _span = tracing::info_span!("compile", kernel = function.name()).entered();
        let entry = trilby_lowering::compute_entry(function.ssa());
        Ok(Self { compiled: cranelift(&entry, Some(call_back), false)?, _entry: entry })
    }

    /// Runs it in the surroundings that `host` gives.
    pub fn run(&self, host: &mut dyn Host) {
        let JitCode { function, scratch, .. } = self.compiled;
        let (slots, mut memory) =
            (host.arguments(&mut Raw), vec![0u8; (scratch.size + scratch.align) as usize]);
        let memory = memory.as_mut_ptr();
        let memory = memory.wrapping_add(memory.align_offset(scratch.align as usize));
        let mut run = Run { host, message: None, panic: None };
        // SAFETY: the code takes these three pointers, the host vouches for the addresses among the
        // slots, and every access that safe code makes is checked.
        unsafe {
            let function = std::mem::transmute::<*const u8, crate::code::Function>(function);
            function(slots.as_ptr(), memory, ptr::from_mut(&mut run).cast());
        }
        if let Some(payload) = run.panic {
            panic::resume_unwind(payload);
        }
    }
}

/// What the code calls for `op`, with its third parameter. It tells whether to go on.
unsafe extern "C" fn call_back(run: *mut u8, op: *const OpData, operands: *const Bits) -> bool {
    // SAFETY: the code passes on the run that it was given, one of its entry's ops, and that op's operands.
    let (run, op, operands) = unsafe {
        (&mut *run.cast::<Run<'_>>(), &*op, slice::from_raw_parts(operands, (*op).operands.len()))
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| run.step(op, operands)));
    outcome.map_err(|payload| run.panic = Some(payload)).unwrap_or(false)
}

impl<'a> Run<'a> {
    fn step(&mut self, op: &'a OpData, operands: &[Bits]) -> bool {
        let words: Vec<u64> = operands.iter().map(|&bits| bits as u64).collect();
        let fail = |host: &mut dyn Host, check: &Check, details| {
            host.fail(check.message(details), &op.location);
            false
        };
        match &op.kind {
            OpKind::Host(call) => return self.host.call(call, operands, &mut Raw).is_some(),
            OpKind::Check(check) => return fail(self.host, check, &words[1..]),
            OpKind::Return => self.host.finish(words[0], &mut Raw),
            OpKind::Message(message) => self.message = Some((message, words[0], Vec::new())),
            OpKind::Emit => self.message.iter_mut().for_each(|(.., sent)| sent.push(words[0])),
            other => unreachable!("the code does not call back for {other:?}"),
        }
        match self.message.take_if(|(_, count, sent)| sent.len() as u64 == *count) {
            Some((message, _, sent)) if message.stream == Stream::Panic => {
                return fail(self.host, &Check::Panic(message.text(&sent).into()), &[]);
            }
            Some((message, _, sent)) => self.host.print(message.stream, message.text(&sent)),
            None => {}
        }
        true
    }
}

/// Machine code has the host's own addresses.
struct Raw;

impl ModelMemory for Raw {
    unsafe fn load(&self, address: u64, size: u64) -> Option<Bits> {
        let mut bytes = [0; size_of::<Bits>()];
        // SAFETY: the caller vouches for the address.
        let from = unsafe {
            slice::from_raw_parts(ptr::with_exposed_provenance(address as usize), size as usize)
        };
        bytes[..from.len()].copy_from_slice(from);
        Some(Bits::from_le_bytes(bytes))
    }

    unsafe fn store(&mut self, address: u64, size: u64, bits: Bits) -> Option<()> {
        let (from, to) = (
            &bits.to_le_bytes()[..size as usize],
            ptr::with_exposed_provenance_mut::<u8>(address as usize),
        );
        // SAFETY: the caller vouches for the address.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), from.len()) };
        Some(())
    }

    fn address_of(&self, pointer: *mut u8) -> u64 {
        pointer.expose_provenance() as u64
    }
}
