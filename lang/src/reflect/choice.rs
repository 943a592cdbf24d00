//! `fn` pointers. A device has no indirect calls, so a pointer is a position among the functions that it may be.

use trilby_ir::CompareOp;

use super::{Emitter, Flow, Operand, Place};
use crate::{source::Callee, types::ty::Ty};

impl Emitter<'_> {
    /// `function` as a `ty`, which may be more functions.
    pub(super) fn chosen(&mut self, function: &Place, ty: &Ty) -> Flow<Operand> {
        self.for_function(function, function.ty.functions(), &|e, callee| {
            let position = ty.functions().iter().position(|it| *it == callee);
            let position = e.number(Ty::TAG, position.expect("the types were united") as u128);
            e.assemble(ty, [(0, position)])
        })
    }

    /// Branches to what `emit` does for the one that `function` is, among the `last` of those that it may be.
    pub(super) fn for_function(
        &mut self,
        function: &Place,
        last: &[Callee],
        emit: &dyn Fn(&mut Self, Callee) -> Flow<Operand>,
    ) -> Flow<Operand> {
        let [first, rest @ ..] = last else { unreachable!("it is some function") };
        if rest.is_empty() {
            return emit(self, *first);
        }
        let (field, position) =
            (self.field(function, 0), function.ty.functions().len() - last.len());
        let actual = self.load(&field);
        let is_first = self.b.compare_with(CompareOp::Eq, actual, position as u128);
        self.choose(is_first, |e| emit(e, *first), |e| e.for_function(function, rest, emit))
    }
}
