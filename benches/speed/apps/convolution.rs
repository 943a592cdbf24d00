//! A 2-D convolution with a run-time radius and clamped edges.

use rayon::prelude::*;
use trilby::prelude::*;

use super::harness::*;
use crate::{
    agreement::{Agreement, ROUNDING},
    gpu::Source,
};

#[device]
#[inline(always)]
fn filtered(
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    radius: i32,
    weights: &[f32],
    image: &[f32],
) -> f32 {
    let mut sum = 0.0;
    for dy in -radius..=radius {
        let sy = (y as i32 + dy).clamp(0, height as i32 - 1) as usize;
        for dx in -radius..=radius {
            let sx = (x as i32 + dx).clamp(0, width as i32 - 1) as usize;
            sum += weights[((dy + radius) * (2 * radius + 1) + dx + radius) as usize]
                * image[sy * width + sx];
        }
    }
    sum
}

#[kernel]
fn convolve(
    kc: &KernelContext,
    width: usize,
    height: usize,
    radius: i32,
    weights: &[f32],
    image: &[f32],
    out: &mut [f32],
) {
    let id = kc.global_id();
    out[id.y * width + id.x] = filtered(id.x, id.y, width, height, radius, weights, image);
}

pub struct Convolution {
    width: usize,
    height: usize,
    radius: i32,
    weights: Vec<f32>,
    image: Vec<f32>,
}

impl App for Convolution {
    const SOURCE: Source = source!("convolution");
    const TWIN_RULE: Agreement = ROUNDING;

    fn new(size: Size) -> Self {
        let (width, height, radius) = size.pick((640, 480, 7), (4096, 4096, 7));
        let weights = (0..(2 * radius as usize + 1).pow(2)).map(|i| (unit(i, 18) - 0.5) as f32);
        let image = (0..width * height).map(|i| unit(i, 19) as f32).collect();
        Self { width, height, radius, weights: weights.collect(), image }
    }

    fn title(&self) -> String {
        format!("convolution, {}×{}, radius {}", self.width, self.height, self.radius)
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let Self { width, height, radius, .. } = *self;
        let (weights, image) = (a.buffer(&self.weights)?, a.buffer(&self.image)?);
        Ok(version(
            a.zeros::<f32>(width * height)?,
            move |out| {
                let call = convolve::with(width, height, radius, &weights, &image, out);
                a.dispatch_kernel(NDRange::new([width, height]), call)
            },
            |out| out.read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        let Self { width, height, radius, ref weights, ref image } = *self;
        loops(
            vec![0.0; width * height],
            move |out| {
                out.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
                    for_host!(for (x, out) in row.iter_mut().enumerate() {
                        *out = filtered(x, y, width, height, radius, weights, image);
                    })
                })
            },
            |out| words(out),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        vec![
            number(self.width),
            number(self.height),
            number(self.radius as u32),
            input(&self.weights),
            input(&self.image),
            zeros::<f32>(self.image.len()),
        ]
    }
}
