//! Software prefetching: asks for the part of a large buffer that a later gang will use. The processor's own prefetcher
//! loses track when each gang jumps between rows, or through a grid-stride loop.

use rustc_hash::FxHashSet;
use trilby_ir::*;

use super::{LaneMap, bundles};
use crate::{
    Variant,
    analysis::loops,
    rewrite::{self, Outcome},
};

const CACHE_LINE: i64 = 64;
/// How many bytes ahead to look where gangs follow each other closely.
const AHEAD: i64 = 2048;

pub(super) fn run(function: &mut Function, variant: &Variant, lane_map: &LaneMap) {
    let large = variant.buffers(function).into_iter().filter(|buffer| buffer.is_large);
    let large = Vec::from_iter(large.map(|buffer| buffer.pointer));
    if large.is_empty() {
        return;
    }
    let all = loops::find(function, &ControlFlow::new(function));
    let stops =
        |block: &Block| function[*block].ops.iter().any(|&op| function[op].kind == OpKind::Barrier);
    // A gang goes through loops without barriers on its own, so a gang or two is far enough ahead.
    let alone = all.into_iter().filter(|found| !found.blocks.iter().any(stops));
    let repeated: FxHashSet<Block> = alone.flat_map(|found| found.blocks).collect();
    let mut bundles: rustc_hash::FxHashMap<_, _> =
        function.layout.iter().flat_map(|&block| bundles::find(function, block)).collect();
    let mut asked = FxHashSet::default();
    rewrite::each_op(function, |b, op| {
        if let Some(Some(bundle)) = bundles.remove(&op)
            && large.contains(&bundle.place.root)
            && let Some(span) = bundle.dense_bytes()
            && asked.insert((b.block, bundle.place.root, bundle.place.terms))
        {
            let ahead = match lane_map.group {
                // Where the next tile goes is not known. Stores would miss the cache one at a time, but prefetches of
                // their lines overlap.
                Some((_, [_, (2..), _])) if !bundle.stored.is_empty() => 0,
                _ if repeated.contains(&b.block) => span.max(AHEAD / 2),
                Some((_, [row, ..])) => span * row.div_ceil(lane_map.width.into()) as i64,
                None => AHEAD,
            };
            for line in (0..span).step_by(CACHE_LINE as usize) {
                let bytes = b.u64((ahead + line) as u64);
                let place = b.offset(bundle.base, bytes);
                b.effect(OpKind::Prefetch, &[place]);
            }
        }
        Outcome::Keep
    });
}
