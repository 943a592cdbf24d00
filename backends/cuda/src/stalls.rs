//! Lengthens a wait that NVIDIA's assembler makes too short before CUDA 13.5.
//!
//! The GPU does not check whether a register is ready: each instruction says how many cycles pass before
//! the next. `CS2R`, which clears a pair of registers, is slower than a product. If a product overwrites
//! the pair soon after, the assembler lets a reader wait only for that. So where the product is predicated
//! off, the reader gets what the pair held before it was cleared.

use object::{LittleEndian, Object, ObjectSection, SectionKind, read::elf::ElfFile64};
use trilby_ptx::Architecture;

/// The first driver whose assembler waits long enough.
pub(crate) const FIXED_IN: i32 = 13_050;
/// The architectures whose encoding has been compared with NVIDIA's disassembly. A test does so for all but
/// Volta's two, which its tools no longer know.
const CHECKED: [&str; 13] = [
    "sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_100", "sm_103",
    "sm_110", "sm_120", "sm_121",
];

/// The cycles after which the result of `CS2R` can be read.
const LATENCY: u128 = 7;

/// An instruction, as the [`CHECKED`] architectures have it.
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

/// Whether the driver of this CUDA `version` has the bug, and the GPU's machine code is understood.
pub(crate) fn need_patching(version: i32, gpu: Architecture) -> bool {
    version < FIXED_IN && CHECKED.contains(&&*gpu.to_string())
}

/// Makes each `CS2R` in the cubin finish before anything overwrites its registers.
pub(crate) fn patch(cubin: &mut [u8]) -> object::Result<()> {
    let file = ElfFile64::<LittleEndian>::parse(&*cubin)?;
    let texts = file.sections().filter(|section| section.kind() == SectionKind::Text);
    for (start, len) in Vec::from_iter(texts.filter_map(|section| section.file_range())) {
        patch_code(cubin[start as usize..][..len as usize].as_chunks_mut().0);
    }
    Ok(())
}

fn patch_code(code: &mut [[u8; 16]]) {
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
        let mut patched = Vec::from_iter(code.iter().map(encode));
        let mut expected = patched.clone();
        expected[0] = encode(&(code[0].0, first_stall));
        patch_code(&mut patched);
        assert_eq!(patched, expected);
    }

    #[test]
    fn a_clear_finishes_before_its_registers_are_overwritten() {
        check(&[(CLEAR, 1), (LOAD, 1), (PRODUCT, 3)], 6);
        check(&[(CLEAR, 2), (PRODUCT, 9)], 7);
        check(&[(CLEAR, 1), (LOAD, 5), (PRODUCT + (1 << 16), 3)], 2);
    }

    /// Clears two pairs for a loop's sums, which takes `CS2R` before `sm_120`, and reads the clock, which always does.
    const CLEARS: &str = ".address_size 64
        .entry clears(.param .u64 place) {
            .reg .b64 at, x, a, b; .reg .pred goes_on;
            ld.param.u64 at, [place]; mov.b64 a, 0; mov.b64 b, 0;
            again: .pragma \"nounroll\"; ld.volatile.global.f64 x, [at]; add.f64 a, a, x; fma.rn.f64 b, x, x, b;
            setp.gt.f64 goes_on, x, 0.0; @goes_on bra again;
            mov.u64 x, %clock64; st.global.v2.f64 [at], {a, b}; st.global.u64 [at + 16], x; ret;
        }";

    /// Each `CS2R` must be found with its registers, and the wait that the assembler gives the end of the code is
    /// where a stall is read.
    #[test]
    fn the_disassembler_agrees_on_each_checked_architecture() {
        for name in &CHECKED[2..] {
            let ptx = format!(".version 9.0\n.target {name}\n{CLEARS}");
            let sass = match trilby_ptx::toolkit::Cubin::assemble(&ptx, name.parse().unwrap()) {
                Err(trilby_lowering::CodegenError::Unavailable(why))
                    if std::env::var_os("REQUIRE_PTXAS").is_none() =>
                {
                    return eprintln!("skipped: {why}");
                }
                cubin => cubin.unwrap().disassemble_with_encoding().unwrap(),
            };
            let word = |line: &str| {
                u128::from_str_radix(line.rsplit_once("/* 0x")?.1.strip_suffix(" */")?, 16).ok()
            };
            let lines = Vec::from_iter(sass.lines().filter_map(|line| Some((line, word(line)?))));
            let mut clears = 0;
            for &[(text, low), (_, high)] in lines.as_chunks().0 {
                let instruction = Instruction(high << 64 | low);
                let register =
                    text.split_once("CS2R R").map(|(_, rest)| rest.split(',').next().unwrap());
                let pair = register.map(|number| number.parse::<u128>().unwrap() / 2);
                assert_eq!(
                    instruction.is_cs2r().then(|| instruction.pair()),
                    pair,
                    "{name}: {text}"
                );
                clears += usize::from(pair.is_some());
                if text.contains("EXIT") {
                    assert_eq!(instruction.stall(), 5, "{name}: {text}");
                }
            }
            assert!(clears > 0, "{name}: {sass}");
        }
    }

    #[test]
    fn an_unknown_architecture_and_a_fixed_driver_are_left_alone() {
        let gpu = |major, minor| Architecture::for_capability(major, minor).unwrap();
        assert!(need_patching(13_000, gpu(9, 0)) && need_patching(12_080, gpu(12, 0)));
        assert!(!need_patching(13_050, gpu(9, 0)) && !need_patching(13_000, gpu(13, 0)));
    }

    #[test]
    fn other_waits_stay() {
        check(&[(CLEAR, 1), (LOAD, 6), (PRODUCT, 3)], 1);
        check(&[(CLEAR, 0), (PRODUCT, 3)], 0);
        check(&[(CLEAR, 2), (CLEAR + (2 << 16), 2)], 2);
        check(&[(PRODUCT, 1), (PRODUCT, 1)], 1);
    }
}
