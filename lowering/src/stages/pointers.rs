//! Pointer lowering, with address-space inference: turns references into pointers with an address space, and slices
//! into a pointer and a length. Needs SSA whose checks are explicit. A reference is stored in memory as a generic
//! pointer. What is mapped already stays as it is.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::analysis::origins::Origins;

pub(crate) fn run(source: &Function) -> Function {
    let mut function = source.empty_copy();
    function.returns = source.returns.iter().flat_map(|ty| parts(ty, Space::Generic)).collect();
    let (values, blocks, alignments) = Default::default();
    let (b, origins) = (Builder::new(&mut function), Origins::new(source));
    let mut mapper = Mapper { source, b, origins, values, blocks, alignments };
    let flow = ControlFlow::new(source);
    flow.order().iter().for_each(|&block| mapper.declare(block));
    for &block in flow.order() {
        mapper.b.switch_to(mapper.blocks[&block]);
        source[block].ops.iter().for_each(|&op| mapper.op(&source[op]));
    }
    function
}

/// The types that stand for `ty`.
fn parts(ty: &Type, space: Space) -> Vec<Type> {
    match ty {
        Type::Ref(_) => vec![Type::Ptr(space)],
        Type::Slice(_) => vec![Type::Ptr(space), Type::INDEX],
        other => vec![other.clone()],
    }
}

struct Mapper<'f> {
    source: &'f Function,
    b: Builder<'f>,
    origins: Origins,
    values: FxHashMap<Value, Vec<Value>>,
    blocks: FxHashMap<Block, Block>,
    /// For the references that are known to be better aligned than their type.
    alignments: FxHashMap<Value, u64>,
}

impl Mapper<'_> {
    fn declare(&mut self, block: Block) {
        let is_entry = block == self.source.entry();
        let copy = if is_entry { self.b.block } else { self.b.function.add_block() };
        self.b.function[copy].cold = self.source[block].cold;
        self.blocks.insert(block, copy);
        for &param in &self.source[block].params {
            let types = self.types(param).into_iter();
            let copies = types.map(|ty| self.b.function.add_param(copy, ty)).collect();
            self.define(param, copies);
        }
    }

    fn op(&mut self, op: &OpData) {
        self.b.at(&op.location);
        let source = self.source;
        let operands: Vec<Value> =
            op.operands.iter().flat_map(|v| &self.values[v]).copied().collect();
        let types: Vec<Type> = op.results.iter().flat_map(|&result| self.types(result)).collect();
        let base = || source.ty(op.operands[0]);
        let element_size = || base().element().expect("the verifier asks for elements").size();
        let results = match &op.kind {
            OpKind::Undefined => types.into_iter().map(|ty| self.undefined(ty)).collect(),
            OpKind::Select => {
                let [a, b] = [1, 2].map(|arm| self.converted(op.operands[arm], op.results[0]));
                a.into_iter().zip(b).map(|(a, b)| self.b.select(operands[0], a, b)).collect()
            }
            OpKind::Field(position) => {
                let field = base().referenced_field(*position).expect("the verifier checks fields");
                self.note_alignment(op, field.offset);
                vec![self.offset_by(operands[0], field.offset)]
            }
            OpKind::Index(_) => {
                let known = source.constant(op.operands[1]).map_or(1, |index| index as u64);
                self.note_alignment(op, known.wrapping_mul(element_size()));
                vec![self.element(operands[0], self.values[&op.operands[1]][0], element_size())]
            }
            OpKind::Subslice(_) => {
                let len = self.b.binary(BinaryOp::Sub, operands[3], operands[2]);
                vec![self.element(operands[0], operands[2], element_size()), len]
            }
            OpKind::AsSlice => {
                let (_, len) = base().referenced_array().expect("the verifier asks for an array");
                vec![operands[0], self.b.u64(len)]
            }
            OpKind::Regroup => {
                let way = Regrouping::of(base(), source.ty(op.results[0]))
                    .expect("the verifier checks the way");
                vec![operands[0], self.b.regrouped_len(way, |_| operands[1])]
            }
            OpKind::Len => vec![operands[1]],
            OpKind::Address => vec![self.b.value(OpKind::Address, &operands[..1], Type::INDEX)],
            OpKind::SharedSlice if !operands.is_empty() => {
                let start = self.b.value(OpKind::SharedSlice, &[], Type::Ptr(Space::Group));
                vec![self.element(start, operands[0], 1), operands[1]]
            }
            OpKind::Load => {
                let kind = OpKind::Read(self.alignment(op.operands[0]));
                let read = |(ty, offset)| {
                    let address = self.offset_by(operands[0], offset);
                    self.b.value(kind.clone(), &[address], ty)
                };
                types.into_iter().zip([0, 8]).map(read).collect()
            }
            OpKind::Store => {
                let kind = OpKind::Write(self.alignment(op.operands[0]));
                for (part, offset) in
                    self.in_space(op.operands[1], Space::Generic).into_iter().zip([0, 8])
                {
                    let address = self.offset_by(operands[0], offset);
                    self.b.effect(kind.clone(), &[address, part]);
                }
                return;
            }
            OpKind::Return => {
                let results = op.operands.iter().flat_map(|&v| self.in_space(v, Space::Generic));
                let results: Vec<Value> = results.collect();
                return self.b.ret(&results);
            }
            kind => {
                let targets = op.targets.iter().map(|target| self.target(target)).collect();
                let copy = self.b.push(kind.clone(), &operands, &types);
                copy.targets = targets;
                let copies = copy.results.to_vec();
                // Only a tensor op has several results, and they are scalars.
                if op.results.len() > 1 {
                    return op
                        .results
                        .iter()
                        .zip(copies)
                        .for_each(|(&result, copy)| self.define(result, vec![copy]));
                }
                copies
            }
        };
        if let Some(&result) = op.results.first() {
            self.define(result, results);
        }
    }

    fn target(&mut self, target: &Edge) -> Edge {
        let pairs = target.arguments.iter().zip(&self.source[target.block].params);
        let arguments = pairs.flat_map(|(&value, &param)| self.converted(value, param)).collect();
        Edge { block: self.blocks[&target.block], arguments }
    }

    fn types(&self, value: Value) -> Vec<Type> {
        parts(self.source.ty(value), self.origins.space(value))
    }

    fn define(&mut self, original: Value, parts: Vec<Value>) {
        if let Some(name) = self.source.name_of(original) {
            for (&part, suffix) in parts.iter().zip(["", "_len"]) {
                self.b.function.suggest_name(part, Some(format!("{name}{suffix}").as_str().into()));
            }
        }
        self.values.insert(original, parts);
    }

    /// The parts of `value`, fit to flow into `destination`.
    fn converted(&mut self, value: Value, destination: Value) -> Vec<Value> {
        self.in_space(value, self.origins.space(destination))
    }

    fn in_space(&mut self, value: Value, space: Space) -> Vec<Value> {
        let mut parts = self.values[&value].clone();
        match *self.b.function.ty(parts[0]) {
            _ if matches!(self.source.ty(value), Type::Ptr(_)) => {}
            Type::Ptr(actual) if actual == space => {}
            // Only an undefined reference has no origin to give its destination.
            Type::Ptr(Space::Generic) => parts[0] = self.undefined(Type::Ptr(space)),
            Type::Ptr(_) => {
                parts[0] = self.b.value(OpKind::ToGeneric, &parts[..1], Type::Ptr(space))
            }
            _ => {}
        }
        parts
    }

    fn undefined(&mut self, ty: Type) -> Value {
        self.b.value(OpKind::Undefined, &[], ty)
    }

    fn element(&mut self, pointer: Value, index: Value, size: u64) -> Value {
        let bytes = self.b.binary_with(BinaryOp::Mul, index, size.into());
        self.b.offset(pointer, bytes)
    }

    fn offset_by(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.b.u64(bytes);
        self.b.offset(pointer, bytes)
    }

    /// Records that `projection` moves its operand by a multiple of `step` bytes.
    fn note_alignment(&mut self, projection: &OpData, step: u64) {
        let alignment = 1 << (self.alignment(projection.operands[0]) | step).trailing_zeros();
        self.alignments.insert(projection.results[0], alignment);
    }

    fn alignment(&self, reference: Value) -> u64 {
        match self.source.ty(reference) {
            // A stored slice is two words, and the second is no better aligned than a word.
            Type::Ref(data) if matches!(**data, Type::Slice(_)) => data.align(),
            Type::Ref(data) | Type::Slice(data) => {
                data.align().max(self.alignments.get(&reference).copied().unwrap_or(1))
            }
            other => unreachable!("the verifier rejects a `{other}` as an address"),
        }
    }
}
