//! The text form. `docs/ir.md` describes it; what users stored must always parse.

mod lex;
mod number;
mod parse;
mod parse_op;
mod print;

use crate::{BinaryOp, Bounds, CompareOp, OpKind, UnaryOp, VectorOp, WarpOp};

/// The version that the first line of the text form names.
pub const FORMAT_VERSION: u32 = 1;

/// Text that is not a valid module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {problem}")]
pub struct ParseError {
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// What is wrong there.
    pub problem: String,
}

/// The word that begins an op.
pub fn mnemonic(kind: &OpKind) -> &'static str {
    use OpKind::*;
    match kind {
        Const(_) => "const",
        Undefined => "undefined",
        Unary(op) => op.keyword(),
        Binary(op) => op.keyword(),
        Compare(op) => op.keyword(),
        MulAdd => "mul_add",
        Cast => "cast",
        Bitcast => "bitcast",
        Select => "select",
        Query(query, _) => query.keyword(),
        Variable(_) => "variable",
        Shared(_) => "shared",
        Table(..) => "table",
        Load => "load",
        Store => "store",
        Copy => "copy",
        Field(_) => "field",
        Index(Bounds::Checked) => "index",
        Index(Bounds::Unchecked) => "index_unchecked",
        Subslice(Bounds::Checked) => "subslice",
        Subslice(Bounds::Unchecked) => "subslice_unchecked",
        AsSlice => "as_slice",
        Regroup => "regroup",
        Len => "len",
        Offset => "offset",
        ToGeneric => "to_generic",
        Pointer => "pointer",
        Prefetch => "prefetch",
        Lanes(_) => "lanes",
        Permute(_) => "permute",
        Vector(op) => op.keyword(),
        Read(_) => "read",
        Write(_) => "write",
        Atomic(..) => "atomic",
        Fence(_) => "fence",
        Barrier => "barrier",
        Warp(op) => op.keyword(),
        Check(_) => "check",
        Message(_) => "message",
        Emit => "emit",
        Address => "address",
        Poll => "poll",
        Unroll(_) => "unroll",
        SharedSlice => "shared_slice",
        RunsOn(_) => "runs_on",
        Ptx(_) => "ptx",
        Intrinsic(_) => "intrinsic",
        Host(_) => "host",
        Tensor(_) => "tensor",
        Call(_) => "call",
        If => "if",
        Loop => "loop",
        For => "for",
        Scope => "scope",
        Break(_) => "break",
        Continue(_) => "continue",
        Jump => "jump",
        Branch => "branch",
        Return => "return",
        Unreachable => "unreachable",
    }
}

/// The op that `word` spells in full, with nothing between it and the operands.
fn plain_op(word: &str) -> Option<OpKind> {
    use {Bounds::*, OpKind::*};
    #[rustfmt::skip]
    let plain = [
        Undefined, MulAdd, Cast, Bitcast, Select, Load, Store, Copy, Index(Checked),
        Index(Unchecked), Subslice(Checked), Subslice(Unchecked), AsSlice, Len, Offset, ToGeneric,
        SharedSlice, Barrier, Poll, If, Loop, For, Scope, Jump, Branch, Return, Unreachable,
        Emit, Address, Pointer, Prefetch, Regroup,
    ];
    (plain.into_iter().find(|kind| mnemonic(kind) == word))
        .or_else(|| UnaryOp::from_keyword(word).map(Unary))
        .or_else(|| BinaryOp::from_keyword(word).map(Binary))
        .or_else(|| CompareOp::from_keyword(word).map(Compare))
        .or_else(|| VectorOp::from_keyword(word).map(Vector))
        .or_else(|| WarpOp::from_keyword(word).map(Warp))
}
