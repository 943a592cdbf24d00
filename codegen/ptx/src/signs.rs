//! Makes `neg` and `abs` of a float change its sign bit alone, as they do in Rust.
//!
//! PTX's may give any NaN for a NaN, and LLVM also forms them from masks on a float's bits. They cost nothing as an operand
//! of arithmetic, whose NaN is unspecified anyway, so only those whose bits can be seen become integer instructions.

use rustc_hash::{FxHashMap, FxHashSet};

/// The instructions that hand an operand's bits on to their result.
const CARRIERS: [&str; 5] = ["mov", "selp", "neg", "abs", "copysign"];
/// The instructions that treat all NaNs alike, if their last type is a float.
const ARITHMETIC: [&str; 18] = [
    "add", "sub", "mul", "fma", "mad", "div", "min", "max", "setp", "testp", "cvt", "sqrt",
    "rsqrt", "rcp", "ex2", "lg2", "sin", "cos",
];

/// `ptx`, in which each `neg` and `abs` whose bits can be seen is exact.
pub(crate) fn exact(ptx: &str) -> String {
    let mut seen = seen_registers(ptx);
    seen.extend(negated_integers(ptx));
    ptx.lines().map(|line| as_mask(line, &seen).unwrap_or_else(|| line.into()) + "\n").collect()
}

fn as_mask(line: &str, seen: &FxHashSet<&str>) -> Option<String> {
    let (opcode, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    let (opcode, mask) = match opcode {
        "neg.f32" => ("xor.b32", 1 << 31),
        "neg.f64" => ("xor.b64", 1 << 63),
        "abs.f32" => ("and.b32", u64::MAX >> 33),
        "abs.f64" => ("and.b64", u64::MAX >> 1),
        _ => return None,
    };
    let [to, from] = Vec::from_iter(operands.split(',').map(str::trim))[..] else { return None };
    (seen.contains(to) && from.starts_with('%'))
        .then(|| format!("\t{opcode} {to}, {from}, {mask:#x};"))
}

/// The negations of floats that were integers. If one is a test's 0 or 1, the assembler loses the sign of its zero.
fn negated_integers(ptx: &str) -> Vec<&str> {
    let (mut converted, mut negated) = (FxHashSet::default(), Vec::new());
    for line in ptx.lines() {
        let (opcode, operands) = line.trim().split_once(char::is_whitespace).unwrap_or_default();
        let [to, from] = Vec::from_iter(registers(operands))[..] else { continue };
        match Vec::from_iter(opcode.split('.'))[..] {
            ["cvt", "rn", "f32" | "f64", source] if !source.contains('f') => {}
            ["abs", "f32" | "f64"] if converted.contains(from) => {}
            ["neg", "f32" | "f64"] if converted.contains(from) => negated.push(to),
            _ => continue,
        }
        converted.insert(to);
    }
    negated
}

/// The registers whose bits can reach anything but arithmetic on floats.
fn seen_registers(ptx: &str) -> FxHashSet<&str> {
    let (mut pending, mut sources) = (Vec::new(), FxHashMap::<&str, Vec<&str>>::default());
    for instruction in ptx.lines().flat_map(|line| line.split(';')).map(str::trim) {
        let (opcode, operands) = instruction.split_once(char::is_whitespace).unwrap_or_default();
        let name = opcode.split('.').next().unwrap_or_default();
        let is_float = [".f32", ".f64", ".f32x2"].iter().any(|ty| opcode.ends_with(ty));
        let end_of_results = if operands.trim_start().starts_with('{') { '}' } else { ',' };
        match operands.split_once(end_of_results) {
            Some((to, from)) if CARRIERS.contains(&name) => registers(to)
                .for_each(|result| sources.entry(result).or_default().extend(registers(from))),
            _ if is_float && ARITHMETIC.contains(&name) => {}
            _ => pending.extend(registers(instruction)),
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(register) = pending.pop() {
        if seen.insert(register) {
            pending.extend(sources.remove(register).unwrap_or_default());
        }
    }
    seen
}

fn registers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c != '%' && !c.is_alphanumeric()).filter(|word| word.starts_with('%'))
}

#[cfg(test)]
mod tests {
    use super::exact;

    #[test]
    fn a_negated_integer_is_a_mask_even_in_arithmetic() {
        let ptx =
            "\tcvt.rn.f32.u32 \t%r2, %r1;\n\tneg.f32 \t%r3, %r2;\n\tadd.rn.f32 \t%r4, %r3, %r2;\n";
        assert!(exact(ptx).contains("xor.b32 %r3, %r2, 0x80000000;"));
    }

    #[test]
    fn a_sign_that_is_seen_through_selects_and_vectors_is_set_by_a_mask() {
        let ptx = "\tabs.f32 \t%r2, %r1;\n\tneg.f32 \t%r3, %r2;\n\tselp.b32 \t%r4, %r9, %r3, %p1;\n\
                   \tmov.b64 \t%rd1, {%r4, %r8};\n\tneg.f64 \t%rd2, %rd1;\n\tst.global.b64 \t[%rd7], %rd2;\n";
        let masked = exact(ptx);
        assert!(masked.contains("and.b32 %r2, %r1, 0x7fffffff;"), "{masked}");
        assert!(masked.contains("xor.b32 %r3, %r2, 0x80000000;"), "{masked}");
        assert!(masked.contains("xor.b64 %rd2, %rd1, 0x8000000000000000;"), "{masked}");
    }

    #[test]
    fn an_operand_of_arithmetic_stays_as_it_is() {
        let ptx = "\tabs.f32 \t%r2, %r1;\n\tneg.f32 \t%r3, %r2;\n\tmov.b32 \t%r4, %r3;\n\
                   \tfma.rn.f32 \t%r5, %r4, %r2, %r1;\n\tst.global.b32 \t[%rd7], %r5;\n";
        assert_eq!(exact(ptx), ptx);
    }
}
