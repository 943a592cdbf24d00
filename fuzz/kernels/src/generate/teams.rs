//! Hopper's instructions: a team's products, its roles, and bulk copies. Only the GPU has tiles for them.
//! The other machines work out the one element that a work-item keeps.

use trilby_ir::{BinaryOp::*, *};

use super::{
    Generator,
    tensors::{affine, mix, wait_until},
};

const HAS_TEAMS: OpKind = OpKind::Tensor(TensorOp::Has(MatrixUnit::Warpgroups));

/// The halves in a row of a tile, and the most rows and columns of a factor.
const PANEL: u64 = TILE_ROW_BYTES / 2;
const MAX_EXTENT: u64 = 2 * PANEL;

/// One side of a product. Its elements are a function of their place, and small enough for exact sums.
#[derive(Clone, Copy)]
struct Operand {
    factor: Factor,
    layout: Layout,
    /// Its rows if it is on the left, else its columns.
    breadth: u64,
    depth: u64,
    salt: Value,
}

impl Generator<'_> {
    pub(super) fn team_product(&mut self) {
        if !self.frame.is_converged || !self.is_kernel() {
            return;
        }
        let sides = self.operands();
        let [left, right] = sides;
        let tiles = self.tiles();
        let (id, items) = (self.local_id(), self.group_size());
        let (count, from_zero) = (right.breadth / 2, self.choices.rarely(3));
        let kept = self.at_most(count - 1, false).value;
        let start = self.operand(Scalar::I16).value;
        let b = &mut self.b();
        let (kept, [row, pair]) = (b.cast(kept, Scalar::U32), first_place(b, id));
        let start = if from_zero { b.constant(Scalar::F32, 0) } else { b.cast(start, Scalar::F32) };

        let own = |b: &mut Builder<'_>| {
            let mut operands = Vec::new();
            for (side, tile) in sides.into_iter().zip(tiles) {
                operands.extend(match side.layout {
                    Layout::Registers => side.words(b, row, pair),
                    _ => vec![side.fill(b, tile, id, items)],
                });
            }
            b.effect(OpKind::Barrier, &[]);
            operands.extend((0..count).map(|_| start));
            let (depth, layouts) = (left.depth as u32, sides.map(|side| side.layout));
            let kind =
                OpKind::Tensor(TensorOp::WarpgroupProduct { factor: left.factor, depth, layouts });
            let types = vec![Scalar::F32.into(); count as usize];
            let sums = b.push(kind, &operands, &types).results.clone();
            // The next product fills the same tiles.
            b.effect(OpKind::Barrier, &[]);
            let sum = (0..).zip(sums).fold(start, |other, (position, sum)| {
                let is_kept = b.compare_with(CompareOp::Eq, kept, position);
                b.select(is_kept, sum, other)
            });
            let whole = b.cast(sum, Scalar::I32);
            b.cast(whole, Scalar::U32)
        };
        let plain = |b: &mut Builder<'_>| {
            // Four sums make a block of 8 columns: two neighbours, and the two that are 8 rows below.
            let [right_one, below, block] =
                [(1, 1), (2, 4), (!3, 2)].map(|(bits, scale): (u32, _)| {
                    let bits = b.binary_with(And, kept, bits.into());
                    b.binary_with(Mul, bits, scale)
                });
            let (row, column) = (b.binary(Add, row, below), b.binary(Add, pair, right_one));
            let column = b.binary(Add, column, block);
            let (sum, first) = (b.variable(Scalar::I32), b.cast(start, Scalar::I32));
            b.store(sum, first);
            repeat(b, left.depth, |b, step| {
                let (x, y) = (left.element(b, row, step), right.element(b, column, step));
                let (old, product) = (b.load(sum), b.binary(Mul, x, y));
                let new = b.binary(Add, old, product);
                b.store(sum, new);
            });
            let whole = b.load(sum);
            b.cast(whole, Scalar::U32)
        };
        self.either_way(HAS_TEAMS, &[], [&own, &plain]);
    }

    fn operands(&mut self) -> [Operand; 2] {
        use Layout::*;
        let factor = self.choices.pick(&[Factor::F16, Factor::Bf16]);
        let [left, right] =
            [&[Registers, Along, Across][..], &[Along, Across]].map(|all| self.choices.pick(all));
        let mut extent = |is_along_rows: bool| {
            let any = self.choices.pick(&[16, 48, PANEL, MAX_EXTENT]);
            if is_along_rows { any.next_multiple_of(PANEL) } else { any }
        };
        let (depth, columns) = (extent(left == Along || right == Along), extent(right == Across));
        [(left, 64), (right, columns)].map(|(layout, breadth)| {
            let salt = self.operand_where(Scalar::U32, true).value;
            Operand { factor, layout, breadth, depth, salt }
        })
    }

    /// Room for each side, which all products share.
    fn tiles(&mut self) -> [Value; 2] {
        let tiles = self.tiles.unwrap_or_else(|| {
            [64, MAX_EXTENT].map(|breadth| tile(&mut self.b(), Scalar::U16, breadth * MAX_EXTENT))
        });
        *self.tiles.insert(tiles)
    }

    /// The kernel's last statement: the first team gives its registers to the others.
    pub(super) fn roles(&mut self) {
        let (id, b) = (self.local_id(), &mut self.b());
        b.effect(OpKind::Barrier, &[]);
        let is_first = b.compare_with(CompareOp::Lt, id, WARPGROUP_SIZE.into());
        let bodies: [Block; 2] = b.nest(OpKind::If, &[is_first]);
        for (body, op) in
            bodies.into_iter().zip([PipeOp::ReleaseRegisters, PipeOp::AcquireRegisters])
        {
            self.inside(body, false, |g| {
                let b = &mut g.b();
                let has_teams = b.value(HAS_TEAMS, &[], Type::BOOL);
                let [then, _] = b.nest(OpKind::If, &[has_teams]);
                b.within(then, |b| {
                    // A team that has faulted lends nothing.
                    if op == PipeOp::AcquireRegisters {
                        b.effect(OpKind::Poll, &[]);
                    }
                    b.effect(op.into(), &[]);
                });
                g.budget = 3;
                g.block();
            });
        }
    }

    /// Copies a part of a matrix that may reach past its edges, and reads any element of that.
    pub(super) fn bulk_copy(&mut self) {
        let scalar = self.choices.pick(&[Scalar::U32, Scalar::U16, Scalar::U8]);
        let (piece, copied) = (16 / scalar.size(), self.choices.pick(&[8, 16, 40]));
        let [planes, rows, pieces] = [3, 24, 12].map(|most| 1 + self.choices.below(most));
        // A row that is no whole number of pieces cannot be copied in bulk.
        let columns = pieces * piece + u64::from(self.choices.rarely(8));
        let buffer =
            self.parameter("matrix", Type::slice(scalar), (planes * rows * columns).into());
        let matrix = [buffer, self.given(rows).value, self.given(columns).value];
        let [plane, top, left, line, along] = [
            (planes - 1, true),
            (rows, true),
            (pieces, true),
            (copied - 1, false),
            (8 * piece - 1, false),
        ]
        .map(|(most, is_uniform)| {
            let number = self.at_most(most, is_uniform);
            self.convert(number, Scalar::U32).value
        });
        let (id, warps) = (self.local_id(), self.group_size() / WARP_SIZE);
        let b = &mut self.b();
        let (tile, signal) = (tile(b, scalar, copied * 8 * piece), b.shared(Scalar::U64.into()));
        let left = b.binary_with(Mul, left, piece.into());

        let own = |b: &mut Builder<'_>| {
            let is_first = b.compare_with(CompareOp::Eq, id, 0);
            let [warps, lap] = [warps, 0].map(|number| b.constant(Scalar::U32, number.into()));
            let [first, _] = b.nest(OpKind::If, &[is_first]);
            b.within(first, |b| b.effect(PipeOp::Init.into(), &[signal, warps]));
            b.effect(OpKind::Barrier, &[]);
            b.effect(OpKind::Poll, &[]);
            let [first, _] = b.nest(OpKind::If, &[is_first]);
            let operands = [&[tile, signal, plane, top, left][..], &matrix].concat();
            let copy = OpKind::Tensor(TensorOp::TmaCopy(copied as u32));
            b.within(first, |b| b.effect(copy, &operands));
            b.effect(PipeOp::Arrive.into(), &[signal]);
            wait_until(b, |b| b.value(PipeOp::Test.into(), &[signal, lap], Type::BOOL));
            let place = swizzled(b, tile, [line, along], [copied, piece]);
            let element = b.load(place);
            b.cast(element, Scalar::U32)
        };
        let plain = |b: &mut Builder<'_>| {
            let (row, column) = (b.binary(Add, top, line), b.binary(Add, left, along));
            let [has_row, has_column] = [(row, rows), (column, columns)]
                .map(|(number, end)| b.compare_with(CompareOp::Lt, number, end.into()));
            let is_inside = b.binary(And, has_row, has_column);
            let index = [(rows, row), (columns, column)].into_iter().fold(plane, |outer, axis| {
                let start = b.binary_with(Mul, outer, axis.0.into());
                b.binary(Add, start, axis.1)
            });
            let zero = b.constant(Scalar::U32, 0);
            let index = b.select(is_inside, index, zero);
            let index = b.cast(index, Scalar::U64);
            let place = b.index(buffer, index, Bounds::Checked);
            let element = b.load(place);
            let element = b.cast(element, Scalar::U32);
            b.select(is_inside, element, zero)
        };
        self.either_way(PipeOp::IsMappable.into(), &matrix, [&own, &plain]);
    }
}

impl Operand {
    /// The `i32` of a row on the left or a column on the right, for one step of the sum.
    fn element(&self, b: &mut Builder<'_>, outer: Value, step: Value) -> Value {
        let mixed = mix(b, [step, outer, self.salt]);
        let spread = b.binary_with(Mul, mixed, 0x85eb_ca6b);
        let signed = b.cast(spread, Scalar::I32);
        b.binary_with(Shr, signed, 26)
    }

    /// The halves of two steps.
    fn pack(&self, b: &mut Builder<'_>, outer: Value, step: Value) -> Value {
        let floats = [0, 1].map(|next| {
            let step = b.binary_with(Add, step, next);
            let whole = self.element(b, outer, step);
            b.cast(whole, Scalar::F32)
        });
        b.value(OpKind::Tensor(TensorOp::Pack(self.factor)), &floats, Scalar::U32)
    }

    /// What a lane holds of it.
    fn words(&self, b: &mut Builder<'_>, row: Value, pair: Value) -> Vec<Value> {
        let word = |n: Bits| {
            let (row, step) =
                (b.binary_with(Add, row, n % 2 * 8), b.binary_with(Add, pair, n / 2 * 8));
            self.pack(b, row, step)
        };
        (0..Bits::from(self.depth / 4)).map(word).collect()
    }

    /// Has a group of so many `items` write it to `tile`, and gives that.
    fn fill(&self, b: &mut Builder<'_>, tile: Value, id: Value, items: u64) -> Value {
        let len = self.breadth * self.depth;
        repeat(b, len.div_ceil(items), |b, round| {
            let first = b.binary_with(Mul, round, items.into());
            let number = b.binary(Add, first, id);
            let is_inside = b.compare_with(CompareOp::Lt, number, len.into());
            let [then, _] = b.nest(OpKind::If, &[is_inside]);
            b.within(then, |b| {
                let [outer, step] =
                    [Div, Rem].map(|op| b.binary_with(op, number, self.depth.into()));
                let place = match self.layout {
                    Layout::Along => swizzled(b, tile, [outer, step], [self.breadth, PANEL / 8]),
                    _ => swizzled(b, tile, [step, outer], [self.depth, PANEL / 8]),
                };
                let halves = self.pack(b, outer, step);
                let half = b.cast(halves, Scalar::U16);
                b.store(place, half);
            });
        });
        tile
    }
}

/// The row and the column of a work-item's first sum.
fn first_place(b: &mut Builder<'_>, id: Value) -> [Value; 2] {
    let [warp, quad, within] = [(5, 3), (2, 7), (0, 3)].map(|(shift, mask)| {
        let shifted = b.binary_with(Shr, id, shift);
        b.binary_with(And, shifted, mask)
    });
    let first = affine(b, warp, 16, 0);
    [b.binary(Add, first, quad), affine(b, within, 2, 0)]
}

fn tile(b: &mut Builder<'_>, scalar: Scalar, len: u64) -> Value {
    let elements = ("elements".into(), Type::array(scalar, len));
    b.shared(StructType::in_order("Tile".into(), vec![elements], TILE_ALIGN).into())
}

/// An element of a tile that has so many `lines`, and so many elements in a `piece` of 16 bytes.
fn swizzled(
    b: &mut Builder<'_>,
    tile: Value,
    [line, along]: [Value; 2],
    [lines, piece]: [u64; 2],
) -> Value {
    let [panel, within] = [Div, Rem].map(|op| b.binary_with(op, along, (8 * piece).into()));
    let (first, turn) = (b.binary_with(Mul, panel, lines.into()), b.binary_with(And, line, 7));
    let (row, turn) = (b.binary(Add, first, line), b.binary_with(Mul, turn, piece.into()));
    let (start, within) =
        (b.binary_with(Mul, row, (8 * piece).into()), b.binary(Xor, within, turn));
    let index = b.binary(Add, start, within);
    let (elements, index) = (b.field(tile, 0), b.cast(index, Scalar::U64));
    b.index(elements, index, Bounds::Checked)
}

/// A loop with a `u32` counter, which is kept short in the code.
fn repeat(b: &mut Builder<'_>, rounds: u64, write: impl FnOnce(&mut Builder<'_>, Value)) {
    let [start, end] = [0, rounds].map(|number| b.constant(Scalar::U32, number.into()));
    let (body, round) = b.for_range(start, end);
    b.within(body, |b| {
        b.effect(OpKind::Unroll(1), &[]);
        write(b, round);
    });
}
