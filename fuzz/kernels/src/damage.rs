//! Damages IR text at random.

use fastrand::Rng;
use trilby_cpu::Compiler;
use trilby_ir::{SAMPLES, Stage, Staged};
use trilby_runtime::Kernel;

use crate::Case;

/// Words of which one can stand for another.
const FAMILIES: [&str; 9] = [
    "bool i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 f32 f64 f32x4 boolx2 u8x256 ptr<generic> [u8;0] &u32",
    "0 1 2 3 16 255 -1 65536 4294967295 4294967296 1099511627776 18446744073709551615 1e999 0x7fc00000",
    "add sub mul div rem div_unchecked rem_unchecked add_small shl shr min and eq lt index offset copy store",
    "neg not abs sqrt cast bitcast load len as_slice address ballot undefined to_generic pointer splat",
    "index index_unchecked subslice subslice_unchecked select mul_add",
    "barrier poll unreachable return loop scope break continue variable shared",
    "kernel device builtin compute op_tree lowered ssa mapped_pointers",
    "global group private constant argument generic",
    "global_id local_id group_id global_size group_size group_count",
];

const JUNK: [&str; 12] =
    ["\0", "\"", "\\", "%", "é", "\u{feff}", "\u{2028}", "\r", "\n", "}", "//", "-"];

/// The damaged text of this seed.
pub fn damaged_text(seed: u64) -> String {
    let (random, case) = (&mut Rng::with_seed(seed), Case::random(seed));
    let kernel = || {
        Kernel::new(Staged::verify(case.module.clone()).expect("it is valid")).expect("it is small")
    };
    let mut text = match random.u8(..16) {
        // These have the ops that the generator lacks.
        0..3 => SAMPLES[random.usize(..SAMPLES.len())].into(),
        3..8 => kernel().at(Stage::ALL[random.usize(1..4)]).to_string(),
        8 => {
            let local = case.dispatch.local.map(|local| local.map(|extent| extent as u64));
            let mut compiler = Compiler::CRANELIFT;
            compiler.unit.width = Some(4);
            let kernel = kernel();
            let entry = kernel.entry(&kernel.variant(&compiler.target(), local, None));
            format!("{:#}", *entry.expect("the CPU lacks nothing").module)
        }
        _ => format!("{:#}", case.module),
    };
    for _ in 0..=random.u8(..5) / 2 {
        text = damage(&text, random);
    }
    text
}

/// The random kernel of this seed, less some of its stores, checks, barriers and words of messages. It is still well
/// typed, so far more of these run than of the damaged texts.
pub fn weakened_text(seed: u64) -> String {
    let (random, text) = (&mut Rng::with_seed(seed), Case::random(seed).to_string());
    let odds = random.u8(2..16);
    let is_lost = |line: &&str| {
        let op = line.split_whitespace().next().unwrap_or_default();
        ["store", "copy", "check", "barrier", "message", "emit"].contains(&op)
    };
    text.split_inclusive('\n').filter(|line| !is_lost(line) || random.u8(..odds) != 0).collect()
}

fn damage(text: &str, random: &mut Rng) -> String {
    let is_part = |c: char| c.is_alphanumeric() || "_.%^@!#-".contains(c);
    let mut words: Vec<&str> = text
        .split_inclusive(|c| !is_part(c))
        .flat_map(|piece| {
            let (word, rest) = piece.split_at(piece.trim_end_matches(|c| !is_part(c)).len());
            [word, rest]
        })
        .collect();
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let candidates: Vec<usize> =
        (0..words.len()).filter(|&n| words[n].starts_with(is_part)).collect();
    let Some(&at) = random.choice(&candidates) else { return JUNK[0].into() };
    let (word, [line, other]) = (words[at], [(); 2].map(|()| random.usize(..lines.len())));
    let family = FAMILIES.iter().find(|family| family.split(' ').any(|member| member == word));
    let relatives: Vec<&str> = match family {
        Some(family) => family.split(' ').collect(),
        None if word.starts_with(char::is_numeric) => FAMILIES[1].split(' ').collect(),
        None => {
            words.iter().copied().filter(|it| it.chars().next() == word.chars().next()).collect()
        }
    };
    let relative = relatives[random.usize(..relatives.len())];
    match random.u8(..16) {
        0..5 => words[at] = relative,
        5..9 => words.iter_mut().filter(|it| **it == word).for_each(|it| *it = relative),
        9 => words[at] = "",
        10 => words.insert(at + random.usize(..2), JUNK[random.usize(..JUNK.len())]),
        11 if random.u8(..4) == 0 => words.truncate(at),
        kind => {
            match kind {
                11 | 12 => _ = lines.remove(line),
                13 => lines.insert(line, lines[other]),
                14 => lines.swap(line, line.saturating_sub(1)),
                _ => lines.swap(line, other),
            }
            return lines.concat();
        }
    }
    words.concat()
}
