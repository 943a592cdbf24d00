//! Points-to analysis: finds the arguments, variables and tables that each reference may point into.
//! Needs basic blocks.

use cranelift_entity::SecondaryMap;
use petgraph::{
    graphmap::DiGraphMap,
    visit::{Dfs, Walker},
};
use trilby_ir::{Function, FunctionKind, OpKind, Space, Type, Value};

/// Something that holds references. All of memory counts as one holder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Holder {
    Value(Value),
    Memory,
}

pub(crate) struct Origins {
    roots: SecondaryMap<Value, Vec<Value>>,
    spaces: SecondaryMap<Value, Option<Space>>,
}

impl Origins {
    pub fn new(function: &Function) -> Self {
        let mut flows = DiGraphMap::<Holder, ()>::new();
        let mut sources = vec![(Holder::Memory, Space::Generic)];
        let is_kernel = function.kind == FunctionKind::Kernel;
        for &param in function.params() {
            match function.ty(param) {
                Type::Slice(_) => sources.push((Holder::Value(param), Space::Global)),
                Type::Ref(_) if is_kernel => sources.push((Holder::Value(param), Space::Argument)),
                Type::Ref(_) => sources.push((Holder::Value(param), Space::Generic)),
                Type::Ptr(space) => sources.push((Holder::Value(param), *space)),
                _ => {}
            }
        }
        for op in function.all_ops() {
            let op = &function[op];
            let result = || Holder::Value(op.results[0]);
            let mut flow = |from: Value, to| {
                if function.ty(from).is_address() {
                    flows.add_edge(Holder::Value(from), to, ());
                }
            };
            for target in &op.targets {
                for (&argument, &param) in
                    target.arguments.iter().zip(&function[target.block].params)
                {
                    flow(argument, Holder::Value(param));
                }
            }
            match &op.kind {
                OpKind::Variable(_) => sources.push((result(), Space::Private)),
                OpKind::Shared(_) | OpKind::SharedSlice => sources.push((result(), Space::Group)),
                OpKind::Table(..) => sources.push((result(), Space::Constant)),
                OpKind::Select => op.operands[1..].iter().for_each(|&arm| flow(arm, result())),
                OpKind::Store | OpKind::Write(_) => flow(op.operands[1], Holder::Memory),
                OpKind::Load | OpKind::Read(_) | OpKind::Pointer
                    if function.ty(op.results[0]).is_address() =>
                {
                    flows.add_edge(Holder::Memory, result(), ());
                }
                kind if kind.is_projection() => flow(op.operands[0], result()),
                _ => {}
            }
        }

        let mut origins = Self { roots: SecondaryMap::new(), spaces: SecondaryMap::new() };
        for (source, space) in sources {
            flows.add_node(source);
            for holder in Dfs::new(&flows, source).iter(&flows) {
                let Holder::Value(value) = holder else { continue };
                let agrees = origins.spaces[value].is_none_or(|known| known == space);
                origins.spaces[value] = Some(if agrees { space } else { Space::Generic });
                if let Holder::Value(root) = source {
                    origins.roots[value].push(root);
                }
            }
        }
        origins
    }

    /// The parameters, variables, group memory and tables that `reference` may point into.
    pub fn roots(&self, reference: Value) -> &[Value] {
        &self.roots[reference]
    }

    pub fn may_point_into(&self, reference: Value, root: Value) -> bool {
        self.roots[reference].contains(&root)
    }

    /// The space that `reference` points into. A reference that was loaded from memory is generic.
    pub fn space(&self, reference: Value) -> Space {
        self.spaces[reference].unwrap_or(Space::Generic)
    }
}
