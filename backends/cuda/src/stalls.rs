//! Lengthens a wait that NVIDIA's assembler makes too short before CUDA 13.5.
//!
//! The GPU does not check whether a register is ready: each instruction says how many cycles pass before
//! the next. `CS2R`, which clears a pair of registers, is slower than a product. If a product overwrites
//! the pair soon after, the assembler lets a reader wait only for that. So where the product is predicated
//! off, the reader gets what the pair held before it was cleared.

use object::{LittleEndian, Object, ObjectSection, SectionKind, read::elf::ElfFile64};

/// The first driver whose assembler waits long enough.
pub(crate) const MENDED_IN: i32 = 13_050;

/// The cycles after which the result of `CS2R` can be read.
const LATENCY: u128 = 7;

/// An instruction, as every GPU from Volta to Blackwell has it.
#[derive(Clone, Copy)]
struct Instruction(u128);

impl Instruction {
    const STALL_BIT: u32 = 105;

    fn is_cs2r(self) -> bool {
        self.0 & 0xfff == 0x805
    }

    /// The pair of registers that it writes to. If it writes none this is arbitrary, and costs cycles at worst.
    fn pair(self) -> u128 {
        self.0 >> 17 & 0x7f
    }

    /// The cycles before the next instruction. 0 stands for as many as any result takes.
    fn stall(self) -> u128 {
        self.0 >> Self::STALL_BIT & 0xf
    }
}

/// Makes each `CS2R` in the cubin finish before anything overwrites its registers.
pub(crate) fn mend(cubin: &mut [u8]) -> object::Result<()> {
    let file = ElfFile64::<LittleEndian>::parse(&*cubin)?;
    let texts = file.sections().filter(|section| section.kind() == SectionKind::Text);
    for (start, len) in Vec::from_iter(texts.filter_map(|section| section.file_range())) {
        mend_code(cubin[start as usize..][..len as usize].as_chunks_mut().0);
    }
    Ok(())
}

fn mend_code(code: &mut [[u8; 16]]) {
    let read = |bytes: &[u8; 16]| Instruction(u128::from_le_bytes(*bytes));
    for at in 0..code.len() {
        let clear = read(&code[at]);
        if clear.is_cs2r() {
            let lacking = lacking_cycles(clear, code[at + 1..].iter().map(read));
            // The sum is at most `LATENCY`, so it fits the field.
            code[at] = (clear.0 + (lacking << Instruction::STALL_BIT)).to_le_bytes();
        }
    }
}

/// A jump takes long enough by itself, so only the instructions that follow in memory count.
fn lacking_cycles(clear: Instruction, following: impl Iterator<Item = Instruction>) -> u128 {
    let mut cycles = clear.stall();
    for next in following {
        if !(1..LATENCY).contains(&cycles) {
            break;
        }
        if next.pair() == clear.pair() {
            return LATENCY - cycles;
        }
        cycles += next.stall();
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `CS2R R4, SRZ`, `LDC.64 R6, …` and `@P0 IMAD.WIDE.U32 R4, …`, as `ptxas` encodes them.
    const CLEAR: u128 = 0x000fe0000001ff00_0000000000047805;
    const LOAD: u128 = 0x000e200000000a00_00008c00ff067b82;
    const PRODUCT: u128 = 0x004fc000078e00ff_9e3779b90a040825;

    #[track_caller]
    fn check(code: &[(u128, u128)], first_stall: u128) {
        let encode = |&(bits, stall): &(u128, u128)| (bits | stall << 105).to_le_bytes();
        let mut mended = Vec::from_iter(code.iter().map(encode));
        let mut expected = mended.clone();
        expected[0] = encode(&(code[0].0, first_stall));
        mend_code(&mut mended);
        assert_eq!(mended, expected);
    }

    #[test]
    fn a_clear_finishes_before_its_registers_are_overwritten() {
        check(&[(CLEAR, 1), (LOAD, 1), (PRODUCT, 3)], 6);
        check(&[(CLEAR, 2), (PRODUCT, 9)], 7);
        check(&[(CLEAR, 1), (LOAD, 5), (PRODUCT + (1 << 16), 3)], 2);
    }

    #[test]
    fn other_waits_stay() {
        check(&[(CLEAR, 1), (LOAD, 6), (PRODUCT, 3)], 1);
        check(&[(CLEAR, 0), (PRODUCT, 3)], 0);
        check(&[(CLEAR, 2), (CLEAR + (2 << 16), 2)], 2);
        check(&[(PRODUCT, 1), (PRODUCT, 1)], 1);
    }
}
