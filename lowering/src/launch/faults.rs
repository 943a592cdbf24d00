//! Turns each `check` into a branch to code that fills the fault record and returns.
//!
//! The record starts as zeros. The first work-item to fault claims its first word with an atomic,
//! and then writes its global id and the check's details. A `poll` returns if the word is set.

use trilby_ir::*;

/// The length of a fault record, in `u64` words.
pub const RECORD_WORDS: usize = 8;

/// A check in the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// What it checks.
    pub check: Check,
    /// Where it came from.
    pub location: Location,
}

/// A fault record that a work-item filled.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The check that failed.
    pub site: &'a Site,
    /// The work-item's global id.
    pub work_item: [u64; 3],
    /// The check's details.
    pub details: [u64; Check::MAX_DETAILS],
}

impl<'a> Record<'a> {
    /// Reads `words`, after a launch of the entry that has these `sites`.
    pub fn read(words: [u64; RECORD_WORDS], sites: &'a [Site]) -> Option<Self> {
        let [number, x, y, z, details @ .., _] = words;
        let site = &sites[number.checked_sub(1)? as usize];
        Some(Self { site, work_item: [x, y, z], details })
    }
}

pub(super) fn run(
    function: &mut Function,
    record: Value,
    global_id: impl FnOnce(&mut Builder<'_>) -> [Value; 3],
) -> Vec<Site> {
    let blocks = function.layout.clone();
    let b = &mut Builder::new(function);
    let leave = cold_block(b);
    b.within(leave, |b| b.ret(&[]));
    let report = report_block(b, record, leave, global_id);

    let mut sites = Vec::new();
    for block in blocks {
        b.switch_to(block);
        for op in std::mem::take(&mut b.function[block].ops) {
            let OpData { kind, operands, location, .. } = b.function[op].clone();
            b.at(&location);
            let (proceed, otherwise) = match kind {
                OpKind::Poll => (is_clear(b, record), leave),
                OpKind::Check(check) => {
                    sites.push(Site { check, location });
                    let failed = cold_block(b);
                    b.within(failed, |b| {
                        let mut arguments = vec![b.u64(sites.len() as u64)];
                        arguments.extend(&operands[1..]);
                        arguments.resize(1 + Check::MAX_DETAILS, b.u64(0));
                        b.jump(report, &arguments);
                    });
                    (operands[0], failed)
                }
                _ => {
                    b.place(op);
                    continue;
                }
            };
            let next = b.function.add_block();
            b.function[next].cold = b.function[block].cold;
            b.branch(proceed, next, otherwise);
            b.switch_to(next);
        }
    }
    sites
}

/// A block that takes a site's number and details, and writes the record if it is the first.
fn report_block(
    b: &mut Builder<'_>,
    record: Value,
    leave: Block,
    global_id: impl FnOnce(&mut Builder<'_>) -> [Value; 3],
) -> Block {
    let [report, claim, write] = [(); 3].map(|()| cold_block(b));
    let [number, details @ ..] =
        [(); 1 + Check::MAX_DETAILS].map(|()| b.function.add_param(report, Type::INDEX));
    // Looking first keeps a million faults from queueing for one atomic.
    let clear = is_clear(b.switch_to(report), record);
    b.branch(clear, claim, leave);

    let (flag, zero) = (word(b.switch_to(claim), record, 0), b.u64(0));
    let exchange = OpKind::Atomic(AtomicOp::CompareExchange, Ordering::Relaxed);
    let before = b.value(exchange, &[flag, zero, number], Type::INDEX);
    let won = b.compare(CompareOp::Eq, before, zero);
    b.branch(won, write, leave);

    for (position, value) in (1..).zip(global_id(b.switch_to(write)).into_iter().chain(details)) {
        let place = word(b, record, position);
        b.store(place, value);
    }
    b.ret(&[]);
    report
}

fn is_clear(b: &mut Builder<'_>, record: Value) -> Value {
    let flag = word(b, record, 0);
    let number = b.value(OpKind::Atomic(AtomicOp::Load, Ordering::Relaxed), &[flag], Type::INDEX);
    b.compare_with(CompareOp::Eq, number, 0)
}

fn word(b: &mut Builder<'_>, record: Value, position: u64) -> Value {
    let position = b.u64(position);
    b.index(record, position, Bounds::Unchecked)
}

pub(super) fn cold_block(b: &mut Builder<'_>) -> Block {
    let block = b.function.add_block();
    b.function[block].cold = true;
    block
}
