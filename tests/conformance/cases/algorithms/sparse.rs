//! Segments, selections, and reductions of terms.

use trilby::{FaultKind, algorithms::*, prelude::*};

use super::{Compose, assert_same, maps, random, sized};
use crate::harness::{assert_error, fastrand, fault, in_groups, output};

#[test]
fn segments_of_any_length_are_reduced_and_scanned_in_order() {
    // The number of segments, and the greatest length of all but one.
    sized(
        &[(0, 1), (9, 6), (5, 150), (2, 2500)],
        &[(3000, 9), (400, 500), (20, 9000)],
        |a, (count, most)| {
            let (random, mut offsets) = (&mut fastrand::Rng::with_seed(most as u64), vec![2u32]);
            for n in 0..count {
                let len = [0, 2 * most].get(n).copied().unwrap_or_else(|| random.u32(..most));
                offsets.push(offsets[n] + len);
            }
            let data = maps::<2>(offsets[count] as usize + 1);
            let (mut totals, mut scans) = (Vec::new(), [(); 2].map(|()| vec![[0; 2]; data.len()]));
            for ends in offsets.windows(2) {
                totals.push((ends[0] as usize..ends[1] as usize).fold([1, 0], |before, i| {
                    (scans[0][i], scans[1][i]) = (before, Compose.combine(before, data[i]));
                    scans[1][i]
                }));
            }
            let (input, ends, len) = (&a.buffer(&data)?, &a.buffer(&offsets)?, data.len());
            assert_same(
                &output(a, count, |out| segmented::reduce(a, input, ends, out, Compose))?,
                &totals,
            );
            assert_same(
                &output(a, len, |out| segmented::exclusive_scan(a, input, ends, out, Compose))?,
                &scans[0],
            );
            assert_same(
                &output(a, len, |out| segmented::inclusive_scan(a, input, ends, out, Compose))?,
                &scans[1],
            );
            Ok(())
        },
    );
}

#[test]
fn offsets_that_do_not_fit_are_a_fault() {
    in_groups(|a| {
        let input = a.buffer(&[1, 2, 3])?;
        let sum = |ends: &[i64]| {
            output(a, 1, |out| segmented::reduce(a, &input, &a.buffer(ends)?, out, Sum))
        };
        for ends in [[2, 1], [0, 4], [-1, 2]] {
            assert_eq!(fault(a, sum(&ends).map(drop)).kind(), FaultKind::OutOfBounds);
        }
        assert_error(sum(&[]), &["`offsets`"]);
        assert_error(sum(&[0, 1, 2]), &["`output` of length 2"]);
        sum(&[1, 3]).map(|total| assert_eq!(total, [5]))
    });
}

#[derive(Clone, Copy, DeviceType)]
struct Below(u8);

#[device]
impl Predicate<[u8; 3]> for Below {
    fn keeps(self, value: [u8; 3], index: usize) -> bool {
        value[index % 3] < self.0
    }
}

#[test]
fn selections_keep_the_order() {
    let large = [(8192, 255), (8193, 0), (300_001, 100), (300_001, 1)];
    sized(&[(0, 9), (33, 128), (8300, 200)], &large, |a, (len, limit)| {
        let (data, mut parts) = (random::<[u8; 3]>(len), [Vec::new(), Vec::new()]);
        (0..len).for_each(|i| parts[usize::from(Below(limit).keeps(data[i], i))].push(data[i]));
        let wanted = [parts[1].len() as u64];
        parts.iter_mut().for_each(|part| part.resize(len, [0; 3]));

        let (input, mut rejected, mut count) = (a.buffer(&data)?, a.zeros(len)?, a.buffer(&[9])?);
        assert_same(
            &output(a, len, |kept| select(a, &input, kept, &mut count, Below(limit)))?,
            &parts[1],
        );
        assert_eq!(count.read()?, wanted);
        count.set(0, 9)?;
        let both = |kept: &mut Buffer<_>| {
            partition(a, &input, kept, &mut rejected, &mut count, Below(limit))
        };
        assert_same(&output(a, len, both)?, &parts[1]);
        assert_same(rejected.read()?, &parts[0]);
        assert_eq!(count.read()?, wanted);
        Ok(())
    });
}

#[derive(Clone, Copy, DeviceType)]
struct AsMap;

#[device]
impl Term<u8, u32, [u64; 2]> for AsMap {
    fn term(self, a: u8, b: u32, index: usize) -> [u64; 2] {
        [u64::from(a | 1), u64::from(b) + index as u64]
    }
}

#[test]
fn terms_are_reduced_in_order() {
    sized(&[0, 7, 500, 1030], &[16_384, 100_001], |a, len| {
        let (x, y) = (random::<u8>(len), random::<u32>(len));
        let (left, right) = (a.buffer(&x)?, a.buffer(&y)?);
        let composed =
            (0..len).fold([1, 0], |all, i| Compose.combine(all, AsMap.term(x[i], y[i], i)));
        assert_eq!(
            output(a, 1, |out| reduce_terms(a, &left, &right, out, AsMap, Compose))?,
            [composed]
        );
        let dot: u64 = (0..len).map(|i| u64::from(x[i]) * u64::from(y[i])).sum();
        assert_eq!(
            output::<u64>(a, 1, |out| reduce_terms(a, &left, &right, out, Times, Sum))?,
            [dot]
        );
        Ok(())
    });
}
