//! Rewrites the PTX that NVIDIA's assembler gets wrong.

/// LLVM forms these instructions from many expressions, so only its output can be mended.
///
/// `ptxas` 13.0 negates a 16-bit integer in 32 bits and does not narrow the result, so `-i16::MIN`
/// widens to 32768. It gets a multiplication by -1 right. And where only the upper half of a packed
/// sum is used, it loses a constant operand.
///
/// To unroll a loop, it counts the rounds as if the counter were signed, never wrapped and moved towards
/// its bound. So it may unroll none, which leaves that to Trilby and LLVM.
pub(crate) fn avoid(ptx: &str) -> String {
    let mend = |line: &str| {
        if line.starts_with(".address_size") {
            return Some(format!("{line}\n.pragma \"nounroll\";"));
        }
        let (opcode, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
        let (to, from) = operands.split_once(',')?;
        match opcode {
            "neg.s16" => Some(format!("\tmul.lo.s16 {to},{from}, -1;")),
            "abs.s16" => Some(format!(
                "\t{{ .reg .b16 negated; mul.lo.s16 negated,{from}, -1; max.s16 {to},{from}, negated; }}"
            )),
            "add.s16x2" | "add.u16x2" => {
                let (a, b) = from.split_once(',')?;
                Some(format!(
                    "\t{{ .reg .b16 half<4>; .reg .b32 pair<2>; mov.b32 pair0,{a}; mov.b32 pair1,{b}; \
                     mov.b32 {{half0, half1}}, pair0; mov.b32 {{half2, half3}}, pair1; \
                     add.s16 half0, half0, half2; add.s16 half1, half1, half3; mov.b32 {to}, {{half0, half1}}; }}"
                ))
            }
            _ => None,
        }
    };
    ptx.lines().map(|line| mend(line).unwrap_or_else(|| line.into()) + "\n").collect()
}
