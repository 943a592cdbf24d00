//! Warp operations, and the reductions and scans that are built on them.

use trilby_ir::{BinaryOp, Bounds, OpKind, Scalar, Value, WarpOp};
use trilby_macros::standard;

use crate::{
    DeviceType, KernelContext,
    context::device_only,
    device,
    reflect::{Emitter, Flow, Operand, Place},
    source::Intrinsic,
    standard::emit,
    types::ty::Ty,
};

const LANES: usize = trilby_ir::WARP_SIZE as usize;
/// In a value of more scalars than this, arrays are shuffled by loops. Unrolled, each scalar would be live across the
/// shuffles of all the others, which costs the square of their number to compile.
const MAX_UNROLLED: u64 = 64;

/// A warp is 32 work-items of a group, counted x first. All its lanes must reach the same operation,
/// and the local size must be a multiple of 32 in all.
impl KernelContext {
    /// The `value` of lane `source`, or this lane's own if the warp has no such lane.
    pub fn shuffle<T: DeviceType + Copy>(&self, _value: T, _source: usize) -> T {
        device_only("shuffle")
    }

    /// One bit for each lane, set where `vote` holds.
    pub fn ballot(&self, _vote: bool) -> u32 {
        device_only("ballot")
    }
}

#[standard]
impl KernelContext {
    #[intrinsic(emit(|e, arguments| shuffle(e, &arguments[1].clone().into(), arguments[2].get())))]
    fn exchange<T>(&self, value: T, source: u32) -> T;
    #[intrinsic(ballot())]
    pub fn ballot(&self, vote: bool) -> u32;

    pub fn shuffle<T: DeviceType + Copy>(&self, value: T, source: usize) -> T {
        self.exchange(value, if source < LANES { source } else { self.lane_id() } as u32)
    }
}

#[device]
impl KernelContext {
    /// This work-item's position in its group, counting x first.
    pub(crate) fn position(&self) -> usize {
        (self.local_id().z * self.group_size().y + self.local_id().y) * self.group_size().x
            + self.local_id().x
    }

    /// This work-item's place in its warp, from 0 to 31.
    pub fn lane_id(&self) -> usize {
        self.position() % LANES
    }

    /// The `value` of the lane `distance` below this one, or its own if there is none.
    pub fn shuffle_up<T: DeviceType + Copy>(&self, value: T, distance: usize) -> T {
        self.shuffle(value, self.lane_id().wrapping_sub(distance.min(LANES)))
    }

    /// The `value` of the lane `distance` above this one, or its own if there is none.
    pub fn shuffle_down<T: DeviceType + Copy>(&self, value: T, distance: usize) -> T {
        self.shuffle(value, self.lane_id() + distance.min(LANES))
    }

    /// The `value` of lane `lane_id() ^ mask`, or this lane's own if there is none.
    pub fn shuffle_xor<T: DeviceType + Copy>(&self, value: T, mask: usize) -> T {
        self.shuffle(value, self.lane_id() ^ mask)
    }

    /// Whether `vote` holds in every lane.
    pub fn all(&self, vote: bool) -> bool {
        self.ballot(vote) == u32::MAX
    }

    /// Whether `vote` holds in some lane.
    pub fn any(&self, vote: bool) -> bool {
        self.ballot(vote) != 0
    }

    /// The values of all lanes, combined in lane order by an associative `op`. Every lane gets the
    /// same result.
    pub fn warp_reduce<T: DeviceType + Copy>(&self, mut value: T, op: impl Fn(T, T) -> T) -> T {
        for round in 0..LANES.ilog2() {
            let other = self.shuffle_xor(value, 1 << round);
            let (low, high) =
                if self.lane_id() & 1 << round == 0 { (value, other) } else { (other, value) };
            value = op(low, high);
        }
        value
    }

    /// The values of the lanes up to and including this one, combined by an associative `op`.
    pub fn warp_scan<T: DeviceType + Copy>(&self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.scan_of_first(LANES, value, &op)
    }

    /// As `warp_scan` for the first `count` lanes. The others keep their values.
    fn scan_of_first<T: DeviceType + Copy>(
        &self,
        count: usize,
        mut value: T,
        op: &impl Fn(T, T) -> T,
    ) -> T {
        for round in 0..LANES.ilog2() {
            if 1 << round >= count {
                break;
            }
            let below = self.shuffle_up(value, 1 << round);
            let lane = self.lane_id();
            if 1 << round <= lane && lane < count {
                value = op(below, value);
            }
        }
        value
    }

    /// As [`Self::warp_reduce`], over the group. `scratch` is group memory, free again on return.
    pub fn group_reduce<T: DeviceType + Copy>(
        &self,
        scratch: &mut [T; 32],
        value: T,
        op: impl Fn(T, T) -> T,
    ) -> T {
        let total = self.warp_reduce(value, &op);
        self.shuffle(self.scan_of_warps(scratch, total, &op), self.warp_count() - 1)
    }

    /// As [`Self::warp_scan`], over the group. `scratch` is group memory, free again on return.
    pub fn group_scan<T: DeviceType + Copy>(
        &self,
        scratch: &mut [T; 32],
        value: T,
        op: impl Fn(T, T) -> T,
    ) -> T {
        let (within, warp) = (self.warp_scan(value, &op), self.position() / LANES);
        let before = self.shuffle(self.scan_of_warps(scratch, within, &op), warp.wrapping_sub(1));
        if warp == 0 { within } else { op(before, within) }
    }

    /// Takes each warp's `total` from its last lane. Lane `n` gets the scan of those up to warp `n`.
    fn scan_of_warps<T: DeviceType + Copy>(
        &self,
        scratch: &mut [T; 32],
        total: T,
        op: &impl Fn(T, T) -> T,
    ) -> T {
        if self.lane_id() == LANES - 1 {
            scratch[self.position() / LANES] = total;
        }
        self.barrier();
        let own = scratch[self.lane_id().min(self.warp_count() - 1)];
        self.barrier();
        self.scan_of_first(self.warp_count(), own, op)
    }

    pub(crate) fn warp_count(&self) -> usize {
        self.group_size().x * self.group_size().y * self.group_size().z / LANES
    }
}

fn ballot() -> Intrinsic {
    emit(|e, arguments| {
        let votes = e.b.value(OpKind::Warp(WarpOp::Ballot), &[arguments[1].get()], Scalar::U32);
        Ok(e.scalar(votes))
    })
}

fn scalar_count(ty: &Ty) -> u64 {
    match ty {
        Ty::Array(element, len) => scalar_count(element).saturating_mul(*len),
        Ty::Record(_) => ty.fields().iter().map(|(_, field)| scalar_count(field)).sum(),
        _ => 1,
    }
}

/// Moves a value between lanes, 32 bits at a time.
fn shuffle(e: &mut Emitter<'_>, value: &Place, source: Value) -> Flow<Operand> {
    shuffle_part(e, value, source, scalar_count(&value.ty) > MAX_UNROLLED)
}

fn shuffle_part(e: &mut Emitter<'_>, value: &Place, source: Value, loops: bool) -> Flow<Operand> {
    let count = match value.ty {
        Ty::Scalar(scalar) => {
            let own = e.load(value);
            let bits = if scalar.is_float() {
                e.b.value(OpKind::Bitcast, &[own], scalar.unsigned())
            } else {
                e.b.cast(own, scalar.unsigned())
            };
            let mut moved = e.b.constant(scalar.unsigned(), 0);
            for shift in (0..scalar.bits().into()).step_by(32) {
                let word = e.b.binary_with(BinaryOp::Shr, bits, shift);
                let word = e.b.cast(word, Scalar::U32);
                let word = e.b.value(OpKind::Warp(WarpOp::Shuffle), &[word, source], Scalar::U32);
                let word = e.b.cast(word, scalar.unsigned());
                let word = e.b.binary_with(BinaryOp::Shl, word, shift);
                moved = e.b.binary(BinaryOp::Or, moved, word);
            }
            let result = match scalar {
                Scalar::Bool => e.b.compare_with(trilby_ir::CompareOp::Ne, moved, 0),
                _ => e.b.value(OpKind::Bitcast, &[moved], scalar),
            };
            return Ok(e.scalar(result));
        }
        Ty::Array(..) if value.ty.layout().0 == 0 => return Ok(e.read(value)),
        Ty::Array(_, len) if loops => {
            let (moved, [start, end]) = (e.allocate(&value.ty), [0, len].map(|n| e.b.u64(n)));
            let (body, index) = e.b.for_range(start, end);
            e.inside(body, |e| {
                let own = e.element(value, index, Bounds::Unchecked)?;
                let theirs = shuffle(e, &own, source)?;
                e.element(&moved, index, Bounds::Unchecked).and_then(|to| e.write(&to, theirs))
            })?;
            return Ok(e.take(&moved));
        }
        Ty::Array(_, len) => len as usize,
        Ty::Record(_) => value.ty.fields().len(),
        Ty::Atomic(_) | Ty::Ref(_) | Ty::Slice(_) => {
            return e.fail("a reference cannot go to another lane; send an index");
        }
    };
    let parts = (0..count).map(|position| {
        Ok((
            position,
            e.part(value, position).and_then(|part| shuffle_part(e, &part, source, loops))?,
        ))
    });
    let parts = parts.collect::<Flow<Vec<_>>>()?;
    e.assemble(&value.ty, parts)
}
