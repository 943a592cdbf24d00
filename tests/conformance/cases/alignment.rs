//! Types that are aligned beyond what `malloc` gives, wherever a value can be.

use trilby::{Aligned, Result, prelude::*};

use crate::harness::{everywhere, in_groups, in_narrow_lanes};

crate::harness::internal!("alignment.rs");

type Eight = Aligned<[u32; 8], 32>;

#[derive(Clone, Copy, DeviceType)]
#[repr(C, align(4096))]
struct Page([u32; 16]);

/// Runs `test` with the heap in several states, each on a thread that keeps no memory from before.
fn wherever_malloc_puts_it(test: impl Fn() -> Result<()> + Sync) -> Result<()> {
    let mut kept = Vec::new();
    (0..6).try_for_each(|round| {
        let run = || (vec![1u8; 16 * round + 8], test());
        let (shift, outcome) = std::thread::scope(|scope| scope.spawn(run).join().unwrap());
        kept.push(shift);
        outcome
    })
}

fn eights(len: u32) -> Vec<Eight> {
    (0..len).map(|n| Aligned::new([0, 1, 2, 3, 4, 5, 6, 7].map(|k| 10 * n + k))).collect()
}

#[test]
fn arguments_constants_and_group_memory_are_aligned() {
    const TABLE: [Eight; 2] = [Aligned::new([1; 8]), Aligned::new([2; 8])];
    #[kernel]
    fn copy(
        kc: &KernelContext,
        _odd: [u8; 3],
        pattern: Eight,
        #[shared] _bytes: &mut [u8],
        #[shared] added: &mut [Eight],
        data: &mut [Eight],
    ) {
        let (i, declared) = (kc.local_id().x, kc.shared::<[Eight; 4]>());
        (added[i], declared[i]) = (data[i], data[4 + i]);
        kc.barrier();
        (data[i], data[4 + i]) = (declared[3 - i], added[3 - i]);
        (data[8 + i], data[12 + i]) = (pattern, TABLE[i % 2]);
    }
    let (all, pattern) = (eights(16), Aligned::new([9; 8]));
    let reversed = all[..8].iter().rev().copied();
    let expected = Vec::from_iter(reversed.chain([pattern; 4]).chain(TABLE).chain(TABLE));
    in_groups(|a| {
        wherever_malloc_puts_it(|| {
            let mut data = a.buffer_from_vec(all.clone())?;
            a.dispatch_kernel(NDRange::groups(1, 4), copy::with([0; 3], pattern, 3, 4, &mut data))?;
            assert_eq!(data.into_vec()?, expected);
            Ok(())
        })
    });
}

#[test]
fn a_page_can_be_a_variable_a_constant_or_group_memory() {
    const PAGES: [Page; 2] = [Page([1; 16]), Page([2; 16])];
    #[kernel]
    fn private(kc: &KernelContext, data: &mut [u32]) {
        let i = kc.global_id().x;
        let mut own = [PAGES[i % 2]; 2];
        own[i / 2 % 2].0[data[i] as usize] = 7;
        data[i] = own[0].0.iter().sum();
    }
    #[kernel]
    fn shared(kc: &KernelContext, #[shared] added: &mut [Page], data: &mut [u32]) {
        let (i, declared) = (kc.local_id().x, kc.shared::<[Page; 2]>());
        (added[i], declared[i]) = (Page([data[i]; 16]), PAGES[i]);
        kc.barrier();
        data[i] = added[1 - i].0.iter().sum::<u32>() + declared[1 - i].0[data[i] as usize];
    }
    let variables = |a: &Accelerator| {
        let mut data = a.buffer(&[3; 4])?;
        a.dispatch_kernel(NDRange::new(4), private::with(&mut data))?;
        data.to_vec().map(|data| assert_eq!(data, [22, 37, 16, 32]))
    };
    everywhere(variables);
    in_narrow_lanes(variables);
    in_groups(|a| {
        wherever_malloc_puts_it(|| {
            let mut data = a.buffer(&[3, 5])?;
            a.dispatch_kernel(NDRange::groups(1, 2), shared::with(2, &mut data))?;
            data.to_vec().map(|data| assert_eq!(data, [82, 49]))
        })
    });
}
