//! What depends on the machine: overrides for one target, inline PTX, unrolling, and group memory that the
//! dispatch sizes. The macros rewrite those into calls of [`Machine`].

use trilby_ir::{self as ir, OpKind};
use trilby_macros::standard;

use crate::{
    DeviceType,
    context::device_only,
    reflect::{Operand, Place},
    source::Intrinsic,
    standard::emit,
    types::ty::{Kind, Ty},
};

/// Runs PTX on the GPU, and is a fault anywhere else: use it in a `#[device(cuda = …)]` override.
///
/// The result is `()` or one number, and `inputs` is a tuple of numbers; all have 16, 32 or 64 bits.
/// In `code`, which is a string literal, `$0` is the result if there is one, and the inputs follow.
///
/// # Safety
/// The code must leave memory and control flow alone, and be valid for the device.
pub unsafe fn ptx<R: DeviceType, Inputs>(_code: &'static str, _inputs: Inputs) -> R {
    device_only("ptx")
}

pub(crate) fn inline_ptx(result: Ty) -> Intrinsic {
    emit(move |e, arguments| {
        let (Some(code), Some(Kind::Tuple)) =
            (e.literal_text(&arguments[0]), arguments[1].ty.kind())
        else {
            return e.fail("`ptx` takes a string literal and a tuple");
        };
        let inputs = Place::from(arguments[1].clone());
        let operands: Vec<_> = (0..inputs.ty.fields().len())
            .filter_map(|position| {
                let input = e.field(&inputs, position);
                e.take(&input).value
            })
            .collect();
        let value =
            e.b.push(OpKind::Ptx(code.into()), &operands, result.passed().as_slice())
                .results
                .first()
                .copied();
        Ok(Operand { ty: result.clone(), value })
    })
}

#[doc(hidden)]
pub enum Machine {}

impl Machine {
    /// On the host, rustc decides.
    pub const fn unroll(_times: usize) {}
}

#[standard]
impl Machine {
    #[intrinsic(unroll())]
    pub fn unroll(times: usize);
    #[intrinsic(runs_on(ir::Machine::Cpu))]
    pub fn cpu() -> bool;
    #[intrinsic(runs_on(ir::Machine::Cuda))]
    pub fn cuda() -> bool;
    #[intrinsic(instruction("cvt.rn.f16.f32 $0, $1;", ir::Scalar::U16))]
    pub fn round_to_f16(value: f32) -> u16;
    #[intrinsic(instruction("cvt.rn.bf16.f32 $0, $1;", ir::Scalar::U16))]
    pub fn round_to_bf16(value: f32) -> u16;
    #[intrinsic(instruction("cvt.f32.f16 $0, $1;", ir::Scalar::F32))]
    pub fn widen_f16(bits: u16) -> f32;
    #[intrinsic(group_slice(T::ty()))]
    pub fn group_slice<'a, T: DeviceType>(offset: usize, len: usize) -> &'a mut [T];
}

fn runs_on(machine: ir::Machine) -> Intrinsic {
    emit(move |e, _| {
        let answer = e.b.value(OpKind::RunsOn(machine), &[], ir::Type::BOOL);
        Ok(e.scalar(answer))
    })
}

/// One of the GPU's instructions, which has one operand.
fn instruction(code: &'static str, result: ir::Scalar) -> Intrinsic {
    emit(move |e, arguments| {
        let value = e.b.value(OpKind::Ptx(code.into()), &[arguments[0].get()], result);
        Ok(e.scalar(value))
    })
}

fn unroll() -> Intrinsic {
    emit(|e, arguments| {
        let times = e.b.function.constant(arguments[0].get()).expect("the macro gives a constant");
        e.b.effect(OpKind::Unroll(times.try_into().unwrap_or(u32::MAX)), &[]);
        Ok(Operand::unit())
    })
}

fn group_slice(element: Ty) -> Intrinsic {
    emit(move |e, arguments| {
        crate::context::check_shareable(e, &element)?;
        let slice = Ty::Slice(element.clone().into());
        let value = e.b.value(
            OpKind::SharedSlice,
            &[arguments[0].get(), arguments[1].get()],
            slice.address(),
        );
        Ok(Operand { ty: slice.reference(), value: Some(value) })
    })
}
