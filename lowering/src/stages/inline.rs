//! Inlining: copies the entry function with each call replaced by the callee's body.
//! Needs an op tree without recursion.

use rustc_hash::FxHashMap;
use trilby_ir::*;

pub(crate) fn run(module: &Module) -> Function {
    let entry = module.entry();
    let mut function = entry.empty_copy();
    let mut frame = Frame::new(module, entry, None);
    for &param in entry.params() {
        let copy = function.add_param(function.entry(), entry.ty(param).clone());
        frame.define(&mut function, param, copy);
    }
    frame.ops(&mut Builder::new(&mut function), &entry[entry.entry()].ops);
    function
}

/// One copy of one function.
struct Frame<'m> {
    module: &'m Module,
    source: &'m Function,
    call: Option<Location>,
    /// For a callee that returns early: the scope to leave, and the variables for its results.
    exit: Option<(Block, Vec<Value>)>,
    values: FxHashMap<Value, Value>,
    bodies: FxHashMap<Block, Block>,
}

impl<'m> Frame<'m> {
    fn new(module: &'m Module, source: &'m Function, call: Option<Location>) -> Self {
        let (values, bodies) = Default::default();
        Self { module, source, call, exit: None, values, bodies }
    }

    fn define(&mut self, function: &mut Function, original: Value, copy: Value) {
        function.suggest_name(copy, self.source.name_of(original).cloned());
        self.values.insert(original, copy);
    }

    fn ops(&mut self, b: &mut Builder<'_>, ops: &[Op]) {
        let source = self.source;
        for op in ops.iter().map(|&op| &source[op]) {
            b.location = match &self.call {
                Some(call) if source.kind == FunctionKind::Builtin => call.clone(),
                Some(call) => op.location.inlined_at(call),
                None => op.location.clone(),
            };
            let operands: Values = op.operands.iter().map(|value| self.values[value]).collect();
            let results = match (&op.kind, &self.exit) {
                (OpKind::Call(callee), _) => self.call(b, *callee, &operands),
                (OpKind::Variable(ty), _) => [b.variable(ty.clone())].into_iter().collect(),
                (OpKind::Return, Some((scope, variables))) => {
                    variables.iter().zip(operands).for_each(|(&to, value)| b.store(to, value));
                    b.effect(OpKind::Break(*scope), &[]);
                    Values::new()
                }
                _ => self.copy(b, op, &operands),
            };
            for (&original, copy) in op.results.iter().zip(results) {
                self.define(b.function, original, copy);
            }
        }
    }

    fn copy(&mut self, b: &mut Builder<'_>, op: &OpData, operands: &[Value]) -> Values {
        let source = self.source;
        self.bodies.extend(op.bodies.iter().map(|&body| (body, b.function.add_body())));
        let types: Vec<Type> = op.results.iter().map(|&value| source.ty(value).clone()).collect();
        let copy = b.push(op.kind.clone(), operands, &types);
        copy.bodies = op.bodies.clone();
        copy.blocks_mut().for_each(|block| *block = self.bodies[block]);
        let results = copy.results.clone();
        for body in &op.bodies {
            let block = self.bodies[body];
            for &param in &source[*body].params {
                let copy = b.function.add_param(block, source.ty(param).clone());
                self.define(b.function, param, copy);
            }
            b.within(block, |b| self.ops(b, &source[*body].ops));
        }
        results
    }

    fn call(&self, b: &mut Builder<'_>, callee: FunctionId, arguments: &[Value]) -> Values {
        let callee = &self.module.functions[callee];
        let call = b.location.clone();
        let mut frame = Self::new(self.module, callee, Some(call.clone()));
        frame.values.extend(callee.params().iter().copied().zip(arguments.iter().copied()));

        let ops = &callee[callee.entry()].ops;
        let (&last, before) = ops.split_last().expect("the verifier asks for a terminator");
        let returns = callee.all_ops().into_iter().filter(|&op| callee[op].kind == OpKind::Return);
        if returns.eq([last]) {
            frame.ops(b, before);
            return callee[last].operands.iter().map(|value| frame.values[value]).collect();
        }
        let variables: Vec<Value> =
            callee.returns.iter().map(|ty| b.variable(ty.clone())).collect();
        let [scope] = b.nest(OpKind::Scope, &[]);
        frame.exit = Some((scope, variables.clone()));
        b.within(scope, |b| frame.ops(b, ops));
        variables.into_iter().map(|variable| b.at(&call).load(variable)).collect()
    }
}
