//! The methods of `str` that look for a pattern.

use std::str::MatchIndices;

use trilby_macros::standard;

use super::{__Needle, Utf8};
use crate::standard::{Reflected, iterator::adaptors::Written};

#[rustfmt::skip]
#[standard(inherent)]
impl __StrSearch for str {
    fn starts_with<P: __Needle>(&self, mut needle: P) -> bool { needle.__at_start(self).is_some() }
    fn ends_with<P: __Needle>(&self, mut needle: P) -> bool { needle.__at_end(self).is_some() }
    fn strip_prefix<P: __Needle>(&self, mut needle: P) -> Option<&str> { Some(&self[needle.__at_start(self)?..]) }
    fn strip_suffix<P: __Needle>(&self, mut needle: P) -> Option<&str> { Some(&self[..self.len() - needle.__at_end(self)?]) }
    fn contains<P: __Needle>(&self, needle: P) -> bool { self.find(needle).is_some() }
    fn find<P: __Needle>(&self, mut needle: P) -> Option<usize> { Some(needle.__first(self, 0)?.0) }
    fn rfind<P: __Needle>(&self, mut needle: P) -> Option<usize> { Some(needle.__last(self, self.len() + 1)?.0) }

    fn split_once<P: __Needle>(&self, mut needle: P) -> Option<(&str, &str)> {
        needle.__first(self, 0).map(|(start, end)| (&self[..start], &self[end..]))
    }

    fn rsplit_once<P: __Needle>(&self, mut needle: P) -> Option<(&str, &str)> {
        needle.__last(self, self.len() + 1).map(|(start, end)| (&self[..start], &self[end..]))
    }

    fn trim_start_matches<P: __Needle>(&self, mut needle: P) -> &str { Pieces::trimmed_start(self, &mut needle) }
    fn trim_end_matches<P: __Needle>(&self, mut needle: P) -> &str { Pieces::trimmed_end(self, &mut needle) }

    /// A closure sees the first character that stays only once.
    fn trim_matches<P: __Needle>(&self, mut needle: P) -> &str {
        let kept = Pieces::trimmed_start(self, &mut needle);
        let mut rest = kept;
        Utf8::pop_first(&mut rest);
        &kept[..kept.len() - rest.len() + Pieces::trimmed_end(rest, &mut needle).len()]
    }

    fn split<P: __Needle>(&self, needle: P) -> P::Split<'_> { Pieces::both_ways(Pieces::new(self, needle, false, true)) }
    fn split_terminator<P: __Needle>(&self, needle: P) -> P::SplitTerminator<'_> { Pieces::both_ways(Pieces::new(self, needle, false, false)) }
    fn split_inclusive<P: __Needle>(&self, needle: P) -> P::SplitInclusive<'_> { Pieces::both_ways(Pieces::new(self, needle, true, false)) }

    fn rsplit<P: __Needle>(&self, needle: P) -> P::RSplit<'_> { Pieces::reversed(Pieces::new(self, needle, false, true)) }
    fn rsplit_terminator<P: __Needle>(&self, needle: P) -> P::RSplitTerminator<'_> { Pieces::reversed(Pieces::new(self, needle, false, false)) }

    fn splitn<P: __Needle>(&self, count: usize, needle: P) -> P::SplitN<'_> {
        Pieces::at_most(Pieces::new(self, needle, false, true), count, |state| Pieces::first(state))
    }

    fn rsplitn<P: __Needle>(&self, count: usize, needle: P) -> P::RSplitN<'_> {
        Pieces::at_most(Pieces::new(self, needle, false, true), count, |state| Pieces::last(state))
    }

    fn matches<P: __Needle>(&self, needle: P) -> P::Matches<'_> { Reflected::retyped(Pieces::matches(self, needle).map(|it| it.1)) }
    fn rmatches<P: __Needle>(&self, needle: P) -> P::RMatches<'_> { Reflected::retyped(Pieces::matches(self, needle).rev().map(|it| it.1)) }
    fn match_indices<P: __Needle>(&self, needle: P) -> P::MatchIndices<'_> { Reflected::retyped(Pieces::matches(self, needle)) }
    fn rmatch_indices<P: __Needle>(&self, needle: P) -> P::RMatchIndices<'_> { Reflected::retyped(Pieces::matches(self, needle).rev()) }
}

/// A text, a needle, where the next match may begin, and one more than where the last may end.
type Search<'t, P> = (&'t str, P, usize, usize);

/// A search, the limits of what is left of its text unless that is nothing, whether a piece includes its separator, and
/// whether the last one counts if it is empty.
type State<'t, P> = (Search<'t, P>, Option<(usize, usize)>, bool, bool);

enum Pieces {}

#[standard]
impl Pieces {
    fn trimmed_start<'t, P: __Needle>(mut text: &'t str, needle: &mut P) -> &'t str {
        while let Some(len @ 1..) = needle.__at_start(text) {
            text = &text[len..];
        }
        text
    }

    fn trimmed_end<'t, P: __Needle>(mut text: &'t str, needle: &mut P) -> &'t str {
        while let Some(len @ 1..) = needle.__at_end(text) {
            text = &text[..text.len() - len];
        }
        text
    }

    /// An empty match is found only once. No character is tested twice.
    fn next_match<P: __Needle>(search: &mut Search<'_, P>) -> Option<(usize, usize)> {
        let (text, needle, from, until) = search;
        let found = needle.__first(&text[..*until - 1], *from);
        *from = found.map_or(*until, |(start, end)| end + (start == end) as usize);
        found
    }

    fn last_match<P: __Needle>(search: &mut Search<'_, P>) -> Option<(usize, usize)> {
        let (text, needle, from, until) = search;
        let found = needle.__last(text.get(*from..)?, (*until).checked_sub(*from)?);
        let found = found.map(|(start, end)| (*from + start, *from + end));
        *until = found.map_or(*from + 1, |(start, end)| start + (start != end) as usize);
        found
    }

    /// Its type is that of any needle's, since reflection has no use for it.
    fn matches<P: __Needle>(text: &str, needle: P) -> MatchIndices<'_, char> {
        Written::double_ended(
            (),
            (text, needle, 0usize, text.len() + 1),
            |_, search| Self::next_match(search).map(|(start, end)| (start, &search.0[start..end])),
            |_, search| Self::last_match(search).map(|(start, end)| (start, &search.0[start..end])),
        )
    }

    fn new<P>(text: &str, needle: P, is_inclusive: bool, may_end_empty: bool) -> State<'_, P> {
        ((text, needle, 0, text.len() + 1), Some((0, text.len())), is_inclusive, may_end_empty)
    }

    /// Takes all that is left.
    fn rest<'t, P>(state: &mut State<'t, P>) -> Option<&'t str> {
        let (start, end) = state.1.take()?;
        (state.3 || start < end).then_some(&state.0.0[start..end])
    }

    fn first<'t, P: __Needle>(state: &mut State<'t, P>) -> Option<&'t str> {
        let (start, end) = state.1?;
        let Some((before, after)) = Self::next_match(&mut state.0) else {
            return Self::rest(state);
        };
        state.1 = Some((after, end));
        Some(&state.0.0[start..if state.2 { after } else { before }])
    }

    fn last<'t, P: __Needle>(state: &mut State<'t, P>) -> Option<&'t str> {
        loop {
            let (start, end) = state.1?;
            let found = Self::last_match(&mut state.0);
            state.1 = found.map(|(before, after)| (start, if state.2 { after } else { before }));
            let piece = &state.0.0[found.map_or(start, |(_, after)| after)..end];
            if std::mem::replace(&mut state.3, true) || !piece.is_empty() {
                return Some(piece);
            }
        }
    }

    fn both_ways<P: __Needle, R>(state: State<'_, P>) -> R {
        Written::double_ended(
            (),
            state,
            |_, state| Self::first(state),
            |_, state| Self::last(state),
        )
    }

    fn reversed<P: __Needle, R>(state: State<'_, P>) -> R {
        Written::double_ended(
            (),
            state,
            |_, state| Self::last(state),
            |_, state| Self::first(state),
        )
    }

    /// An iterator over `count` pieces at most, of which the last has all that is left.
    fn at_most<'t, P, R>(
        state: State<'t, P>,
        count: usize,
        piece: impl Fn(&mut State<'t, P>) -> Option<&'t str>,
    ) -> R {
        Written::forward((), (state, count, piece), |_, (state, count, piece)| {
            *count = (*count).checked_sub(1)?;
            if *count == 0 { Self::rest(state) } else { piece(state) }
        })
    }
}
