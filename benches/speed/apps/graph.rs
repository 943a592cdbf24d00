//! Breadth-first search by frontiers, and PageRank by pushing, on a graph in compressed rows whose
//! in- and out-degrees are both skewed.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use trilby::{AtomicF64, prelude::*};

use super::harness::*;
use crate::{
    agreement::{Agreement, TOTALS},
    gpu::Source,
    table::power,
};

const UNSEEN: u32 = u32::MAX;
const DAMPING: f64 = 0.85;

#[device]
fn targets<'a>(offsets: &[u32], edges: &'a [u32], v: usize) -> &'a [u32] {
    &edges[offsets[v] as usize..offsets[v + 1] as usize]
}

#[device]
fn claim(level: &AtomicU32, depth: u32) -> bool {
    level.load(Relaxed) == UNSEEN && level.compare_exchange(UNSEEN, depth, Relaxed, Relaxed).is_ok()
}

#[kernel]
#[allow(clippy::too_many_arguments)]
fn bfs_expand(
    kc: &KernelContext,
    offsets: &[u32],
    edges: &[u32],
    depth: u32,
    frontier: &[u32],
    levels: &[AtomicU32],
    next: &mut [u32],
    count: &[AtomicU32],
) {
    for &to in targets(offsets, edges, frontier[kc.global_id().x] as usize) {
        if claim(&levels[to as usize], depth) {
            next[count[0].fetch_add(1, Relaxed) as usize] = to;
        }
    }
}

#[kernel]
fn rank_push(
    kc: &KernelContext,
    offsets: &[u32],
    edges: &[u32],
    ranks: &[f64],
    next: &[AtomicF64],
) {
    let v = kc.global_id().x;
    let targets = targets(offsets, edges, v);
    let share = DAMPING * ranks[v] / targets.len() as f64;
    for &to in targets {
        next[to as usize].fetch_add(share, Relaxed);
    }
}

struct Graph {
    n: usize,
    offsets: Vec<u32>,
    edges: Vec<u32>,
}

impl Graph {
    fn new(size: Size) -> Self {
        let (n, mut offsets) = (size.pick(1 << 17, 1 << 22), vec![0u32]);
        for v in 0..n {
            offsets.push(offsets[v] + 2 + 1024 / (1 + hash(v, 11) % 1024));
        }
        let target = |e| (unit(e, 12) * unit(e, 13) * n as f64) as u32;
        let edges = (0..offsets[n] as usize).into_par_iter().map(target).collect();
        Self { n, offsets, edges }
    }

    /// The graph, and then `rest`.
    fn operands<'a>(&'a self, rest: impl IntoIterator<Item = Operand<'a>>) -> Vec<Operand<'a>> {
        [number(self.n), input(&self.offsets), input(&self.edges)].into_iter().chain(rest).collect()
    }
}

pub struct Search(Graph);

impl App for Search {
    const SOURCE: Source = source!("graph");
    const FUNCTION: &str = "bfs";

    fn new(size: Size) -> Self {
        Self(Graph::new(size))
    }

    fn title(&self) -> String {
        format!("breadth-first search, {} vertices", power(self.0.n))
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let (n, offsets, edges) = (self.0.n, a.buffer(&self.0.offsets)?, a.buffer(&self.0.edges)?);
        Ok(version(
            [a.zeros::<u32>(n)?, a.zeros(n)?, a.zeros(n)?, a.zeros(1)?],
            move |[levels, frontier, next, count]| {
                levels.fill(UNSEEN)?;
                levels.set(0, 0)?;
                frontier.set(0, 0)?;
                let (mut size, mut depth) = (1, 0);
                while size > 0 {
                    depth += 1;
                    count.fill(0)?;
                    let call =
                        bfs_expand::with(&offsets, &edges, depth, frontier, levels, next, count);
                    a.dispatch_kernel(NDRange::new(size), call)?;
                    size = count.get(0)? as usize;
                    std::mem::swap(frontier, next);
                }
                Ok(())
            },
            |[levels, ..]| levels.to_vec(),
        ))
    }

    fn rayon(&self) -> impl Version {
        let Graph { n, offsets, edges } = &self.0;
        loops(
            Vec::from_iter((0..*n).map(|_| AtomicU32::new(0))),
            move |levels| {
                levels.par_iter().for_each(|level| level.store(UNSEEN, Relaxed));
                levels[0].store(0, Relaxed);
                let (mut frontier, mut depth) = (vec![0u32], 0);
                while !frontier.is_empty() {
                    depth += 1;
                    let reached = |&v: &u32| {
                        targets(offsets, edges, v as usize)
                            .iter()
                            .copied()
                            .filter(|&to| claim(&levels[to as usize], depth))
                    };
                    frontier = frontier.par_iter().flat_map_iter(reached).collect();
                }
            },
            |levels| levels.iter().map(|level| level.load(Relaxed)).collect(),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        self.0.operands([self.0.n, self.0.n, 1, self.0.n].map(zeros::<u32>))
    }
}

pub struct PageRank(Graph);

impl App for PageRank {
    const SOURCE: Source = Search::SOURCE;
    const FUNCTION: &str = "pagerank";
    const RULE: Agreement = TOTALS;

    fn new(size: Size) -> Self {
        Self(Graph::new(size))
    }

    fn title(&self) -> String {
        format!("PageRank, {} vertices, 4 rounds", power(self.0.n))
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let (n, offsets, edges) = (self.0.n, a.buffer(&self.0.offsets)?, a.buffer(&self.0.edges)?);
        Ok(version(
            [a.zeros::<f64>(n)?, a.zeros(n)?],
            move |[ranks, next]| {
                ranks.fill(1.0)?;
                for _ in 0..4 {
                    next.fill(1.0 - DAMPING)?;
                    a.dispatch_kernel(
                        NDRange::new(n),
                        rank_push::with(&offsets, &edges, ranks, next),
                    )?;
                    std::mem::swap(ranks, next);
                }
                Ok(())
            },
            |[ranks, _]| ranks.read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        let Graph { n, offsets, edges } = &self.0;
        loops(
            [(); 2].map(|()| Vec::from_iter((0..*n).map(|_| AtomicF64::new(0.0)))),
            move |[ranks, next]| {
                ranks.par_iter().for_each(|rank| rank.store(1.0, Relaxed));
                for _ in 0..4 {
                    next.par_iter().for_each(|rank| rank.store(1.0 - DAMPING, Relaxed));
                    (0..*n).into_par_iter().for_each(|v| {
                        let targets = targets(offsets, edges, v);
                        let share = DAMPING * ranks[v].load(Relaxed) / targets.len() as f64;
                        for &to in targets {
                            next[to as usize].fetch_add(share, Relaxed);
                        }
                    });
                    std::mem::swap(ranks, next);
                }
            },
            |[ranks, _]| words(&Vec::from_iter(ranks.iter().map(|rank| rank.load(Relaxed)))),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        self.0.operands([self.0.n; 2].map(zeros::<f64>))
    }
}
