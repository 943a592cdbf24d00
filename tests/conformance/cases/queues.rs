//! Several queues on one device, timing, compiling ahead, and the ways that large buffers travel.

use std::{
    thread,
    time::{Duration, Instant},
};

use trilby::{Error, prelude::*};

use crate::harness::{assert_error, backends, compiled, everywhere, fastrand, fault, is_grid, on};

/// Takes a time in proportion to `rounds`, and then reads and writes one element.
#[kernel]
fn mix(kc: &KernelContext, rounds: u32, from: &[u32], to: &mut [u32]) {
    let (i, mut delay) = (kc.global_id().x, 1u32);
    for _ in 0..rounds {
        delay = (delay ^ delay >> 15).wrapping_mul(0x2C1B_3C6D);
    }
    // The step is a bijection that keeps 0, so this adds nothing; but no compiler knows that.
    let i = i + usize::from(delay == 0);
    to[i] = to[i].wrapping_mul(3).wrapping_add(from[i]);
}

fn step(
    queue: &Accelerator,
    rounds: u32,
    from: &BufferSlice<u32>,
    to: &mut BufferSlice<u32>,
) -> trilby::Result<()> {
    queue.dispatch_kernel(NDRange::new(to.len()), mix::with(rounds, from, to))
}

/// Enough for a GPU to be still at work while the host queues more.
fn slow(accelerator: &Accelerator) -> u32 {
    if is_grid(accelerator) { 200_000 } else { 2 }
}

#[test]
fn any_mix_of_queues_agrees_with_one_order() {
    everywhere(|a| {
        let queues = [a.clone(), a.queue()?, a.queue()?.queue()?];
        let mut random = fastrand::Rng::with_seed(3);
        let mut models: [Vec<u32>; 3] = [1, 2, 3].map(|start| (start..start + 32).collect());
        let mut buffers = [a.buffer(&models[0])?, a.buffer(&models[1])?, a.buffer(&models[2])?];
        for _ in 0..400 {
            let (queue, from) = (&queues[random.usize(..3)], random.usize(..3));
            let (to, value) = ((from + random.usize(1..3)) % 3, random.u32(..));
            let [read, written] = [(); 2].map(|()| random.usize(..=16)).map(|at| at..at + 16);
            let [input, output] = buffers.get_disjoint_mut([from, to]).unwrap();
            let [source, target] = models.get_disjoint_mut([from, to]).unwrap();
            match random.u8(..16) {
                0 => assert_eq!(input.slice(read.clone()).read()?, &source[read]),
                1 => {
                    input.slice_mut(read.clone()).fill(value).map(|()| source[read].fill(value))?
                }
                2 => input.set(read.start, value).map(|()| source[read.start] = value)?,
                3 => {
                    *input = queue.zeros(32)?;
                    source.fill(0);
                }
                _ => {
                    let rounds = if random.u8(..4) == 0 { slow(a) } else { 0 };
                    step(
                        queue,
                        rounds,
                        input.slice(read.clone()),
                        output.slice_mut(written.clone()),
                    )?;
                    for (to, from) in target[written].iter_mut().zip(&source[read]) {
                        *to = to.wrapping_mul(3).wrapping_add(*from);
                    }
                }
            }
        }
        for (buffer, model) in buffers.iter().zip(&models) {
            assert_eq!(buffer.read()?, model);
        }
        Ok(())
    });
}

#[test]
fn threads_share_buffers_and_code_through_their_own_queues() {
    on(backends(), |a| {
        let (ones, mut sums) = (a.buffer(&[1; 8])?, a.zeros(16)?);
        a.prepare(NDRange::new(8), mix::with(0, &ones, sums.slice_mut(..8)))?;
        let compiles = a.stats().compiles;
        let work = |part: &mut BufferSlice<u32>| {
            let queue = a.queue()?;
            (0..4).try_for_each(|_| step(&queue, 0, &ones, part))?;
            queue.synchronize()
        };
        let (left, right) = sums.split_at_mut(8);
        thread::scope(|scope| {
            let other = scope.spawn(|| work(left));
            work(right).and(other.join().unwrap())
        })?;
        assert_eq!(sums.to_vec()?, [40; 16]);
        assert_eq!((a.stats().compiles, a.stats().launches), (compiles, 8));
        Ok(())
    });
}

#[test]
fn a_fault_passes_between_queues_only_forwards() {
    everywhere(|a| {
        let (other, ones, short) = (a.queue()?, a.buffer(&[1; 4])?, a.buffer(&[1; 3])?);
        let (mut middle, mut before, mut after) = (a.buffer(&[5; 4])?, a.zeros(4)?, a.zeros(4)?);
        step(a, slow(a), &middle, &mut before)?;
        let faulted = step(&other, slow(a), &short, &mut middle);
        let inherited = step(a, 0, &middle, &mut after);
        let (inherited, reported) = (fault(a, inherited), faulted.and(other.synchronize()));
        assert!(inherited.to_string().contains("the index is 3"));
        // The second queue need not repeat what the first has reported.
        assert!(matches!(reported, Ok(()) | Err(Error::Fault(_))));
        assert_eq!(before.to_vec()?, [5; 4]);
        assert_error(middle.to_vec(), &["the index is 3"]);
        assert_error(after.to_vec(), &["the index is 3"]);
        after.fill(2)?;
        step(&other, 0, &ones, &mut after)?;
        assert_eq!(after.to_vec()?, [7; 4]);
        Ok(())
    });
}

#[test]
fn a_queue_reports_its_own_faults_and_leaves_them_to_the_first_when_dropped() {
    everywhere(|a| {
        let (other, short) = (a.queue()?, a.buffer(&[1; 3])?);
        let dispatched = step(&other, 0, &short, &mut a.zeros(4)?);
        a.synchronize()?;
        fault(&other, dispatched);
        let dispatched = step(&other, 0, &short, &mut a.zeros(4)?);
        drop(other);
        a.queue()?.synchronize()?;
        fault(a, dispatched);
        Ok(())
    });
}

#[test]
fn preparing_compiles_and_does_nothing_else() {
    on(backends(), |a| {
        let (from, mut to) = (a.buffer(&[4; 8])?, a.buffer(&[1; 8])?);
        a.prepare(NDRange::new(8), mix::with(0, &from, &mut to))?;
        let prepared = a.stats();
        assert_eq!((prepared.compiles > 0, prepared.launches, prepared.uploads), (true, 0, 0));
        assert_eq!(to.to_vec()?, [1; 8]);
        step(a, 0, &from, &mut to)?;
        assert_eq!((to.to_vec()?, a.stats().compiles), (vec![7; 8], prepared.compiles));
        let refused = a.prepare(NDRange::new(8).local(2000), mix::with(0, &from, &mut to));
        assert_error(refused, &["a group holds 1 to 1024"]);
        Ok(())
    });
}

#[test]
fn timing_waits_for_the_work_and_gives_its_fault() {
    everywhere(|a| {
        let (from, mut to, start) = (a.buffer(&[4; 8])?, a.zeros(8)?, Instant::now());
        let time = a.time(|| step(a, slow(a), &from, &mut to))?;
        assert!(Duration::ZERO < time && time <= start.elapsed());
        assert_eq!(to.to_vec()?, [4; 8]);
        assert_error(a.time(|| step(a, 0, from.slice(1..), &mut to)), &["the index is 7"]);
        Ok(())
    });
}

/// On a GPU the first copies are staged, and the later ones are of pinned memory.
#[test]
fn a_large_buffer_crosses_again_and_again() {
    on(compiled(), |a| {
        let len = 9_000_001;
        let mut model: Vec<u32> = (0..len as u32).collect();
        let (mut ones, mut data) = (a.zeros(len)?, a.buffer(&model)?);
        ones.fill(1)?;
        for part in [3..len - 2, 0..len, 5..len, 1000..1010] {
            step(a, 0, &ones, data.slice_mut(part.clone()))?;
            model[part.clone()].iter_mut().for_each(|x| *x = *x * 3 + 1);
            assert!(data.write()? == model, "{part:?}");
        }
        Ok(())
    });
}
