//! Gives a device function a caller, so that it can be compiled alone and none of it is dead.
//!
//! Each work-item takes its arguments from its own element of one buffer for each, and leaves the
//! result in another. A slice is passed as it is. The caller is only ever looked at, never run.

use trilby_ir::{stage::OpTree, *};

/// `tree` with a caller of its entry as the new entry. A kernel needs none.
pub fn standalone(tree: Staged<OpTree>) -> Staged<OpTree> {
    let callee = tree.entry();
    if callee.kind == FunctionKind::Kernel {
        return tree;
    }
    // It is no kernel, because the buffers of one cannot hold references.
    let mut caller =
        Function::new(FunctionKind::Device, callee.name.clone(), callee.location.clone());
    let b = &mut Builder::new(&mut caller);
    let item = b.query(Query::GlobalId, Axis::X);
    let own_element = |b: &mut Builder<'_>, name: Option<&Name>, ty: &Type| {
        let buffer = param(b, name, Type::slice(ty.clone()));
        b.index(buffer, item, Bounds::Unchecked)
    };

    let mut arguments = Vec::new();
    for &original in callee.params() {
        let name = callee.name_of(original);
        arguments.push(match callee.ty(original) {
            slice @ Type::Slice(_) => param(b, name, slice.clone()),
            Type::Ref(data) => own_element(b, name, data),
            scalar => {
                let place = own_element(b, name, scalar);
                b.load(place)
            }
        });
    }
    let name = Name::from("result");
    for result in b.push(OpKind::Call(tree.entry_id()), &arguments, &callee.returns).results.clone()
    {
        let ty = b.ty(result);
        let (kind, stored) = match ty.pointee() {
            Some(aggregate) if aggregate.is_aggregate() => (OpKind::Copy, aggregate),
            _ => (OpKind::Store, &ty),
        };
        let place = own_element(b, Some(&name), stored);
        b.effect(kind, &[place, result]);
    }
    b.ret(&[]);

    let mut module = Module::clone(&tree);
    module.functions.push(caller);
    Staged::verify(module).expect("the call fits the callee")
}

fn param(b: &mut Builder<'_>, name: Option<&Name>, ty: Type) -> Value {
    let value = b.function.add_param(b.function.entry(), ty);
    b.function.suggest_name(value, name.cloned());
    value
}
