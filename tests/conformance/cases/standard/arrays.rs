//! Parts of a slice as arrays, and arrays as a slice.

use std::{array, mem, slice};

use trilby::prelude::*;

use super::{all, as_on_host};
use crate::harness::{everywhere, output};

as_on_host! {
    fn arrays_in_a_slice(a, b: usize = [0, 1, 3, 7]) {
        let mut whole = array::from_fn::<_, 7, _>(|at| (at * 5 + b) as u32);
        let s = &mut whole[..a];
        =>
        (s.first_chunk::<3>(), s.last_chunk::<2>(), s.first_chunk::<0>()),
        (s.split_first_chunk::<1>(), s.split_last_chunk::<3>(), s.as_array::<3>()),
        (s.as_chunks::<2>(), s.as_rchunks::<3>(), s.as_chunks::<2>().0.as_flattened()),
        (all(s.array_windows::<2>()), all(s.array_windows().rev().map(|[x, _, z]| x * z))),
        (<&[u32; 3]>::try_from(&*s).ok(), s.get(b..).map(|rest| <&[u32; 0]>::try_from(rest).is_ok())),
        { if let Some([x, y]) = s.last_chunk_mut() { mem::swap(x, y) } s.first_chunk_mut::<1>().map(|it| it[0] += 9); &*s },
        { let (chunks, rest) = s.as_chunks_mut::<3>(); chunks.reverse(); rest.fill(2); &*s },
        { s.as_rchunks_mut::<2>().1.iter_mut().for_each(|pair| *pair = [pair[1], pair[0] + 1]); &*s },
        { if let Some(&x) = s.first_chunk::<3>() && let Some(y) = s.last_chunk_mut() { *y = x } &*s },
        { let three: Result<&mut [u32; 3], _> = (&mut *s).try_into(); _ = three.map(|it| it[b % 3] = 40); &*s },
    }

    fn slices_of_arrays_and_of_one_value(a, b: usize = [0, 1, 2, 5]) {
        let mut grid = [[a as u8, 1, 2], [3, b as u8, 5]];
        let (mut x, mut some) = (a, (a > b).then_some(b));
        =>
        (grid.as_flattened()[b], grid[..a.min(2)].as_flattened(), [[0u8; 0]; 4].as_flattened()),
        { grid.as_flattened_mut().swap(a, b); grid.as_flattened_mut()[4] += 1; grid },
        { slice::from_mut(&mut x)[0] += b; array::from_mut(&mut x)[0] *= 3; (slice::from_ref(&x), array::from_ref(&x)) },
        { some.as_mut_slice().fill(a); (some.as_slice(), slice::from_ref(&()).len()) },
        { let [first, rest @ ..] = grid[1]; let [.., last] = rest; (first, rest, last) },
        { let [_, middle @ .., _] = &mut grid[0]; middle[0] += 7; let [_, _, none @ ..] = grid; (grid, none) },
        ("größe".len(), "größe".as_bytes()[a + 1], all(["", "ab"][a % 2].bytes())),
        // SAFETY: each is between integers of one size.
        unsafe { (mem::transmute::<[u32; 2], u64>([a as u32, b as u32]), { let halves: [u16; 2] = mem::transmute(a as u32 * 70000); halves }) },
    }
}

#[kernel]
fn reversed_triples(kc: &KernelContext, from: &[u32], to: &mut [u32]) {
    let i = kc.global_id().x;
    let [x, y, z] = from.as_chunks().0[i];
    to.as_chunks_mut().0[i] = [z, y, x];
}

#[test]
fn a_buffer_is_cut_into_whole_arrays() {
    everywhere(|a| {
        let from = a.buffer(&Vec::from_iter(0..200))?;
        let run = |count, to: &mut _| {
            a.dispatch_kernel(NDRange::new(count), reversed_triples::with(&from, to))
        };
        let expected =
            Vec::from_iter((0..200).map(|at| if at < 198 { at / 3 * 3 + 2 - at % 3 } else { 0 }));
        assert_eq!(output(a, 200, |to| run(66, to))?, expected);
        let error = output(a, 201, |to| run(67, to)).expect_err("two elements make no chunk");
        assert!(error.to_string().contains("is 66 but the index is 66"), "{error}");
        Ok(())
    });
}
