//! Has rustc confirm that a macro with a standard name is the standard one.
//!
//! A glob import may not hide another macro of the same name. So below a glob of the standard macros,
//! the name is an error unless it means the same macro outside.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Path;

/// A statement that compiles only if `path` names the standard macro that `usage` uses by its last name.
fn confirmed(path: &Path, usage: TokenStream) -> TokenStream {
    if is_standard(path) {
        return TokenStream::new();
    }
    let import = (path.segments.len() > 1).then(|| quote!(use #path;));
    quote!({ #import { use ::trilby::__private::standard_macros::*; #usage } };)
}

/// Whether `path` is absolute and leads into the standard library.
pub fn is_standard(path: &Path) -> bool {
    path.leading_colon.is_some()
        && crate::names::is_one_of(&path.segments[0].ident, &["core", "std"])
}

/// For a function-like macro.
pub fn confirm_macro(path: &Path) -> TokenStream {
    let name = &path.segments.last().expect("a path has a segment").ident;
    let usage = match &*name.to_string() {
        // An import of one of these would also find an attribute or a module.
        "cfg" => quote!(let _ = #name!(all());),
        "panic" => quote!(let _ = || #name!();),
        // The items keep the import from a variable or a module of that name.
        _ => quote!(fn #name() {} mod #name {} { use #name as _; }),
    };
    confirmed(path, usage)
}

/// For a derive macro. `needs` are the derives of the trait's supertraits.
pub fn confirm_derive(path: &Path, needs: &TokenStream) -> TokenStream {
    let name = &path.segments.last().expect("a path has a segment").ident;
    confirmed(
        path,
        quote!(
            #[derive(#name, #needs)]
            struct __Derived;
        ),
    )
}
