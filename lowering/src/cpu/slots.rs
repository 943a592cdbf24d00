//! Spill slots, with coalescing: keeps values in group memory while their work-item is stopped, with as few stores as
//! it can.
//!
//! Each work-item has a record of slots. A block's parameter shares a slot with its arguments, so a
//! value that only passes from one stop to the next stays where it is.

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use crate::analysis::loops;

/// What each slot holds, by its number.
type Contents = BTreeMap<u32, Value>;

pub(crate) struct Slots {
    numbers: FxHashMap<Value, u32>,
    records: Value,
    item: Value,
}

impl Slots {
    /// `kept` has the values to keep at each stop, for each of `size` work-items.
    pub fn new(b: &mut Builder<'_>, kept: &[Vec<Value>], item: Value, size: u64) -> Self {
        let mut stops = BTreeMap::<Value, FxHashSet<usize>>::new();
        for (stop, values) in kept.iter().enumerate() {
            values.iter().for_each(|&value| _ = stops.entry(value).or_default().insert(stop));
        }
        let (function, values) = (&*b.function, Vec::from_iter(stops.keys().copied()));
        let mut classes = UnionFind::new(function.value_count());
        for edge in function.layout.iter().flat_map(|&block| function.targets(block)) {
            for pair in function[edge.block].params.iter().zip(&edge.arguments) {
                let [x, y] =
                    [pair.0, pair.1].map(|value| Value::from_u32(classes.find(value.as_u32())));
                if let (Some(first), Some(second)) = (stops.get(&x), stops.get(&y))
                    && first.is_disjoint(second)
                {
                    let both = first | second;
                    classes.union(x.as_u32(), y.as_u32());
                    stops.insert(Value::from_u32(classes.find(x.as_u32())), both);
                }
            }
        }
        let class = |value: Value| Value::from_u32(classes.find(value.as_u32()));
        let mut leaders: Vec<Value> =
            values.iter().copied().filter(|&value| class(value) == value).collect();
        crate::sorting::by_number(&mut leaders, |value| -i128::from(function.ty(value).align()));
        let positions: FxHashMap<Value, u32> = leaders.iter().copied().zip(0..).collect();
        let numbers = values.iter().map(|&value| (value, positions[&class(value)])).collect();
        let field = |(number, &value): (usize, &Value)| {
            (Name::from(&*format!("slot_{number}")), function.ty(value).clone())
        };
        let record =
            StructType::in_order("Stopped".into(), leaders.iter().enumerate().map(field), 1);
        Self { numbers, records: b.shared(Type::array(record, size)), item }
    }

    pub fn has(&self, value: Value) -> bool {
        self.numbers.contains_key(&value)
    }

    /// The current work-item's slot for `value`.
    pub fn place(&self, b: &mut Builder<'_>, value: Value) -> Value {
        let position = b.load(self.item);
        let record = b.index(self.records, position, Bounds::Unchecked);
        b.field(record, self.numbers[&value])
    }

    /// Adds the stores. `stops` has the values to keep after each block that ends at a stop, and
    /// `live` the blocks on whose entry each value is live.
    ///
    /// On the way into a loop that stops, all is stored that the loop keeps. Its rounds then store
    /// only what they change.
    pub fn store(
        &self,
        function: &mut Function,
        stops: &FxHashMap<Block, &[Value]>,
        live: &BTreeMap<Value, FxHashSet<Block>>,
    ) {
        let flow = ControlFlow::new(function);
        let (mut expected, mut plain_latches) =
            (FxHashMap::<Block, Contents>::default(), FxHashSet::default());
        for found in loops::find(function, &flow) {
            if !found.blocks.iter().any(|block| stops.contains_key(block)) {
                plain_latches.extend(found.latches.iter().map(|&latch| (latch, found.header)));
                continue;
            }
            let inherited = live
                .iter()
                .filter(|(_, blocks)| blocks.contains(&found.header))
                .map(|(value, _)| value);
            let wanted: FxHashSet<&Value> = found
                .blocks
                .iter()
                .filter_map(|block| stops.get(block))
                .copied()
                .flatten()
                .collect();
            let values = inherited
                .chain(&function[found.header].params)
                .filter(|value| wanted.contains(value));
            expected
                .insert(found.header, values.map(|value| (self.numbers[value], *value)).collect());
        }
        let mut after = FxHashMap::<Block, Contents>::default();
        let b = &mut Builder::new(function);
        for &block in flow.order() {
            let mut contents = expected.get(&block).cloned().unwrap_or_else(|| {
                let sources = flow
                    .predecessors(block)
                    .filter(|&from| !plain_latches.contains(&(from, block)));
                let common = sources
                    .map(|from| after.get(&from).cloned().unwrap_or_default())
                    .reduce(|mut all, own| {
                        all.retain(|number, value| own.get(number) == Some(value));
                        all
                    });
                common.unwrap_or_default()
            });
            // The block that all stops lead to is still to be built.
            let Some(last) = b.function[block].ops.pop() else { continue };
            b.switch_to(block).location = b.function[last].location.clone();
            if let Some(&kept) = stops.get(&block) {
                kept.iter().for_each(|&value| self.fill(b, &mut contents, value, value));
                // What the other slots hold is dead from here on.
                contents = kept.iter().map(|&value| (self.numbers[&value], value)).collect();
            }
            b.place(last);
            for side in 0..b.function[last].targets.len() {
                let edge = b.function[last].targets[side].clone();
                let Some(wanted) = expected.get(&edge.block) else { continue };
                let (between, mut contents) = (b.function.add_block(), contents.clone());
                b.function[last].targets[side] = between.into();
                b.switch_to(between);
                for &value in wanted.values() {
                    let position =
                        b.function[edge.block].params.iter().position(|&param| param == value);
                    self.fill(
                        b,
                        &mut contents,
                        value,
                        position.map_or(value, |at| edge.arguments[at]),
                    );
                }
                b.jump(edge.block, &edge.arguments);
            }
            after.insert(block, contents);
        }
    }

    /// Puts `value` in the slot of `owner`, unless it is there.
    fn fill(&self, b: &mut Builder<'_>, contents: &mut Contents, owner: Value, value: Value) {
        if contents.insert(self.numbers[&owner], value) != Some(value) {
            let place = self.place(b, owner);
            b.store(place, value);
        }
    }
}
