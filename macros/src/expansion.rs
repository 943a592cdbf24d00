//! The user's `macro_rules!` in device code.
//!
//! An attribute sees a macro's call, and not what that expands to. So `#[device]` gives a macro each of its rules again,
//! in a form that hands the expansion on. An item that calls one is given to that macro whole, with a hole where the call
//! was, and comes back to [`resume`]. rustc does the matching, and keeps the hygiene. A macro without a mark
//! gets a copy with such rules, if it is in the function or above it in the file.

use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{
    parse::{Parse, ParseStream, Parser},
    punctuated::Punctuated,
    visit_mut::VisitMut,
    *,
};

use crate::{
    body, describe::conditions, file_macros, grouping, local_macros, module, names::is_capitalised,
    nesting,
};

/// What the added rules begin with, twice. rustc shows it to say that a macro has no rule for it.
const KEY: &str = "device code can call only a `macro_rules!` that has `#[device]` on it";
const HOLE: &str = "__trilby_hole";
const MODULE: &str = "__trilby_module";

/// `#[device]` on a `macro_rules!`.
pub fn definition(mut definition: ItemMacro) -> Result<TokenStream> {
    let added = rules(&definition.mac)?
        .into_iter()
        .map(|(matcher, expansion)| handing_on(&matcher, &expansion));
    definition.mac.tokens = added.chain([definition.mac.tokens]).collect();
    Ok(quote!(#[allow(unused_macro_rules)] #definition))
}

/// The matcher and the expansion of each rule of a `macro_rules!`.
pub fn rules(definition: &Macro) -> Result<Vec<(TokenStream, TokenStream)>> {
    definition.parse_body_with(|input: ParseStream<'_>| {
        let mut all = Vec::new();
        while !input.is_empty() {
            let (matcher, _, expansion) =
                (input.parse::<Group>()?, input.parse::<Token![=>]>()?, input.parse::<Group>()?);
            input.parse::<Option<Token![;]>>()?;
            let matcher = matcher.stream();
            all.push((quote!((#matcher)), expansion.stream()));
        }
        Ok(all)
    })
}

fn handing_on(matcher: &TokenStream, expansion: &TokenStream) -> TokenStream {
    quote! {
        (#KEY #KEY $__trilby_mark:tt { $($__trilby_item:tt)* } #matcher) => {
            #[::trilby::__private::resume($__trilby_mark { #expansion })]
            $($__trilby_item)*
        };
    }
}

/// A call of the first macro of the user's that `item` calls, if there is one. `mark` is the item's attribute.
pub fn defer(item: &Item, mark: &TokenStream) -> Result<Option<TokenStream>> {
    let (mut item, mut search) = (item.clone(), Search::default());
    search.visit_item_mut(&mut item);
    let Some((Macro { mut path, bang_token, delimiter, tokens }, local)) = search.found else {
        return Ok(None);
    };
    let key = LitStr::new(KEY, path.segments[0].ident.span());
    let (mut before, mut captured) = (TokenStream::new(), Vec::new());
    let is_imported =
        |name: &Option<Ident>| name.as_ref().is_none_or(|name| *name == path.segments[0].ident);
    let copied = match local {
        Some(definition) => {
            if let Some(attribute) =
                definition.attrs.iter().find(|it| it.path().is_ident("cfg_attr"))
            {
                return Err(Error::new_spanned(
                    attribute,
                    "device code takes `cfg` here, and not `cfg_attr`",
                ));
            }
            let hoisted = local_macros::hoist(&definition, &mut item)?;
            captured = hoisted.captured;
            Some(hoisted.rules)
        }
        None if search.imports.iter().any(is_imported) => {
            let message = "device code can call only a macro that is imported outside the function";
            return Err(Error::new_spanned(path, message));
        }
        None => {
            let above =
                path.get_ident().and_then(|name| file_macros::definition(name, place_of(&item)));
            // This is ambiguous if some macro has defined another of that name since.
            before.extend(above.is_some().then(|| quote!(#[allow(unused)] use #path as _;)));
            above.map(|definition| rules(&definition.mac)).transpose()?
        }
    };
    if let Some(rules) = copied {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format_ident!(
            "__trilby_copy_{}",
            COUNT.fetch_add(1, Ordering::Relaxed),
            span = key.span()
        );
        let rules = rules.iter().map(|(matcher, expansion)| handing_on(matcher, expansion));
        before.extend(quote!(#[allow(unused)] macro_rules! #name { #(#rules)* }));
        path = name.into();
    }
    let mut arguments =
        Group::new(Delimiter::Brace, quote!(#key #key [#mark] { #item } #(#captured)* (#tokens)));
    // `line!` in the macro tells where these are.
    arguments.set_span(delimiter.span().join());
    Ok(Some(quote!(#before #path #bang_token #arguments)))
}

/// A `call` among the items of a marked module, which has these `macros`.
pub fn of_items(Macro { path, tokens, delimiter, .. }: &Macro, macros: &[Ident]) -> TokenStream {
    let mark = Ident::new(MODULE, Span::call_site());
    let mut arguments = Group::new(
        Delimiter::Brace,
        quote!(#KEY #KEY [#[#mark(#(#macros),*)]] { const _: () = (); } (#tokens)),
    );
    arguments.set_span(delimiter.span().join());
    quote!(#path! #arguments)
}

/// Where a function, an `impl` or a trait is written.
fn place_of(item: &Item) -> Span {
    match item {
        Item::Fn(function) => function.sig.fn_token.span,
        Item::Impl(block) => block.impl_token.span,
        Item::Trait(definition) => definition.trait_token.span,
        _ => Span::call_site(),
    }
}

/// What a marked macro has handed on.
pub enum Resumed {
    /// The attribute that [`defer`] was given, and its item with the hole filled.
    Filled(Box<(Attribute, Item)>),
    /// What the call from [`of_items`] wrote, with its marks.
    Items(TokenStream),
}

pub fn resume(input: TokenStream, item: TokenStream) -> Result<Resumed> {
    let [TokenTree::Group(mark), TokenTree::Group(expansion)] = &Vec::from_iter(input)[..] else {
        return Err(Error::new(Span::call_site(), "only a marked macro writes this attribute"));
    };
    let mark = Attribute::parse_outer.parse2(mark.stream())?.remove(0);
    if mark.path().is_ident(MODULE) {
        let macros = mark.parse_args_with(Punctuated::<Ident, Token![,]>::parse_terminated)?;
        let items = grouping::with_patterns_grouped(expansion.stream());
        let Item::Mod(written) =
            grouping::ungrouped(nesting::parse(quote!(mod written { #items }))?)
        else {
            unreachable!("it was parsed as a module")
        };
        let items = written.content.map(|(_, items)| items).unwrap_or_default();
        return module::marked(&items, macros.into_iter().collect()).map(Resumed::Items);
    }
    let mut filler =
        Filler { expansion: grouping::with_patterns_grouped(expansion.stream()), outcome: Ok(()) };
    let mut item = nesting::parse(item)?;
    filler.visit_item_mut(&mut item);
    filler.outcome?;
    local_macros::check(&item)?;
    Ok(Resumed::Filled((mark, grouping::ungrouped(item)).into()))
}

/// Runs `visit` on the arguments of a standard macro, as far as they are expressions.
pub fn visit_arguments(call: &mut Macro, mut visit: impl FnMut(&mut Expr) -> bool) {
    let leading = |input: ParseStream<'_>| {
        let mut list = Punctuated::<Expr, Token![,]>::new();
        let is_whole = |rest: ParseStream<'_>| {
            rest.parse::<Expr>().is_ok() && (rest.is_empty() || rest.peek(Token![,]))
        };
        while !input.is_empty() && is_whole(&input.fork()) {
            list.push_value(grouping::expr(input)?);
            if let Some(comma) = input.parse()? {
                list.push_punct(comma);
            }
        }
        Ok((list, input.parse::<TokenStream>()?))
    };
    if let Ok((mut list, rest)) = call.parse_body_with(leading)
        && list.iter_mut().any(&mut visit)
    {
        call.tokens = quote!(#list #rest);
    }
}

/// Puts the hole in place of the first call.
#[derive(Default)]
struct Search {
    /// The call, and the macro's definition if that is in the function.
    found: Option<(Macro, Option<ItemMacro>)>,
    /// What the functions import, which the item's own scope lacks. `None` is a glob.
    imports: Vec<Option<Ident>>,
    /// The macros that the blocks around here have defined so far.
    definitions: Vec<ItemMacro>,
    /// Whether it is in a function's body.
    is_inside: bool,
}

impl VisitMut for Search {
    fn visit_block_mut(&mut self, block: &mut Block) {
        let (was_inside, outer) =
            (std::mem::replace(&mut self.is_inside, true), self.definitions.len());
        visit_mut::visit_block_mut(self, block);
        self.definitions.truncate(outer);
        self.is_inside = was_inside;
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Macro(definition) => self.definitions.push(definition.clone()),
            Item::Use(_) => visit_mut::visit_item_mut(self, item),
            // An item in a function is the host's, or comes to an attribute of its own.
            _ if self.is_inside => {}
            _ => visit_mut::visit_item_mut(self, item),
        }
    }

    fn visit_impl_item_macro_mut(&mut self, item: &mut ImplItemMacro) {
        self.take(&mut item.mac);
    }

    fn visit_trait_item_macro_mut(&mut self, item: &mut TraitItemMacro) {
        self.take(&mut item.mac);
    }

    fn visit_use_tree_mut(&mut self, tree: &mut UseTree) {
        match tree {
            UseTree::Name(UseName { ident }) | UseTree::Rename(UseRename { rename: ident, .. }) => {
                self.imports.push(Some(ident.clone()));
            }
            // An enum holds no macros.
            UseTree::Path(path) if is_capitalised(&path.ident) => {}
            UseTree::Glob(_) => self.imports.push(None),
            UseTree::Path(_) | UseTree::Group(_) => visit_mut::visit_use_tree_mut(self, tree),
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_type_mut(&mut self, _: &mut Type) {}

    fn visit_pat_mut(&mut self, _: &mut Pat) {}

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        if self.is_inside {
            self.take(call);
        }
    }
}

impl Search {
    fn take(&mut self, call: &mut Macro) {
        let local = self
            .definitions
            .iter()
            .rfind(|it| it.ident.as_ref().is_some_and(|name| call.path.is_ident(name)));
        if self.found.is_some() || local.is_none() && body::is_constant(call) {
            return;
        }
        if local.is_none() && body::is_standard_macro(call) {
            return visit_arguments(call, |argument| {
                self.visit_expr_mut(argument);
                self.found.is_some()
            });
        }
        let path = Ident::new(HOLE, Span::call_site()).into();
        let hole = Macro { path, tokens: TokenStream::new(), ..call.clone() };
        self.found = Some((std::mem::replace(call, hole), local.cloned()));
    }
}

struct Filler {
    expansion: TokenStream,
    outcome: Result<()>,
}

impl Filler {
    /// Fills the hole if it is one of these `items`. `call` gives an item's macro with its attributes, such as a `cfg`.
    fn fill<T: Parse + ToTokens>(
        &mut self,
        items: &mut Vec<T>,
        call: impl Fn(&T) -> Option<(&Macro, &[Attribute])>,
    ) {
        let hole = items.iter().enumerate().find_map(|(position, item)| {
            call(item).filter(|it| it.0.path.is_ident(HOLE)).map(|it| (position, it.1.to_vec()))
        });
        let Some((position, attributes)) = hole else { return };
        let conditions = Vec::from_iter(conditions(&attributes));
        let all = |input: ParseStream<'_>| {
            let each = std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse::<T>()));
            each.map(|item| item.and_then(|item| parse2(quote!(#(#conditions)* #item))))
                .collect::<Result<Vec<T>>>()
        };
        self.outcome = all
            .parse2(self.expansion.clone())
            .map(|new| _ = items.splice(position..=position, new));
    }
}

impl VisitMut for Filler {
    fn visit_item_impl_mut(&mut self, block: &mut ItemImpl) {
        self.fill(&mut block.items, |it| {
            if let ImplItem::Macro(it) = it { Some((&it.mac, &it.attrs)) } else { None }
        });
        visit_mut::visit_item_impl_mut(self, block);
    }

    fn visit_item_trait_mut(&mut self, definition: &mut ItemTrait) {
        self.fill(&mut definition.items, |it| {
            if let TraitItem::Macro(it) = it { Some((&it.mac, &it.attrs)) } else { None }
        });
        visit_mut::visit_item_trait_mut(self, definition);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let hole =
            block.stmts.iter().enumerate().find_map(|(position, statement)| match statement {
                Stmt::Macro(StmtMacro { mac, semi_token, .. })
                | Stmt::Expr(Expr::Macro(ExprMacro { mac, .. }), semi_token) => {
                    mac.path.is_ident(HOLE).then_some((position, *semi_token))
                }
                _ => None,
            });
        let Some((position, semicolon)) = hole else {
            return visit_mut::visit_block_mut(self, block);
        };
        let is_last = position + 1 == block.stmts.len();
        self.outcome = Block::parse_within.parse2(self.expansion.clone()).map(|mut statements| {
            // A value at the end is the call's.
            if let Some(Stmt::Expr(_, end) | Stmt::Macro(StmtMacro { semi_token: end, .. })) =
                statements.last_mut()
            {
                *end = end.or(semicolon).or((!is_last).then(Default::default));
            }
            block.stmts.splice(position..=position, statements);
        });
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Macro(call) if call.mac.path.is_ident(HOLE) => {
                self.outcome = parse2(self.expansion.clone()).map(|expansion| *expr = expansion);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let has_hole = |code: &dyn ToTokens| code.to_token_stream().to_string().contains(HOLE);
        if has_hole(call) {
            visit_arguments(call, |argument| {
                has_hole(argument).then(|| self.visit_expr_mut(argument)).is_some()
            });
            // Printing puts in the parentheses that a fragment needs only once it has no invisible ones.
            visit_arguments(call, |_| true);
        }
    }
}
