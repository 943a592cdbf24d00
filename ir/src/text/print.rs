//! Prints a module. `{}` gives the text form; `{:#}` leaves out the locations.

use std::{fmt, hash::Hash, sync::Arc};

use rustc_hash::FxHashMap;

use super::{FORMAT_VERSION, mnemonic, number};
use crate::*;

/// Locations start in this column, where the op leaves room.
const LOCATION_COLUMN: usize = 56;

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { locations: !f.alternate(), ..Printer::default() };
        for (id, function) in &self.functions {
            printer.functions.spell(&id, Some(&function.name));
        }
        self.functions.iter().for_each(|(id, function)| printer.function(id, function));
        writeln!(f, "trilby_ir {FORMAT_VERSION}\nstage {}", self.stage)?;
        write!(f, "{}{}", printer.declarations, printer.code)
    }
}

/// Gives each thing its own spelling: `x`, then `x.1`, or a number if it has no name.
struct Speller<K> {
    spellings: FxHashMap<K, String>,
    counts: FxHashMap<Option<Name>, u32>,
}

impl<K> Default for Speller<K> {
    fn default() -> Self {
        Self { spellings: FxHashMap::default(), counts: FxHashMap::default() }
    }
}

impl<K: Clone + Eq + Hash> Speller<K> {
    fn spell(&mut self, key: &K, name: Option<&Name>) -> String {
        let fresh = || {
            let count = self.counts.entry(name.cloned()).or_default();
            *count += 1;
            match (name, *count - 1) {
                (None, number) => number.to_string(),
                (Some(name), 0) => name.to_string(),
                (Some(name), number) => format!("{name}.{number}"),
            }
        };
        self.spellings.entry(key.clone()).or_insert_with(fresh).clone()
    }
}

#[derive(Default)]
struct Printer {
    locations: bool,
    /// The files and structs, each added when the code first mentions it.
    declarations: String,
    code: String,
    files: Speller<String>,
    structs: Speller<Arc<StructType>>,
    functions: Speller<FunctionId>,
    values: Speller<Value>,
    blocks: Speller<Block>,
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", escape8259::escape(text))
}

fn list<T>(items: impl IntoIterator<Item = T>, spell: impl FnMut(T) -> String) -> String {
    items.into_iter().map(spell).collect::<Vec<_>>().join(", ")
}

impl Printer {
    fn function(&mut self, id: FunctionId, function: &Function) {
        (self.values, self.blocks) = Default::default();
        for block in &function.layout {
            self.blocks.spell(block, None);
        }
        let name = self.functions.spell(&id, None);
        let params = self.params(function, function.entry());
        let mut header = format!("{} @{name}({params})", function.kind);
        if !function.returns.is_empty() {
            header += &format!(" -> {}", list(&function.returns, |ty| self.ty(ty)));
        }
        if function.fast_math {
            header += " fast_math";
        }
        self.code.push('\n');
        self.line(0, header + " {", Some(&function.location));
        for &block in &function.layout {
            if block != function.entry() {
                let cold = if function[block].cold { " cold" } else { "" };
                let label = self.label(function, block);
                self.line(0, format!("{label}{cold}:"), None);
            }
            self.ops(function, block, 1);
        }
        self.line(0, "}".into(), None);
    }

    fn ops(&mut self, function: &Function, block: Block, depth: usize) {
        for &op in &function[block].ops {
            let op = &function[op];
            let mut text = self.op(function, op);
            let Some(&first) = op.bodies.first() else {
                self.line(depth, text, Some(&op.location));
                continue;
            };
            if op.kind != OpKind::If {
                text += &format!(" as {}", self.label(function, first));
            }
            self.line(depth, text + " {", Some(&op.location));
            self.ops(function, first, depth + 1);
            if let Some(&second) = op.bodies.get(1).filter(|&&body| !function[body].ops.is_empty())
            {
                self.line(depth, "} else {".into(), None);
                self.ops(function, second, depth + 1);
            }
            self.line(depth, "}".into(), None);
        }
    }

    fn op(&mut self, function: &Function, op: &OpData) -> String {
        let mut inputs: Vec<_> = op.operands.iter().map(|&v| self.value(function, v)).collect();
        for target in &op.targets {
            let label = self.blocks.spell(&target.block, None);
            let arguments = list(&target.arguments, |&v| self.value(function, v));
            inputs.push(with_parentheses(&label, &arguments));
        }
        let mut words =
            vec![mnemonic(&op.kind).into(), self.details(function, op), inputs.join(", ")];
        if !op.results.is_empty() {
            words.insert(0, list(&op.results, |&v| self.value(function, v)) + " =");
            words.push(format!(": {}", list(&op.results, |&v| self.ty(function.ty(v)))));
        }
        words.retain(|word| !word.is_empty());
        words.join(" ")
    }

    /// What stands between an op's mnemonic and its operands.
    fn details(&mut self, function: &Function, op: &OpData) -> String {
        let number = |&bits: &Bits| {
            let scalar = op.results.first().and_then(|&v| function.ty(v).lane());
            number::print(scalar.unwrap_or(Scalar::U128), bits)
        };
        match &op.kind {
            OpKind::Const(bits) => number(bits),
            OpKind::Lanes(bits) => format!("[{}]", list(&**bits, number)),
            OpKind::Permute(positions) => format!("[{}]", list(&**positions, u32::to_string)),
            OpKind::Query(_, axis) => axis.to_string(),
            OpKind::Variable(ty) | OpKind::Shared(ty) => self.ty(ty),
            OpKind::Table(ty, bytes) => format!("{} \"{}\"", self.ty(ty), hex::encode(bytes)),
            OpKind::Field(number) | OpKind::Unroll(number) => number.to_string(),
            OpKind::Read(align) | OpKind::Write(align) => format!("align {align}"),
            OpKind::Atomic(op @ AtomicOp::CompareExchange(failure), success)
                if *failure != success.for_load() =>
            {
                format!("{op} {success} else {failure}")
            }
            OpKind::Atomic(op, ordering) => format!("{op} {ordering}"),
            OpKind::RunsOn(machine) => machine.to_string(),
            OpKind::Ptx(code) => quoted(code),
            OpKind::Intrinsic(op) => op.to_string(),
            OpKind::Tensor(op) => op.to_string(),
            OpKind::Host(call) => quoted(&format!("{call:?}")),
            OpKind::Message(message) => format!("{} {}", message.stream, quoted(&message.template)),
            OpKind::Fence(ordering) => ordering.to_string(),
            OpKind::Check(Check::Panic(message)) => format!("panic {}", quoted(message)),
            OpKind::Check(check) => check.keyword().into(),
            OpKind::Call(callee) => format!("@{}", self.functions.spell(callee, None)),
            OpKind::Break(body) | OpKind::Continue(body) => {
                format!("^{}", self.blocks.spell(body, None))
            }
            _ => String::new(),
        }
    }

    fn label(&mut self, function: &Function, block: Block) -> String {
        with_parentheses(&self.blocks.spell(&block, None), &self.params(function, block))
    }

    fn params(&mut self, function: &Function, block: Block) -> String {
        let param = |&v| format!("{}: {}", self.value(function, v), self.ty(function.ty(v)));
        list(&function[block].params, param)
    }

    fn value(&mut self, function: &Function, value: Value) -> String {
        format!("%{}", self.values.spell(&value, function.name_of(value)))
    }

    fn ty(&mut self, ty: &Type) -> String {
        ty.spell(&mut |layout| {
            let known = self.structs.spellings.contains_key(layout);
            let name = self.structs.spell(layout, Some(&layout.name));
            if !known {
                let field = |f: &Field| format!("{}: {} at {}", f.name, self.ty(&f.ty), f.offset);
                let (fields, size, align) =
                    (list(&layout.fields, field), layout.size, layout.align);
                self.declarations +=
                    &format!("struct !{name} size {size} align {align} {{{fields}}}\n");
            }
            name
        })
    }

    fn line(&mut self, depth: usize, text: String, location: Option<&Location>) {
        let mut line = "    ".repeat(depth) + &text;
        if let Some(location) = location.filter(|_| self.locations) {
            let chain: Vec<_> = location.chain().map(|place| self.place(place)).collect();
            line = format!("{line:LOCATION_COLUMN$} at {}", chain.join(" from "));
        }
        self.code += &line;
        self.code.push('\n');
    }

    fn place(&mut self, place: &Location) -> String {
        let known = self.files.spellings.contains_key(place.file());
        let file = self.files.spell(&place.file().into(), None);
        if !known {
            self.declarations += &format!("file #{file} {}\n", quoted(place.file()));
        }
        format!("#{file}:{}:{}", place.line(), place.column())
    }
}

fn with_parentheses(label: &str, inside: &str) -> String {
    if inside.is_empty() { format!("^{label}") } else { format!("^{label}({inside})") }
}
