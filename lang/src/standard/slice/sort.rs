//! Sorting in place, without a heap or recursion. Every sort here is stable.

use std::cmp::Ordering;

use trilby_macros::standard;

/// The longest run that is sorted by insertion. The standard library does the same up to here.
const RUN: usize = 20;

#[rustfmt::skip]
#[standard(inherent)]
impl<T> __Sorted<T> for [T] {
    fn sort(&mut self) where T: Ord { self.__sort(|a, b| *a < *b); }
    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, mut compare: F) { self.__sort(|a, b| compare(a, b).is_lt()); }
    fn sort_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, mut key: F) { self.__sort(|a, b| key(a) < key(b)); }
    fn sort_unstable(&mut self) where T: Ord { self.sort(); }
    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) { self.sort_by(compare); }
    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) { self.sort_by_key(key); }

    fn select_nth_unstable(&mut self, index: usize) -> (&mut [T], &mut T, &mut [T]) where T: Ord {
        self.__select(index, |a, b| *a < *b)
    }

    fn select_nth_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, index: usize, mut compare: F) -> (&mut [T], &mut T, &mut [T]) {
        self.__select(index, |a, b| compare(a, b).is_lt())
    }

    fn select_nth_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, index: usize, mut key: F) -> (&mut [T], &mut T, &mut [T]) {
        self.__select(index, |a, b| key(a) < key(b))
    }

    fn __sort(&mut self, mut less: impl FnMut(&T, &T) -> bool) {
        for run in self.chunks_mut(RUN) {
            for last in 1..run.len() {
                let (element, mut hole) = (run[last], last);
                while hole > 0 && less(&element, &run[hole - 1]) {
                    run[hole] = run[hole - 1];
                    hole -= 1;
                }
                run[hole] = element;
            }
        }
        // The test shows that a short array needs none of this.
        if self.len() > RUN {
            let mut width = RUN;
            while width < self.len() {
                for pair in self.chunks_mut(2 * width) {
                    pair.__merge(width.min(pair.len()), &mut less);
                }
                width *= 2;
            }
        }
    }

    /// Merges the sorted runs on either side of `middle`. Cutting both at one value and rotating what lies between leaves
    /// two smaller merges. The smaller is done first, so that at most one waits for each bit of the length.
    fn __merge(&mut self, middle: usize, mut less: impl FnMut(&T, &T) -> bool) {
        let (mut waiting, mut depth) = ([(0, 0, 0); 64], 0);
        let (mut start, mut middle, mut end) = (0, middle, self.len());
        loop {
            let is_mixed = start < middle && middle < end && less(&self[middle], &self[middle - 1]);
            if is_mixed && end - start > 2 {
                let (left, right) = (&self[start..middle], &self[middle..end]);
                let (low, high) = if left.len() >= right.len() {
                    let cut = left.len() / 2;
                    (start + cut, middle + right.partition_point(|element| less(element, &left[cut])))
                } else {
                    let cut = right.len() / 2;
                    (start + left.partition_point(|element| !less(&right[cut], element)), middle + cut)
                };
                self[low..high].rotate_left(middle - low);
                let joint = low + (high - middle);
                let (below, above) = ((start, low, joint), (joint, high, end));
                ((start, middle, end), waiting[depth]) = if joint - start <= end - joint { (below, above) } else { (above, below) };
                depth += 1;
                continue;
            }
            if is_mixed {
                self.swap(start, middle);
            }
            if depth == 0 {
                return;
            }
            depth -= 1;
            (start, middle, end) = waiting[depth];
        }
    }

    /// Quickselect, with three parts so that equal elements cost no more rounds.
    fn __select(&mut self, index: usize, mut less: impl FnMut(&T, &T) -> bool) -> (&mut [T], &mut T, &mut [T]) {
        assert!(index < self.len(), "partition_at_index index greater than length of slice");
        let (mut start, mut end) = (0, self.len());
        while end - start > 1 {
            self.swap(start, start + (end - start) / 2);
            // The first of the equal elements is the pivot. A copy would lose what `less` does to a `Cell`.
            let (mut below, mut next, mut above) = (start, start + 1, end);
            while next < above {
                if less(&self[next], &self[below]) {
                    self.swap(below, next);
                    (below, next) = (below + 1, next + 1);
                } else if less(&self[below], &self[next]) {
                    above -= 1;
                    self.swap(next, above);
                } else {
                    next += 1;
                }
            }
            (start, end) = if index < below { (start, below) } else if index >= above { (above, end) } else { (index, index) };
        }
        (&mut self[..index], &mut self[index], &mut self[index + 1..])
    }
}
