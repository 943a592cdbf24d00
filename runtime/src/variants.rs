//! The variants of one kernel that a backend has compiled, and which of them suits a dispatch.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_lowering::{Facts, Given, Specialiser, Target, VECTOR_BYTES, Variant};

use crate::{Argument, KernelCall, Mutex, Result, with_compiler_stack};

/// How many variants are compiled before a dispatch makes do with the best that suits it.
const MAX_VARIANTS: usize = 8;

/// How many dispatches are remembered, so that a repeated one needs no analysis.
const MAX_REMEMBERED: usize = 4096;

/// One kernel's code, for one target and local size.
pub struct Variants<T> {
    specialiser: Specialiser,
    state: Mutex<State<T>>,
}

struct State<T> {
    compiled: Vec<(Facts, Arc<T>)>,
    /// The variant that suits every dispatch.
    general: Option<Arc<T>>,
    remembered: FxHashMap<Box<[u64]>, Arc<T>>,
}

impl<T> Variants<T> {
    /// An empty set of variants for the kernel of `call`.
    pub fn new(call: &KernelCall<'_>, target: &Target) -> Self {
        let state = State { compiled: Vec::new(), general: None, remembered: FxHashMap::default() };
        let specialiser = Specialiser::new(call.kernel().ssa(), target, call.group_size());
        Self { specialiser, state: Mutex::new(state) }
    }

    /// The code for `call`, from `compile` if no earlier dispatch had the same facts.
    pub fn get(
        &self,
        call: &KernelCall<'_>,
        compile: impl FnOnce(&Variant) -> Result<T>,
    ) -> Result<Arc<T>> {
        // Everything that the facts depend on.
        let mut key = SmallVec::<[u64; 32]>::from_slice(&call.global_size());
        for (position, argument) in call.arguments().iter().enumerate() {
            if self.specialiser.depends_on(position) {
                key.push(argument.number());
            } else if let Argument::Bytes(bytes) = argument {
                key.extend(self.specialiser.fields(position, bytes));
            }
            if self.specialiser.depends_on_alignment() {
                key.push(is_aligned(argument).into());
            }
        }
        let mut state = self.state.lock();
        if let Some(code) = state.remembered.get(&key[..]) {
            return Ok(code.clone());
        }
        let code = with_compiler_stack(|| self.choose(&mut state, call, compile))?;
        if state.remembered.len() == MAX_REMEMBERED {
            state.remembered.clear();
        }
        state.remembered.insert(key[..].into(), code.clone());
        Ok(code)
    }

    fn choose(
        &self,
        state: &mut State<T>,
        call: &KernelCall<'_>,
        compile: impl FnOnce(&Variant) -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut facts = self.specialiser.facts(Some(&call.given()));
        if state.compiled.iter().all(|(own, _)| *own != facts) {
            state.compiled.iter().for_each(|(own, _)| facts.keep_pins_of(own));
        }
        let is_full = state.compiled.len() == MAX_VARIANTS;
        let suiting = state.compiled.iter().filter(|(own, _)| facts.include(own));
        let best =
            suiting.max_by_key(|(own, _)| own.count()).filter(|(own, _)| is_full || *own == facts);
        if let Some(code) =
            best.map(|(_, code)| code).or(state.general.as_ref().filter(|_| is_full))
        {
            return Ok(code.clone());
        }
        let _span = tracing::info_span!("compile", kernel = call.name()).entered();
        let facts = if is_full { self.specialiser.facts(None) } else { facts };
        let code = Arc::new(compile(&call.kernel().adjusted(self.specialiser.variant(&facts)))?);
        if is_full {
            state.general = Some(code.clone());
        } else {
            state.compiled.push((facts, code.clone()));
        }
        Ok(code)
    }
}

#[doc(hidden)]
impl KernelCall<'_> {
    /// What its variant depends on.
    pub fn given(&self) -> Given {
        let (numbers, aligned) = self
            .arguments()
            .iter()
            .map(|argument| (argument.number(), is_aligned(argument)))
            .unzip();
        let bytes = |argument: &Argument<'_>| match argument {
            Argument::Bytes(bytes) => bytes.clone(),
            Argument::Scalar(_) | Argument::Buffer { .. } => Vec::new(),
        };
        let aggregates = self.arguments().iter().map(bytes).collect();
        Given { global_size: self.global_size(), numbers, aligned, aggregates }
    }
}

impl Argument<'_> {
    /// An integer's low bits, or a buffer's length.
    #[inline]
    pub fn number(&self) -> u64 {
        match *self {
            Self::Scalar(bits) => bits as u64,
            Self::Buffer { len, .. } => len,
            Self::Bytes(_) => 0,
        }
    }
}

#[inline]
fn is_aligned(argument: &Argument<'_>) -> bool {
    matches!(argument, Argument::Buffer { region, .. } if (region.bytes().start as u64).is_multiple_of(VECTOR_BYTES))
}
