//! The algorithms for lines, segments and selections, beside PyTorch and CUB. Errors are as in `tensors.rs`.

use trilby::{
    algorithms::{
        along::{Norm, Real, arg_max, layer_norm, rms_norm, softmax, top_k},
        *,
    },
    prelude::*,
};

use crate::{
    Result,
    algorithms::{PEERS, peer},
    gpu::{Agreement, Gpu, Part, ours, pytorch},
    table::TRILBY,
    tensors::{error, halves},
    timing::Work,
};

pub const PART: Part = Part {
    name: "primitives",
    heading: "Lines, segments and selections",
    sources: &[PEERS],
    rows: &[
        ("along::softmax", softmaxes),
        ("along::norms", norms),
        ("along::reduce", sums),
        ("along::greatest", greatest),
        ("reduce_terms", dot),
        ("segmented", segments),
        ("select", selections),
    ],
};

const N: usize = 1 << 28;

fn softmaxes(gpu: &Gpu) -> Result {
    let floats = gpu.to_vec(&gpu.random_floats(N, -4.0..4.0)?)?;
    softmax_of(gpu, "f32", &floats)?;
    softmax_of(gpu, "bf16", &halves(gpu, N, 4.0)?.0)
}

fn softmax_of<T: Real + Into<f64>>(gpu: &Gpu, element: &str, here: &[T]) -> Result {
    let (a, shape @ [rows, len]) = (&gpu.accelerator, [N / 4096, 4096]);
    let python =
        pytorch("PyTorch", "line_softmax", &[rows, len, usize::from(size_of::<T>() == 2)])?;
    let (input, mut out) = (a.buffer(here)?, a.zeros(N)?);
    let run = |out: &mut Buffer<T>| softmax(a, input.view(shape), out.view_mut(shape));
    run(&mut out)?;
    let power = |&x: &T| f64::exp(x.into());
    let exact =
        |at: usize| power(&here[at]) / here[at / len * len..][..len].iter().map(power).sum::<f64>();
    let error = error(out.read()?, exact)?;
    let (title, work) =
        (format!("softmax, {rows} × {len} {element}"), Work::bytes(2 * size_of_val(here)));
    gpu.compare_inexact(&title, work, error, &mut [ours(TRILBY, a, || run(&mut out)), python])
}

fn norms(gpu: &Gpu) -> Result {
    for (name, shape @ [rows, len]) in [("layer", [65536, 768]), ("RMS", [16384, 4096])] {
        let (a, centres) = (&gpu.accelerator, name == "layer");
        let python = pytorch("PyTorch", "norm", &[rows, len, centres.into()])?;
        let ((here, input), (factors, given)) =
            (halves(gpu, rows * len, 4.0)?, halves(gpu, len, 1.0)?);
        let (weights, mut out) = (Some(&*given.buffer), a.zeros(rows * len)?);
        let norm = Norm { weights, biases: weights.filter(|_| centres), ..Norm::default() };
        let run = |out: &mut Buffer<_>| {
            let normalise = if centres { layer_norm } else { rms_norm };
            normalise(a, input.buffer.view(shape), out.view_mut(shape), norm)
        };
        run(&mut out)?;
        let error = error(out.read()?, |at| {
            let line = || here[at / len * len..][..len].iter().map(|x| x.to_f64());
            let mean = if centres { line().sum::<f64>() / len as f64 } else { 0.0 };
            let square = line().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64;
            let plain = (here[at].to_f64() - mean) / (square + 1e-5).sqrt();
            (plain + f64::from(centres)) * factors[at % len].to_f64()
        })?;
        let (title, work) =
            (format!("{name} norm, {rows} × {len} bf16"), Work::bytes(4 * rows * len));
        gpu.compare_inexact(&title, work, error, &mut [ours(TRILBY, a, || run(&mut out)), python])?;
    }
    Ok(())
}

fn sums(gpu: &Gpu) -> Result {
    let (a, input, order) = (&gpu.accelerator, gpu.random_floats(N, 0.0..1.0)?, N.isqrt());
    let here = gpu.to_vec(&input)?;
    for (name, axis, [line, step]) in [("row", 1, [order, 1]), ("column", 0, [1, order])] {
        let python = pytorch("PyTorch", &format!("{name}_sums"), &[order, order, 0])?;
        let (view, mut out) = (input.buffer.view([order, order]).along(axis), a.zeros(order)?);
        along::reduce(a, view, &mut out, Sum)?;
        let error = error(out.read()?, |at| {
            (0..order).map(|i| f64::from(here[at * line + i * step])).sum()
        })?;
        let mut contenders = [ours(TRILBY, a, || along::reduce(a, view, &mut out, Sum)), python];
        gpu.compare_inexact(
            &format!("{name} sums, {order}² f32"),
            Work::bytes(4 * N),
            error,
            &mut contenders,
        )?;
    }
    Ok(())
}

fn greatest(gpu: &Gpu) -> Result {
    for (peer, k, shape @ [rows, len]) in
        [("arg_max", 1, [4096, 50257]), ("top_50", 50, [64, 50257])]
    {
        let python = pytorch("PyTorch", peer, &[rows, len, 0])?;
        let (a, input) = (&gpu.accelerator, gpu.random_floats(rows * len, -4.0..4.0)?);
        let (view, mut values, mut places) =
            (input.buffer.view(shape), a.zeros(rows * k)?, a.zeros(rows * k)?);
        let run = || match k {
            1 => arg_max(a, view, &mut places),
            _ => top_k(a, view, k, &mut values, &mut places),
        };
        let title = format!("the {k} greatest, {rows} × {len} f32");
        gpu.compare(&title, Work::bytes(4 * rows * len), &mut [ours(TRILBY, a, run), python])?;
        for (line, places) in gpu.to_vec(&input)?.chunks(len).zip(places.read()?.chunks(k)) {
            let rank = |&at: &u32| line.iter().filter(|&&x| x > line[at as usize]).count();
            assert!(places.iter().map(rank).zip(0..).all(|(found, most)| found <= most));
        }
    }
    Ok(())
}

fn dot(gpu: &Gpu) -> Result {
    let (a, python) = (&gpu.accelerator, pytorch("PyTorch", "dot", &[N])?);
    let (x, y, mut out) =
        (gpu.random_floats(N, 0.0..1.0)?, gpu.random_floats(N, 0.0..1.0)?, a.zeros(1)?);
    let run = |out: &mut Buffer<f32>| reduce_terms(a, &x.buffer, &y.buffer, out, Times, Sum);
    run(&mut out)?;
    let exact: f64 =
        gpu.to_vec(&x)?.iter().zip(gpu.to_vec(&y)?).map(|(x, y)| f64::from(x * y)).sum();
    let error = error(out.read()?, |_| exact)?;
    let mut contenders = [ours(TRILBY, a, || run(&mut out)), python];
    gpu.compare_inexact("dot product, 2²⁸ f32", Work::bytes(8 * N), error, &mut contenders)
}

fn segments(gpu: &Gpu) -> Result {
    let (a, mut random) = (&gpu.accelerator, fastrand::Rng::with_seed(1));
    let (mut ends, mut keys) = (vec![0], Vec::with_capacity(N));
    while keys.len() < N {
        keys.resize(N.min(keys.len() + random.usize(..1000)), ends.len() as u32);
        ends.push(keys.len() as u32);
    }
    let (count, offsets, keys) = (ends.len() - 1, gpu.array(&ends)?, gpu.array(&keys)?);
    let input = gpu.random_words(N, 0)?;
    let (from, ends) = (&input.buffer, &offsets.buffer);

    let (mut found, expected) = (gpu.zeros::<u32>(count)?, gpu.zeros(count)?);
    // SAFETY: the offsets are within the input, and it writes a word for each segment.
    let cub = unsafe { peer(gpu, "sum_segments", &[&count, &input, &offsets, &expected]) }?;
    let trilby = ours(TRILBY, a, || segmented::reduce(a, from, ends, &mut found.buffer, Sum));
    gpu.compare("sums of segments of up to 1000, 2²⁸ u32", Work::bytes(4 * N), &mut [trilby, cub])?;
    gpu.check(&found, &expected, Agreement::Bits)?;

    let (mut found, expected) = (gpu.zeros::<u32>(N)?, gpu.zeros(N)?);
    // SAFETY: it reads `N` keys and `N` words, and writes `N` words.
    let cub = unsafe { peer(gpu, "scan_segments", &[&N, &keys, &input, &expected]) }?;
    let trilby =
        ours(TRILBY, a, || segmented::inclusive_scan(a, from, ends, &mut found.buffer, Sum));
    gpu.compare("scans of those segments", Work::bytes(8 * N), &mut [trilby, cub])?;
    gpu.check(&found, &expected, Agreement::Bits)
}

#[derive(Clone, Copy, DeviceType)]
struct IsOdd;

#[device]
impl Predicate<u32> for IsOdd {
    fn keeps(self, value: u32, _: usize) -> bool {
        value & 1 == 1
    }
}

fn selections(gpu: &Gpu) -> Result {
    let (a, input) = (&gpu.accelerator, gpu.random_words(N, 0)?);
    for (name, bytes) in [("select_odd", 6 * N), ("partition_odd", 8 * N)] {
        let (mut kept, mut rejected, mut count) = (a.zeros(N)?, a.zeros(N)?, a.zeros(1)?);
        let (expected, their_count) = (gpu.zeros::<u32>(N)?, gpu.zeros::<u64>(1)?);
        // SAFETY: it reads `N` words, and writes at most as many and a count.
        let cub = unsafe { peer(gpu, name, &[&N, &input, &expected, &their_count]) }?;
        let trilby = ours(TRILBY, a, || match name {
            "select_odd" => select(a, &input.buffer, &mut kept, &mut count, IsOdd),
            _ => partition(a, &input.buffer, &mut kept, &mut rejected, &mut count, IsOdd),
        });
        let title = format!("{} half of 2²⁸ u32", name.trim_end_matches("_odd"));
        gpu.compare(&title, Work::bytes(bytes), &mut [trilby, cub])?;
        // CUB puts what it rejects at the end, in reverse.
        let (len, expected) = (count.get(0)? as usize, gpu.to_vec(&expected)?);
        assert!(
            count.to_vec()? == gpu.to_vec(&their_count)? && kept.read()?[..len] == expected[..len]
        );
        assert!(rejected.read()?[..N - len].iter().eq(expected[len..].iter().rev()));
    }
    Ok(())
}
