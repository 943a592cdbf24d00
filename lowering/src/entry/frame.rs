//! What the entries of all targets begin with: the parameters that a launch adds.

use cranelift_entity::EntitySet;
use trilby_ir::*;

use crate::{Param, rewrite};

/// The start of an entry that is being built.
pub(crate) struct Frame {
    pub record: Value,
    pub log: Value,
    pub global_size: [Value; 3],
    pub first: [Value; 3],
    /// The kernel's first block. The entry block has only declarations, and no terminator yet.
    pub start: Block,
    /// What stands after the kernel's own parameters, once pointers are mapped.
    pub params: Vec<Param>,
}

impl Frame {
    pub fn open(function: &mut Function) -> Self {
        let (start, mut params) = (rewrite::detach_declarations(function), Vec::new());
        let mut add = |name: &str, ty, meaning: &[Param]| {
            params.extend(meaning);
            named_param(function, name, ty)
        };
        let words = Type::slice(Type::INDEX);
        let record =
            add("fault_record", words.clone(), &[Param::FaultRecord, Param::FaultRecordLength]);
        let log = add("log", words, &[Param::Log, Param::LogLength]);
        let mut along_each = |name: &str, meaning: fn(usize) -> Param| {
            [0, 1, 2].map(|axis| {
                add(&format!("{name}_{}", Axis::ALL[axis]), Type::INDEX, &[meaning(axis)])
            })
        };
        let global_size = along_each("size", Param::GlobalSize);
        let first = along_each("first", Param::First);
        Self { record, log, global_size, first, start, params }
    }

    /// Gives the entry one more `u64` parameter.
    pub fn add_word(&mut self, function: &mut Function, name: &str, meaning: Param) -> Value {
        self.params.push(meaning);
        named_param(function, name, Type::INDEX)
    }

    /// Takes the words that `mapped` does not use out of its parameters, since a driver copies each at every launch.
    pub fn drop_unused(&mut self, mapped: &mut Function) {
        let mut used = EntitySet::new();
        used.extend(mapped.all_ops().into_iter().flat_map(|op| mapped[op].uses()));
        let (entry, own) = (mapped.entry(), mapped.params().len() - self.params.len());
        let added =
            mapped[entry].params.split_off(own).into_iter().zip(std::mem::take(&mut self.params));
        for (value, param) in added
            .filter(|&(value, param)| used.contains(value) || matches!(param, Param::TensorMap(_)))
        {
            mapped[entry].params.push(value);
            self.params.push(param);
        }
    }
}

fn named_param(function: &mut Function, name: &str, ty: Type) -> Value {
    let value = function.add_param(function.entry(), ty);
    function.suggest_name(value, Some(Name::from(name)));
    value
}

/// One coordinate of the work-item that is at position `item` in its group, counting x first.
pub(crate) fn local_id(b: &mut Builder<'_>, item: Value, local: [u64; 3], axis: usize) -> Value {
    if local[axis] == 1 {
        return b.u64(0);
    }
    let stride: u64 = local[..axis].iter().product();
    let rows = b.binary_with(BinaryOp::DivUnchecked, item, stride.into());
    if local[axis + 1..].iter().all(|&size| size == 1) {
        return rows;
    }
    b.binary_with(BinaryOp::RemUnchecked, rows, local[axis].into())
}
