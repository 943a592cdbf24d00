//! Code for the instructions that Trilby's own functions use, on the architectures that came before them.

use crate::Architecture;

/// Each instruction, the first compute capability that has it, and what does its work before that.
const STAND_INS: [(&str, u32, &str); 2] = [
    (
        "cvt.rn.bf16.f32 $0, $1;",
        80,
        "{ .reg .b32 bits, odd; .reg .pred nan; mov.b32 bits, $1; bfe.u32 odd, bits, 16, 1; add.u32 bits, bits, odd; \
         add.u32 bits, bits, 0x7fff; shr.u32 bits, bits, 16; testp.notanumber.f32 nan, $1; \
         selp.b32 bits, 0x7fff, bits, nan; cvt.u16.u32 $0, bits; }",
    ),
    // `1 - 2 / (1 + exp 2x)`.
    (
        "tanh.approx.f32 $0, $1;",
        75,
        "{ .reg .f32 part; mul.f32 part, $1, 2.88539008; ex2.approx.f32 part, part; add.f32 part, part, 1.0; \
         rcp.approx.f32 part, part; fma.rn.f32 $0, part, -2.0, 1.0; }",
    ),
];

impl Architecture {
    /// Inline PTX that does what `code` does, and that this architecture has.
    pub fn spelling(self, code: &str) -> &str {
        let lacking = STAND_INS.iter().find(|it| it.0 == code && self.capability() < it.1);
        lacking.map_or(code, |it| it.2)
    }
}
