//! The op set, and the properties that passes ask about. Typing rules are in `verify::typing`.

use std::{fmt, ops::RangeInclusive, sync::Arc};

use crate::{
    BinaryOp, Bits, Block, Check, CompareOp, FunctionId, HostCall, Intrinsic, Message, PipeOp,
    Stage, TensorOp, Type, UnaryOp, VectorOp,
};

/// What an op does. Its operands, results, bodies and targets are in [`crate::OpData`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OpKind {
    /// A scalar constant.
    Const(Bits),
    /// A value that nothing may depend on, such as a variable's before its first store.
    Undefined,
    /// `(x)`.
    Unary(UnaryOp),
    /// `(a, b)`.
    Binary(BinaryOp),
    /// `(a, b)`, giving a `bool`.
    Compare(CompareOp),
    /// `(a, b, c)`: `a * b + c` with one rounding.
    MulAdd,
    /// `(x)`: Rust's `as`.
    Cast,
    /// `(x)`: the same bits as another scalar of the same width.
    Bitcast,
    /// `(condition, a, b)`.
    Select,
    /// The work-item's place in the range, or a size of the range.
    Query(Query, Axis),

    /// One work-item's variable, which outlives the call. It stands in the entry block.
    Variable(Type),
    /// Memory that the group shares. It stands in the kernel's entry block.
    Shared(Type),
    /// `(offset, length)`: a slice of the group memory that the dispatch sizes. With mapped pointers
    /// it has no operands, and gives the start of that memory.
    SharedSlice,
    /// Read-only memory that holds these bytes.
    Table(Type, Arc<[u8]>),
    /// `(reference)`.
    Load,
    /// `(reference, value)`.
    Store,
    /// `(to, from)`: copies an array or a struct. The two are the same place or do not overlap.
    Copy,
    /// `(reference)`: a reference to the struct's field at this position.
    Field(u32),
    /// `(slice or array, index)`: a reference to the element.
    Index(Bounds),
    /// `(slice, start, end)`.
    Subslice(Bounds),
    /// `(array)`: the slice of a whole array.
    AsSlice,
    /// `(slice or reference)`: the same memory as a slice of the result's type. [`crate::Regrouping`] has the ways.
    Regroup,
    /// `(slice)`.
    Len,

    /// `(pointer, bytes)`.
    Offset,
    /// `(pointer)`: the same address in the generic space.
    ToGeneric,
    /// `(address)`: the pointer that has this `address`.
    Pointer,
    /// `(pointer, mask?)`: a load, with the alignment that the address is known to have. A vector's
    /// lanes lie side by side, and those that are masked off are left alone, as in `gather`.
    Read(u64),
    /// `(pointer, value, mask?)`: a store, of which the same holds.
    Write(u64),
    /// `(pointer)`: asks for it to be brought into the cache. It may point anywhere.
    Prefetch,

    /// A vector constant.
    Lanes(Arc<[Bits]>),
    /// `(vectors…)`: the lanes at these positions, among those of all the vectors in a row.
    Permute(Arc<[u32]>),
    /// Another op that only vectors have.
    Vector(VectorOp),

    /// `(address, values…)`: gives what the address held, unless it is a store.
    Atomic(AtomicOp, Ordering),
    /// Orders memory as `std::sync::atomic::fence` does.
    Fence(Ordering),
    /// Waits for the whole group, and orders its accesses to group memory and buffers.
    Barrier,
    /// An exchange between the lanes of a warp.
    Warp(WarpOp),
    /// Work for tensor cores, or for the copies that feed them.
    Tensor(TensorOp),
    /// `(condition, details…)`: a fault unless the condition holds.
    Check(Check),
    /// `(count)`: begins a message of that many words. A panic's is followed by a failing `check`.
    Message(Message),
    /// `(word)`: adds a `u64` to the work-item's message.
    Emit,
    /// `(reference, slice or pointer)`: its address as a `u64`, which differs between backends.
    Address,
    /// Ends the work-item if another one has faulted.
    Poll,

    /// Asks for the loop around it to be unrolled this many times, or wholly for 0.
    Unroll(u32),
    /// Whether the kernel was compiled for this machine. The interpreter is neither.
    RunsOn(Machine),
    /// `(inputs…)`: inline PTX, in which `$0` is the result if there is one. A fault off the GPU.
    Ptx(Arc<str>),
    /// What only a GPU's launch entry has.
    Intrinsic(Intrinsic),

    /// `(result?, arguments…)`: a call that only the host can make, so no kernel has one. What it
    /// gives, unless that is empty, it stores where its first operand refers.
    Host(HostCall),

    /// `(arguments…)`.
    Call(FunctionId),
    /// `(condition)`, with two bodies.
    If,
    /// Repeats its body until a `break`.
    Loop,
    /// `(start, end)`: runs its body, whose parameter counts from `start` up to before `end`.
    For,
    /// Runs its body once, so that a `break` can leave it.
    Scope,
    /// Leaves the `loop`, `for` or `scope` that has this body.
    Break(Block),
    /// Starts the next round of the `loop` or `for` that has this body.
    Continue(Block),

    /// Goes to its one target.
    Jump,
    /// `(condition)`: goes to its first target if the condition holds, else to its second.
    Branch,
    /// `(results…)`.
    Return,
    /// Ends a block that no work-item should finish. In an op tree it is a fault to get there, and from
    /// then on a failing `check` comes first.
    Unreachable,
}

/// Whether an access checks its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bounds {
    /// Out of bounds is a fault.
    Checked,
    /// Known to be in bounds. Only the interpreter looks.
    Unchecked,
}

keywords! {
    /// What a `query` op asks.
    Query {
        GlobalId = "global_id";
        LocalId = "local_id";
        GroupId = "group_id";
        GlobalSize = "global_size";
        GroupSize = "group_size";
        GroupCount = "group_count";
    }
}

impl Query {
    /// Whether the answer depends on how the range is cut into groups.
    pub fn sees_groups(self) -> bool {
        !matches!(self, Self::GlobalId | Self::GlobalSize)
    }
}

keywords! {
    /// The machines for which a device function can have an override.
    Machine {
        Cpu = "cpu";
        Cuda = "cuda";
    }
}

keywords! {
    /// A dimension of the range.
    Axis {
        X = "x";
        Y = "y";
        Z = "z";
    }
}

/// An indivisible access to 32 or 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// `load`.
    Load,
    /// `store`.
    Store,
    /// `swap`.
    Swap,
    /// `compare_exchange`. Takes the expected value, then the new one, and compares bits. If it fails it is a load
    /// with this ordering.
    CompareExchange(Ordering),
    /// `add`. The only arithmetic that takes floats.
    Add,
    /// `and`.
    And,
    /// `or`.
    Or,
    /// `xor`.
    Xor,
    /// `min`.
    Min,
    /// `max`.
    Max,
}

impl AtomicOp {
    /// One op for each keyword.
    pub const ALL: &[Self] = {
        use AtomicOp::*;
        &[Load, Store, Swap, CompareExchange(Ordering::Relaxed), Add, And, Or, Xor, Min, Max]
    };

    /// The spelling in the text form.
    pub const fn keyword(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Swap => "swap",
            Self::CompareExchange(_) => "compare_exchange",
            Self::Add => "add",
            Self::And => "and",
            Self::Or => "or",
            Self::Xor => "xor",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    /// The least ordering that serves the op whether it succeeds, with `ordering`, or fails.
    pub fn strongest(self, ordering: Ordering) -> Ordering {
        use Ordering::*;
        match (ordering, self) {
            (Relaxed, Self::CompareExchange(failure))
            | (_, Self::CompareExchange(failure @ SeqCst)) => failure,
            (Release, Self::CompareExchange(Acquire)) => AcqRel,
            _ => ordering,
        }
    }

    /// Whether the op can have this ordering.
    pub fn allows(self, ordering: Ordering) -> bool {
        match self {
            Self::Load => !matches!(ordering, Ordering::Release | Ordering::AcqRel),
            Self::Store => !matches!(ordering, Ordering::Acquire | Ordering::AcqRel),
            Self::CompareExchange(failure) => Self::Load.allows(failure),
            _ => true,
        }
    }

    /// The arithmetic of a read-modify-write op.
    pub fn arithmetic(self) -> Option<BinaryOp> {
        match self {
            Self::Load | Self::Store | Self::Swap | Self::CompareExchange(_) => None,
            Self::Add => Some(BinaryOp::Add),
            Self::And => Some(BinaryOp::And),
            Self::Or => Some(BinaryOp::Or),
            Self::Xor => Some(BinaryOp::Xor),
            Self::Min => Some(BinaryOp::Min),
            Self::Max => Some(BinaryOp::Max),
        }
    }
}

impl fmt::Display for AtomicOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.keyword())
    }
}

keywords! {
    /// Rust's memory orderings, with the device as their scope.
    Ordering {
        Relaxed = "relaxed";
        Release = "release";
        Acquire = "acquire";
        AcqRel = "acq_rel";
        SeqCst = "seq_cst";
    }
}

impl Ordering {
    /// What is left of it for a load.
    pub fn for_load(self) -> Self {
        match self {
            Self::Release => Self::Relaxed,
            Self::AcqRel => Self::Acquire,
            Self::Relaxed | Self::Acquire | Self::SeqCst => self,
        }
    }
}

keywords! {
    /// An exchange between all the lanes of a warp.
    WarpOp {
        /// `(value, lane)`, both `u32`: the value of that lane, which is taken modulo 32.
        Shuffle = "shuffle";
        /// `(condition)`: a `u32` with one bit for each lane.
        Ballot = "ballot";
    }
}

/// What an op does besides giving its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing: the results depend on the operands and the work-item alone.
    None,
    /// It gives memory of its own, so no two are alike.
    Allocates,
    /// It reads memory.
    Reads,
    /// It writes, waits, may fault or steers control, so it stays even if its results are unused.
    Acts,
}

impl OpKind {
    /// The op's effect, given the type of its first operand.
    #[inline]
    pub fn effect(&self, first_operand: Option<&Type>) -> Effect {
        use OpKind::*;
        match self {
            Binary(BinaryOp::Div | BinaryOp::Rem) => {
                let scalar = first_operand.and_then(Type::lane);
                if scalar.is_some_and(|s| s.is_float()) { Effect::None } else { Effect::Acts }
            }
            Const(_)
            | Undefined
            | Unary(_)
            | Binary(_)
            | Compare(_)
            | MulAdd
            | Cast
            | Bitcast
            | Select
            | Query(..)
            | Table(..)
            | Field(_)
            | AsSlice
            | Regroup
            | Len
            | Offset
            | ToGeneric
            | Pointer
            | Lanes(_)
            | Permute(_)
            | Vector(VectorOp::Splat | VectorOp::Extract | VectorOp::MaskBits)
            | Address
            | SharedSlice
            | RunsOn(_)
            | Index(Bounds::Unchecked)
            | Subslice(Bounds::Unchecked) => Effect::None,
            Tensor(op) => op.effect(),
            Variable(_) | Shared(_) => Effect::Allocates,
            Load | Read(_) | Vector(VectorOp::Gather) => Effect::Reads,
            Index(Bounds::Checked)
            | Subslice(Bounds::Checked)
            | Store
            | Copy
            | Write(_)
            | Prefetch
            | Vector(VectorOp::Scatter)
            | Atomic(..)
            | Fence(_)
            | Barrier
            | Warp(_)
            | Check(_)
            | Message(_)
            | Emit
            | Poll
            | Unroll(_)
            | Ptx(_)
            | Intrinsic(_)
            | Host(_)
            | Call(_)
            | If
            | Loop
            | For
            | Scope
            | Break(_)
            | Continue(_)
            | Jump
            | Branch
            | Return
            | Unreachable => Effect::Acts,
        }
    }

    /// The stages that may hold the op.
    pub fn stages(&self) -> RangeInclusive<Stage> {
        use OpKind::*;
        match self {
            Call(_) | If | Loop | For | Scope | Break(_) | Continue(_) | Copy => {
                Stage::OpTree..=Stage::OpTree
            }
            Load | Store | Field(_) | Index(_) | Subslice(_) | AsSlice | Regroup | Len => {
                Stage::OpTree..=Stage::Ssa
            }
            Intrinsic(_) => Stage::Ssa..=Stage::MappedPointers,
            Jump | Branch => Stage::Lowered..=Stage::MappedPointers,
            Offset | ToGeneric | Pointer | Prefetch | Read(_) | Write(_) | Lanes(_)
            | Permute(_) | Vector(_) => Stage::MappedPointers..=Stage::MappedPointers,
            Const(_) | Undefined | Unary(_) | Binary(_) | Compare(_) | MulAdd | Cast | Bitcast
            | Select | Query(..) | Variable(_) | Shared(_) | Table(..) | Atomic(..) | Fence(_)
            | Barrier | Warp(_) | Check(_) | Message(_) | Emit | Address | Poll | Unroll(_)
            | SharedSlice | RunsOn(_) | Ptx(_) | Host(_) | Tensor(_) | Return | Unreachable => {
                Stage::OpTree..=Stage::MappedPointers
            }
        }
    }

    /// Whether the op ends its block.
    pub fn is_terminator(&self) -> bool {
        use OpKind::*;
        matches!(self, Break(_) | Continue(_) | Jump | Branch | Return | Unreachable)
    }

    /// Whether the op gives an address inside what its first operand points at.
    pub fn is_projection(&self) -> bool {
        use OpKind::*;
        matches!(self, Field(_) | Index(_) | Subslice(_) | AsSlice | Regroup | Offset | ToGeneric)
    }

    /// Whether the op is inline PTX that is one instruction of arithmetic, on its operands and on numbers.
    pub fn is_arithmetic_ptx(&self) -> bool {
        const INSTRUCTIONS: [&str; 28] = [
            "abs", "add", "bfe", "bfi", "bfind", "brev", "clz", "cos", "cvt", "div", "dp2a",
            "dp4a", "ex2", "fma", "lg2", "lop3", "mad", "max", "min", "mul", "popc", "prmt", "rcp",
            "rsqrt", "sin", "sqrt", "sub", "tanh",
        ];
        let Self::Ptx(code) = self else { return false };
        let Some((opcode, operands)) =
            code.trim().strip_suffix(';').and_then(|it| it.split_once(" $0,"))
        else {
            return false;
        };
        let is_word = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric());
        let is_operand = |text: &str| {
            let number = text.trim().trim_start_matches('$');
            number.starts_with(|c: char| c.is_ascii_digit()) && is_word(number)
        };
        let mut words = opcode.split('.');
        // With `cc` it would set the carry flag.
        words.next().is_some_and(|name| INSTRUCTIONS.contains(&name))
            && words.all(|word| is_word(word) && word != "cc")
            && operands.split(',').all(is_operand)
    }

    /// Whether the op waits for other work-items.
    pub fn is_rendezvous(&self) -> bool {
        matches!(self, Self::Barrier | Self::Warp(_)) || *self == PipeOp::Yield.into()
    }

    /// How many nested bodies the op has.
    pub fn body_count(&self) -> usize {
        match self {
            Self::If => 2,
            Self::Loop | Self::For | Self::Scope => 1,
            _ => 0,
        }
    }

    /// How many blocks the op can go to.
    pub fn target_count(&self) -> usize {
        match self {
            Self::Branch => 2,
            Self::Jump => 1,
            _ => 0,
        }
    }
}
