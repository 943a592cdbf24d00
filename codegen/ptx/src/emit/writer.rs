//! Registers, operands and the text of instructions.

use std::fmt::{self, Write};

use rustc_hash::FxHashSet;
use trilby_ir::{Bits, Scalar};

/// What a register holds. An integer of 8 or 16 bits is kept in a word, extended as its sign asks, since the
/// assembler gets several instructions on 16 bits wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Predicate,
    /// Only for inline PTX, and for what a narrow store takes.
    Byte,
    Half,
    Word,
    Double,
}

impl Class {
    const ALL: [Self; 5] = [Self::Predicate, Self::Byte, Self::Half, Self::Word, Self::Double];

    /// The class of a `scalar`, or of each half of one that has 128 bits.
    pub fn of(scalar: Scalar) -> Self {
        match scalar.bits() {
            1 => Self::Predicate,
            ..=32 => Self::Word,
            _ => Self::Double,
        }
    }

    /// Its type in an instruction.
    pub fn ty(self) -> &'static str {
        ["pred", "b8", "b16", "b32", "b64"][self as usize]
    }

    fn prefix(self) -> &'static str {
        ["%p", "%rb", "%rs", "%r", "%rd"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    Register(Class, u32),
    Integer(Class, i64),
    F32(u32),
    F64(u64),
}

pub(super) const fn word(number: i64) -> Operand {
    Operand::Integer(Class::Word, number)
}

pub(super) const fn double(number: i64) -> Operand {
    Operand::Integer(Class::Double, number)
}

impl Operand {
    /// A constant of at most 64 bits.
    pub fn constant(scalar: Scalar, bits: Bits) -> Self {
        match scalar {
            Scalar::F32 => Self::F32(bits as u32),
            Scalar::F64 => Self::F64(bits as u64),
            _ if scalar.is_signed() => {
                Self::Integer(Class::of(scalar), scalar.sign_extend(bits) as i64)
            }
            _ => Self::Integer(Class::of(scalar), bits as i64),
        }
    }

    pub fn class(self) -> Class {
        match self {
            Self::Register(class, _) | Self::Integer(class, _) => class,
            Self::F32(_) => Class::Word,
            Self::F64(_) => Class::Double,
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(class, number) => write!(f, "{}{number}", class.prefix()),
            Self::Integer(_, number @ -0xffff..=0xffff) => write!(f, "{number}"),
            Self::Integer(Class::Word, number) => write!(f, "{:#x}", number as u32),
            Self::Integer(_, number) => write!(f, "{number:#x}"),
            Self::F32(bits) => write!(f, "0f{bits:08X}"),
            Self::F64(bits) => write!(f, "0d{bits:016X}"),
        }
    }
}

/// `s32`, `u64`, `f32` and so on: the type of an instruction on `scalar` in its register.
pub(super) fn typed(scalar: Scalar) -> String {
    format!("{}{}", kind(scalar), scalar.bits().clamp(32, 64))
}

pub(super) fn kind(scalar: Scalar) -> char {
    match scalar {
        _ if scalar.is_float() => 'f',
        _ if scalar.is_signed() => 's',
        _ => 'u',
    }
}

/// `{a, b}`.
pub(super) fn list(operands: &[Operand]) -> String {
    format!("{{{}}}", Vec::from_iter(operands.iter().map(Operand::to_string)).join(", "))
}

/// Appends a line of code to a [`Writer`], as `format!` would make it.
macro_rules! emit {
    ($writer:expr, $($text:tt)*) => { $writer.line(format_args!($($text)*)) };
}
pub(super) use emit;

#[derive(Default)]
pub(super) struct Writer {
    pub text: String,
    /// Whether the kernel's inline PTX takes words apart.
    pub splits_words: bool,
    counts: [u32; Class::ALL.len()],
}

impl Writer {
    pub fn line(&mut self, code: fmt::Arguments<'_>) {
        _ = writeln!(self.text, "\t{code}");
    }

    pub fn register(&mut self, class: Class) -> Operand {
        self.counts[class as usize] += 1;
        Operand::Register(class, self.counts[class as usize] - 1)
    }

    /// An instruction whose result gets a new register.
    pub fn op(
        &mut self,
        class: Class,
        opcode: impl fmt::Display,
        operands: &[impl fmt::Display],
    ) -> Operand {
        let result = self.register(class);
        _ = write!(self.text, "\t{opcode} {result}");
        operands.iter().for_each(|operand| _ = write!(self.text, ", {operand}"));
        self.text += ";\n";
        result
    }

    /// An instruction such as `and`, whose type is that of its first operand's register.
    pub fn bits(&mut self, name: &str, operands: &[Operand]) -> Operand {
        let class = operands[0].class();
        let is_ones = |x: Operand| {
            matches!(x, Operand::Integer(Class::Word, 0xffff_ffff) | Operand::Integer(_, -1))
        };
        let complemented = match (name, operands) {
            _ if class == Class::Predicate => None,
            ("not", &[x]) => Some(x),
            ("xor", &[x, y]) => {
                [(x, y), (y, x)].into_iter().find(|it| is_ones(it.1)).map(|it| it.0)
            }
            _ => None,
        };
        match complemented {
            // Where the assembler learns that a register equals a constant, it takes that for its complement too.
            Some(x) => {
                let opcode = if class == Class::Double { "sub.s64" } else { "sub.s32" };
                self.op(class, opcode, &[Operand::Integer(class, -1), x])
            }
            None => self.op(class, format_args!("{name}.{}", class.ty()), operands),
        }
    }

    /// An instruction whose type and result are a `scalar`.
    pub fn math(&mut self, name: &str, scalar: Scalar, operands: &[Operand]) -> Operand {
        self.op(Class::of(scalar), format_args!("{name}.{}", typed(scalar)), operands)
    }

    pub fn test(&mut self, relation: &str, scalar: Scalar, x: Operand, y: Operand) -> Operand {
        // The assembler must not learn that a register which it may split equals a constant with unlike halves.
        let is_split = x.class() == Class::Double || self.splits_words;
        let has_like_halves = matches!(y, Operand::Integer(_, 0 | -1));
        let is_equality = matches!(relation, "eq" | "ne") && !scalar.is_float();
        let operands = match is_equality && is_split && !has_like_halves {
            true => [self.bits("xor", &[x, y]), Operand::Integer(x.class(), 0)],
            false => [x, y],
        };
        self.op(Class::Predicate, format_args!("setp.{relation}.{}", typed(scalar)), &operands)
    }

    pub fn select(&mut self, holds: Operand, x: Operand, y: Operand) -> Operand {
        if x.class() != Class::Predicate {
            return self.bits("selp", &[x, y, holds]);
        }
        let fails = self.bits("not", &[holds]);
        let arms = [self.bits("and", &[holds, x]), self.bits("and", &[fails, y])];
        self.bits("or", &arms)
    }

    /// `x` in a new register, which may then be changed.
    pub fn copy(&mut self, x: Operand) -> Operand {
        self.bits("mov", &[x])
    }

    pub fn in_register(&mut self, x: Operand) -> Operand {
        if let Operand::Register(..) = x { x } else { self.copy(x) }
    }

    pub fn assign(&mut self, to: Operand, from: Operand) {
        emit!(self, "mov.{} {to}, {from};", to.class().ty());
    }

    /// Makes all `moves` at once, each to a register from an operand.
    pub fn assign_all(&mut self, moves: &[(Operand, Operand)]) {
        let moves = Vec::from_iter(moves.iter().filter(|(to, from)| to != from));
        let changed = FxHashSet::from_iter(moves.iter().map(|(to, _)| to));
        let sources = Vec::from_iter(
            moves
                .iter()
                .map(|(_, from)| if changed.contains(from) { self.copy(*from) } else { *from }),
        );
        moves.iter().zip(sources).for_each(|((to, _), from)| self.assign(*to, from));
    }

    /// The declarations of all registers so far.
    pub fn declarations(&self) -> String {
        let used = Class::ALL.into_iter().zip(self.counts).filter(|(_, count)| *count > 0);
        used.map(|(class, count)| format!("\t.reg .{} {}<{count}>;\n", class.ty(), class.prefix()))
            .collect()
    }
}
