//! The ops whose code is text with numbered operands: inline PTX, intrinsics and the tensor ops.

use trilby_ir::*;

use super::{
    Emitter,
    writer::{Class, Operand, emit, kind, list, word},
};
use crate::tensor;

impl Emitter<'_> {
    /// Writes `code`, in which `$0` is the first of the `operands`.
    pub(super) fn splice(&mut self, code: &str, operands: &[Operand]) {
        let mut pieces = code.split('$');
        let mut text = pieces.next().unwrap_or_default().to_string();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            let number: usize =
                piece[..piece.len() - rest.len()].parse().expect("the verifier asks for a number");
            text += &format!("{}{rest}", operands[number]);
        }
        emit!(self.writer, "{text}");
    }

    /// Inline PTX, which takes and gives 16 bits in a register of that size.
    pub(super) fn inline(&mut self, code: &str, op: &OpData) {
        let function = self.function;
        let class = |value: Value| match function.scalar(value) {
            scalar if scalar.bits() == 16 => Class::Half,
            scalar => Class::of(scalar),
        };
        let mut operands =
            Vec::from_iter(op.results.iter().map(|&result| self.writer.register(class(result))));
        for &input in &op.operands {
            let own = self.convertible(input);
            operands.push(match class(input) {
                Class::Half => self.writer.op(Class::Half, "cvt.u16.u32", &[own]),
                _ => self.writer.copy(own),
            });
        }
        self.splice(code, &operands);
        for (&result, mut own) in op.results.iter().zip(operands) {
            if own.class() == Class::Half {
                own = self.writer.op(
                    Class::Word,
                    format_args!("cvt.{0}32.{0}16", kind(function.scalar(result))),
                    &[own],
                );
            }
            self.define(result, vec![own]);
        }
    }

    /// An operand of a tensor op in a register. A pointer becomes its 32-bit offset in group memory.
    fn tensor_operand(&mut self, value: Value) -> Operand {
        if !self.function.ty(value).is_address() {
            return self.register_of(value);
        }
        let address = self.in_space(value, Space::Group);
        self.writer.integer_cast(Scalar::U64, Scalar::U32, address)
    }

    pub(super) fn tensor(&mut self, kind: TensorOp, op: &OpData) {
        use {PipeOp::*, TensorOp::*};
        const CONVERGE: &str = "bar.warp.sync -1;";
        let (function, tensors) = (self.function, self.tensors);
        let is_in_place = matches!(kind, WarpgroupProduct { .. });
        let results = Vec::from_iter(op.results.iter().map(|&result| {
            let shared = self.shared[result].filter(|_| is_in_place);
            shared.unwrap_or_else(|| self.writer.register(Class::of(function.scalar(result))))
        }));
        let mut x =
            Vec::from_iter(op.operands.iter().enumerate().map(|(at, &value)| match (kind, at) {
                (TmaCopy(_), 5) => self.in_space(value, Space::Generic),
                (Pipe(Copy), 1) => self.in_space(value, Space::Global),
                _ => self.tensor_operand(value),
            }));
        let code = match kind {
            Pack(factor) => tensor::pack(factor),
            Load(layout) => {
                let transposed = if layout == Layout::Across { ".trans" } else { "" };
                format!(
                    "ldmatrix.sync.aligned.m8n8.x4{transposed}.shared.b16 {}, [$4];",
                    list(&results)
                )
            }
            WarpProduct(factor) => {
                let (depth, ty, sum) = match factor {
                    Factor::F16 | Factor::Bf16 => (16, factor.keyword(), "f32"),
                    Factor::Tf32 => (8, "tf32", "f32"),
                    Factor::I8 => (32, "s8", "s32"),
                };
                let lists = [&results[..], &x[..4], &x[4..6], &x[6..]].map(list).join(", ");
                format!("mma.sync.aligned.m16n8k{depth}.row.col.{sum}.{ty}.{ty}.{sum} {lists};")
            }
            WarpgroupProduct { factor, depth, layouts } => {
                let factors = x.len() - results.len();
                let is_zero =
                    op.operands[factors..].iter().all(|&sum| function.constant(sum) == Some(0));
                if !is_zero {
                    let moves = results.iter().copied().zip(x.split_off(factors));
                    let needed = moves.zip(tensor::needed_sums(function, op)).filter(|it| it.1);
                    self.writer.assign_all(&Vec::from_iter(needed.map(|it| it.0)));
                }
                CONVERGE.to_string()
                    + &tensors.product(factor, depth, layouts, [results.len(), factors], is_zero)
            }
            TmaCopy(rows) => tensors.tma_copy(rows),
            Pipe(Copy) => tensor::COPY.into(),
            Pipe(Init) => {
                // An mbarrier counts work-items.
                x[1] = self.writer.math("mul.lo", Scalar::U32, &[x[1], word(WARP_SIZE as i64)]);
                tensors.init()
            }
            Pipe(Track) => tensor::TRACK.into(),
            Pipe(Arrive) => {
                let (count, code) = tensors.arrive(&op.operands);
                emit!(self.writer, "{CONVERGE}");
                return x[..count].iter().for_each(|&mbarrier| self.splice(&code, &[mbarrier]));
            }
            Pipe(Test) => {
                x[1] = self.writer.bits("and", &[x[1], word(1)]);
                tensors.test()
            }
            Pipe(way @ (ReleaseRegisters | AcquireRegisters)) => {
                let code = tensors.set_registers(way == ReleaseRegisters);
                code.map(|code| CONVERGE.to_string() + &code).unwrap_or_default()
            }
            Pipe(Drain) => tensors.drain().unwrap_or_default(),
            Has(_) | Pipe(IsMappable | StoreInFlight | Meet | Yield) => {
                unreachable!("a launch entry for the GPU has no `{kind}`")
            }
        };
        self.splice(&code, &[&results[..], &x].concat());
        op.results.iter().zip(results).for_each(|(&result, own)| self.define(result, vec![own]));
    }
}
