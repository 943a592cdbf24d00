//! A kernel's parameters. A device takes only slices and plain data, so one that holds references is taken apart, in the
//! order in which `CallBuilder` adds its argument.

use trilby_ir::{Bounds, Name};

use super::{Emitter, Flow, Operand};
use crate::types::ty::{Kind, Ty};

impl Emitter<'_> {
    /// A value of `ty`, from one new parameter of the function.
    pub(super) fn parameter(&mut self, ty: &Ty, name: Option<&str>) -> Operand {
        let entry = self.b.function.layout[0];
        let value = ty.passed().map(|ty| self.b.function.add_param(entry, ty));
        if let Some(value) = value {
            self.b.function.suggest_name(value, name.map(Name::from));
        }
        Operand { ty: ty.clone(), value }
    }

    /// The same for a kernel, from as many as it takes.
    pub(super) fn kernel_parameter(&mut self, ty: &Ty, name: Option<&str>) -> Flow<Operand> {
        let within = |part: &str| name.map(|name| format!("{name}_{part}"));
        match ty {
            _ if !ty.holds_references() => Ok(self.parameter(ty, name)),
            Ty::Ref(pointee) => {
                let element = if let Ty::Slice(element) = &**pointee { element } else { pointee };
                if element.holds_references() {
                    return self.fail(format!("a buffer cannot hold `{element}`"));
                }
                if !element.is_as_on_host() {
                    return self.fail(format!("a buffer cannot hold `{element}`, whose layout is not C's; add `#[repr(C)]`"));
                }
                let slice = self.parameter(&Ty::Slice(element.clone()).reference(), name);
                if slice.ty == *ty {
                    return Ok(slice);
                }
                let (slice, first) = (self.deref(&slice.into())?, self.b.u64(0));
                self.element(&slice, first, Bounds::Checked).map(|only| self.borrow(&only))
            }
            // Its numbers go one by one, so that a variant knows them.
            _ if ty.is_view() => {
                let [(_, data), (_, numbers @ Ty::Array(_, axes)), _] = ty.fields() else {
                    unreachable!("a view has data, a shape and strides")
                };
                let [shape, strides] = ["size", "stride"].map(|part| {
                    let each = (0..*axes).map(|axis| {
                        self.parameter(&Ty::USIZE, within(&format!("{part}{axis}")).as_deref())
                    });
                    let each = Vec::from_iter(each);
                    self.assemble(numbers, each.into_iter().enumerate())
                });
                let data = self.kernel_parameter(data, name)?;
                self.assemble(ty, [data, shape?, strides?].into_iter().enumerate())
            }
            _ if ty.is_option() => {
                let is_some = self
                    .parameter(&Ty::Scalar(trilby_ir::Scalar::Bool), within("is_some").as_deref());
                let payload = self.kernel_parameter(&ty.fields()[1].1, name)?;
                self.option(is_some.get(), payload)
            }
            _ if ty.kind() == Some(&Kind::Struct) => {
                let fields = ty
                    .fields()
                    .iter()
                    .map(|(field, ty)| self.kernel_parameter(ty, within(field).as_deref()));
                let fields = fields.collect::<Flow<Vec<_>>>()?;
                self.assemble(ty, fields.into_iter().enumerate())
            }
            _ => self.fail(format!("`{ty}` holds a reference; {BORROWING}")),
        }
    }
}

/// What to do about an argument that holds a reference.
pub const BORROWING: &str = "pass each buffer as a parameter of its own, or in a struct that has `#[derive(Buffers)]` and is written with its lifetime";
