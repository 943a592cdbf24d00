//! Loads an object file from LLVM into pages of its own, so that no compiler has to stay behind it. It knows what LLVM
//! writes for x86-64 Linux.

use libloading::os::unix::Library;
use memmap2::{Mmap, MmapMut};
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind};
use rustc_hash::FxHashMap;

/// The code and the constants of `object`, and the address of `symbol` among them.
pub(crate) fn load(object: &[u8], symbol: &str) -> Option<(Mmap, *const u8)> {
    let file = object::File::parse(object).ok()?;
    let is_needed = |section: &object::Section<'_, '_>| {
        matches!(
            section.kind(),
            SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString
        ) && section.name() != Ok(".eh_frame")
    };
    let sections = Vec::from_iter(file.sections().filter(is_needed));
    let room = sections.iter().map(|section| section.size() + section.align()).sum::<u64>();
    let mut pages = MmapMut::map_anon(room as usize).ok()?;
    let (base, mut starts) = (pages.as_ptr().expose_provenance() as u64, FxHashMap::default());
    let mut end = base;
    for section in &sections {
        let (start, bytes) = (end.next_multiple_of(section.align().max(1)), section.data().ok()?);
        pages[(start - base) as usize..][..bytes.len()].copy_from_slice(bytes);
        starts.insert(section.index(), start);
        end = start + section.size();
    }

    let address = |symbol: object::Symbol<'_, '_>| match symbol.section_index() {
        Some(section) => Some(starts.get(&section)? + symbol.address()),
        None => in_process(symbol.name().ok()?),
    };
    for section in &sections {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(target) = relocation.target() else { return None };
            let value = address(file.symbol_by_index(target).ok()?)?
                .wrapping_add_signed(relocation.addend());
            let place = starts[&section.index()] + offset;
            let bytes = pages.get_mut((place - base) as usize..)?;
            match (relocation.kind(), relocation.size()) {
                (RelocationKind::Absolute, 64) => *bytes.first_chunk_mut()? = value.to_le_bytes(),
                (RelocationKind::Relative | RelocationKind::PltRelative, 32) => {
                    let distance = i32::try_from(value.wrapping_sub(place) as i64).ok()?;
                    *bytes.first_chunk_mut()? = distance.to_le_bytes();
                }
                _ => return None,
            }
        }
    }
    let function = address(file.symbol_by_name(symbol)?)?;
    Some((pages.make_exec().ok()?, std::ptr::with_exposed_provenance(function as usize)))
}

/// The address of a function such as `memcpy`.
fn in_process(name: &str) -> Option<u64> {
    let process = Library::this();
    // SAFETY: only the address is taken, and the libraries that a process starts with stay loaded.
    let function = unsafe { process.get::<*const u8>(name) }.ok()?;
    Some(function.expose_provenance() as u64)
}

/// All that the processor says of its model and its instructions, by which LLVM chooses its code.
pub(crate) fn processor() -> String {
    let leaves = [(0, 0), (1, 0), (7, 0), (7, 1), (0xD, 1), (0x24, 0), (0x8000_0001, 0)];
    let words = leaves.map(|(leaf, part)| {
        let answer = std::arch::x86_64::__cpuid_count(leaf, part);
        // These hold the number of the core and the size of its state, and a leaf past the last holds anything.
        let is_fickle = matches!(leaf, 1 | 0xD);
        let exists = leaf <= std::arch::x86_64::__cpuid(leaf & 0x8000_0000).eax;
        exists.then_some([
            answer.eax,
            if is_fickle { 0 } else { answer.ebx },
            answer.ecx,
            answer.edx,
        ])
    });
    format!("{words:x?}")
}
