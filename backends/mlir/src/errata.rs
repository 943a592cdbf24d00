//! Rewrites the PTX that NVIDIA's assembler gets wrong.

/// `ptxas` 13.0 negates a 16-bit integer in 32 bits and does not narrow the result, so `-i16::MIN`
/// widens to 32768. It gets a multiplication by -1 right. LLVM forms `neg` and `abs` from many
/// expressions, so only its output can be mended.
pub(crate) fn avoid(ptx: &str) -> String {
    let mend = |line: &str| {
        let (opcode, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
        let (to, from) = operands.split_once(',')?;
        match opcode {
            "neg.s16" => Some(format!("\tmul.lo.s16 {to},{from}, -1;")),
            "abs.s16" => Some(format!(
                "\t{{ .reg .b16 negated; mul.lo.s16 negated,{from}, -1; max.s16 {to},{from}, negated; }}"
            )),
            _ => None,
        }
    };
    ptx.lines().map(|line| mend(line).unwrap_or_else(|| line.into()) + "\n").collect()
}
