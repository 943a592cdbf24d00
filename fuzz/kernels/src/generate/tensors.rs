//! A warp's tensor instructions, each beside the plain ops that the other machines run in its place.

use trilby_ir::{BinaryOp::*, *};

use super::{Generator, Number};

const HAS_FRAGMENTS: OpKind = OpKind::Tensor(TensorOp::Has(MatrixUnit::Fragments));

impl Generator<'_> {
    pub(super) fn tensor_op(&mut self) {
        if !self.frame.is_converged {
            return;
        }
        let has_memory = self.is_kernel();
        match self.choices.below(5) {
            1 => self.warp_product(),
            2 if has_memory => self.load_blocks(),
            // A signal is set up once.
            3 if has_memory && self.frame.labels.is_empty() => self.copy_rows(),
            4 if has_memory && self.frame.labels.is_empty() => self.bulk_copy(),
            _ => self.pack(),
        }
    }

    /// The number of the lane's quad, and its place in that.
    fn quad(&mut self) -> [Value; 2] {
        let (id, b) = (self.local_id(), &mut self.b());
        let lane = b.binary_with(And, id, 31);
        [b.binary_with(Shr, lane, 2), b.binary_with(And, lane, 3)]
    }

    fn any_words<const N: usize>(&mut self) -> [Value; N] {
        let [quad, within] = self.quad();
        [(); N].map(|()| {
            let any = self.operand(Scalar::U32).value;
            mix(&mut self.b(), [any, quad, within, any])
        })
    }

    /// Two floats as `bf16`, which is the upper half of each once that is rounded to even.
    fn pack(&mut self) {
        let floats = [(); 2].map(|()| {
            let float = self.operand(Scalar::F32).value;
            self.without_nan(float)
        });
        let own = |b: &mut Builder<'_>| {
            b.value(OpKind::Tensor(TensorOp::Pack(Factor::Bf16)), &floats, Scalar::U32)
        };
        let plain = |b: &mut Builder<'_>| {
            let [low, high] = floats.map(|float| {
                let bits = b.bitcast(float, Scalar::U32);
                let upper = b.binary_with(Shr, bits, 16);
                let odd = b.binary_with(And, upper, 1);
                let bias = b.binary_with(Add, odd, 0x7fff);
                let rounded = b.binary(Add, bits, bias);
                b.binary_with(Shr, rounded, 16)
            });
            let high = b.binary_with(Shl, high, 16);
            b.binary(Or, low, high)
        };
        self.either_way(HAS_FRAGMENTS, &[], [&own, &plain]);
    }

    /// The factors are whole numbers of a byte each, so that every sum is exact.
    fn warp_product(&mut self) {
        let (factor, words) = (self.choices.pick(Factor::ALL), self.any_words::<6>());
        let sums = [(); 4].map(|()| self.operand(Scalar::I16).value);
        let [quad, within] = self.quad();
        let own = |b: &mut Builder<'_>| {
            let mut operands = Vec::from(words.map(|word| encode(b, factor, word)));
            operands.extend(sums.map(|sum| b.cast(sum, factor.sum())));
            let types = vec![factor.sum().into(); 4];
            let kind = OpKind::Tensor(TensorOp::WarpProduct(factor));
            let results = b.push(kind, &operands, &types).results.clone();
            let whole = [0, 1, 2, 3].map(|n| b.cast(results[n], Scalar::I32));
            mix(b, whole)
        };
        let plain = |b: &mut Builder<'_>| {
            let whole = [0, 1, 2, 3].map(|n| {
                // A quad holds a row of each half of the left factor, and a column of the right.
                let column = affine(b, within, 2, n as Bits % 2);
                let mut sum = b.cast(sums[n], Scalar::I32);
                for (half, lane) in (0..2).flat_map(|half| (0..4).map(move |lane| (half, lane))) {
                    let held = [(words[n / 2 + 2 * half], quad), (words[4 + half], column)];
                    let [left, right] = held.map(|(word, quad)| {
                        let source = affine(b, quad, 4, lane);
                        let word = shuffle(b, word, source);
                        factors(b, factor, word)
                    });
                    for (left, right) in left.into_iter().zip(right) {
                        let product = b.binary(Mul, left, right);
                        sum = b.binary(Add, sum, product);
                    }
                }
                sum
            });
            mix(b, whole)
        };
        self.either_way(HAS_FRAGMENTS, &[], [&own, &plain]);
    }

    /// Each lane names any row that the group has written.
    fn load_blocks(&mut self) {
        let (rows, id) = (self.group_memory(row_type()), self.id(Query::LocalId));
        for (position, word) in (0..).zip(self.any_words::<4>()) {
            let (b, id) = (&mut self.b(), id.value);
            let position = b.u64(position);
            let place = word_at(b, rows, id, position);
            b.store(place, word);
        }
        self.b().effect(OpKind::Barrier, &[]);
        let named = self.at_most(id.most.expect("an id is bounded"), false).value;
        let (layout, [quad, within]) =
            (self.choices.pick(&[Layout::Along, Layout::Across]), self.quad());
        let own = |b: &mut Builder<'_>| {
            let row = b.index(rows, named, Bounds::Checked);
            let types = vec![Scalar::U32.into(); 4];
            let loaded = b.push(OpKind::Tensor(TensorOp::Load(layout)), &[row], &types);
            let words = loaded.results.clone();
            mix(b, words)
        };
        let read = |b: &mut Builder<'_>, lane: Value, position: Value| {
            let own = b.cast(named, Scalar::U32);
            let [row, position] =
                [shuffle(b, own, lane), position].map(|it| b.cast(it, Scalar::U64));
            let place = word_at(b, rows, row, position);
            b.load(place)
        };
        let plain = |b: &mut Builder<'_>| {
            let words = [0, 8, 16, 24].map(|first| {
                if layout == Layout::Along {
                    let lane = b.binary_with(Add, quad, first);
                    return read(b, lane, within);
                }
                let (position, shift) = (b.binary_with(Shr, quad, 1), b.binary_with(Shl, quad, 4));
                let [low, high] = [0, 1].map(|row| {
                    let (lane, shift) =
                        (affine(b, within, 2, first + row), b.binary_with(And, shift, 16));
                    let word = read(b, lane, position);
                    let half = b.binary(Shr, word, shift);
                    b.binary_with(And, half, 0xffff)
                });
                let high = b.binary_with(Shl, high, 16);
                b.binary(Or, low, high)
            });
            mix(b, words)
        };
        self.either_way(HAS_FRAGMENTS, &[], [&own, &plain]);
        // The next round of a loop writes them again.
        self.b().effect(OpKind::Barrier, &[]);
    }

    /// Each work-item copies a row or zeros, and reads any word once a signal says that all are there.
    fn copy_rows(&mut self) {
        let (rows, id) = (self.group_memory(row_type()), self.id(Query::LocalId));
        let last = id.most.expect("an id is bounded");
        let (id, items, source) = (id.value, Bits::from(last + 1), self.own_element(row_type()));
        let (source, is_read) = (self.single(source).value, self.condition(false).value);
        let b = &mut self.b();
        let (signal, own) = (b.shared(Scalar::U64.into()), b.index(rows, id, Bounds::Checked));
        let (has_fragments, is_first) =
            (b.value(HAS_FRAGMENTS, &[], Type::BOOL), b.compare_with(CompareOp::Eq, id, 0));
        let [first, _] = b.nest(OpKind::If, &[is_first]);
        let [on_gpu, elsewhere] = b.within(first, |b| b.nest(OpKind::If, &[has_fragments]));
        b.within(on_gpu, |b| {
            let warps = b.constant(Scalar::U32, 2 * items / 32);
            b.effect(PipeOp::Init.into(), &[signal, warps]);
        });
        b.within(elsewhere, |b| {
            let zero = b.u64(0);
            b.effect(OpKind::Atomic(AtomicOp::Store, Ordering::Relaxed), &[signal, zero]);
        });
        b.effect(OpKind::Barrier, &[]);
        b.effect(OpKind::Poll, &[]);

        let [on_gpu, elsewhere] = b.nest(OpKind::If, &[has_fragments]);
        b.within(on_gpu, |b| {
            let [all, none] = [16, 0].map(|bytes| b.constant(Scalar::U32, bytes));
            let bytes = b.select(is_read, all, none);
            b.effect(PipeOp::Copy.into(), &[own, source, bytes]);
            b.effect(PipeOp::Track.into(), &[signal]);
            b.effect(PipeOp::Arrive.into(), &[signal]);
            wait_until(b, |b| b.value(PipeOp::Test.into(), &[signal, none], Type::BOOL));
        });
        b.within(elsewhere, |b| {
            for position in 0..4 {
                let position = b.u64(position);
                let [to, from] = [own, source].map(|row| word_of(b, row, position));
                let (word, zero) = (b.load(from), b.constant(Scalar::U32, 0));
                let word = b.select(is_read, word, zero);
                b.effect(PipeOp::StoreInFlight.into(), &[to, word, signal]);
            }
            let one = b.u64(1);
            b.value(OpKind::Atomic(AtomicOp::Add, Ordering::Release), &[signal, one], Scalar::U64);
            wait_until(b, |b| {
                b.effect(PipeOp::Yield.into(), &[]);
                let load = OpKind::Atomic(AtomicOp::Load, Ordering::Acquire);
                let arrivals = b.value(load, &[signal], Scalar::U64);
                let is_full = b.compare_with(CompareOp::Ge, arrivals, items);
                let votes = b.value(OpKind::Warp(WarpOp::Ballot), &[is_full], Scalar::U32);
                b.compare_with(CompareOp::Eq, votes, u32::MAX.into())
            });
        });
        let [row, position] = [last, 3].map(|most| self.at_most(most, false).value);
        let b = &mut self.b();
        let place = word_at(b, rows, row, position);
        let word = b.load(place);
        self.keep(Number::varying(word));
    }
}

/// Four words, aligned as the instructions need them.
fn row_type() -> Type {
    let words = ("words".into(), Type::array(Scalar::U32, 4));
    StructType::in_order("Row".into(), vec![words], 16).into()
}

fn word_of(b: &mut Builder<'_>, row: Value, position: Value) -> Value {
    let words = b.field(row, 0);
    b.index(words, position, Bounds::Checked)
}

fn word_at(b: &mut Builder<'_>, rows: Value, row: Value, position: Value) -> Value {
    let row = b.index(rows, row, Bounds::Checked);
    word_of(b, row, position)
}

/// The numbers that stand for a word of factors, as `i32`.
fn factors(b: &mut Builder<'_>, factor: Factor, word: Value) -> Vec<Value> {
    let count = match factor {
        Factor::Tf32 => 1,
        Factor::F16 | Factor::Bf16 => 2,
        Factor::I8 => 4,
    };
    let byte = |position: Bits| {
        let shifted = b.binary_with(Shr, word, 8 * position);
        let byte = b.cast(shifted, Scalar::I8);
        b.cast(byte, Scalar::I32)
    };
    (0..count).map(byte).collect()
}

/// Those numbers as a tensor core takes them.
fn encode(b: &mut Builder<'_>, factor: Factor, word: Value) -> Value {
    if factor == Factor::I8 {
        return word;
    }
    let floats: Vec<_> =
        factors(b, factor, word).into_iter().map(|whole| b.cast(whole, Scalar::F32)).collect();
    match floats[..] {
        [float] => b.bitcast(float, Scalar::U32),
        _ => b.value(OpKind::Tensor(TensorOp::Pack(factor)), &floats, Scalar::U32),
    }
}

fn shuffle(b: &mut Builder<'_>, word: Value, lane: Value) -> Value {
    b.value(OpKind::Warp(WarpOp::Shuffle), &[word, lane], Scalar::U32)
}

pub(super) fn affine(b: &mut Builder<'_>, x: Value, scale: Bits, offset: Bits) -> Value {
    let scaled = b.binary_with(Mul, x, scale);
    b.binary_with(Add, scaled, offset)
}

/// A `u32` that depends on each of the integers, and on their order.
pub(super) fn mix(b: &mut Builder<'_>, integers: impl IntoIterator<Item = Value>) -> Value {
    let zero = b.constant(Scalar::U32, 0);
    integers.into_iter().fold(zero, |mixed, integer| {
        let (scaled, word) = (affine(b, mixed, 0x9e37_79b9, 1), b.cast(integer, Scalar::U32));
        b.binary(Add, scaled, word)
    })
}

pub(super) fn wait_until(b: &mut Builder<'_>, holds: impl FnOnce(&mut Builder<'_>) -> Value) {
    let [body] = b.nest(OpKind::Loop, &[]);
    b.within(body, |b| {
        let holds = holds(b);
        let [done, _] = b.nest(OpKind::If, &[holds]);
        b.within(done, |b| b.effect(OpKind::Break(body), &[]));
    });
}
