//! What a pass of the user's can do with a model: look at its ops, and replace some with functions.

use std::{fmt, sync::Arc};

use cranelift_entity::EntityRef;
use trilby_ir::{
    Function, FunctionId, FunctionKind, Module, OpData, OpKind, Staged, Type, Value, mnemonic,
    stage::OpTree,
};

use crate::{Error, Model, Result, Stage};

/// One op of a [`Model`]. Its name and types are spelled as in the text form.
#[derive(Clone, Copy)]
pub struct Op<'a> {
    function: &'a Function,
    data: &'a OpData,
}

impl<'a> Op<'a> {
    /// Such as `add` or `index`.
    pub fn name(&self) -> &'static str {
        mnemonic(&self.data.kind)
    }

    /// The type of each value that it takes, such as `f32` or `&[u8]`.
    pub fn operand_types(&self) -> Vec<String> {
        self.types(&self.data.operands).map(Type::to_string).collect()
    }

    /// The type of each value that it gives.
    pub fn result_types(&self) -> Vec<String> {
        self.types(&self.data.results).map(Type::to_string).collect()
    }

    /// The path of the source that it came from.
    pub fn file(&self) -> &'a str {
        self.data.location.file()
    }

    /// Its line there, from 1.
    pub fn line(&self) -> u32 {
        self.data.location.line()
    }

    fn types(&self, values: &'a [Value]) -> impl Iterator<Item = &'a Type> {
        values.iter().map(|&value| self.function.ty(value))
    }

    /// Why `model` cannot take its place.
    fn objection(&self, model: &Model) -> Option<String> {
        let (callee, data) = (model.0.entry(), self.data);
        let params = callee.params().iter().map(|&param| callee.ty(param));
        if model.stage() != Stage::OpTree || callee.kind != FunctionKind::Device {
            Some("that is not the op tree of a device function".into())
        } else if data.kind.is_terminator() || !data.bodies.is_empty() {
            Some("the op steers control".into())
        } else if !params.eq(self.types(&data.operands))
            || !callee.returns.iter().eq(self.types(&data.results))
        {
            let [operands, results] =
                [self.operand_types(), self.result_types()].map(|types| types.join(", "));
            Some(format!("it must take ({operands}) and give ({results})"))
        } else {
            None
        }
    }
}

impl fmt::Debug for Op<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}", self.name(), self.data.location)
    }
}

impl Model {
    /// The ops of all its functions, which include Trilby's own, such as `exp`.
    pub fn ops(&self) -> impl Iterator<Item = Op<'_>> {
        self.0.functions.values().flat_map(|function| {
            function.all_ops().into_iter().map(move |op| Op { function, data: &function[op] })
        })
    }

    /// This op tree with a call in place of each op for which `choose` gives a device function's model.
    ///
    /// That function must take the op's operands and give its results. Its own ops are left alone, and
    /// its faults are reported at the op's line.
    pub fn replace_ops<'m>(
        &self,
        mut choose: impl FnMut(Op<'_>) -> Option<&'m Model>,
    ) -> Result<Self> {
        if self.stage() != Stage::OpTree {
            return Err(Error::InvalidIr(format!(
                "ops can be replaced only in an op tree, and `{}` is lowered",
                self.name()
            )));
        }
        // The entry has to stay last, so the new functions go first.
        let (mut module, mut added, mut calls) = (Module::default(), Vec::new(), Vec::new());
        for (id, function) in &self.0.functions {
            for position in function.all_ops() {
                let op = Op { function, data: &function[position] };
                let Some(model) = choose(op) else { continue };
                if let Some(objection) = op.objection(model) {
                    return Err(Error::InvalidIr(format!(
                        "cannot replace {op:?} with `{}`: {objection}",
                        model.name()
                    )));
                }
                let known = added.iter().find(|(known, _)| Arc::ptr_eq(known, &model.0));
                let callee = known.map(|(_, callee)| *callee).unwrap_or_else(|| {
                    let callee = module.link(&model.0);
                    module.functions[callee].kind = FunctionKind::Builtin;
                    added.push((model.0.clone(), callee));
                    callee
                });
                calls.push((id, position, callee));
            }
        }
        let first = module.functions.len();
        module.link(&self.0);
        for (id, position, callee) in calls {
            module.functions[FunctionId::new(first + id.index())][position].kind =
                OpKind::Call(callee);
        }
        let tree = Staged::<OpTree>::verify(module);
        Ok(Self::new(&tree.map_err(|error| Error::InvalidIr(error.to_string()))?))
    }

    /// The op tree that a pass has made of `original`, if it can be dispatched in its place.
    #[doc(hidden)]
    pub fn in_place_of(&self, original: &Staged<OpTree>) -> Result<Staged<OpTree>> {
        let params = |entry: &Function| {
            Vec::from_iter(entry.params().iter().map(|&param| entry.ty(param).clone()))
        };
        let (own, original) = (self.0.entry(), original.entry());
        if self.stage() != Stage::OpTree
            || own.kind != original.kind
            || params(own) != params(original)
        {
            let name = &original.name;
            return Err(Error::InvalidIr(format!(
                "a pass must give the op tree of a kernel with the parameters of `{name}`"
            )));
        }
        Ok(self.staged())
    }
}
