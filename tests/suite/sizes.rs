//! Values that are very large, and very many values of size zero.

use std::thread;

use trilby::{Result, algorithms::*, prelude::*};

use crate::harness::{assert_error, compiled, fault, on, output};

/// Runs `test` on a thread whose stack is far smaller than the values.
fn on_a_small_stack(test: impl Fn(&Accelerator) -> Result<()> + Send) {
    let backends = [Backend::Interpreter].into_iter().chain(compiled());
    thread::scope(|scope| {
        let small = thread::Builder::new().stack_size(256 << 10);
        small.spawn_scoped(scope, move || on(backends, test)).unwrap();
    });
}

#[test]
fn a_constant_may_be_larger_than_the_stack() {
    const LEN: usize = 1 << 19;
    static TABLE: [u32; LEN] = {
        let mut table = [7; LEN];
        table[LEN - 1] = 9;
        table
    };
    const PAIRS: &[(u8, u32)] = &[(1, 2); LEN];
    #[derive(Clone, Copy, DeviceType)]
    #[allow(clippy::large_enum_variant)]
    enum Large {
        Full { values: [u32; LEN / 4] },
        Empty,
    }
    #[kernel]
    fn look_up(index: usize, out: &mut [u32]) {
        (out[0], out[1]) = (TABLE[index], TABLE[index - 1]);
        out[2] = PAIRS[index].0 as u32 * 10 + PAIRS[index].1;
    }
    #[kernel]
    fn choose(out: &mut [u32]) {
        let large = if out[0] == 0 { Large::Full { values: [3; LEN / 4] } } else { Large::Empty };
        out[0] = match &large {
            Large::Full { values } => values[5],
            Large::Empty => 1,
        };
    }
    on_a_small_stack(|a| {
        let one = NDRange::new(1);
        assert_eq!(
            output(a, 3, |out| a.dispatch_kernel(one, look_up::with(LEN - 1, out)))?,
            [9, 7, 12]
        );
        choose::model().map(drop)
    });
    on([Backend::Cpu], |a| {
        assert_eq!(output(a, 1, |out| a.dispatch_kernel(NDRange::new(1), choose::with(out)))?, [3]);
        Ok(())
    });
}

#[test]
fn a_constant_that_is_too_large_is_refused() {
    static HUGE: [u8; 65 << 20] = [0; 65 << 20];
    #[kernel]
    fn look_up(out: &mut [u8]) {
        out[0] = HUGE[out[0] as usize];
    }
    assert_error(look_up::model().map(drop), &["more than 64 MiB", "pass a buffer"]);
}

#[derive(Clone, Copy, DeviceType)]
struct EachSum;

#[device]
impl<const N: usize> Operation<[u32; N]> for EachSum {
    fn identity(self) -> [u32; N] {
        [0; N]
    }

    fn combine(self, mut earlier: [u32; N], later: [u32; N]) -> [u32; N] {
        for i in 0..N {
            earlier[i] += later[i];
        }
        earlier
    }
}

#[test]
fn wide_values_are_shuffled_by_a_loop() -> Result<()> {
    #[kernel]
    fn exchange(kc: &KernelContext, out: &mut [u32]) {
        let mut own = [[kc.lane_id() as u32; 64]; 16];
        own[15][63] += 100;
        let theirs = kc.shuffle_xor(own, 1);
        out[kc.lane_id()] = theirs[0][0] + theirs[15][63];
    }
    assert_eq!(exchange::model()?.to_string().matches("= shuffle ").count(), 64);
    on([Backend::Interpreter].into_iter().chain(compiled()), |a| {
        let out =
            output(a, 32, |out| a.dispatch_kernel(NDRange::groups(1, 32), exchange::with(out)))?;
        assert!(out.into_iter().eq((0..32).map(|lane| 2 * (lane ^ 1) + 100)));
        Ok(())
    });
    // A GPU has too little private memory for this one.
    on([Backend::Cpu], |a| {
        let row: [u32; 1024] = std::array::from_fn(|i| i as u32);
        assert_eq!(reduce(a, &a.buffer(&vec![row; 300])?, EachSum)?, row.map(|x| x * 300));
        Ok(())
    });
    Ok(())
}

#[test]
fn values_of_size_zero_cost_nothing_however_many_they_are() {
    const MANY: usize = 1 << 40;
    const UNITS: [(); MANY] = [(); MANY];
    #[kernel]
    fn count(index: usize, out: &mut [usize]) {
        let (mut units, rows) = ([(); MANY], [[0u8; 0]; MANY]);
        units[index] = UNITS[index];
        units.copy_from_slice(&UNITS);
        out[0] = units.len() + rows.len();
    }
    #[kernel]
    fn show(len: usize) {
        println!("{:?}", &UNITS[..len]);
    }
    on([Backend::Interpreter].into_iter().chain(compiled()), |a| {
        let one = NDRange::new(1);
        assert_eq!(output(a, 1, |out| a.dispatch_kernel(one, count::with(5, out)))?, [2 * MANY]);
        a.dispatch_kernel(one, show::with(3))?;
        let text = fault(a, a.dispatch_kernel(one, show::with(MANY))).to_string();
        assert!(text.contains("values of size zero"), "{text}");
        Ok(())
    });
}

#[test]
fn algorithms_compile_for_empty_elements_and_take_empty_shapes() {
    #[derive(Clone, Copy, DeviceType)]
    struct Second;
    #[device]
    impl Binning<[u32; 0]> for Second {
        fn bin(self, _: [u32; 0], _: usize) -> usize {
            1
        }
    }
    on(compiled(), |a| {
        let outcome = a.zeros::<[u32; 0]>(100).and_then(|input| {
            reduce(a, &input, EachSum)?;
            inclusive_scan(a, &input, &mut a.zeros(100)?, EachSum)?;
            histogram(a, &input, &mut a.zeros(2)?, Second)?;
            sort_by_key(a, &mut a.zeros::<u32>(100)?, &mut a.zeros::<[u32; 0]>(100)?)
        });
        assert_error(outcome, &["elements need a size"]);

        let (none, mut product) = (a.zeros::<f32>(0)?, a.zeros(0)?);
        for shape in [[0, 0, usize::MAX], [usize::MAX, 0, 0], [0, usize::MAX, 0]] {
            matmul(a, &none, &none, &mut product, shape)?;
        }
        let (none, mut out) = (a.zeros::<trilby::f16>(0)?, a.zeros(0)?);
        let heads = Heads { count: 0, queries: usize::MAX, keys: usize::MAX, size: 64 };
        attention(a, [&none; 3].map(|it| &**it), &mut out, heads, Mask::None)
    });
}
