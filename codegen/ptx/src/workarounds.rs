//! Avoids the PTX that NVIDIA's assembler gets wrong. `docs/workarounds.md` lists the faults.
//!
//! Trilby's own generator does not choose these instructions. LLVM forms them from many expressions, so only its output can
//! be rewritten.

use std::fmt::Display;

/// The rewrites' source, for the key of code that is kept: it can change while the version stays the same.
pub const SOURCE: &str = concat!(include_str!("workarounds.rs"), include_str!("signs.rs"));

/// The directive that leaves unrolling to the generator.
pub(crate) const NO_UNROLLING: &str = ".pragma \"nounroll\";";

/// 1 as an `f32`.
const ONE: &str = "0f3F800000";

/// LLVM's `ptx` without the instructions that the assembler gets wrong.
pub fn apply(ptx: &str) -> String {
    let ptx = crate::signs::exact(ptx);
    let may_lose_a_rounding = ["cvt.rni.f32", "cvt.rpi.f32"].iter().any(|it| ptx.contains(it))
        && ptx.contains("cvt.rn.f32.u");
    let splits_words = splits_words(&ptx);
    let each = |line| {
        let hidden = may_lose_a_rounding.then(|| with_hidden_float(line)).flatten();
        let code = hidden.or_else(|| equality(line, splits_words)).or_else(|| rewrite(line));
        code.unwrap_or_else(|| line.into()) + "\n"
    };
    ptx.lines().map(each).collect()
}

/// Whether `code` takes a word apart into halves of 16 bits.
pub(crate) fn splits_words(code: &str) -> bool {
    let words = Vec::from_iter(code.split_whitespace());
    words.windows(2).any(|pair| {
        pair[0].ends_with("16x2") && !pair[0].contains("cvt.")
            || pair[0].ends_with("mov.b32") && pair[1].starts_with('{')
    })
}

/// A test for equality, as one of the differing bits for zero. Where the assembler learns from a branch that a register equals a
/// constant, it takes the constant's low half for both. It splits 64 bits for many instructions, and 32 only where the code does.
fn equality(line: &str, splits_words: bool) -> Option<String> {
    let (opcode, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    let ty = opcode.strip_prefix("setp.eq.").or(opcode.strip_prefix("setp.ne."))?;
    let bits = ty.strip_prefix(['b', 's', 'u'])?;
    let [to, a, b] = Vec::from_iter(operands.split(',').map(str::trim))[..] else { return None };
    let is_split = bits == "64" || bits == "32" && splits_words;
    (is_split && !["0", "-1"].contains(&b)).then(|| {
        format!(
            "\t{{ .reg .b{bits} unlike; xor.b{bits} unlike, {a}, {b}; {opcode} {to}, unlike, 0; }}"
        )
    })
}

/// A conversion from `f32` to an unsigned integer of a word or less, which the assembler cannot join with earlier ones.
fn with_hidden_float(line: &str) -> Option<String> {
    let (start, from) = line.trim().strip_suffix(';')?.rsplit_once(',')?;
    let integer = start.strip_prefix("cvt.rzi.u")?.split_once(".f32")?.0;
    let conversion = format!("{start}, unknown;");
    let conversion = rewrite(&conversion).unwrap_or(conversion);
    (integer != "64").then(|| {
        format!("\t{{ .reg .b32 unknown; {} {conversion} }}", hidden("unknown", from.trim()))
    })
}

/// A load from an argument at an address of 32 bits. With a computed one of 64, the driver's assembler can crash.
fn indexed_argument(opcode: &str, operands: &str) -> Option<String> {
    let (to, address) = operands.split_once("[%rd")?;
    let (number, rest) = address.split_at(address.find(['+', ']'])?);
    Some(format!(
        "\t{{ .reg .b32 near; cvt.u32.u64 near, %rd{number}; {opcode} {to}[near{rest}; }}"
    ))
}

fn rewrite(line: &str) -> Option<String> {
    if line.starts_with(".address_size") {
        return Some(format!("{line}\n{NO_UNROLLING}"));
    }
    let (opcode, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    let (name, ty) = opcode.split_once('.')?;
    if name == "st" {
        return store(opcode, operands);
    }
    if opcode.starts_with("ld.param.") {
        return indexed_argument(opcode, operands);
    }
    let code = match (name, ty, &Vec::from_iter(operands.split(',').map(str::trim))[..]) {
        // Where the assembler learns that a register equals a constant, it takes that for its complement too.
        ("not", "b32" | "b64", [to, from]) | ("xor", "b32" | "b64", [to, from, "-1"]) => {
            format!("sub.s{} {to}, -1, {from};", &ty[1..])
        }
        ("not", "b16", [to, from]) | ("xor", "b16", [to, from, "-1"]) => {
            format!("mad.lo.s16 {to}, {from}, -1, -1;")
        }
        ("neg", "s16", [to, from]) => format!("mul.lo.s16 {to}, {from}, -1;"),
        ("abs", "s16", [to, from]) => {
            let greater = narrow("max", ty, [to, from, "negated"]);
            format!("{{ .reg .b16 negated; mul.lo.s16 negated, {from}, -1; {greater} }}")
        }
        ("shl", "b64", [to, from, count]) if width(count).is_some() => format!(
            "{{ .reg .b64 shifted; .reg .pred fits; shl.b64 shifted, {from}, {count}; \
             setp.lt.u32 fits, {count}, 64; selp.b64 {to}, shifted, 0, fits; }}"
        ),
        ("cvt", _, [to, from]) if let Some(code) = short_conversion(ty, to, from) => code,
        ("cvt", _, [to, from]) if width(from) == Some(64) && narrows_with_a_float(ty) => {
            narrowing_conversion(opcode, to, from)
        }
        ("cvt", "s8.s32", [to, from]) if width(to) == Some(16) => {
            format!("{{ .reg .b32 wide; cvt.s32.s8 wide, {from}; cvt.u16.u32 {to}, wide; }}")
        }
        ("cvt", "s8.s64", [to, from]) if width(to) == Some(16) => {
            format!("{{ .reg .b64 wide; cvt.s64.s8 wide, {from}; cvt.u16.u64 {to}, wide; }}")
        }
        ("min" | "setp", _, all) if ty.ends_with("f32") && all.contains(&ONE) => {
            format!(
                "{{ .reg .b32 one; {} {opcode} {}; }}",
                hidden_one("one"),
                operands.replace(ONE, "one")
            )
        }
        ("mul", "rn.f32x2", [to, a, b]) => format!(
            "{{ .reg .b32 factor<4>; .reg .b64 pair<2>; mov.b64 pair0, {a}; mov.b64 pair1, {b}; \
             mov.b64 {{factor0, factor1}}, pair0; mov.b64 {{factor2, factor3}}, pair1; \
             mul.rn.f32 factor0, factor0, factor2; mul.rn.f32 factor1, factor1, factor3; \
             mov.b64 {to}, {{factor0, factor1}}; }}"
        ),
        ("min" | "max", "s16" | "u16", [to, a, b]) => narrow(name, ty, [to, a, b]),
        ("add" | "min" | "max", "s16x2" | "u16x2", [to, a, b]) => {
            let low = narrow(name, &ty[..3], ["half0", "half0", "half2"]);
            let high = narrow(name, &ty[..3], ["half1", "half1", "half3"]);
            format!(
                "{{ .reg .b16 half<4>; .reg .b32 pair<2>; mov.b32 pair0, {a}; mov.b32 pair1, {b}; \
                 mov.b32 {{half0, half1}}, pair0; mov.b32 {{half2, half3}}, pair1; \
                 {low} {high} mov.b32 {to}, {{half0, half1}}; }}"
            )
        }
        _ => return None,
    };
    Some(format!("\t{code}"))
}

/// A conversion from 64 bits to fewer, whose low half seems to depend on the high one. A grid is less than 2¹⁶ deep, which
/// the assembler does not use.
pub(crate) fn narrowing_conversion(opcode: &str, to: impl Display, from: impl Display) -> String {
    format!(
        "{{ .reg .b32 low, high, zero; .reg .b64 whole; mov.u32 zero, %nctaid.z; shr.u32 zero, zero, 16; \
         mov.b64 {{low, high}}, {from}; lop3.b32 low, low, high, zero, 0xf8; \
         mov.b64 whole, {{low, high}}; {opcode} {to}, whole; }}"
    )
}

/// A conversion such as `rzi.u16.f32`, from a float to fewer than 32 bits, by way of 32.
fn short_conversion(suffix: &str, to: &str, from: &str) -> Option<String> {
    let (rest, float) = suffix.rsplit_once('.')?;
    let (rounding, integer) = rest.rsplit_once('.').filter(|_| float.contains('f'))?;
    let (word, least, most) = match integer {
        "u8" => ("u32", 0, 255),
        "u16" => ("u32", 0, 65535),
        "s8" => ("s32", -128, 127),
        "s16" => ("s32", -32768, 32767),
        _ => return None,
    };
    let (opcode, bits) = (format!("cvt.{rounding}.{word}.{float}"), width(to)?);
    let conversion = match float {
        "f64" => narrowing_conversion(&opcode, "word", from),
        _ => format!("{opcode} word, {from};"),
    };
    Some(format!(
        "{{ .reg .b32 word; {conversion} max.{word} word, word, {least}; min.{word} word, word, {most}; \
         cvt.u{bits}.{word} {to}, word; }}"
    ))
}

/// Copies a word so that the assembler knows nothing of its bits, by the means of [`narrowing_conversion`].
pub(crate) fn hidden(to: impl Display, from: impl Display) -> String {
    format!("mov.u32 {to}, %nctaid.z; shr.u32 {to}, {to}, 16; or.b32 {to}, {to}, {from};")
}

/// Sets a register to an `f32` 1 that the assembler takes for no constant.
pub(crate) fn hidden_one(to: impl Display) -> String {
    hidden(to, "0x3f800000")
}

/// Whether a conversion such as `rn.f32.u64` is from 64 bits to fewer, and not between integers.
fn narrows_with_a_float(suffix: &str) -> bool {
    let types = Vec::from_iter(suffix.rsplit('.').take(2));
    matches!(types[..], [from, to] if from.ends_with("64") && !to.ends_with("64"))
        && types.iter().any(|ty| ty.contains('f'))
}

/// An operation on `s16` or `u16`. `min` and `max` take place in 32 bits.
fn narrow(name: &str, ty: &str, [to, a, b]: [&str; 3]) -> String {
    if name == "add" {
        return format!("add.{ty} {to}, {a}, {b};");
    }
    let wide = ty.replace("16", "32");
    format!(
        "{{ .reg .b16 short<2>; .reg .b32 wide<2>; mov.b16 short0, {a}; mov.b16 short1, {b}; \
         cvt.{wide}.{ty} wide0, short0; cvt.{wide}.{ty} wide1, short1; \
         {name}.{wide} wide0, wide0, wide1; cvt.u16.u32 {to}, wide0; }}"
    )
}

/// A store of registers that are wider than its type, with each narrowed first.
fn store(opcode: &str, operands: &str) -> Option<String> {
    let bits: u32 = opcode.rsplit_once('.')?.1.get(1..)?.parse().ok()?;
    let (address, values) = operands.split_once(',')?;
    let mut narrowing = String::new();
    let narrowed = |(n, value): (usize, &str)| {
        let register = value.trim_matches([' ', '{', '}']);
        let Some(wide) = width(register).filter(|&wide| wide > bits) else { return value.into() };
        narrowing += &format!(".reg .b{bits} part{n}; cvt.u{bits}.u{wide} part{n}, {register}; ");
        value.replace(register, &format!("part{n}"))
    };
    let values = Vec::<String>::from_iter(values.split(',').enumerate().map(narrowed)).join(",");
    (!narrowing.is_empty()).then(|| format!("\t{{ {narrowing}{opcode} {address},{values}; }}"))
}

/// The bits of one of LLVM's registers.
fn width(register: &str) -> Option<u32> {
    match register.trim_end_matches(char::is_numeric) {
        "%rs" => Some(16),
        "%r" => Some(32),
        "%rd" => Some(64),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_equality_is_hidden_if_the_assembler_may_split_its_operand() {
        let is_hidden = |test, rest| super::apply(&format!("\t{test};\n{rest}")).contains("unlike");
        let word = "setp.ne.b32 \t%p1, %r1, 77";
        assert!(is_hidden("setp.eq.b64 \t%p1, %rd1, 77", ""));
        assert!(is_hidden("setp.ne.s64 \t%p1, %rd1, %rd2", ""));
        assert!(is_hidden(word, "\tmov.b32 \t{%rs1, %rs2}, %r1;"));
        assert!(is_hidden(word, "\tadd.rn.f16x2 \t%r2, %r1, %r1;"));
        assert!(!is_hidden(word, "\tmov.b32 \t%r2, {%rs1, %rs2};"));
        assert!(!is_hidden("setp.eq.b64 \t%p1, %rd1, 0", ""));
        assert!(!is_hidden("setp.eq.f64 \t%p1, %rd1, %rd2", ""));
    }

    #[test]
    fn each_conversion_that_can_be_dropped_is_rewritten_and_no_other() {
        let is_rewritten = |types| super::rewrite(&format!("\tcvt.{types} \t%r1, %rd2;")).is_some();
        for types in ["rn.f32.f64", "rn.f32.u64", "rn.f32.s64", "rzi.s32.f64", "rn.bf16.f64"] {
            assert!(is_rewritten(types), "{types}");
        }
        for types in ["u32.u64", "rn.f64.s64", "rni.f64.f64", "rzi.u64.f64", "rn.f32.u32"] {
            assert!(!is_rewritten(types), "{types}");
        }
    }
}
