//! Keeps a warpgroup from multiplying or passing registers once one of its lanes has left because of a fault.
//! That is undefined, and a product can end the context.
//!
//! Each warp has a byte of group memory that counts its lost lanes, and each warpgroup a barrier of its own,
//! which it passes before such an op. A warp's last lane arrives there as it leaves, so the others never
//! wait in vain, and all of them then find the same counts.

use trilby_ir::{WARP_SIZE, WARPGROUP_SIZE};

/// Sets `meeting` to the warpgroup's barrier, and `counts` to where its counts are.
const LOCATE: &str = ".reg .b32 meeting, counts, x, y; .reg .pred holds;
    shr.u32 meeting, trilby_warp, 2; mov.u32 counts, trilby_lost_lanes; mad.lo.u32 counts, meeting, 4, counts;
    add.u32 meeting, meeting, 1;";

/// What the kernel starts with. The shuffle keeps the assembler from working out the warp's number anew before each op.
pub(crate) fn begin() -> String {
    format!(
        ".shared .align 4 .b8 trilby_lost_lanes[32]; .reg .b32 trilby_warp;
        {{ .reg .b32 item, x, y; mov.u32 item, %tid.z; mov.u32 x, %ntid.y; mov.u32 y, %tid.y; mad.lo.u32 item, item, x, y;
        mov.u32 x, %ntid.x; mov.u32 y, %tid.x; mad.lo.u32 item, item, x, y; shr.u32 item, item, 5;
        shfl.sync.idx.b32 trilby_warp, item, 0, 31, -1; }}
        {{ {LOCATE} st.shared.u32 [counts], 0; barrier.sync 0; }}"
    )
}

/// What comes before an op that takes the whole warpgroup.
pub(crate) fn muster() -> String {
    format!(
        "{{ {LOCATE} barrier.sync.aligned meeting, {WARPGROUP_SIZE};
        ld.volatile.shared.u32 x, [counts]; setp.ne.u32 holds, x, 0; @holds exit; }}"
    )
}

/// The last thing that a lane does when it leaves because of a fault.
pub(crate) fn leave() -> String {
    format!(
        "{{ {LOCATE} .reg .b32 warp; and.b32 warp, trilby_warp, 3; shl.b32 warp, warp, 3; shl.b32 y, 1, warp;
        atom.shared.add.u32 x, [counts], y; bfe.u32 x, x, warp, 8; setp.eq.u32 holds, x, {};
        @!holds exit; barrier.arrive meeting, {WARPGROUP_SIZE}; }}",
        WARP_SIZE - 1
    )
}
