//! `#[derive(DeviceType)]`: describes a struct's or an enum's fields, how to read a value's,
//! and how to make a value of them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{ext::IdentExt, spanned::Spanned, *};

use crate::{answers, derived, describe::quiet, source_file::SourceFile, unmarked};

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    if let Some(packed) = representation(item)?.iter().find(|hint| hint.path().is_ident("packed")) {
        let message = "device code cannot use a packed struct, whose fields may be unaligned; remove `packed`, or \
                       store bytes and convert them with `trilby::reinterpret`";
        return Err(Error::new_spanned(packed, message));
    }
    let (constant, restored) = match &item.data {
        Data::Struct(data) => of_struct(item, &data.fields),
        Data::Enum(data) => of_enum(item, data),
        Data::Union(data) => {
            let message =
                "device code cannot use a union; store words, and convert them with `from_bits`";
            return Err(Error::new_spanned(data.union_token, message));
        }
    };
    let mut generics = item.generics.clone();
    for param in generics.type_params_mut() {
        param.bounds.push(parse_quote!(::trilby::DeviceType));
    }
    let mut projections = Projections { generics: &item.generics, found: Vec::new() };
    visit::Visit::visit_data(&mut projections, &item.data);
    let bounds = projections
        .found
        .iter()
        .map(|ty| -> WherePredicate { parse_quote!(#ty: ::trilby::DeviceType) });
    generics.make_where_clause().predicates.extend(bounds);
    let (generics, arguments, bounds) = generics.split_for_impl();
    let (name, quiet, file) = (&item.ident, quiet(), SourceFile::read());
    let (unbounded, ty) = (unbounded_impls(item, &file)?, ty(item, &file, true)?);
    Ok(quote! {
        #unbounded

        #quiet
        impl #generics ::trilby::DeviceType for #name #arguments #bounds {
            fn ty() -> ::trilby::__private::Ty {
                #ty.restored_as::<Self>()
            }

            fn to_constant(&self) -> ::trilby::__private::Constant {
                #constant
            }

            fn restore(words: &mut ::trilby::__private::Words<'_>) -> ::std::boxed::Box<Self> {
                ::std::boxed::Box::new(#restored)
            }
        }
    })
}

/// A block that gives the item's `Ty`. Unless its parameters are `bounded` by `DeviceType`, its fields' types come from
/// `known`.
fn ty(item: &DeriveInput, file: &SourceFile, bounded: bool) -> Result<TokenStream> {
    let private = quote!(::trilby::__private);
    let record = match &item.data {
        Data::Enum(data) => enumeration(item, data, bounded)?,
        Data::Struct(DataStruct { fields, .. }) => {
            let (described, members) = (described(fields, bounded), fields.members());
            let scopes = fields.iter().map(|field| scope(&field.vis));
            quote!(#private::Ty::of_struct::<Self>(#described, &[#(::core::mem::offset_of!(Self, #members)),*])
                .with_privacy(::core::module_path!(), &[#(#scopes),*]))
        }
        Data::Union(_) => unreachable!("a union has been refused"),
    };
    let (finders, first) =
        (answers::values(&TokenStream::new(), &probes()), derived::compared_first(&item.data));
    let (derived, unmarked) = (
        derived::beside_device_type(item, file, bounded)?,
        unmarked::lookup(&item.ident, &item.generics),
    );
    let arguments =
        Vec::from_iter(item.generics.type_params().map(|TypeParam { ident, .. }| match bounded {
            true => quote!(<#ident as ::trilby::DeviceType>::ty()),
            false => quote!((&&&#private::Witness::<#ident>::new()).__field(known)),
        }));
    let arguments =
        (!arguments.is_empty()).then(|| quote!(.with_arguments(::std::vec![#(#arguments),*])));
    Ok(quote!(({
        use #private::{__NotDropped, methods::*};
        const { assert!(!#private::Dropped::<Self>::__HAS_DROP, "device code cannot run `Drop`") };
        #record #arguments.comparing_first(&[#(#first),*]).of_user(|| #private::Found::all(#finders, ::std::vec![#(#derived),*]), #unmarked)
    })))
}

/// What the type has whatever its parameters are.
fn unbounded_impls(item: &DeriveInput, file: &SourceFile) -> Result<TokenStream> {
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    let (name, quiet, private) = (&item.ident, quiet(), quote!(::trilby::__private));
    let mut impls =
        quote!(#quiet impl #generics #private::lookup::Named for #name #arguments #bounds {});
    if let Data::Enum(data) = &item.data {
        let names = data.variants.iter().map(|variant| &variant.ident);
        let texts = names.clone().map(|name| name.unraw().to_string());
        impls.extend(quote! {
            #quiet
            impl #generics #private::Enumeration for #name #arguments #bounds {
                fn __variant_name(&self) -> &'static str {
                    match *self { #(Self::#names { .. } => #texts),* }
                }
            }
        });
    }
    if item.generics.type_params().next().is_some() {
        let ty = ty(item, file, false)?;
        impls.extend(quote! {
            #quiet
            impl #generics #private::Composite for #name #arguments #bounds {
                fn ty(known: &#private::KnownTypes) -> #private::Ty {
                    #ty
                }
            }
        });
    }
    Ok(impls)
}

/// Asks for each `#[device] impl` of an operator that code may reach without naming the type.
fn probes() -> Vec<TokenStream> {
    let arithmetic = ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor"];
    let with_assignment = |name: &str| [name.to_string(), format!("{name}Assign")];
    let mut all = Vec::new();
    let mut add = |names: Vec<String>, operands: &[TokenStream]| {
        for name in names.iter().map(|name| format_ident!("{name}")) {
            all.extend(operands.iter().map(|right| {
                let find = if right.to_string() == "Self" { quote!(__find_own) } else { quote!(__find) };
                quote!((&&::trilby::__private::Probe::<::trilby::__private::operators::#name, Self, #right>::NEW).#find())
            }));
        }
    };
    add(arithmetic.into_iter().flat_map(with_assignment).collect(), &[quote!(Self)]);
    add(
        ["Mul", "Div"].into_iter().flat_map(with_assignment).collect(),
        &[quote!(f32), quote!(f64)],
    );
    add(vec!["PartialEq".into(), "PartialOrd".into(), "Ord".into()], &[quote!(Self)]);
    add(vec!["Neg".into(), "Not".into(), "Clone".into(), "Default".into()], &[quote!(())]);
    add(
        [
            "Iterator",
            "DoubleEndedIterator",
            "ExactSizeIterator",
            "SizeHint",
            "IntoIterator",
            "Deref",
            "DerefMut",
        ]
        .map(String::from)
        .into(),
        &[quote!(())],
    );
    let indices = [
        quote!(usize),
        quote!((usize, usize)),
        quote!((usize, usize, usize)),
        quote!([usize; 2]),
        quote!([usize; 3]),
    ];
    add(vec!["Index".into(), "IndexMut".into()], &indices);
    for (way, ty) in [quote!(Self), quote!(&Self), quote!(&mut Self)].iter().enumerate() {
        let operator = quote!(::trilby::__private::operators::IntoIterator);
        all.push(
            quote!((&&::trilby::__private::Probe::<#operator, #ty, [(); #way]>::NEW).__find()),
        );
    }
    all
}

/// The fields of a literal, each restored from the words of a message.
fn restored(item: &DeriveInput, fields: &Fields) -> TokenStream {
    let values = fields.iter().map(|Field { ty, .. }| {
        let mut lifetimes =
            Lifetimes { generics: &item.generics, has_own: false, has_static: false };
        visit::Visit::visit_type(&mut lifetimes, ty);
        match lifetimes.has_own && !lifetimes.has_static {
            true => quote!(::trilby::DeviceType::restore(words)),
            false => quote!(words.lasting(::trilby::DeviceType::restore)),
        }
    });
    let members = fields.members();
    quote!({ #(#members: *#values),* })
}

/// Finds out whether a field's references can be shorter than `'static`.
struct Lifetimes<'a> {
    generics: &'a Generics,
    /// Whether the field's type has one of the item's lifetime or type parameters.
    has_own: bool,
    has_static: bool,
}

impl visit::Visit<'_> for Lifetimes<'_> {
    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        *if lifetime.ident == "static" { &mut self.has_static } else { &mut self.has_own } = true;
    }

    fn visit_ident(&mut self, name: &Ident) {
        self.has_own |= self.generics.type_params().any(|param| param.ident == *name);
    }
}

/// Finds the associated types of type parameters, such as `I::Item`.
struct Projections<'a> {
    generics: &'a Generics,
    found: Vec<&'a TypePath>,
}

impl<'a> visit::Visit<'a> for Projections<'a> {
    fn visit_type_path(&mut self, ty: &'a TypePath) {
        let owner = match ty.qself.as_ref().map(|it| &*it.ty) {
            Some(Type::Path(owner)) => owner.path.segments.first(),
            Some(_) => None,
            None => ty.path.segments.first().filter(|_| ty.path.segments.len() > 1),
        };
        if self.generics.type_params().any(|param| owner.is_some_and(|it| it.ident == param.ident))
        {
            self.found.push(ty);
        } else if ty.path.segments.last().is_some_and(|it| it.ident != "PhantomData") {
            visit::visit_type_path(self, ty);
        }
    }
}

/// An expression for where a field with this visibility can be seen.
fn scope(visibility: &Visibility) -> TokenStream {
    let path = match visibility {
        Visibility::Public(_) => return quote!(::core::option::Option::None),
        Visibility::Restricted(restricted) => &restricted.path,
        Visibility::Inherited => &parse_quote!(self),
    };
    let steps = path.segments.iter().map(|segment| segment.ident.unraw().to_string());
    quote!(::core::option::Option::Some(&[#(#steps),*]))
}

/// The bodies of `to_constant` and `restore`.
fn of_struct(item: &DeriveInput, fields: &Fields) -> (TokenStream, TokenStream) {
    let (restored, members) = (restored(item, fields), fields.members());
    (
        quote!(::trilby::__private::Constant::Parts(::std::vec![
            #(::trilby::DeviceType::to_constant(&self.#members)),*
        ])),
        quote!(Self #restored),
    )
}

fn of_enum(item: &DeriveInput, data: &DataEnum) -> (TokenStream, TokenStream) {
    let (tags, restored) = (
        0..data.variants.len() as u64,
        data.variants.iter().map(|variant| restored(item, &variant.fields)),
    );
    let names = data.variants.iter().map(|variant| &variant.ident);
    let arms = data.variants.iter().enumerate().map(|(position, Variant { ident, fields, .. })| {
        let parts: Vec<_> = (0..fields.len()).map(|n| format_ident!("part{n}")).collect();
        let members = fields.members();
        quote!(Self::#ident { #(#members: ref #parts),* } => ::trilby::__private::Constant::Variant(
            #position,
            ::std::vec![#(::trilby::DeviceType::to_constant(#parts)),*],
        ))
    });
    (
        quote!(match *self { #(#arms),* }),
        quote!(match words.word() { #(#tags => Self::#names #restored,)* _ => ::core::panic!("no such variant") }),
    )
}

fn enumeration(item: &DeriveInput, data: &DataEnum, bounded: bool) -> Result<TokenStream> {
    let names = data.variants.iter().map(|variant| &variant.ident);
    let variants = data.variants.iter().map(|variant| {
        let (name, fields) =
            (variant.ident.unraw().to_string(), described(&variant.fields, bounded));
        quote!((#name, #fields))
    });
    // An enum without data can be compared if its `==` turns out to be the usual one.
    let equality = match data.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit))
    {
        true => quote!(
            (&::trilby::__private::Variants::<Self>(::std::vec![#(Self::#names),*]))
                .__compare_by_variant()
        ),
        false => quote!(false),
    };
    let discriminants = discriminants(item, data)?;
    Ok(
        quote!(::trilby::__private::Ty::of_enum::<Self>(::std::vec![#(#variants),*], #discriminants, #equality)),
    )
}

/// The hints of all the item's `#[repr]`s.
fn representation(item: &DeriveInput) -> Result<Vec<Meta>> {
    let mut hints = Vec::new();
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let parser = punctuated::Punctuated::<Meta, Token![,]>::parse_terminated;
        hints.extend(attribute.parse_args_with(parser)?);
    }
    Ok(hints)
}

/// An expression for the enum's `Discriminants`.
fn discriminants(item: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let hints = representation(item)?;
    let mut names = hints.iter().filter_map(|hint| hint.path().get_ident());
    let ty = names.find(|name| crate::numbers::is_primitive(name));
    let ty = ty.cloned().unwrap_or_else(|| format_ident!("isize"));
    let given = data.variants.iter().map(|variant| match &variant.discriminant {
        Some((_, value)) => quote!(::core::option::Option::Some(const { #value })),
        None => quote!(::core::option::Option::None),
    });
    Ok(quote!(::trilby::__private::Discriminants::of::<::core::primitive::#ty>(&[#(#given),*])))
}

/// An expression for the fields' names and types.
fn described(fields: &Fields, bounded: bool) -> TokenStream {
    let fields = fields.iter().zip(fields.members()).map(|(Field { ty, .. }, member)| {
        let name = crate::body::member_name(&member);
        match bounded {
            true => quote_spanned!(ty.span()=> (#name, <#ty as ::trilby::DeviceType>::ty)),
            false => {
                quote!((#name, (&&&::trilby::__private::Witness::<#ty>::new()).__field(known)))
            }
        }
    });
    match bounded {
        true => quote!(::trilby::__private::Ty::listed(&[#(#fields),*])),
        false => quote!(::std::vec![#(#fields),*]),
    }
}
