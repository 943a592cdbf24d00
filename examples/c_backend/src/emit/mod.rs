//! Translates an entry to one C function: each value becomes a variable, each block a label, and each op a statement.

mod arithmetic;
mod atomics;

use trilby::{
    backend::{Entry, Scratch},
    ir::{Block, ControlFlow, Edge, Function, OpData, OpKind, Scalar, Type, Value, mnemonic},
};

/// The C of `entry` and the scratch memory that it needs, or else why the kernel must be refused.
pub fn entry(entry: &Entry) -> Result<(String, Scratch), String> {
    let function = entry.module.entry();
    let mut emitter = Emitter { function, text: String::new(), scratch: Scratch::EMPTY };
    // In this order each value is declared before it is used.
    let flow = ControlFlow::new(function);

    for (slot, (&value, param)) in function.params().iter().zip(&entry.params).enumerate() {
        let read = emitter.read(value, &format!("slots + {slot}"))?;
        emitter.line(format!("{} = {read}; // {param:?}", emitter.declare(value)?));
    }
    for &block in &flow.order()[1..] {
        for &param in &function[block].params {
            emitter.line(format!("{};", emitter.declare(param)?));
        }
    }
    for &block in flow.order() {
        emitter.text += &format!("{}:;\n", label(block));
        function[block].ops.iter().try_for_each(|&op| emitter.op(&function[op]))?;
    }

    let head = "#include \"prelude.h\"\n\nvoid entry(const u128 *slots, u8 *scratch, u8 *added)";
    Ok((format!("{head} {{\n{}}}\n", emitter.text), emitter.scratch))
}

struct Emitter<'a> {
    function: &'a Function,
    text: String,
    scratch: Scratch,
}

impl Emitter<'_> {
    fn op(&mut self, op: &OpData) -> Result<(), String> {
        use OpKind::*;
        let x = Vec::from_iter(op.operands.iter().map(|&value| name(value)));
        let code = match &op.kind {
            // These are only hints.
            Prefetch | Unroll(_) => return Ok(()),
            _ if let Some(expression) = arithmetic::op(self.function, op, &x) => expression,
            Undefined => "0".into(),
            Select => format!("{} ? {} : {}", x[0], x[1], x[2]),

            // A thread's stack may be too small for these.
            Variable(ty) | Shared(ty) => format!("(ptr)scratch + {}", self.scratch.reserve(ty)),
            SharedSlice => "(ptr)added".into(),
            Table(ty, bytes) => {
                let table = format!("{}_table", name(op.results[0]));
                let list = String::from_iter(bytes.iter().map(|byte| format!("{byte},")));
                // The last zero is there because C has no empty array.
                self.line(format!(
                    "static _Alignas({}) const u8 {table}[] = {{{list}0}};",
                    ty.align()
                ));
                format!("(ptr){table}")
            }
            Offset => format!("{} + {}", x[0], x[1]),
            ToGeneric | Address | Pointer => x[0].clone(),
            Read(_) => self.read(op.results[0], &x[0])?,
            Write(_) => format!("WRITE({}, {})", x[0], x[1]),
            Atomic(kind, _) => {
                let value = op.results.first().unwrap_or_else(|| &op.operands[1]);
                atomics::atomic(*kind, self.function.scalar(*value), &x)
            }
            Fence(_) => atomics::FENCE.into(),

            Jump => self.jump(&op.targets[0])?,
            Branch => {
                self.line(format!("if ({}) {};", x[0], self.jump(&op.targets[0])?));
                self.jump(&op.targets[1])?
            }
            Return => "return".into(),
            Unreachable => "__builtin_trap()".into(),
            other => return Err(format!("the C backend has no op `{}`", mnemonic(other))),
        };
        match op.results.first() {
            Some(&result) => self.line(format!("{} = {code};", self.declare(result)?)),
            None => self.line(format!("{code};")),
        }
        Ok(())
    }

    /// An expression that reads a value like `result` from `address`.
    fn read(&self, result: Value, address: &str) -> Result<String, String> {
        Ok(match self.function.ty(result).as_scalar() {
            // Unwritten group memory may hold any byte, and a `bool` must be 0 or 1.
            Some(Scalar::Bool) => format!("READ(u8, {address}) != 0"),
            _ => format!("READ({}, {address})", self.c_type(result)?),
        })
    }

    /// A statement that gives the target's parameters their values, and goes there.
    fn jump(&self, Edge { block, arguments }: &Edge) -> Result<String, String> {
        // An argument may be another of the parameters, so all are read before any is written.
        let (mut reads, mut writes) = (String::new(), String::new());
        for (&param, &argument) in self.function[*block].params.iter().zip(arguments) {
            reads += &format!("{}_next = {}; ", self.declare(param)?, name(argument));
            writes += &format!("{0} = {0}_next; ", name(param));
        }
        let jump = format!("goto {}", label(*block));
        Ok(if arguments.is_empty() { jump } else { format!("{{ {reads}{writes}{jump}; }}") })
    }

    fn declare(&self, value: Value) -> Result<String, String> {
        Ok(format!("{} {}", self.c_type(value)?, name(value)))
    }

    /// The prelude gives each scalar type the name that it has in the IR.
    fn c_type(&self, value: Value) -> Result<String, String> {
        match self.function.ty(value) {
            Type::Scalar(scalar) => Ok(scalar.to_string()),
            Type::Ptr(_) => Ok("ptr".into()),
            other => Err(format!("the C backend has no type `{other}`")),
        }
    }

    fn line(&mut self, line: String) {
        self.text += &format!("    {line}\n");
    }
}

fn name(value: Value) -> String {
    format!("v{}", value.as_u32())
}

fn label(block: Block) -> String {
    format!("block{}", block.as_u32())
}
