//! The kernels: a Gaussian blur through group memory, and then the Sobel operator.

use image::{DynamicImage, GrayImage};
use trilby::prelude::*;

/// The side of a work-group.
const TILE: usize = 16;
const WEIGHTS: [f32; 5] = [1.0, 4.0, 6.0, 4.0, 1.0];
const RADIUS: usize = WEIGHTS.len() / 2;
/// The side of the pixels that a group's blur reads.
const SPAN: usize = TILE + 2 * RADIUS;

/// The edges of `picture`, bright on black. Transparent parts count as black.
pub fn edges(accelerator: &Accelerator, picture: &DynamicImage) -> trilby::Result<GrayImage> {
    let size = [picture.width() as usize, picture.height() as usize];
    let pixels = accelerator.buffer(picture.to_rgba16().as_chunks().0)?;
    let mut blurred = accelerator.zeros(pixels.len())?;
    let mut strengths = accelerator.zeros(pixels.len())?;
    accelerator.dispatch_kernel(
        NDRange::covering(size, [TILE, TILE]),
        blur::with(size, &pixels, &mut blurred),
    )?;
    accelerator.dispatch_kernel(NDRange::new(size), sobel::with(size, &blurred, &mut strengths))?;
    Ok(GrayImage::from_vec(picture.width(), picture.height(), strengths.to_vec()?)
        .expect("there is a byte for each pixel"))
}

/// The position of the pixel at `(x - margin, y - margin)`, or of the nearest one in the picture.
#[device]
fn nearest([width, height]: [usize; 2], x: usize, y: usize, margin: usize) -> usize {
    y.saturating_sub(margin).min(height - 1) * width + x.saturating_sub(margin).min(width - 1)
}

/// From 0 to 255.
#[device]
fn brightness([red, green, blue, alpha]: [u16; 4]) -> f32 {
    let luma = 0.2126 * red as f32 + 0.7152 * green as f32 + 0.0722 * blue as f32;
    luma / 257.0 * (alpha as f32 / 65535.0)
}

#[kernel]
fn blur(kc: &KernelContext, size: [usize; 2], pixels: &[[u16; 4]], blurred: &mut [f32]) {
    let tile = kc.shared::<[[f32; SPAN]; SPAN]>();
    let (id, local) = (kc.global_id(), kc.local_id());

    // The group loads its pixels, and a margin around them, once.
    for n in (local.y * TILE + local.x..SPAN * SPAN).step_by(TILE * TILE) {
        let (row, column) = (n / SPAN, n % SPAN);
        tile[row][column] = brightness(
            pixels[nearest(size, id.x - local.x + column, id.y - local.y + row, RADIUS)],
        );
    }
    kc.barrier();

    if id.x < size[0] && id.y < size[1] {
        let mut sum = 0.0;
        for row in 0..WEIGHTS.len() {
            for column in 0..WEIGHTS.len() {
                sum += WEIGHTS[row] * WEIGHTS[column] * tile[local.y + row][local.x + column];
            }
        }
        blurred[id.y * size[0] + id.x] = sum / 256.0;
    }
}

#[kernel]
fn sobel(kc: &KernelContext, size: [usize; 2], blurred: &[f32], strengths: &mut [u8]) {
    let id = kc.global_id();
    let at = |column: usize, row: usize| blurred[nearest(size, id.x + column, id.y + row, 1)];
    let across = at(2, 0) - at(0, 0) + 2.0 * (at(2, 1) - at(0, 1)) + at(2, 2) - at(0, 2);
    let down = at(0, 2) - at(0, 0) + 2.0 * (at(1, 2) - at(1, 0)) + at(2, 2) - at(2, 0);
    strengths[id.y * size[0] + id.x] = (across * across + down * down).sqrt().round() as u8;
}
