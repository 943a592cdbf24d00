//! `#[device]` on an inline module, which marks all that is in it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::*;

use crate::{
    derived,
    describe::conditions,
    expansion,
    names::{has_mark, is_one_of},
};

/// The traits that have no methods, or whose methods only the host calls.
#[rustfmt::skip]
const OF_THE_HOST: &[&str] = &[
    "Debug", "Display", "LowerHex", "UpperHex", "Binary", "Octal", "LowerExp", "UpperExp", "Error",
    "Copy", "Eq", "Send", "Sync", "Pod", "Zeroable", "FusedIterator",
];

pub fn expand(mut module: ItemMod) -> Result<TokenStream> {
    let Some((_, items)) = &mut module.content else {
        return Err(Error::new_spanned(
            module,
            "`#[device]` goes on a module that has its items in braces",
        ));
    };
    *items = vec![Item::Verbatim(marked(items, Vec::new())?)];
    Ok(module.into_token_stream())
}

/// The `items` with their marks. What one of the module's `macros` writes comes back here.
pub fn marked(items: &[Item], mut macros: Vec<Ident>) -> Result<TokenStream> {
    let mut all = TokenStream::new();
    for item in items {
        match item {
            Item::Macro(ItemMacro { attrs, ident: None, mac, .. })
                if macros.iter().any(|name| mac.path.is_ident(name)) =>
            {
                let call = expansion::of_items(mac, &macros);
                all.extend(quote!(#(#attrs)* #call));
                continue;
            }
            Item::Macro(ItemMacro { attrs, ident: Some(name), .. })
                if conditions(attrs).next().is_none() =>
            {
                macros.push(name.clone());
            }
            _ => {}
        }
        all.extend([marks(item)?, item.to_token_stream()]);
    }
    Ok(all)
}

/// The attributes that `item` lacks.
fn marks(item: &Item) -> Result<TokenStream> {
    let (attributes, needs_mark) = match item {
        Item::Fn(ItemFn { attrs, .. }) | Item::Trait(ItemTrait { attrs, .. }) => (attrs, true),
        Item::Mod(ItemMod { attrs, content, .. }) => (attrs, content.is_some()),
        Item::Macro(ItemMacro { attrs, ident, .. }) => (attrs, ident.is_some()),
        Item::Impl(ItemImpl { attrs, trait_, .. }) => {
            let name = trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
            (attrs, !name.is_some_and(|name| is_one_of(&name.ident, OF_THE_HOST)))
        }
        Item::Struct(definition) => return derived::marks(&definition.clone().into()),
        Item::Enum(definition) => return derived::marks(&definition.clone().into()),
        _ => return Ok(TokenStream::new()),
    };
    let is_test = attributes.iter().any(|it| {
        ["test", "cfg (test)", "cfg(test)"].contains(&&*it.meta.to_token_stream().to_string())
    });
    Ok(if needs_mark && !is_test && !has_mark(attributes) {
        quote!(#[::trilby::device])
    } else {
        TokenStream::new()
    })
}
