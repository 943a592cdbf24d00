//! Smith-Waterman scores of pairs of proteins. A group takes a pair and a work-item a row of its
//! table, and they cross the table together, one antidiagonal at a time.

use rayon::prelude::*;
use trilby::prelude::*;

use super::harness::*;
use crate::gpu::Source;

const LETTERS: usize = 20;
/// The length of a query, and the size of a group.
const QUERY: usize = 256;

#[derive(Clone, Copy, DeviceType)]
struct Params {
    subject: usize,
    gap: i32,
}

#[device]
impl Params {
    fn score(&self, matched: i32, above: i32, left: i32) -> i32 {
        matched.max(above - self.gap).max(left - self.gap).max(0)
    }
}

#[kernel]
fn align(
    kc: &KernelContext,
    p: Params,
    similarity: &[[i32; LETTERS]],
    queries: &[u8],
    subjects: &[u8],
    scores: &mut [i32],
) {
    // The last two antidiagonals, below a row of zeros.
    let fronts = kc.shared::<[[i32; QUERY + 1]; 2]>();
    let (pair, row) = (kc.group_id().x, kc.local_id().x);
    let subject = &subjects[pair * p.subject..][..p.subject];
    let similarity = &similarity[queries[pair * QUERY + row] as usize];
    if row == 0 {
        fronts[0][0] = 0;
        fronts[1][0] = 0;
    }
    kc.barrier();
    let (mut corner, mut left, mut best) = (0, 0, 0);
    for step in 0..QUERY + p.subject - 1 {
        if step >= row && step - row < p.subject {
            let above = fronts[(step + 1) % 2][row];
            left = p.score(corner + similarity[subject[step - row] as usize], above, left);
            fronts[step % 2][row + 1] = left;
            corner = above;
            best = left.max(best);
        }
        kc.barrier();
    }
    let best = kc.group_reduce(kc.shared(), best, |a: i32, b: i32| a.max(b));
    if row == 0 {
        scores[pair] = best;
    }
}

pub struct Pairs {
    p: Params,
    count: usize,
    similarity: Vec<[i32; LETTERS]>,
    queries: Vec<u8>,
    subjects: Vec<u8>,
}

impl Pairs {
    /// One thread has no use for antidiagonals, and goes by rows.
    #[inline(always)]
    fn by_rows(&self, query: &[u8], subject: &[u8]) -> i32 {
        let (mut row, mut best) = (vec![0; subject.len()], 0);
        for &letter in query {
            let (similarity, mut corner, mut left) = (&self.similarity[letter as usize], 0, 0);
            for (above, &other) in row.iter_mut().zip(subject) {
                left = self.p.score(corner + similarity[other as usize], *above, left);
                corner = std::mem::replace(above, left);
                best = left.max(best);
            }
        }
        best
    }
}

impl App for Pairs {
    const SOURCE: Source = source!("alignment");

    fn new(size: Size) -> Self {
        let (p, count) = (Params { subject: 350, gap: 4 }, size.pick(1500, 10_000));
        let letters = |length: usize, seed| {
            (0..count * length).map(|i| (hash(i, seed) as usize % LETTERS) as u8).collect()
        };
        let similar = |a: usize, b: usize| {
            let random = (hash(a.min(b) * LETTERS + a.max(b), 22) % 6) as i32;
            if a == b { 4 + random } else { random - 4 }
        };
        let similarity = (0..LETTERS).map(|a| std::array::from_fn(|b| similar(a, b))).collect();
        Self { p, count, similarity, queries: letters(QUERY, 23), subjects: letters(p.subject, 24) }
    }

    fn title(&self) -> String {
        format!("Smith-Waterman, {} pairs of {QUERY}×{}", self.count, self.p.subject)
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let similarity = a.buffer(&self.similarity)?;
        let (queries, subjects) = (a.buffer(&self.queries)?, a.buffer(&self.subjects)?);
        Ok(version(
            a.zeros::<i32>(self.count)?,
            move |scores| {
                let call = align::with(self.p, &similarity, &queries, &subjects, scores);
                a.dispatch_kernel(NDRange::groups(self.count, QUERY), call)
            },
            |scores| scores.read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        loops(
            vec![0; self.count],
            |scores| {
                let pairs =
                    self.queries.par_chunks(QUERY).zip(self.subjects.par_chunks(self.p.subject));
                pairs.zip(scores).for_each(|((query, subject), score)| {
                    for_host!(*score = self.by_rows(query, subject))
                })
            },
            |scores| words(scores),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        vec![
            number(self.count),
            number(self.p.subject),
            number(self.p.gap as u32),
            input(&self.similarity),
            input(&self.queries),
            input(&self.subjects),
            zeros::<i32>(self.count),
        ]
    }
}
