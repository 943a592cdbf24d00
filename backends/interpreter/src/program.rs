//! A module made ready to run: its memory is laid out, and each op whose result is the same for all
//! work-items has been carried out once and for all.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use trilby_ir::{stage::MappedPointers, *};
use trilby_runtime::Kernel;

use crate::memory::{Address, Memory};

/// The least alignment of a variable, which is also what a GPU gives to group memory.
const MIN_ALIGN: u64 = 16;

pub(crate) struct Program<'a> {
    pub routines: PrimaryMap<FunctionId, Routine<'a>>,
    pub entry: FunctionId,
    /// The size of one work-item's variables. Each `variable` op has a place of its own.
    pub private_bytes: u64,
    /// The group memory that the dispatch adds begins after this much.
    pub declared_group_bytes: u64,
    /// Each `shared` op, with its memory.
    pub shared: Vec<(&'a OpData, Address)>,
}

/// One function of a program.
pub(crate) struct Routine<'a> {
    pub function: &'a Function,
    /// Its values at the start of a call.
    pub initial: Vec<Bits>,
    /// The ops that are left to run.
    pub blocks: SecondaryMap<Block, Vec<Step<'a>>>,
}

/// An op, with what running it needs to know about its types. What does not apply is arbitrary.
#[derive(Clone)]
pub(crate) struct Step<'a> {
    pub op: &'a OpData,
    /// Its first operands, and its first result.
    pub operands: [Value; 3],
    pub result: Value,
    /// The types of its first operand and of its result.
    pub scalars: [Scalar; 2],
    /// The size of what it loads, stores or indexes, or the offset of its field.
    pub bytes: u64,
    /// The length of the array that it refers to, which a slice has at run time instead.
    pub len: Option<u64>,
    /// Whether an operand or the result is a vector.
    pub has_vectors: bool,
}

impl<'a> Step<'a> {
    fn new(function: &Function, op: &'a OpData) -> Self {
        let (first, result) = (op.operands.first().copied(), op.results.first().copied());
        let base = first.map(|value| function.ty(value));
        let bytes = match op.kind {
            OpKind::Load | OpKind::Read(_) => Some(function.ty(op.results[0]).size()),
            OpKind::Store
            | OpKind::Write(_)
            | OpKind::Tensor(TensorOp::Pipe(PipeOp::StoreInFlight)) => {
                Some(function.ty(op.operands[1]).size())
            }
            OpKind::Field(position) => {
                base.and_then(|ty| Some(ty.referenced_field(position)?.offset))
            }
            _ => base.and_then(Type::element).map(Type::size),
        };
        let scalar = |value: Option<Value>| function.ty(value?).as_scalar();
        let none = Value::from_u32(0);
        Self {
            op,
            operands: [0, 1, 2].map(|position| op.operands.get(position).copied().unwrap_or(none)),
            result: result.unwrap_or(none),
            scalars: [first, result].map(|value| scalar(value).unwrap_or(Scalar::Bool)),
            bytes: bytes.unwrap_or(0),
            len: base.and_then(Type::referenced_array).map(|(_, len)| len),
            has_vectors: op
                .operands
                .iter()
                .chain(&op.results)
                .any(|&value| function.ty(value).lanes().is_some()),
        }
    }
}

impl<'a> Program<'a> {
    pub fn new(module: &'a Module, memory: &mut Memory) -> Self {
        let mut program = Self {
            routines: PrimaryMap::new(),
            entry: module.entry_id(),
            private_bytes: 0,
            declared_group_bytes: 0,
            shared: Vec::new(),
        };
        for function in module.functions.values() {
            let mut routine = Routine {
                function,
                initial: vec![0; function.value_count()],
                blocks: SecondaryMap::new(),
            };
            for block in function.all_blocks() {
                for op in function[block].ops.iter().map(|&op| &function[op]) {
                    match program.settle(op, memory) {
                        Some(bits) => routine.initial[op.results[0].as_u32() as usize] = bits,
                        None => routine.blocks[block].push(Step::new(function, op)),
                    }
                }
            }
            program.routines.push(routine);
        }
        program
    }

    /// The result of `op`, if it is always the same.
    fn settle(&mut self, op: &'a OpData, memory: &mut Memory) -> Option<Bits> {
        Some(match &op.kind {
            OpKind::Const(bits) => *bits,
            OpKind::Undefined
            | OpKind::RunsOn(_)
            | OpKind::Tensor(TensorOp::Has(_) | TensorOp::Pipe(PipeOp::IsMappable)) => 0,
            OpKind::Table(_, bytes) => memory.constant(bytes.clone()).into(),
            OpKind::Variable(ty) => Address::private(reserve(&mut self.private_bytes, ty)).into(),
            OpKind::Shared(ty) => {
                let address = Address::group(reserve(&mut self.declared_group_bytes, ty));
                self.shared.push((op, address));
                address.into()
            }
            _ => return None,
        })
    }

    pub fn added_group_memory(&self) -> Address {
        Address::group(self.declared_group_bytes)
    }
}

fn reserve(used: &mut u64, ty: &Type) -> u64 {
    let start = used.next_multiple_of(ty.align());
    *used = (start + ty.size()).next_multiple_of(MIN_ALIGN);
    start
}

/// The kernel's mapped pointers with a check for each unchecked access, if it has one. A pointer
/// does not know its array, so an overrun would otherwise show only once it left the buffer.
pub(crate) fn mapped_with_all_bounds(kernel: &Kernel) -> Option<Staged<MappedPointers>> {
    let (mut function, mut changed) = (kernel.ssa().entry().clone(), false);
    for op in function.all_ops() {
        if let OpKind::Index(bounds) | OpKind::Subslice(bounds) = &mut function[op].kind {
            changed |= std::mem::replace(bounds, Bounds::Checked) == Bounds::Unchecked;
        }
    }
    changed.then(|| trilby_lowering::map_pointers(&Staged::from_pass(function)))
}

/// Whether `branch` only decides if it is time to poll, which changes nothing here.
pub(crate) fn guards_poll(function: &Function, branch: &OpData) -> bool {
    function[function[branch.targets[0].block].ops[0]].kind == OpKind::Poll
}
