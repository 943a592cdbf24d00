//! Occupancy: a few registers too many can halve the groups that a multiprocessor runs at once, and the assembler
//! does not weigh that unless it is told how many should fit.

/// A multiprocessor's registers, on every GPU that Trilby runs on.
const REGISTERS: u64 = 1 << 16;
/// Registers are given out in this many for each lane of a warp.
const GRANULE: u64 = 8;

/// The same PTX, asking for one more resident group, if its `registers` for each of a group's `items` are just too
/// many for that and the gain is a half or more.
pub(crate) fn with_another_group(ptx: &str, items: u64, registers: u64) -> Option<String> {
    let lanes = items.next_multiple_of(32);
    let groups = REGISTERS.checked_div(lanes * registers.next_multiple_of(GRANULE))? + 1;
    let limit = REGISTERS / (lanes * groups) / GRANULE * GRANULE;
    let is_near = groups <= 3 && registers <= limit + limit / 16;
    (is_near && !ptx.contains("\n.minnctapersm "))
        .then(|| ptx.replacen("\n.maxntid ", &format!("\n.minnctapersm {groups}\n.maxntid "), 1))
}

#[cfg(test)]
mod tests {
    use super::with_another_group;

    const PTX: &str = ".entry k()\n.maxntid 256, 1, 1\n{}";

    #[test]
    fn only_a_near_miss_asks_for_another_group() {
        let asked = with_another_group(PTX, 256, 132).unwrap();
        assert_eq!(asked, ".entry k()\n.minnctapersm 2\n.maxntid 256, 1, 1\n{}");
        assert!(with_another_group(PTX, 256, 84).unwrap().contains(".minnctapersm 3"));
        for registers in [0, 33, 66, 128, 137] {
            assert_eq!(with_another_group(PTX, 256, registers), None, "{registers}");
        }
        assert_eq!(with_another_group(&asked, 256, 132), None);
    }
}
