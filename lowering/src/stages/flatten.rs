//! Control-flow lowering: turns nested bodies into basic blocks and branches. Needs an op tree without calls.
//! A `for` tests its bound before the first round and at the end of each, so a round has one branch (loop rotation).

use rustc_hash::FxHashMap;
use trilby_ir::*;

pub(crate) fn run(function: &mut Function) {
    let entry = function.entry();
    let (labels, counters) = Default::default();
    let mut flattener = Flattener { b: Builder::new(function), labels, counters };
    flattener.body(entry, None);
    let counters = flattener.counters;
    function.replace_uses(&counters);
    function.layout = ControlFlow::new(function).order().to_vec();
}

/// Where `break` and `continue` go.
#[derive(Clone, Copy)]
struct Exits {
    after: Block,
    next_round: Block,
}

struct Flattener<'f> {
    b: Builder<'f>,
    labels: FxHashMap<Block, Exits>,
    /// The parameter of each `for`, with the load that stands for it.
    counters: FxHashMap<Value, Value>,
}

impl Flattener<'_> {
    /// Moves the ops of `body` to the current block and on, and then goes to `next`.
    fn body(&mut self, body: Block, next: Option<Block>) {
        for op in std::mem::take(&mut self.b.function[body].ops) {
            self.op(op);
        }
        if self.b.function.terminator(self.b.block).is_none() {
            self.b.jump(next.expect("the verifier asks for a terminator"), &[]);
        }
    }

    fn op(&mut self, op: Op) {
        let data = self.b.function[op].clone();
        self.b.at(&data.location);
        match data.kind {
            OpKind::Break(label) => self.b.jump(self.labels[&label].after, &[]),
            OpKind::Continue(label) => self.b.jump(self.labels[&label].next_round, &[]),
            OpKind::If => {
                let [then, otherwise, after] = self.blocks();
                self.b.branch(data.operands[0], then, otherwise);
                for (block, &body) in [then, otherwise].into_iter().zip(&data.bodies) {
                    self.b.switch_to(block).at(&data.location);
                    self.body(body, Some(after));
                }
                self.b.switch_to(after);
            }
            OpKind::Scope => {
                let [after] = self.blocks();
                self.labelled(data.bodies[0], Exits { after, next_round: after });
            }
            OpKind::Loop => {
                let [head, after] = self.blocks();
                self.b.jump(head, &[]);
                self.b.switch_to(head);
                self.labelled(data.bodies[0], Exits { after, next_round: head });
            }
            OpKind::For => self.counted(&data),
            // An op tree may declare group memory after a branch or a loop, which has ended the entry block here.
            OpKind::Shared(_) if self.b.block != self.b.function.entry() => {
                let entry = self.b.function.entry();
                self.b.function[entry].ops.insert(0, op);
            }
            _ => self.b.place(op),
        }
    }

    fn counted(&mut self, op: &OpData) {
        let [head, latch, after] = self.blocks();
        let b = &mut self.b;
        let (start, end, param) =
            (op.operands[0], op.operands[1], b.function[op.bodies[0]].params[0]);
        let counter = b.variable(b.ty(start));
        b.function.suggest_name(counter, b.function.name_of(param).cloned());
        let enter = |b: &mut Builder<'_>, index| {
            b.store(counter, index);
            let more = b.compare(CompareOp::Lt, index, end);
            b.branch(more, head, after);
        };
        enter(b, start);
        let index = b.switch_to(head).load(counter);
        self.counters.insert(param, index);
        b.within(latch, |b| {
            let next = b.binary_with(BinaryOp::Add, index, 1);
            enter(b, next);
        });
        self.labelled(op.bodies[0], Exits { after, next_round: latch });
    }

    fn labelled(&mut self, body: Block, exits: Exits) {
        self.labels.insert(body, exits);
        self.body(body, Some(exits.next_round));
        self.b.switch_to(exits.after);
    }

    fn blocks<const N: usize>(&mut self) -> [Block; N] {
        [(); N].map(|()| self.b.function.add_block())
    }
}
