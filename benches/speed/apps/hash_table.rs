//! A hash table with open addressing and linear probing: it is cleared, filled by compare-exchange,
//! and then asked for keys of which it has about half.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use trilby::prelude::*;

use super::harness::*;
use crate::gpu::Source;

/// The key of a free slot.
const EMPTY: u32 = 0;
/// The answer for a key that the table lacks.
const MISSING: u32 = u32::MAX;

/// The slot at which the search for `key` starts. `capacity` is a power of two.
#[device]
fn home(key: u32, capacity: usize) -> usize {
    let mixed = (key ^ (key >> 16)).wrapping_mul(0x85eb_ca6b);
    let mixed = (mixed ^ (mixed >> 13)).wrapping_mul(0xc2b2_ae35);
    (mixed ^ (mixed >> 16)) as usize & (capacity - 1)
}

/// The slot of `key`, which takes a free one if it has none.
#[device]
fn claim(slots: &[AtomicU32], key: u32) -> usize {
    let mut slot = home(key, slots.len());
    loop {
        match slots[slot].compare_exchange(EMPTY, key, Relaxed, Relaxed) {
            Ok(_) => return slot,
            Err(other) if other == key => return slot,
            Err(_) => slot = (slot + 1) & (slots.len() - 1),
        }
    }
}

#[device]
fn find(key: u32, capacity: usize, key_at: impl Fn(usize) -> u32) -> Option<usize> {
    let mut slot = home(key, capacity);
    loop {
        match key_at(slot) {
            EMPTY => return None,
            other if other == key => return Some(slot),
            _ => slot = (slot + 1) & (capacity - 1),
        }
    }
}

/// Gives each key its position as its value.
#[kernel]
fn insert(kc: &KernelContext, keys: &[u32], slots: &[AtomicU32], values: &mut [u32]) {
    let i = kc.global_id().x;
    values[claim(slots, keys[i])] = i as u32;
}

#[kernel]
fn look_up(kc: &KernelContext, queries: &[u32], slots: &[u32], values: &[u32], out: &mut [u32]) {
    let i = kc.global_id().x;
    out[i] = find(queries[i], slots.len(), |slot| slots[slot]).map_or(MISSING, |slot| values[slot]);
}

pub struct Join {
    capacity: usize,
    keys: Vec<u32>,
    queries: Vec<u32>,
}

impl App for Join {
    const SOURCE: Source = source!("hash_table");

    fn new(size: Size) -> Self {
        let (n, capacity) = size.pick((1_250_000, 1 << 21), (10_000_000, 1 << 24));
        // All keys differ, and only place 0 of this sequence is `EMPTY`.
        let key = |i: usize| hash(i + 1, 0);
        let queries = (0..2 * n).into_par_iter().map(|i| key(hash(i, 35) as usize % (2 * n)));
        Self { capacity, keys: (0..n).map(key).collect(), queries: queries.collect() }
    }

    fn title(&self) -> String {
        format!("hash table, {} inserts, {} lookups", self.keys.len(), self.queries.len())
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let (keys, queries) = (a.buffer(&self.keys)?, a.buffer(&self.queries)?);
        Ok(version(
            [a.zeros::<u32>(self.capacity)?, a.zeros(self.capacity)?, a.zeros(queries.len())?],
            move |[slots, values, out]| {
                slots.fill(EMPTY)?;
                a.dispatch_kernel(NDRange::new(keys.len()), insert::with(&keys, slots, values))?;
                let call = look_up::with(&queries, slots, values, out);
                a.dispatch_kernel(NDRange::new(queries.len()), call)
            },
            |[.., out]| out.to_vec(),
        ))
    }

    fn rayon(&self) -> impl Version {
        let table = || Vec::from_iter((0..self.capacity).map(|_| AtomicU32::new(EMPTY)));
        loops(
            (table(), table(), vec![0; self.queries.len()]),
            |(slots, values, out)| {
                slots.par_iter_mut().for_each(|slot| *slot.get_mut() = EMPTY);
                let (slots, values) = (&slots[..], &values[..]);
                self.keys
                    .par_iter()
                    .enumerate()
                    .for_each(|(i, &key)| values[claim(slots, key)].store(i as u32, Relaxed));
                out.par_iter_mut().zip(&self.queries).for_each(|(out, &key)| {
                    let slot = find(key, slots.len(), |slot| slots[slot].load(Relaxed));
                    *out = slot.map_or(MISSING, |slot| values[slot].load(Relaxed));
                });
            },
            |(.., out)| out.clone(),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        let (capacity, asked) = (self.capacity, self.queries.len());
        let numbers = [self.keys.len(), asked, capacity].map(number).into_iter();
        let arrays = [capacity, capacity, asked].map(zeros::<u32>);
        numbers.chain([input(&self.keys), input(&self.queries)]).chain(arrays).collect()
    }
}
