//! The standard macros, and small questions about syntax.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{parse::ParseStream, spanned::Spanned, *};

use super::{Both, Translator, call::last_name, unsupported};
use crate::{grouping, shadowing};

impl Translator {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Result<Both> {
        let Both { copy, data } = self.standard_macro(call)?;
        let confirmation = self.confirm_macro(call);
        let copy = if confirmation.is_empty() { copy } else { quote!(({ #confirmation #copy })) };
        Ok(Both { copy, data })
    }

    /// A statement that compiles only if `call` is of the standard macro that it is spelled as.
    pub(super) fn confirm_macro(&self, call: &Macro) -> TokenStream {
        if self.is_users { shadowing::confirm_macro(&call.path) } else { TokenStream::new() }
    }

    fn standard_macro(&mut self, call: &Macro) -> Result<Both> {
        let (name, span) = (last_name(&call.path), call.path.span());
        if is_constant(call) {
            let (copy, slot) = self.evaluated(call);
            return Ok(self.node(span, copy, quote!(Constant(#slot))));
        }
        if name == "matches" {
            let (value, pattern, guard) = call.parse_body_with(matches_arguments)?;
            let guard = guard.map(|guard| quote!(if #guard));
            return self.expr(&grouping::ungrouped(
                parse_quote_spanned!(span=> match (#value) { #pattern #guard => true, _ => false }),
            ));
        }
        self.message_macro(call)?.map(Ok).unwrap_or_else(|| match &*name {
            "vec" | "format" => {
                unsupported(call, "the heap; use an array, or a buffer that the host made")
            }
            _ => unsupported(
                &call.path,
                "this macro here; write out what it expands to, or call a `#[device]` function",
            ),
        })
    }
}

/// Whether it is spelled as a macro of the standard library's or of Trilby's, which device code may or may not have.
pub fn is_standard_macro(call: &Macro) -> bool {
    const NAMES: &str = "assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne panic unreachable todo \
        unimplemented print println eprint eprintln dbg printf matches vec format format_args write writeln env option_env \
        include include_bytes include_str compile_error offset_of addr_of addr_of_mut pin thread_local cfg_select";
    let name = last_name(&call.path);
    is_constant(call) || NAMES.split(' ').any(|standard| name == standard)
}

/// Whether it is one of the standard macros that give a literal.
pub fn is_constant(call: &Macro) -> bool {
    ["cfg", "file", "line", "column", "module_path", "stringify", "concat"]
        .contains(&&*last_name(&call.path))
}

fn matches_arguments(input: ParseStream<'_>) -> Result<(Expr, Pat, Option<Expr>)> {
    let (value, _) = (grouping::expr(input)?, input.parse::<Token![,]>()?);
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| grouping::expr(input)).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok((value, pattern, guard))
}

/// `expr` without the parentheses or the invisible group of a macro around it.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(ExprGroup { expr, .. }) | Expr::Paren(ExprParen { expr, .. }) => bare(expr),
        other => other,
    }
}

/// Whether a condition has a `let`.
pub(super) fn binds(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(ExprBinary { left, op: BinOp::And(_), right, .. }) => {
            binds(left) || binds(right)
        }
        other => matches!(other, Expr::Let(_)),
    }
}

/// The number without a suffix whose type a cast of `expr` would decide.
pub(super) fn last_literal(expr: &Expr) -> Option<&Lit> {
    match bare(expr) {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_) | UnOp::Not(_), expr, .. }) => last_literal(expr),
        Expr::Block(ExprBlock { block, .. })
        | Expr::Const(ExprConst { block, .. })
        | Expr::Unsafe(ExprUnsafe { block, .. }) => match block.stmts.last()? {
            Stmt::Expr(tail, None) => last_literal(tail),
            _ => None,
        },
        Expr::Lit(ExprLit { lit: lit @ (Lit::Int(_) | Lit::Float(_)), .. }) => {
            lit.suffix().is_empty().then_some(lit)
        }
        _ => None,
    }
}

/// Whether the spelling of `expr` leaves open that it gives a reference.
pub(super) fn may_be_reference(expr: &Expr) -> bool {
    use Expr::*;
    !matches!(
        bare(expr),
        Array(_)
            | Binary(_)
            | Cast(_)
            | Closure(_)
            | Lit(_)
            | Range(_)
            | Repeat(_)
            | Struct(_)
            | Tuple(_)
    )
}

/// The attributes in front of `expr`.
pub(super) fn attributes(expr: &Expr) -> Vec<Attribute> {
    macro_rules! of {
        ($($variant:ident)*) => {
            match expr {
                $(Expr::$variant(inner) => inner.attrs.clone(),)*
                _ => Vec::new(),
            }
        };
    }
    of!(Array Assign Binary Block Break Call Cast Closure Const Continue Field ForLoop Group If Index Let Lit Loop Macro
        Match MethodCall Paren Path Range Reference Repeat Return Struct Try Tuple Unary Unsafe While)
}

/// Whether `call` is spelled as one that makes a value of the user's own type.
pub fn may_construct(call: &ExprCall) -> bool {
    let Expr::Path(ExprPath { qself: None, path, .. }) = bare(&call.func) else { return false };
    let mut names = path.segments.iter().rev().map(|segment| &segment.ident);
    let last = names.next().expect("a path has a segment");
    if crate::names::is_capitalised(last) {
        return !crate::names::is_one_of(last, &["Some", "Ok", "Err"]);
    }
    let first_word = last.to_string().split('_').next().map(str::to_owned);
    names.next().is_some_and(crate::names::is_capitalised)
        && first_word.is_some_and(|word| ["default", "from", "new", "with"].contains(&&*word))
}

/// Whether `path` is spelled as `Enum::Variant`.
pub fn may_be_variant(path: &Expr) -> bool {
    let Expr::Path(ExprPath { path, .. }) = path else { return false };
    let is_camel_case = |segment: &PathSegment| {
        crate::names::is_capitalised(&segment.ident)
            && segment.ident.to_string().contains(char::is_lowercase)
    };
    path.segments.len() > 1 && path.segments.last().is_some_and(is_camel_case)
}
