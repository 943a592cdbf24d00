//! Slices and arrays.

use std::{array, cmp::Reverse};

use trilby::prelude::*;

use super::{all, as_on_host};

/// Numbers below `end`, in no order.
#[device]
fn scattered<const N: usize>(seed: usize, end: u32) -> [u32; N] {
    array::from_fn(|at| ((at + seed) as u32).wrapping_mul(0x9e37_79b9).rotate_left(11) % end)
}

as_on_host! {
    fn parts(a, b: usize = [0, 1, 3, 7]) {
        let (mut whole, size) = (scattered::<7>(b, 4), b + 1);
        let s = &mut whole[..a];
        =>
        (s.split_first(), s.split_last(), s.split_at_checked(b)),
        (all(s.windows(size)), all(s.windows(2).rev().step_by(size)), s.windows(size).len()),
        (all(s.rchunks(size)), all(s.rchunks(size).rev()), all(s.rchunks_exact(size))),
        (s.chunks_exact(size).remainder(), s.rchunks_exact(size).remainder()),
        (all(s.split(|it| *it == 0)), all(s.rsplit(|it| *it == 1))),
        (all(s.splitn(b, |it| *it < 2)), all(s.rsplitn(b, |it| *it < 2))),
        (all(s.split_inclusive(|it| *it == 2)), all(s.split_inclusive(|it| *it == 2).rev())),
        (all(s.chunk_by(|x, y| x <= y)), all(s.chunk_by(|x, y| x <= y).rev())),
        (s.starts_with(&s[..b.min(a)]), s.ends_with(&[2]), s.ends_with(&scattered::<7>(b, 4))),
        (s.strip_prefix(&[0]), s.strip_suffix(&s[a / 2..])),
        (s.is_sorted(), s.is_sorted_by(|x, y| x >= y), s.is_sorted_by_key(|it| it / 3)),
    }

    fn changes(a, b: usize = [0, 1, 3, 7]) {
        let (mut whole, mut other, within) = (scattered::<7>(b, 100), scattered::<7>(a, 9), b.min(a));
        let s = &mut whole[..a];
        =>
        { s.rotate_left(within); s.rotate_right(a / 3); &*s },
        { s.copy_within(a - within.., 0); s.copy_within(..a / 2, a / 3); &*s },
        { s.swap_with_slice(&mut other[..a]); other[..within].clone_from_slice(&s[..within]); (&*s, other) },
        { let mut n = 0; s[within..].fill_with(|| { n += 3; n }); &*s },
        { s.first_mut().map(|it| *it += 1); s.last_mut().map(|it| *it *= 2); &*s },
        { if let Some((x, rest)) = s.split_first_mut() && let Some((y, _)) = rest.split_last_mut() { *x += *y; } &*s },
        { s.rchunks_mut(2).for_each(|it| it.reverse()); s.chunks_exact_mut(3).into_remainder().fill(6); &*s },
        { s.split_mut(|it| *it % 3 == 0).chain(other.split_mut(|_| false)).for_each(|it| it.reverse()); (&*s, other) },
        { let got = s.get_disjoint_mut([b, 1]).map(|[x, y]| std::mem::swap(x, y)); (got.map_err(|it| it as u8), &*s) },
        { _ = other.each_mut().map(|it| *it += 1); other.each_ref() },
        {
            let mut text = [b' ', b'\n', b'a' + a as u8, b'Z', (b * 32) as u8, b' '];
            text[..3].make_ascii_uppercase();
            (all(text.trim_ascii()), text.is_ascii(), text[2..4].eq_ignore_ascii_case(&[b'b', b'z']))
        },
    }

    fn sorting_and_searching(a, b: usize = [0, 1, 2, 20, 21, 43, 90]) {
        let (mut whole, mut few) = (scattered::<90>(b, 50), scattered::<6>(a + b, 9).map(|it| it as f32 - 4.0));
        let (s, wanted) = (&mut whole[..a], b as u32 / 2);
        =>
        { s.sort_by_key(|it| Reverse(it % 4)); &*s },
        s.get(b).is_some().then(|| {
            let (below, &mut found, above) = s.select_nth_unstable(b);
            (found, below.iter().all(|it| *it <= found), above.iter().all(|it| *it >= found))
        }),
        { s.sort_unstable(); &*s },
        (s.binary_search(&wanted), s.binary_search_by_key(&(wanted / 4), |it| it / 4), s.partition_point(|it| *it < wanted)),
        { few.sort_unstable_by(|x, y| x.abs().total_cmp(&y.abs())); few },
    }
}

as_on_host! {
    fn an_iterator_shows_what_it_has_left(a, b: u32 = [0, 1, 3, 9]) {
        let (mut row, front, back) = ([a, b, 5, 6, 7], a as usize, b as usize);
        =>
        { let mut it = row.iter(); (it.as_slice(), (it.nth(front), it.nth_back(back)), it.as_slice()) },
        { let mut it = row[1..].iter(); for &item in &mut it { if item > a { break; } } it.as_slice() },
        { let mut it = row.iter(); (it.by_ref().take(front).count(), it.rposition(|&item| item == b), it.as_slice()) },
        { let mut it = row.into_iter(); it.nth(front); it.as_mut_slice().reverse(); (it.next(), super::digest_of(it.as_slice())) },
        { let mut it = row.iter_mut(); it.nth(back); let len = it.as_slice().len(); it.into_slice().fill(1); (len, row) },
    }
}
