//! What a `str` can be searched for. It stands for the standard library's `Pattern`, which stable Rust cannot name.

#![allow(missing_docs)]

use std::str::*;

use trilby_macros::standard;

use super::Utf8;

#[standard]
#[diagnostic::on_unimplemented(message = "device code cannot search a `str` for a `{Self}`")]
pub trait __Needle: Sized {
    type Split<'t>;
    type RSplit<'t>;
    type SplitN<'t>;
    type RSplitN<'t>;
    type SplitTerminator<'t>;
    type SplitInclusive<'t>;
    type RSplitTerminator<'t>;
    type RMatches<'t>;
    type RMatchIndices<'t>;
    type Matches<'t>;
    type MatchIndices<'t>;

    /// The length of the match with which `text` begins.
    fn __at_start(&mut self, text: &str) -> Option<usize>;
    fn __at_end(&mut self, text: &str) -> Option<usize>;

    /// The limits of the first match that begins at `from` or later.
    fn __first(&mut self, text: &str, from: usize) -> Option<(usize, usize)> {
        let mut starts = (from..text.len() + 1).filter(|&start| text.is_char_boundary(start));
        starts.find_map(|start| Some((start, start + self.__at_start(&text[start..])?)))
    }

    /// The limits of the last match that ends before `until`.
    fn __last(&mut self, text: &str, until: usize) -> Option<(usize, usize)> {
        let mut ends = (0..until).rev().filter(|&end| text.is_char_boundary(end));
        ends.find_map(|end| Some((end - self.__at_end(&text[..end])?, end)))
    }
}

macro_rules! needles {
    ($([$($generics:tt)*] $ty:ty: $kind:ident |$this:ident $(, $character:ident)?| $body:expr;)*) => {$(
        needles!(@$kind [$($generics)*] $ty, $this, $($character,)? $body);
    )*};
    (@characters $generics:tt $ty:ty, $this:ident, $character:ident, $test:expr) => {
        needles!(@impl $generics $ty, $this, text, {
            let mut rest = text;
            let $character = Utf8::pop_first(&mut rest)?;
            ($test).then_some(text.len() - rest.len())
        }, {
            let mut rest = text;
            let $character = Utf8::pop_last(&mut rest)?;
            ($test).then_some(text.len() - rest.len())
        });
    };
    (@text $generics:tt $ty:ty, $this:ident, $bytes:expr) => {
        needles!(@impl $generics $ty, $this, text,
            text.as_bytes().starts_with($bytes).then_some($bytes.len()),
            text.as_bytes().ends_with($bytes).then_some($bytes.len())
        );
    };
    (@impl [$($generics:tt)*] $ty:ty, $this:ident, $text:ident, $start:expr, $end:expr) => {
        #[standard]
        impl<$($generics)*> __Needle for $ty {
            type Split<'t> = Split<'t, Self>;
            type RSplit<'t> = RSplit<'t, Self>;
            type SplitN<'t> = SplitN<'t, Self>;
            type RSplitN<'t> = RSplitN<'t, Self>;
            type SplitTerminator<'t> = SplitTerminator<'t, Self>;
            type SplitInclusive<'t> = SplitInclusive<'t, Self>;
            type RSplitTerminator<'t> = RSplitTerminator<'t, Self>;
            type RMatches<'t> = RMatches<'t, Self>;
            type RMatchIndices<'t> = RMatchIndices<'t, Self>;
            type Matches<'t> = Matches<'t, Self>;
            type MatchIndices<'t> = MatchIndices<'t, Self>;

            fn __at_start(&mut self, $text: &str) -> Option<usize> { let $this = self; $start }
            fn __at_end(&mut self, $text: &str) -> Option<usize> { let $this = self; $end }
        }
    };
}
needles! {
    [] char: characters |this, it| it == *this;
    [F: FnMut(char) -> bool] F: characters |this, it| this(it);
    [const N: usize] [char; N]: characters |this, it| this.contains(&it);
    ['n, const N: usize] &'n [char; N]: characters |this, it| this.contains(&it);
    ['n] &'n [char]: characters |this, it| this.contains(&it);
    ['n] &'n str: text |this| this.as_bytes();
    ['m, 'n] &'m &'n str: text |this| this.as_bytes();
}
