//! Fault lowering: turns each `check` into a branch to code that fills the fault record and returns, and each
//! message into writes to the log.
//!
//! The record starts as zeros. The first work-item to fault claims its first word with an atomic,
//! and then writes its global id and the check's details. A `poll` returns if the word is set.
//! A panic's message claims the record itself, and its details say where in the log its words are.

use trilby_ir::*;

use super::{Frame, Log, log::Writer};
use crate::{Target, gpu::guard};

/// The length of a fault record, in `u64` words: the site's number, the global id, three details and the watchdog's
/// word.
pub const RECORD_WORDS: usize = 8;

/// Past so many checks, they share all of their cold code.
const MAX_SEPARATE_SITES: usize = 64;

/// A check or a message in the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The check or the message.
    pub cause: Cause,
    /// Where it came from.
    pub location: Location,
}

/// What a [`Site`] reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A check that failed.
    Check(Check),
    /// A message.
    Message(Message),
}

/// A fault record that a work-item filled.
#[derive(Clone, Debug)]
pub struct FaultRecord {
    /// The check that failed.
    pub check: Check,
    /// Where that is.
    pub location: Location,
    /// The work-item's global id.
    pub work_item: [u64; 3],
    /// The check's details.
    pub details: [u64; Check::MAX_DETAILS],
}

impl FaultRecord {
    /// Reads `words`, after a launch of the entry that has these `sites`.
    pub fn read(words: [u64; RECORD_WORDS], sites: &[Site], log: Log<'_>) -> Option<Self> {
        let [number, x, y, z, details @ .., _] = words;
        let Site { cause, location } = &sites[number.checked_sub(1)? as usize];
        let check = match (cause, details.map(|detail| detail as usize)) {
            (Cause::Check(check), _) => check.clone(),
            (Cause::Message(message), [0, ..]) => Check::Panic(message.template.clone()),
            (Cause::Message(message), [start, count, _]) => {
                Check::Panic(message.text(&log.0[start..start + count]).into())
            }
        };
        Some(Self { check, location: location.clone(), work_item: [x, y, z], details })
    }
}

/// Gives the sites, which the code numbers from 1. `global_id` is given the lane, which a gang's `check` or `message`
/// has as one more operand.
pub(crate) fn run(
    function: &mut Function,
    frame: &Frame,
    target: &Target,
    global_id: impl Fn(&mut Builder<'_>, Value) -> [Value; 3],
) -> Vec<Site> {
    let (blocks, record) = (function.layout.clone(), frame.record);
    let takes_a_warpgroup = |kind: &OpKind| {
        matches!(
            kind,
            OpKind::Tensor(
                TensorOp::Pipe(PipeOp::ReleaseRegisters) | TensorOp::WarpgroupProduct { .. }
            )
        )
    };
    let has = |is_wanted: fn(&OpKind) -> bool| {
        function.all_ops().into_iter().any(|op| is_wanted(&function[op].kind))
    };
    let (drains, has_messages) =
        (has(takes_a_warpgroup), has(|kind| matches!(kind, OpKind::Message(_))));
    // A block that only passes the details on would be merged into the hot path before it. A GPU has no cheap way to
    // skip those moves, so there each block begins with a branch of its own.
    let checks =
        function.all_ops().into_iter().filter(|&op| matches!(function[op].kind, OpKind::Check(_)));
    let looks_at_sites = target.as_grid().is_some() && checks.count() <= MAX_SEPARATE_SITES;
    // A warpgroup must know when it has lost a warp.
    let end = |b: &mut Builder<'_>| {
        if drains {
            b.effect(PipeOp::Drain.into(), &[]);
        }
        b.ret(&[]);
    };
    let b = &mut Builder::new(function);
    let writer = Writer::new(b, frame.log);
    let [leave, report] = [(); 2].map(|()| cold_block(b));
    end(b.switch_to(leave));

    let [number, lane, details @ ..] =
        [(); 2 + Check::MAX_DETAILS].map(|()| b.function.add_param(report, Type::INDEX));
    b.switch_to(report);
    if !looks_at_sites {
        look(b, record, leave);
    }
    claim(b, record, number, leave);
    let id = global_id(b, lane);
    fill(b, record, target, id, &details);
    end(b);

    let mut sites = Vec::new();
    for block in blocks {
        b.switch_to(block);
        for op in std::mem::take(&mut b.function[block].ops) {
            let OpData { kind, operands, location, .. } = b.function[op].clone();
            b.at(&location);
            let mut number = |cause| {
                sites.push(Site { cause, location: location.clone() });
                sites.len() as u64
            };
            let lane = |b: &mut Builder<'_>, position| {
                operands.get(position).copied().unwrap_or_else(|| b.u64(0))
            };
            match kind {
                OpKind::Poll => look(b, record, leave),
                OpKind::Check(check) => {
                    let end = 1 + check.detail_count();
                    let (number, failed) = (number(Cause::Check(check)), cold_block(b));
                    b.within(failed, |b| {
                        if looks_at_sites {
                            look(b, record, leave);
                        }
                        let mut arguments = vec![b.u64(number), lane(b, end)];
                        arguments.extend(operands[1..end].iter().map(|&it| apart(b, it, target)));
                        arguments.resize(2 + Check::MAX_DETAILS, b.u64(0));
                        b.jump(report, &arguments);
                    });
                    proceed_if(b, operands[0], failed);
                }
                OpKind::Message(message) if message.stream == Stream::Panic => {
                    let number = b.u64(number(Cause::Message(message)));
                    look(b, record, leave);
                    claim(b, record, number, leave);
                    let lane = lane(b, 1);
                    let (id, start) = (global_id(b, lane), writer.begin_panic(b, operands[0]));
                    fill(b, record, target, id, &[start, operands[0]]);
                }
                OpKind::Message(message) => {
                    let lane = lane(b, 1);
                    let id = global_id(b, lane);
                    writer.begin_print(b, number(Cause::Message(message)), operands[0], id);
                }
                // Code without a message need not be given a log.
                OpKind::Emit if !has_messages => {}
                OpKind::Emit => writer.emit(b, operands[0]),
                _ => b.place(op),
            }
        }
    }
    sites
}

/// A `u64` for cold code. On NVIDIA's GPUs a move hides where it came from, so that the hot path keeps no register for
/// the high half of an extension, or for anything else that the cold code computes from it.
fn apart(b: &mut Builder<'_>, value: Value, target: &Target) -> Value {
    if target.machine != Some(Machine::Cuda) || b.function.constant(value).is_some() {
        return value;
    }
    let cast = b.function.definition(value).filter(|op| op.kind == OpKind::Cast);
    let narrow = cast
        .map(|op| op.operands[0])
        .filter(|&it| [Scalar::U32, Scalar::I32].contains(&b.function.scalar(it)));
    let source = narrow.unwrap_or(value);
    let code = format!("mov.b{} $0, $1;", b.function.scalar(source).bits());
    let hidden = b.value(OpKind::Ptx(code.into()), &[source], b.ty(source));
    b.cast(hidden, Scalar::U64)
}

/// Puts a site's `number` in the record and goes on, or goes to `leave` if another was first. A [`look`] before it keeps a
/// million faults from queueing for one atomic.
fn claim(b: &mut Builder<'_>, record: Value, number: Value, leave: Block) {
    b.function[b.block].cold = true;
    let (flag, zero) = (word(b, record, 0), b.u64(0));
    let exchange = OpKind::Atomic(AtomicOp::CompareExchange(Ordering::Relaxed), Ordering::Relaxed);
    let before = b.value(exchange, &[flag, zero, number], Type::INDEX);
    let won = b.compare(CompareOp::Eq, before, zero);
    proceed_if(b, won, leave);
}

fn fill(b: &mut Builder<'_>, record: Value, target: &Target, id: [Value; 3], details: &[Value]) {
    if target.as_grid().is_some_and(|grid| grid.runs_ahead) {
        let len = b.len(record);
        let len = apart(b, len, target);
        let (alarm, one) = (guard::alarm(b, record, len), b.u64(1));
        b.store(alarm, one);
    }
    let id = id.map(|coordinate| apart(b, coordinate, target));
    for (position, &value) in (1..).zip(id.iter().chain(details)) {
        let place = word(b, record, position);
        b.store(place, value);
    }
}

fn proceed_if(b: &mut Builder<'_>, condition: Value, otherwise: Block) {
    let next = b.function.add_block();
    b.function[next].cold = b.function[b.block].cold;
    b.branch(condition, next, otherwise);
    b.switch_to(next);
}

/// Goes to `leave` if the record has been claimed.
fn look(b: &mut Builder<'_>, record: Value, leave: Block) {
    let flag = word(b, record, 0);
    let number = b.value(OpKind::Atomic(AtomicOp::Load, Ordering::Relaxed), &[flag], Type::INDEX);
    let is_clear = b.compare_with(CompareOp::Eq, number, 0);
    proceed_if(b, is_clear, leave);
}

pub(crate) fn word(b: &mut Builder<'_>, words: Value, position: u64) -> Value {
    let position = b.u64(position);
    b.index(words, position, Bounds::Unchecked)
}

pub(crate) fn cold_block(b: &mut Builder<'_>) -> Block {
    let block = b.function.add_block();
    b.function[block].cold = true;
    block
}
