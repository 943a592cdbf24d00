//! Sequences that repeat become CUDA graphs. All of this needs the GPU.

use super::{fusion::strided, *};
use crate::harness::fault;

/// Reverses `data` twice by way of `spare`, and adds `amount`. No two of the three can be fused.
fn round(
    cc: &ComputeContext,
    amount: u32,
    data: &mut BufferSlice<u32>,
    spare: &mut BufferSlice<u32>,
) -> Result<()> {
    let (range, last) = (NDRange::new(data.len()), data.len() - 1);
    cc.dispatch_kernel(range, bump::with(amount, data))?;
    cc.dispatch_kernel(range, strided::with(last, -1, data, spare))?;
    cc.dispatch_kernel(range, strided::with(last, -1, spare, data))
}

#[test]
fn scalars_buffers_and_sizes_may_change() {
    let Some(backend) = harness::gpu_or_skip() else { return };
    for is_on in [true, false] {
        attempt(&quiet().backend(backend).replay(is_on).build().unwrap(), "the GPU", |a| {
            let mut all = Vec::new();
            for amount in 0..20 {
                let len = 1001 + 512 * (amount % 3);
                let (mut data, mut spare) = (a.buffer(&ramp(len))?, a.zeros(len as usize)?);
                a.compute(|cc| round(cc, amount, &mut data, &mut spare))?;
                all.push(data);
            }
            for (amount, data) in (0..).zip(all) {
                assert!(data.read()?.iter().copied().eq(amount..amount + data.len() as u32));
            }
            assert_eq!((a.stats().launches, a.stats().replays), (60, if is_on { 19 } else { 0 }));
            Ok(())
        });
    }
}

#[test]
fn a_long_loop_is_replayed_in_parts() {
    harness::on(harness::gpu(), |acc| {
        let start: Vec<f32> = (0..300).map(|i| (i % 7) as f32).collect();
        let (mut a, mut b) = (acc.buffer(&start)?, acc.zeros(300)?);
        // More dispatches than one queue can have unsettled.
        acc.dispatch_compute(diffuse::with(2560, &mut a, &mut b))?;
        assert_eq!((a.to_vec()?, acc.stats().replays), (diffused(start, 5120), 39));
        Ok(())
    });
}

#[test]
fn a_fault_belongs_to_the_replay_that_had_it() {
    harness::on(harness::gpu(), |a| {
        let (table, mut results) = (a.buffer(&[10, 20, 30])?, Vec::new());
        for index in [0, 1, 2, 3, 1, 0] {
            let (indices, mut found) = (a.buffer(&[index; 2])?, a.zeros(2)?);
            let (mut derived, mut other) = (a.zeros(1)?, a.zeros(3)?);
            a.compute(|cc| {
                cc.dispatch_kernel(NDRange::new(2), gather::with(&indices, &table, &mut found))?;
                cc.dispatch_kernel(NDRange::new(3), bump::with(index, &mut other))?;
                cc.dispatch_kernel(NDRange::new(1), affine::with(1, 1, &found, &mut derived))
            })?;
            results.push((derived, other));
        }
        assert_eq!((fault(a, Ok(())).line(), a.stats().replays), (GATHER_LINE, 5));
        let read = |(derived, other): &(Buffer<u32>, Buffer<u32>)| {
            (derived.get(0).ok(), other.get(2).unwrap())
        };
        let expected =
            [(Some(11), 0), (Some(21), 1), (Some(31), 2), (None, 3), (Some(21), 1), (Some(11), 0)];
        assert_eq!(results.iter().map(read).collect::<Vec<_>>(), expected);
        Ok(())
    });
}

#[test]
fn replays_keep_their_order_with_other_queues() {
    harness::on(harness::gpu(), |a| {
        let (queues, len) = ([a.clone(), a.queue()?], 1 << 22);
        let (mut data, mut spare) = (a.buffer(&ramp(len))?, a.zeros(len as usize)?);
        for queue in queues.iter().cycle().take(20) {
            queue.compute(|cc| round(cc, 1, &mut data, &mut spare))?;
        }
        assert!(data.read()?.iter().copied().eq(20..20 + len));
        assert_eq!(a.stats().replays, 18);
        Ok(())
    });
}
