//! Turns addresses back into the source's words, such as `tile[3][7]` or `bodies[9].mass`.

use rustc_hash::FxHashMap;
use trilby_ir::*;
use trilby_runtime::{HostArgument, Kernel};

use crate::{memory::Address, program::Program};

/// The buffers and the group memory of one dispatch.
#[derive(Default)]
pub(crate) struct Names(Vec<Variable>);

struct Variable {
    name: String,
    start: Address,
    ty: Type,
}

impl Names {
    /// Names come from the op tree, whatever stage `program` is at.
    pub fn new(kernel: &Kernel, program: &Program<'_>, arguments: &[HostArgument<'_>]) -> Self {
        let tree = kernel.at(Stage::OpTree).entry();
        let mut all = Vec::new();
        let array = |slice, len| {
            Type::array(tree.ty(slice).element().expect("a slice has elements").clone(), len)
        };
        for (position, (&param, argument)) in tree.params().iter().zip(arguments).enumerate() {
            if let HostArgument::Buffer { len, .. } = *argument {
                let name = tree.name_of(param).map_or("_".into(), Name::to_string);
                let start = Address::argument(position);
                all.push(Variable { name, start, ty: array(param, len) });
            }
        }
        if kernel.features().group_memory.is_none() {
            return Self(all);
        }

        let bound = bindings(tree);
        let scalar = |value| {
            let position = tree.params().iter().position(|&param| param == value)?;
            let HostArgument::Scalar(bits) = arguments[position] else { return None };
            Some(bits as u64)
        };
        let mut unnamed = program.shared.clone();
        for op in tree.all_ops().into_iter().map(|op| &tree[op]) {
            let memory = match &op.kind {
                OpKind::Shared(ty) => unnamed
                    .iter()
                    .position(|(twin, _)| twin.location == op.location && twin.kind == op.kind)
                    .map(|position| (unnamed.remove(position).1, ty.clone())),
                OpKind::SharedSlice => {
                    scalar(op.operands[0]).zip(scalar(op.operands[1])).map(|(offset, len)| {
                        (program.added_group_memory().plus(offset), array(op.results[0], len))
                    })
                }
                _ => None,
            };
            if let Some((start, ty)) = memory {
                let name = bound.get(&op.results[0]).map_or("kc.shared()", |name| name.as_str());
                all.push(Variable { name: name.into(), start, ty });
            }
        }
        Self(all)
    }

    /// The name of the variable that holds `address`.
    pub fn variable(&self, address: Address) -> &str {
        self.find(address).map_or("_", |variable| &variable.name)
    }

    /// The start of the variable that holds `address`, which tells it from others of its name.
    pub fn start(&self, address: Address) -> Option<Address> {
        self.find(address).map(|variable| variable.start)
    }

    /// The expression for the value at `address`.
    pub fn place(&self, address: Address) -> String {
        let Some(variable) = self.find(address) else { return "_".into() };
        let (mut text, mut ty) = (variable.name.clone(), &variable.ty);
        let mut offset = address.0 - variable.start.0;
        loop {
            let holds =
                |field: &&Field| (field.offset..field.offset + field.ty.size()).contains(&offset);
            match ty {
                Type::Array(element, _) => {
                    text += &format!("[{}]", offset / element.size());
                    (ty, offset) = (element, offset % element.size());
                }
                Type::Struct(layout) if let Some(field) = layout.fields.iter().find(holds) => {
                    // The IR spells a tuple's fields `_0`, `_1` and so on.
                    let name = field.name.as_str();
                    let number = name.strip_prefix('_').filter(|n| n.parse::<u32>().is_ok());
                    text += &format!(".{}", number.unwrap_or(name));
                    (ty, offset) = (&field.ty, offset - field.offset);
                }
                _ => return text,
            }
        }
    }

    fn find(&self, address: Address) -> Option<&Variable> {
        self.0
            .iter()
            .find(|Variable { start, ty, .. }| (*start..start.plus(ty.size())).contains(&address))
    }
}

/// The name that each reference is first bound to. In `let (a, b) = (kc.shared(), …)` it gets there
/// through a tuple in memory.
fn bindings(function: &Function) -> FxHashMap<Value, &Name> {
    let place = |mut reference: Value| {
        let mut path = Vec::new();
        while let Some(OpData { kind: OpKind::Field(position), operands, .. }) =
            function.definition(reference)
        {
            path.push(*position);
            reference = operands[0];
        }
        (reference, path)
    };
    let (mut names, mut stored) = (FxHashMap::default(), FxHashMap::default());
    for op in function.all_ops().into_iter().map(|op| &function[op]) {
        let (reference, named) = match op.kind {
            OpKind::Shared(_) | OpKind::SharedSlice => (op.results[0], op.results[0]),
            OpKind::AsSlice => (op.operands[0], op.results[0]),
            OpKind::Store => {
                stored.insert(place(op.operands[0]), op.operands[1]);
                (op.operands[1], op.operands[0])
            }
            OpKind::Load if let Some(&value) = stored.get(&place(op.operands[0])) => {
                (value, op.results[0])
            }
            _ => continue,
        };
        if let Some(name) = function.name_of(named) {
            names.entry(reference).or_insert(name);
        }
    }
    names
}
