//! Vector clocks that stay cheap with millions of work-items.
//!
//! A clock is an immutable big-endian Patricia tree (Okasaki and Gill 1998), so clocks share what
//! they have in common, and a join visits only what is new.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::Who;

/// Joins of subtrees that span fewer keys than this are cheaper to repeat than to remember.
const MIN_REMEMBERED_BIT: u64 = 1 << 4;
/// How many joins make a generation of the memo.
const GENERATION: usize = 1 << 13;

/// A time for each work-item and group, which is 0 for most.
#[derive(Clone, Default)]
pub(super) struct Clock(Option<Rc<Node>>);

enum Node {
    Leaf {
        key: u64,
        time: u64,
    },
    /// The keys agree with `middle` above its lowest set bit, and that bit picks their half.
    Branch {
        middle: u64,
        halves: [Rc<Node>; 2],
    },
}

impl Node {
    /// A key that stands for the subtree, and the bit that splits it, which is 0 for a leaf.
    fn position(&self) -> (u64, u64) {
        match *self {
            Self::Leaf { key, .. } => (key, 0),
            Self::Branch { middle, .. } => (middle, middle & middle.wrapping_neg()),
        }
    }
}

impl Clock {
    pub fn single(Who(key): Who, time: u64) -> Self {
        Self((time > 0).then(|| Rc::new(Node::Leaf { key, time })))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, Who(wanted): Who) -> u64 {
        let Some(mut node) = self.0.as_deref() else { return 0 };
        loop {
            match node {
                Node::Leaf { key, time } => return if *key == wanted { *time } else { 0 },
                Node::Branch { middle, halves } => node = &halves[usize::from(wanted >= *middle)],
            }
        }
    }
}

/// Joins clocks. It remembers recent joins, so that two large clocks that share nothing and are
/// joined again and again as they grow cost only their growth.
#[derive(Default)]
pub(super) struct Joiner {
    recent: Memo,
    older: Memo,
}

/// Holds the two operands beside the result, so that their addresses stay theirs.
type Memo = FxHashMap<[*const Node; 2], [Rc<Node>; 3]>;

impl Joiner {
    /// The later of the two times for everyone.
    pub fn join(&mut self, a: &Clock, b: &Clock) -> Clock {
        Clock(match (&a.0, &b.0) {
            (Some(a), Some(b)) => Some(self.nodes(a, b)),
            (a, b) => a.as_ref().or(b.as_ref()).cloned(),
        })
    }

    fn nodes(&mut self, a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
        if Rc::ptr_eq(a, b) {
            return a.clone();
        }
        // The wider comes first. Ties go by address, so that equal subtrees come to be shared.
        let rank = |node: &Rc<Node>| (node.position().1, Rc::as_ptr(node));
        let (a, b) = if rank(a) > rank(b) { (a, b) } else { (b, a) };
        let ((a_key, bit), (b_key, b_bit)) = (a.position(), b.position());
        let difference = (a_key ^ b_key).checked_ilog2().map_or(0, |highest| 1 << highest);
        if difference > bit {
            let (low, high) = if a_key < b_key { (a, b) } else { (b, a) };
            let middle = a_key.max(b_key) & !(difference - 1);
            return Rc::new(Node::Branch { middle, halves: [low.clone(), high.clone()] });
        }
        match (&**a, &**b) {
            (Node::Leaf { time, .. }, Node::Leaf { time: other, .. }) => {
                if time >= other { a } else { b }.clone()
            }
            (Node::Branch { halves, .. }, Node::Branch { halves: others, .. }) if bit == b_bit => {
                // With a half in common there is only one path to follow.
                let forks = (0..2).all(|side| !Rc::ptr_eq(&halves[side], &others[side]));
                let join = |joiner: &mut Self| {
                    let joined = [0, 1].map(|side| joiner.nodes(&halves[side], &others[side]));
                    branch(a_key, joined, [a, b])
                };
                if forks && bit >= MIN_REMEMBERED_BIT {
                    self.remembered(a, b, join)
                } else {
                    join(self)
                }
            }
            (Node::Branch { halves, .. }, _) => {
                let (mut joined, side) = (halves.clone(), usize::from(b_key >= a_key));
                joined[side] = self.nodes(&halves[side], b);
                branch(a_key, joined, [a, b])
            }
            (Node::Leaf { .. }, Node::Branch { .. }) => unreachable!("the wider comes first"),
        }
    }

    fn remembered(
        &mut self,
        a: &Rc<Node>,
        b: &Rc<Node>,
        join: impl FnOnce(&mut Self) -> Rc<Node>,
    ) -> Rc<Node> {
        let key = [a, b].map(Rc::as_ptr);
        if let Some([.., joined]) = self.recent.get(&key) {
            return joined.clone();
        }
        let joined = self.older.remove(&key).map_or_else(|| join(self), |[.., joined]| joined);
        if self.recent.len() >= GENERATION {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        self.recent.insert(key, [a, b, &joined].map(Rc::clone));
        joined
    }
}

/// A branch with these halves, which is one of `existing` if it can be.
fn branch(middle: u64, halves: [Rc<Node>; 2], existing: [&Rc<Node>; 2]) -> Rc<Node> {
    let same = existing.into_iter().find(|node| match &***node {
        Node::Branch { halves: own, .. } => own.iter().zip(&halves).all(|(a, b)| Rc::ptr_eq(a, b)),
        Node::Leaf { .. } => false,
    });
    same.cloned().unwrap_or_else(|| Rc::new(Node::Branch { middle, halves }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_agree_with_plain_vectors() {
        let (mut random, mut joiner) = (fastrand::Rng::with_seed(1), Joiner::default());
        let who = |slot: usize| Who([slot as u64, (slot as u64) << 57, !(slot as u64)][slot % 3]);
        let mut clocks = vec![(Clock::default(), [0; 100]); 16];
        for _ in 0..5000 {
            let (to, from, slot) = (random.usize(..16), random.usize(..16), random.usize(..100));
            let (time, (other, others)) = (random.u64(..1000), clocks[from].clone());
            let (clock, times) = &mut clocks[to];
            if random.u8(..4) == 0 {
                *clock = joiner.join(clock, &other);
                *times = std::array::from_fn(|slot| times[slot].max(others[slot]));
            } else {
                *clock = joiner.join(clock, &Clock::single(who(slot), time));
                times[slot] = time.max(times[slot]);
            }
            assert_eq!(std::array::from_fn(|slot| clock.get(who(slot))), *times);
        }
    }
}
