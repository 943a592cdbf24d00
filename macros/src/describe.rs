//! What every sibling has: a signature like the original's, and a closure that describes it.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{visit_mut::VisitMut, *};

use crate::{
    answers,
    body::{self, Translator},
    bounds::Parent,
    names, opaque,
};

/// Keeps every lint away from generated code.
pub fn quiet() -> TokenStream {
    quote!(#[allow(warnings, unused, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)])
}

/// The `cfg` attributes, which a sibling must share with its original.
pub fn conditions(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"))
}

/// The type and const parameters as arguments, for a turbofish.
pub fn arguments(generics: &Generics) -> Vec<&Ident> {
    let names = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    names.collect()
}

/// A parameter of `with`: named for the documentation, and apart from every name of the user's.
pub fn argument_name(pattern: &Pat, position: usize) -> Ident {
    match pattern {
        Pat::Ident(binding) => format_ident!("{}_", binding.ident, span = Span::mixed_site()),
        _ => format_ident!("argument{position}", span = Span::mixed_site()),
    }
}

/// `ty` without the parentheses or the invisible group of a macro around it.
pub fn bare_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(TypeGroup { elem, .. }) | Type::Paren(TypeParen { elem, .. }) => {
            bare_type(elem)
        }
        other => other,
    }
}

/// The type that tells how a method takes `self`.
pub fn takes(receiver: &Receiver) -> TokenStream {
    let kind = match bare_type(&receiver.ty) {
        Type::Reference(TypeReference { mutability: Some(_), .. }) => quote!(Unique),
        Type::Reference(_) => quote!(Shared),
        _ => quote!(Owned),
    };
    quote!(::trilby::__private::lookup::#kind)
}

/// `code` with the parameter `__Self` in place of `Self`.
pub fn substituted(code: impl ToTokens) -> TokenStream {
    replacing_self(code, &quote!(__Self))
}

/// `code` with `ty` in place of `Self`.
pub fn replacing_self(code: impl ToTokens, ty: &TokenStream) -> TokenStream {
    let each = code.into_token_stream().into_iter().map(|token| match token {
        TokenTree::Ident(name) if name == "Self" => ty.clone(),
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), replacing_self(group.stream(), ty)).into_token_stream()
        }
        other => other.into(),
    });
    each.collect::<TokenStream>()
}

/// A struct that only carries generic arguments.
pub struct Tag {
    /// Without its visibility.
    pub declaration: TokenStream,
    pub ty: TokenStream,
}

/// The tag `name`, with the parameters of `generics` and none of their bounds.
pub fn tag(name: &Ident, generics: &Generics) -> Tag {
    let params = generics.params.iter().map(|param| match param {
        GenericParam::Type(TypeParam { ident, .. }) => quote!(#ident: ?::core::marker::Sized),
        GenericParam::Const(ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
        GenericParam::Lifetime(param) => param.lifetime.to_token_stream(),
    });
    let lifetimes = generics.lifetimes().map(|param| &param.lifetime);
    let types = generics.type_params().map(|param| &param.ident);
    let (parts, (_, given, _)) =
        (quote!(#(&#lifetimes (),)* #(*const #types,)*), generics.split_for_impl());
    Tag {
        declaration: quote!(struct #name<#(#params),*>(::core::marker::PhantomData<(#parts)>);),
        ty: quote!(#name #given),
    }
}

/// Where a function stands.
pub struct Origin<'a> {
    /// A `FunctionKind`.
    pub kind: &'a str,
    /// What `Self` is, as the `impl` spells it.
    pub self_type: Option<&'a Type>,
    /// The item whose generic parameters it shares.
    pub parent: Option<Parent<'a>>,
    /// That item's generics, which Trilby's library gives without the item.
    pub outer: Option<&'a Generics>,
    /// What comes before the method's name in a path that can mean no other.
    pub owner: Option<TokenStream>,
    /// For a trait's method, an expression for the `Hidden` of its `impl`.
    pub hidden: Option<TokenStream>,
}

impl<'a> Origin<'a> {
    pub fn new(kind: &'a str) -> Self {
        Self { kind, self_type: None, parent: None, outer: None, owner: None, hidden: None }
    }

    pub fn in_impl(kind: &'a str, block: &'a ItemImpl) -> Self {
        let owner = (kind != "Builtin").then(|| quote!(Self));
        let parent = Some(Parent::Impl(block));
        Self {
            kind,
            self_type: Some(&block.self_ty),
            parent,
            outer: Some(&block.generics),
            owner,
            hidden: None,
        }
    }

    /// In the trait at `path`, or in an `impl` of it.
    pub fn in_trait(kind: &'a str, path: &Path, parent: Parent<'a>) -> Self {
        let (self_type, outer) = match parent {
            Parent::Impl(block) => (Some(&*block.self_ty), &block.generics),
            Parent::Trait(definition) => (None, &definition.generics),
        };
        let owner = (kind != "Builtin").then(|| quote!(<Self as #path>));
        let hidden = owner.as_ref().map(|owner| quote!(#owner::__hidden_methods()));
        Self { kind, self_type, parent: Some(parent), outer: Some(outer), owner, hidden }
    }
}

/// A function's signature, with each `impl Trait` parameter given a name.
pub struct Shape {
    pub signature: Signature,
    pub patterns: Vec<Pat>,
    pub types: Vec<Type>,
    pub returns: Type,
}

impl Shape {
    pub fn new(original: &Signature) -> Result<Self> {
        if let Some(token) = original.asyncness {
            return Err(Error::new(token.span, "device code cannot be `async`"));
        }
        let mut signature = original.clone();
        let mut namer = Namer::new(Namer::PREFIX);
        let returns = match &signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => Type::clone(ty),
        };
        let mut of_result = Namer::new(Namer::PREFIX);
        of_result.visit_type_mut(&mut returns.clone());
        namer.error = of_result.error;
        let (mut patterns, mut types) = (Vec::new(), Vec::new());
        for input in &mut signature.inputs {
            match input {
                FnArg::Receiver(receiver) => {
                    let mutability = receiver.mutability.filter(|_| receiver.reference.is_none());
                    let name = body::receiver();
                    patterns.push(parse_quote!(#mutability #name));
                    types.push(Type::clone(&receiver.ty));
                    receiver.mutability =
                        receiver.mutability.filter(|_| receiver.reference.is_some());
                }
                FnArg::Typed(typed) => {
                    body::check_attributes(&typed.attrs)?;
                    namer.visit_type_mut(&mut typed.ty);
                    patterns.push(std::mem::replace(&mut *typed.pat, parse_quote!(_)));
                    types.push(Type::clone(&typed.ty));
                }
            }
        }
        if let Some(error) = namer.error {
            return Err(error);
        }
        signature.generics.params.extend(namer.named);
        (signature.constness, signature.abi) = (None, None);
        Ok(Self { signature, patterns, types, returns })
    }

    /// Whether its result has an `impl Trait`.
    pub fn is_opaque(&self) -> bool {
        !Namer::named_in(&mut self.returns.clone(), Namer::PREFIX).is_empty()
    }

    /// Whether it has type or const parameters.
    pub fn is_generic(&self) -> bool {
        !arguments(&self.signature.generics).is_empty()
    }

    /// The type that the sibling gives: the description, the original's result and the type of its `self`.
    fn described(&self) -> TokenStream {
        let returns = match &self.returns {
            Type::Never(_) => parse_quote!(::trilby::__private::Never),
            other => other.clone(),
        };
        let receiver = self.signature.receiver().map_or(quote!(()), |it| it.ty.to_token_stream());
        let opaque = self.is_opaque().then(|| quote!(true));
        quote!(::trilby::__private::Sibling<impl ::trilby::__private::Describe, #returns, #receiver, #opaque>)
    }

    /// The sibling's signature.
    pub fn sibling(&self) -> Signature {
        let (ident, described) = (names::sibling(&self.signature.ident), self.described());
        Signature { ident, output: parse_quote!(-> #described), ..self.signature.clone() }
    }

    /// The signature of a method's sibling on a type that stands in for `Self`, which is `__Self` there.
    pub fn sibling_on_stand_in(&self) -> TokenStream {
        let mut sibling = self.sibling();
        let lifetime = self.signature.receiver().and_then(Receiver::lifetime);
        sibling.inputs[0] = parse_quote!(&#lifetime self);
        substituted(sibling)
    }

    /// The block of a method's sibling.
    pub fn sibling_body(&self, body: &Block, origin: &Origin<'_>) -> Result<TokenStream> {
        let (source, private) = (self.describe(body, origin, false)?, quote!(::trilby::__private));
        let Some(owner) = &origin.owner else {
            return Ok(quote!({ #private::Sibling::new(|| #source) }));
        };
        let Self { signature: Signature { ident, unsafety, generics, .. }, types, .. } = self;
        let mut named = arguments(generics);
        named.retain(|name| !name.to_string().starts_with(Namer::PREFIX));
        let hidden = origin.hidden.as_ref().map(|hidden| quote!(.hidden_by(#hidden)));
        let original = Ident::new("__original", Span::mixed_site());
        let (item, arguments) =
            (quote!(#owner::#ident::<#(#named),*>), quote!((#(#private::never::<#types>()),*)));
        // The type that the sibling hides is the original's.
        let opaque = self.is_opaque().then(|| quote!(.hiding(#unsafety { #item #arguments })));
        let item =
            answers::identity(&original, &quote!(#unsafety { #original.see(#item) #arguments; }));
        Ok(quote!({ #private::Sibling::new(|| #source.of(#item) #hidden) #opaque }))
    }

    /// An expression for the function's `Source`.
    pub fn describe(
        &self,
        body: &Block,
        origin: &Origin<'_>,
        fast_math: bool,
    ) -> Result<TokenStream> {
        let Self { signature, types, returns, .. } = self;
        let mut translator = Translator::new(signature, origin);
        let values = types.iter().map(|ty| quote!(__t::never::<#ty>()));
        let params = translator.parameters(self.patterns.iter().zip(values))?;
        let (copies, data): (Vec<_>, Vec<_>) = params.into_iter().map(|p| (p.copy, p.data)).unzip();
        let body::Both { copy, data: body } = translator.function_body(body)?;
        translator.check_hashing(&signature.generics)?;
        let dereferenced = translator.dereferenced();
        let (witnesses, seen) = (&translator.witnesses, &translator.seen);
        let (name, span) =
            (ext::IdentExt::unraw(&signature.ident).to_string(), signature.ident.span());
        let (file, at) = (&translator.file, translator.position(span));
        let (kind, scope) = (Ident::new(origin.kind, Span::call_site()), translator.scope_items());
        let copy = match signature.unsafety {
            Some(_) => quote!(unsafe { #copy }),
            None => copy,
        };
        let (body_copy, bounds) =
            (quote!({ __t::diverge(); #(#copies)* #copy }), translator.confirm_bounds());
        let shape = |ty: &Type| match ty {
            Type::Never(_) => quote!(__t::Witness::<()>::new().shape()),
            _ => quote!(__t::Witness::<#ty>::new().shape()),
        };
        let (body_copy, result) = if self.is_opaque() {
            let result = Ident::new("__result", Span::mixed_site());
            (opaque::constrained(self, origin, &result, &body_copy)?, quote!(#result.shape()))
        } else {
            (quote!(let _ = || -> #returns #body_copy;), shape(returns))
        };
        let all = seen.iter().cloned().chain(types.iter().map(shape)).chain([result]);
        let statements = quote!(#bounds #(let #witnesses = __t::Witness::new();)* #body_copy);
        let answers = answers::values(&statements, &Vec::from_iter(all));
        Ok(quote!(({
            use ::trilby::__private::{self as __t, methods::*, syntax as __s};
            #scope
            static __SYNTAX: __s::Function = __s::Function {
                name: #name,
                file: #file,
                module: ::core::module_path!(),
                at: #at,
                kind: __s::FunctionKind::#kind,
                fast_math: #fast_math,
                dereferenced: &[#(#dereferenced),*],
                params: &[#(#data),*],
                body: #body,
            };
            __t::Source::new(&__SYNTAX, #answers)
        })))
    }

    /// A constant with the `LazyShape` of each parameter and of the result.
    pub fn shapes(&self) -> TokenStream {
        let returns = match &self.returns {
            Type::Never(_) => quote!(()),
            other => other.to_token_stream(),
        };
        let (types, shape) = (&self.types, quote!(::trilby::__private::LazyShape));
        quote!(const { &[#(#shape::of::<#types>(),)* #shape::of::<#returns>()] })
    }
}

/// Replaces each `impl Trait` with a new type parameter.
pub struct Namer {
    prefix: &'static str,
    named: Vec<GenericParam>,
    error: Option<Error>,
}

impl Namer {
    const PREFIX: &str = "__Impl";

    fn new(prefix: &'static str) -> Self {
        Self { prefix, named: Vec::new(), error: None }
    }

    /// The new parameters for `ty`.
    pub fn named_in(ty: &mut Type, prefix: &'static str) -> Vec<GenericParam> {
        let mut namer = Self::new(prefix);
        namer.visit_type_mut(ty);
        namer.named
    }
}

impl VisitMut for Namer {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        match ty {
            Type::ImplTrait(TypeImplTrait { bounds, .. }) => {
                let name = format_ident!("{}{}", self.prefix, self.named.len());
                let bounds = bounds
                    .iter()
                    .filter(|bound| !matches!(bound, TypeParamBound::PreciseCapture(_)));
                self.named.push(parse_quote!(#name: #(#bounds)+*));
                *ty = parse_quote!(#name);
            }
            Type::TraitObject(_) => {
                let message = "device code cannot use `dyn`; make the function generic instead";
                self.error = Some(Error::new_spanned(ty, message));
            }
            _ => {}
        }
    }
}
