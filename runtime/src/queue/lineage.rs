//! Which faults would reach which bytes, among the dispatches of a stream whose outcome is not known yet.
//! It foresees what `Footprint::follow` will do when the stream is settled, so that a kernel that could loop for ever
//! on poisoned inputs can be told which fault records to look at.

use std::ops::Range;

use crate::Footprint;
use rangemap::RangeMap;
use rustc_hash::FxHashMap;
use trilby_lowering::entry::Upstream;

#[derive(Default)]
pub(crate) struct Lineage {
    /// For each buffer, the dispatches whose faults would poison each range of its bytes.
    poisoners: FxHashMap<usize, RangeMap<usize, Upstream>>,
    /// How many dispatches it has followed, and how many of those have a fault record.
    pub dispatches: usize,
    records: usize,
}

impl Lineage {
    /// Follows the stream's next dispatch, and gives the faults that would poison it. There is no answer for a
    /// fused kernel whose members differ in that.
    pub fn follow(&mut self, footprint: &Footprint, may_fault: bool) -> Option<Upstream> {
        let (mut common, mut agree) = (None, true);
        for parts in footprint.members() {
            let mut upstream = Upstream::default();
            for (buffer, bytes, _) in
                parts.clone().filter(|(_, bytes, it)| it.reads && !bytes.is_empty())
            {
                let found =
                    self.poisoners.get(&buffer).into_iter().flat_map(|map| map.overlapping(bytes));
                upstream = found.fold(upstream, |all, (_, more)| all.and(*more));
            }
            agree &= *common.get_or_insert(upstream) == upstream;
            for (buffer, bytes, _) in parts.filter(|(.., access)| access.writes) {
                self.add(buffer, bytes, upstream);
            }
        }
        if may_fault {
            for (buffer, bytes, _) in
                footprint.members().flatten().filter(|(.., access)| access.writes)
            {
                self.add(buffer, bytes, Upstream::of(self.records));
            }
            self.records += 1;
        }
        self.dispatches += 1;
        agree.then(|| common.unwrap_or_default())
    }

    /// A kernel need not write all that it may, so the bytes keep the poisoners that they had.
    fn add(&mut self, buffer: usize, bytes: &Range<usize>, upstream: Upstream) {
        if bytes.is_empty() || upstream == Upstream::default() {
            return;
        }
        let (map, mut start) = (self.poisoners.entry(buffer).or_default(), bytes.start);
        while start < bytes.end {
            let (end, before) = match map.overlapping(start..bytes.end).next() {
                Some((part, before)) if part.start <= start => (part.end.min(bytes.end), *before),
                next => (next.map_or(bytes.end, |(part, _)| part.start), Upstream::default()),
            };
            if before.and(upstream) != before {
                map.insert(start..end, before.and(upstream));
            }
            start = end;
        }
    }

    pub fn clear(&mut self) {
        self.poisoners.clear();
        (self.dispatches, self.records) = (0, 0);
    }
}
