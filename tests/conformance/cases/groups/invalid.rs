//! Bits in group memory that are no value of their type defeat no check.

use trilby::{Error, Result, prelude::*};

use crate::harness::{in_groups, in_narrow_lanes};

crate::harness::internal!("groups_invalid.rs");

#[derive(Clone, Copy, Debug, DeviceType)]
enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy, Debug, DeviceType)]
struct Cell {
    flags: [bool; 2],
    side: Side,
    letter: char,
    slot: Option<Side>,
}

#[kernel]
fn litter(kc: &KernelContext, #[shared] bytes: &mut [u8], byte: u8, out: &mut [u32]) {
    let own = kc.local_id().x;
    bytes.chunks_mut(32).for_each(|chunk| chunk[own] = byte);
    kc.barrier();
    out[own] = bytes[bytes.len() - 1 - own].into();
}

/// Calls `dispatch` with two elements of a longer buffer, after a kernel that has left bytes in group
/// memory. It may fault, but must leave the rest of that buffer alone.
fn stays_in_bounds(dispatch: impl Fn(&Accelerator, &mut BufferSlice<u32>) -> Result<()>) {
    let test = |a: &Accelerator| {
        for byte in [2, 200] {
            let mut all = a.zeros(1024)?;
            a.dispatch_kernel(NDRange::groups(1, 32), litter::with(2048, byte, &mut a.zeros(32)?))?;
            match dispatch(a, all.slice_mut(512..514)).and_then(|()| a.synchronize()) {
                Ok(()) | Err(Error::Fault(_)) => {}
                Err(other) => return Err(other),
            }
            assert_eq!(all.slice(..512).to_vec()?, [0; 512]);
            assert_eq!(all.slice(514..).to_vec()?, [0; 510]);
        }
        Ok(())
    };
    in_groups(test);
    in_narrow_lanes(test);
}

/// Declares a test of a kernel whose 32 `cells` are unwritten, and whose `out` has two elements.
macro_rules! on_unwritten {
    ($(fn $name:ident($kc:ident, $cells:ident, $out:ident) $body:block)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn case($kc: &KernelContext, #[shared] $cells: &mut [Cell], $out: &mut [u32]) $body
            stays_in_bounds(|a, out| a.dispatch_kernel(NDRange::groups(1, 32), case::with(32, out)));
        }
    )*};
}

on_unwritten! {
    fn a_bool_is_0_or_1(kc, cells, out) {
        let own = kc.local_id().x;
        let (copy, mut kept) = (cells[own], [false; 100]);
        kept[own] = copy.flags[1];
        out[cells[0].flags[0] as usize] = 1;
        out[cells[own].flags[own % 2] as usize] = 2;
        out[!kept[kc.global_id().x] as usize] = 3;
        out[(copy.flags[0] ^ kept[0]) as usize] = 4;
    }

    fn a_cast_gives_a_discriminant(kc, cells, out) {
        let side = cells[kc.local_id().x].side;
        // SAFETY: `out` has an element for each variant.
        unsafe { *out.get_unchecked_mut(side as usize) = 1 };
    }

    fn a_last_arm_stays_in_its_slice(kc, cells, out) {
        match (cells[kc.local_id().x].side, out) {
            (Side::Left, [] | [_] | [_, _]) | (Side::Right, [] | [_] | [_, _]) => {}
            (_, [_, _, third, ..]) => *third = 1,
        }
    }

    fn a_last_alternative_stays_in_its_slice(kc, cells, out) {
        let Cell { side, .. } = cells[kc.local_id().x];
        let mut spare = 0;
        let ((Side::Left, [] | [_] | [_, _], to)
        | (Side::Right, [] | [_] | [_, _], to)
        | (_, [_, _, to, ..], _)) = (side, out, &mut spare);
        *to = 1;
    }

    fn a_last_arm_follows_no_absent_reference(kc, cells, out) {
        match (cells[kc.local_id().x].letter, out.get_mut(2)) {
            ('\0'..='\u{d7ff}' | '\u{e000}'..=char::MAX, None) => {}
            (_, Some(third)) => *third = 1,
        }
    }

    fn the_end_of_a_match_is_no_proof(kc, cells, out) {
        let own = kc.local_id().x;
        if own >= out.len() {
            #[allow(unreachable_patterns)]
            match cells[own].side {
                Side::Left | Side::Right => return,
                _ if own == 0 => return,
            }
        }
        out[own] = 1;
    }
}
