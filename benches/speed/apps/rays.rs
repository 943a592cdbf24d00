//! The depth of each pixel in a cloud of triangles, by walking a bounding volume hierarchy with a stack.

use std::array;

use rayon::prelude::*;
use trilby::{
    bytemuck::{Pod, Zeroable},
    prelude::*,
};

use super::harness::*;
use crate::{agreement::Agreement, gpu::Source, table::power};

const STACK: usize = 32;
/// The most triangles in a leaf.
const LEAF: usize = 4;

type Vector = [f32; 3];

/// A leaf has `count` triangles from `first`. Any other node has its children at `first`, in their
/// order along `axis`.
#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Node {
    low: Vector,
    high: Vector,
    first: u32,
    count: u16,
    axis: u16,
}

#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Triangle {
    corners: [Vector; 3],
}

/// It looks along z.
#[derive(Clone, Copy, DeviceType)]
struct Camera {
    width: usize,
    height: usize,
    eye: Vector,
    far: f32,
}

#[derive(Clone, Copy, DeviceType)]
struct Ray {
    origin: Vector,
    direction: Vector,
    inverse: Vector,
}

#[device]
fn difference(a: Vector, b: Vector) -> Vector {
    array::from_fn(|i| a[i] - b[i])
}

#[device]
fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[device]
fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[device]
impl Camera {
    fn ray(&self, x: usize, y: usize) -> Ray {
        let across = |at: usize, size: usize| (at as f32 + 0.5) / size as f32 - 0.5;
        let direction = [across(x, self.width), across(y, self.height), 1.0];
        Ray { origin: self.eye, direction, inverse: direction.map(|d| 1.0 / d) }
    }
}

#[device]
impl Ray {
    #[inline(always)]
    fn enters(&self, node: &Node, limit: f32) -> bool {
        let (mut near, mut far) = (0.0f32, limit);
        for axis in 0..3 {
            let low = (node.low[axis] - self.origin[axis]) * self.inverse[axis];
            let high = (node.high[axis] - self.origin[axis]) * self.inverse[axis];
            near = near.max(low.min(high));
            far = far.min(low.max(high));
        }
        near <= far
    }

    /// The test of Möller and Trumbore.
    #[inline(always)]
    fn hit(&self, triangle: &Triangle) -> Option<f32> {
        let [a, b, c] = triangle.corners;
        let (ab, ac, offset) = (difference(b, a), difference(c, a), difference(self.origin, a));
        let p = cross(self.direction, ac);
        let scale = 1.0 / dot(ab, p);
        let u = dot(offset, p) * scale;
        if !(0.0..=1.0).contains(&u) {
            return None;
        }
        let q = cross(offset, ab);
        let (v, t) = (dot(self.direction, q) * scale, dot(ac, q) * scale);
        (v >= 0.0 && u + v <= 1.0 && t > 0.0).then_some(t)
    }

    #[inline(always)]
    fn nearest(&self, nodes: &[Node], triangles: &[Triangle], far: f32) -> f32 {
        let (mut stack, mut height, mut nearest) = ([0usize; STACK], 1, far);
        while height > 0 {
            height -= 1;
            let node = &nodes[stack[height]];
            if !self.enters(node, nearest) {
                continue;
            }
            let first = node.first as usize;
            if node.count > 0 {
                for triangle in &triangles[first..first + node.count as usize] {
                    if let Some(t) = self.hit(triangle) {
                        nearest = nearest.min(t);
                    }
                }
            } else {
                let nearer = usize::from(self.direction[node.axis as usize] < 0.0);
                stack[height] = first + 1 - nearer;
                stack[height + 1] = first + nearer;
                height += 2;
            }
        }
        nearest
    }
}

#[kernel]
fn trace(
    kc: &KernelContext,
    camera: Camera,
    nodes: &[Node],
    triangles: &[Triangle],
    depths: &mut [f32],
) {
    let id = kc.global_id();
    depths[id.y * camera.width + id.x] =
        camera.ray(id.x, id.y).nearest(nodes, triangles, camera.far);
}

/// Makes node `at` the tree of `triangles`, which start at `first`, by halving its longest side.
fn build(nodes: &mut Vec<Node>, at: usize, triangles: &mut [Triangle], first: usize) {
    let bound = |pick: fn(f32, f32) -> f32| {
        let corners = triangles.iter().flat_map(|triangle| triangle.corners);
        corners.reduce(|a, b| array::from_fn(|i| pick(a[i], b[i]))).expect("no node is empty")
    };
    let (low, high) = (bound(f32::min), bound(f32::max));
    if triangles.len() <= LEAF {
        nodes[at] = Node { low, high, first: first as u32, count: triangles.len() as u16, axis: 0 };
        return;
    }
    let (sides, half, children) = (difference(high, low), triangles.len() / 2, nodes.len());
    let axis = (0..3).max_by(|&a, &b| sides[a].total_cmp(&sides[b])).expect("there are axes");
    triangles
        .select_nth_unstable_by(half, |a, b| a.corners[0][axis].total_cmp(&b.corners[0][axis]));
    nodes[at] = Node { low, high, first: children as u32, count: 0, axis: axis as u16 };
    nodes.extend([Node::zeroed(); 2]);
    build(nodes, children, &mut triangles[..half], first);
    build(nodes, children + 1, &mut triangles[half..], first + half);
}

pub struct Scene {
    camera: Camera,
    nodes: Vec<Node>,
    triangles: Vec<Triangle>,
}

impl App for Scene {
    const SOURCE: Source = source!("rays");
    /// Rounding decides whether a ray at a triangle's edge hits it.
    const TWIN_RULE: Agreement = Agreement::MostlyWithin(1e-4);

    fn new(size: Size) -> Self {
        let random = |i, seed| (2.0 * unit(i, seed) - 1.0) as f32;
        let mut triangles = Vec::from_iter((0..1 << 17).map(|i| {
            let at = |corner, axis| {
                random(3 * i + axis, 20) + 0.02 * random(9 * i + 3 * corner + axis, 21)
            };
            Triangle { corners: array::from_fn(|corner| array::from_fn(|axis| at(corner, axis))) }
        }));
        let (mut nodes, side) = (vec![Node::zeroed()], size.pick(250, 1500));
        build(&mut nodes, 0, &mut triangles, 0);
        let camera = Camera { width: side, height: side, eye: [0.0, 0.0, -2.5], far: 4.0 };
        Self { camera, nodes, triangles }
    }

    fn title(&self) -> String {
        let Camera { width, height, .. } = self.camera;
        format!("rays through a BVH, {width}×{height}, {} triangles", power(self.triangles.len()))
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let camera @ Camera { width, height, .. } = self.camera;
        let (nodes, triangles) = (a.buffer(&self.nodes)?, a.buffer(&self.triangles)?);
        Ok(version(
            a.zeros::<f32>(width * height)?,
            move |depths| {
                let call = trace::with(camera, &nodes, &triangles, depths);
                a.dispatch_kernel(NDRange::new([width, height]), call)
            },
            |depths| depths.read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        let Self { camera, nodes, triangles } = self;
        loops(
            vec![0.0; camera.width * camera.height],
            move |depths| {
                depths.par_chunks_mut(camera.width).enumerate().for_each(|(y, row)| {
                    for_host!(for (x, depth) in row.iter_mut().enumerate() {
                        *depth = camera.ray(x, y).nearest(nodes, triangles, camera.far);
                    })
                })
            },
            |depths| words(depths),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        let Camera { width, height, eye: [x, y, z], far } = self.camera;
        let arrays = [input(&self.nodes), input(&self.triangles), zeros::<f32>(width * height)];
        [width, height]
            .map(number)
            .into_iter()
            .chain([x, y, z, far].map(number))
            .chain(arrays)
            .collect()
    }
}
