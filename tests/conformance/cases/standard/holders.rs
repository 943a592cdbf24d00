//! Types of one's own that hold closures and iterators, or whose `impl`s ask more than they do.

use std::ops::Bound::*;

use trilby::prelude::*;

use super::{all, as_on_host};

#[device]
mod own {
    use std::{
        iter::Peekable,
        ops::{Deref, DerefMut, Index, IndexMut, Range, RangeInclusive},
        slice::Iter,
        str::Chars,
    };

    #[derive(Clone)]
    pub struct Runs<'a> {
        pub items: Peekable<Iter<'a, u8>>,
    }

    impl Iterator for Runs<'_> {
        type Item = (u8, u32);

        fn next(&mut self) -> Option<(u8, u32)> {
            let (first, mut count) = (self.items.next()?, 1);
            while self.items.next_if_eq(&first).is_some() {
                count += 1;
            }
            Some((*first, count))
        }
    }

    pub struct Cursor<'a>(Chars<'a>);

    impl<'a> Cursor<'a> {
        pub fn over(text: &'a str) -> Option<Self> {
            if text.is_empty() {
                return None;
            }
            Some(Self(text.chars()))
        }

        pub fn word(&mut self) -> Option<&'a str> {
            let (word, rest) = self.0.as_str().split_once(' ')?;
            self.0 = rest.chars();
            Some(word)
        }
    }

    pub struct Pairs<I>(I);

    impl<I: Iterator> Iterator for Pairs<I> {
        type Item = (I::Item, I::Item);

        fn next(&mut self) -> Option<Self::Item> {
            Some((self.0.next()?, self.0.next()?))
        }
    }

    pub struct Distinct<I: Iterator> {
        pub items: I,
        pub last: Option<I::Item>,
    }

    impl<I: Iterator<Item: Copy + PartialEq>> Iterator for Distinct<I> {
        type Item = I::Item;

        fn next(&mut self) -> Option<I::Item> {
            let last = self.last;
            self.last = self.items.find(|&it| Some(it) != last);
            self.last
        }
    }

    pub enum Step<F> {
        Stay,
        By(F),
    }

    pub struct Name(pub [u8; 2]);

    impl AsRef<[u8]> for Name {
        fn as_ref(&self) -> &[u8] {
            &self.0[1..]
        }
    }

    pub fn first_byte(bytes: impl AsRef<[u8]>) -> u8 {
        bytes.as_ref()[0]
    }

    impl Index<Axis> for [u8] {
        type Output = u8;

        fn index(&self, axis: Axis) -> &u8 {
            &self[self.len() - 1 - axis as usize]
        }
    }

    pub trait Sample {
        fn level(self) -> f32;
    }

    macro_rules! samples {
        ($($ty:ty),*) => { $(samples!(@one $ty, <$ty>::MAX as f32 + 1.0);)* };
        (@one $ty:ty, $scale:expr) => {
            impl Sample for $ty {
                fn level(self) -> f32 {
                    self as f32 / $scale
                }
            }
        };
    }
    samples!(u8, i16);

    pub struct Bits(pub u8);

    impl Iterator for Bits {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            let lowest = (self.0 != 0).then(|| self.0.trailing_zeros())?;
            self.0 &= self.0 - 1;
            Some(lowest)
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (0..self.0.count_ones()).size_hint()
        }
    }

    impl ExactSizeIterator for Bits {}

    impl ExactSizeIterator for Runs<'_> {
        fn len(&self) -> usize {
            self.clone().count()
        }
    }

    pub struct Tween {
        pub ease: fn(u8) -> u8,
    }

    pub fn halved(x: u8) -> u8 {
        x / 2
    }

    pub fn inverted(x: u8) -> u8 {
        !x
    }

    pub fn easing(kind: u8) -> Option<fn(u8) -> u8> {
        match kind {
            0 => None,
            1 => Some(halved),
            2 => Some(u8::reverse_bits),
            _ => Some(inverted),
        }
    }

    pub trait InPairs: Iterator + Sized {
        fn pairs(self) -> Pairs<Self> {
            Pairs(self)
        }
    }

    impl<I: Iterator> InPairs for I {}

    pub struct Orbit<T, F> {
        at: T,
        step: F,
    }

    impl<T, F> Orbit<T, F> {
        pub fn new(at: T, step: F) -> Self {
            Self { at, step }
        }

        pub fn starting(at: T, step: F) -> Self {
            Self { at, step }
        }
    }

    impl<T: Copy, F: FnMut(T) -> T> Iterator for Orbit<T, F> {
        type Item = T;

        fn next(&mut self) -> Option<T> {
            self.at = (self.step)(self.at);
            Some(self.at)
        }
    }

    pub struct Borrowed<'a, F> {
        pub steps: &'a [F],
    }

    pub enum Either<A, B> {
        Left(A),
        Right { items: B },
    }

    impl<A: Iterator, B: Iterator<Item = A::Item>> Iterator for Either<A, B> {
        type Item = A::Item;

        fn next(&mut self) -> Option<A::Item> {
            match self {
                Self::Left(items) => items.next(),
                Self::Right { items } => items.next(),
            }
        }
    }

    pub struct Stack<T, const N: usize> {
        pub items: [T; N],
        pub len: usize,
    }

    impl<T: Copy, const N: usize> Deref for Stack<T, N> {
        type Target = [T];

        fn deref(&self) -> &[T] {
            &self.items[..self.len]
        }
    }

    impl<T: Copy, const N: usize> DerefMut for Stack<T, N> {
        fn deref_mut(&mut self) -> &mut [T] {
            &mut self.items[..self.len]
        }
    }

    impl<T, const N: usize> AsRef<[T]> for Stack<T, N> {
        fn as_ref(&self) -> &[T] {
            &self.items[1..]
        }
    }

    impl<T, const N: usize> AsMut<usize> for Stack<T, N> {
        fn as_mut(&mut self) -> &mut usize {
            &mut self.len
        }
    }

    #[derive(Clone, Copy)]
    pub enum Axis {
        X,
        Y,
    }

    pub struct Point<T>(pub [T; 2]);

    impl<T: Copy> Index<Axis> for Point<T> {
        type Output = T;

        fn index(&self, axis: Axis) -> &T {
            &self.0[axis as usize]
        }
    }

    impl<T: Copy> IndexMut<Axis> for Point<T> {
        fn index_mut(&mut self, axis: Axis) -> &mut T {
            &mut self.0[axis as usize]
        }
    }

    impl<T> Index<i32> for Point<T> {
        type Output = T;

        fn index(&self, from_end: i32) -> &T {
            &self.0[(from_end + 2) as usize]
        }
    }

    #[derive(PartialEq)]
    pub struct Span(pub Range<u8>);

    #[derive(PartialEq)]
    pub struct Band(pub RangeInclusive<u8>);

    pub const BANDS: [Band; 2] = [Band(0..=2), Band(3..=255)];
}

#[derive(DeviceType)]
struct Edit(fn(&mut u8, u8));
use own::*;

#[device]
fn doublings(from: u8) -> impl Iterator<Item = u8> {
    Orbit::new(from, |it: u8| it.wrapping_mul(2))
}

as_on_host! {
    fn a_struct_holds_an_iterator(a, b: u8 = [0, 1, 2, 200]) {
        let bytes = [a, a, b, 1, 1, a];
        let mut runs = Runs { items: bytes[1..].iter().peekable() };
        let mut cursor = Cursor::over(&"one two three"[..(a as usize * 5).min(13)]);
        =>
        (runs.next(), all(runs.clone()), all(runs)),
        all((0..3).map(|_| Some(cursor.as_mut()?.word()?.len()))),
        all(bytes.iter().map(|it| it ^ b).pairs()),
        all(bytes.iter().map(|it| *it as f32).pairs().map(|(x, y)| x - y).pairs()),
        all(Distinct { items: bytes.into_iter(), last: None }),
        all(if a < b { Either::Left(a..b) } else { Either::Right { items: bytes.into_iter().rev() } }),
    }

    fn a_struct_holds_a_closure(a, b: u8 = [0, 1, 2, 200]) {
        let mut calls = 0u8;
        let steps = [|it: u8| it ^ b];
        =>
        all(Orbit::starting(a, |it: u8| { calls += 1; it.wrapping_add(b) }).take(3)),
        all((0..4u8).zip(Orbit::new(a, |it: u8| it / 2))),
        all(doublings(a).take(3)),
        Some(|it: u8| it ^ a).filter(|_| a < b).map(|step| step(b)),
        match if a < b { Step::Stay } else { Step::By(|it: u8| it ^ a) } { Step::By(step) => step(b), Step::Stay => 9 },
        (calls, (Borrowed { steps: &steps }.steps[0])(a)),
    }

    fn branches_choose_among_functions(a, b: u8 = [0, 1, 2, 200]) {
        let tween = Tween { ease: if a < b { inverted } else { halved } };
        let table = [halved as fn(u8) -> u8, easing(a).unwrap_or(inverted), inverted];
        =>
        ((tween.ease)(a), easing(b).map(|ease| ease(a))),
        (table[b as usize % 3](a), all([a, b].map(tween.ease))),
        { let mut own = table; own[0]({ own.swap(0, 2); a }) },
        { let mut ease = table[0]; (&ease)(a) ^ ease({ ease = table[2]; b }) },
    }

    fn a_pointer_is_an_ordinary_value(a, b: u8 = [0, 1, 2, 200]) {
        let rows = [[halved, inverted], [u8::reverse_bits, |it: u8| it.count_ones() as u8]];
        let wrap = if a < b { Ok } else { Err };
        let edit = Edit(match a { 0 => |it, by| *it ^= by, _ => |it, by| *it = it.wrapping_sub(by) });
        =>
        all(rows[0].iter().chain(&rows[a as usize % 2]).map(|ease| ease(b))),
        { let mut ease: fn(u8) -> u8 = halved; all((0..3).map(|n| { let it = ease(b); if n == a { ease = inverted } it })) },
        { let mut slots: [Option<fn(u8) -> u8>; 2] = [None; 2]; slots[a as usize % 2] = Some(halved); slots.map(|it| Some(it?(b))) },
        { let mut it = a; edit.0(&mut it, b); (wrap(it), ((|it| it.pow(2)) as fn(u8) -> u8)(b % 9)) },
    }

    fn an_iterator_of_ones_own_has_a_length(a, b: u8 = [0, 1, 2, 200]) {
        let bytes = [a, b, 1];
        let runs = Runs { items: bytes.iter().peekable() };
        =>
        (Bits(a ^ b).len(), Bits(a).size_hint(), (runs.len(), runs.size_hint())),
        (bytes.iter().zip(a..=b).skip(1).size_hint(), bytes.chunks(2).step_by(2).size_hint()),
    }

    fn an_impl_may_ask_more_than_its_type(a, b: u8 = [0, 1, 2, 200]) {
        let mut stack = Stack { items: [a, 3, b, 0], len: 3 };
        let mut point = Point([a, b]);
        =>
        { stack.sort_unstable(); (stack[0], all(stack.iter())) },
        { *stack.as_mut() = 1; (stack.len(), stack.as_ref(), all([a, b].as_ref())) },
        (first_byte(Name([a, b])), first_byte(&Name([b, a])), AsRef::<[u8]>::as_ref(&Name([a, b]))[0]),
        [a, b, 7][..][Axis::Y],
        { point[if a < b { Axis::X } else { Axis::Y }] ^= 5; (point[Axis::X], point[-1]) },
    }

    fn a_pair_of_bounds_is_an_index(a, b: usize = [0, 1, 3, 4, usize::MAX]) {
        let bytes = [5u8, 6, 7];
        =>
        (bytes.get((Excluded(a), Included(b))), bytes.get((Included(a), Excluded(b)))),
        (bytes.get((Unbounded, Included(b))), &bytes[(Excluded(a % 3), Unbounded)]),
    }

    fn ranges_are_fields_and_constants(a, b: u8 = [0, 1, 2, 200]) {
        =>
        (Span(a..b) == Span(0..2), BANDS.iter().position(|band| band.0.contains(&a))),
        (all(Band(a..=b).0), Band(a..=b) == BANDS[0]),
    }

    fn a_marked_module_marks_what_its_macros_write(a, b: u8 = [0, 1, 2, 200]) {
        =>
        (a.level(), (b as i16).level()),
    }
}
