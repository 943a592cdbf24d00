//! What a work-item knows about its place, and how it works with its group.

use trilby_ir::{FunctionKind, OpKind, Query};
use trilby_macros::standard;

use crate::{
    DeviceType,
    reflect::{Emitter, Flow, Operand},
    source::{Inline, Intrinsic},
    standard::emit,
    types::{
        device_type::Constant,
        ty::{Kind, Ty},
        words::Words,
    },
};

/// An id or a size, along each axis. An axis that the range does not use has id 0 and size 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, DeviceType)]
pub struct Dim3 {
    /// The first axis, along which neighbouring work-items lie.
    pub x: usize,
    /// The second axis.
    pub y: usize,
    /// The third axis.
    pub z: usize,
}

/// The work-item that a kernel is running as.
///
/// Local and group ids and sizes, barriers and group memory need a range with a local size.
pub struct KernelContext {
    global_id: [usize; 3],
    global_size: [usize; 3],
    group_size: [usize; 3],
}

/// The context of a work-item that runs as plain Rust.
pub fn context(
    global_id: [usize; 3],
    global_size: [usize; 3],
    group_size: [usize; 3],
) -> KernelContext {
    KernelContext { global_id, global_size, group_size }
}

fn each_axis(value: impl Fn(usize) -> usize) -> Dim3 {
    Dim3 { x: value(0), y: value(1), z: value(2) }
}

/// Begins the host's copy of a `#[device(only)]` function. It is not `!`, to spare the body a warning.
#[track_caller]
pub fn host_refuses(message: &str) {
    panic!("{message}");
}

#[track_caller]
pub(crate) fn device_only(name: &str) -> ! {
    panic!("`{name}` works only on a device, where work-items run side by side")
}

impl KernelContext {
    /// This work-item's place in the range.
    pub fn global_id(&self) -> Dim3 {
        each_axis(|axis| self.global_id[axis])
    }

    /// This work-item's place in its group.
    pub fn local_id(&self) -> Dim3 {
        each_axis(|axis| self.global_id[axis] % self.group_size[axis])
    }

    /// Its group's place among the groups.
    pub fn group_id(&self) -> Dim3 {
        each_axis(|axis| self.global_id[axis] / self.group_size[axis])
    }

    /// The number of work-items in the range.
    pub fn global_size(&self) -> Dim3 {
        each_axis(|axis| self.global_size[axis])
    }

    /// The number of work-items in a group.
    pub fn group_size(&self) -> Dim3 {
        each_axis(|axis| self.group_size[axis])
    }

    /// The number of groups.
    pub fn group_count(&self) -> Dim3 {
        each_axis(|axis| self.global_size[axis] / self.group_size[axis])
    }

    /// Waits until the whole group is here. What any of them wrote before, to group memory or to a
    /// buffer, they all see after. Every work-item of the group must reach the same barrier.
    pub fn barrier(&self) {
        device_only("barrier")
    }

    /// Memory that the group shares, unspecified until it is written. Call this in the kernel's own
    /// body, outside loops, and pass the result to helpers.
    ///
    /// Until then, and after a race, its numbers are arbitrary, also in private fields and in a `char`.
    /// So `unsafe` code must not rely on them.
    #[allow(clippy::mut_from_ref)] // Each call gives other memory.
    pub fn shared<T: DeviceType>(&self) -> &mut T {
        device_only("shared")
    }
}

#[standard]
impl KernelContext {
    #[intrinsic(query(Query::GlobalId))]
    pub fn global_id(&self) -> Dim3;
    #[intrinsic(query(Query::LocalId))]
    pub fn local_id(&self) -> Dim3;
    #[intrinsic(query(Query::GroupId))]
    pub fn group_id(&self) -> Dim3;
    #[intrinsic(query(Query::GlobalSize))]
    pub fn global_size(&self) -> Dim3;
    #[intrinsic(query(Query::GroupSize))]
    pub fn group_size(&self) -> Dim3;
    #[intrinsic(query(Query::GroupCount))]
    pub fn group_count(&self) -> Dim3;
    #[intrinsic(barrier())]
    pub fn barrier(&self);
    #[intrinsic(shared(T::ty()))]
    pub fn shared<T: DeviceType>(&self) -> &mut T;
}

fn query(query: Query) -> Intrinsic {
    Intrinsic(Inline::Query(query))
}

fn barrier() -> Intrinsic {
    emit(|e, _| {
        e.b.effect(OpKind::Barrier, &[]);
        Ok(Operand::unit())
    })
}

fn shared(ty: Ty) -> Intrinsic {
    emit(move |e, _| {
        if e.b.function.kind != FunctionKind::Kernel || e.is_in_loop() {
            return e.fail("declare group memory in the kernel's own body, outside loops, and pass it to helpers");
        }
        check_shareable(e, &ty)?;
        let value = (!ty.is_empty()).then(|| e.b.shared(ty.memory()));
        Ok(Operand { ty: ty.clone().reference(), value })
    })
}

/// Refuses the types for which arbitrary bits would be more than a wrong value. Code may take a value of
/// an empty enum as proof that it never runs.
pub(crate) fn check_shareable(e: &mut Emitter<'_>, ty: &Ty) -> Flow<()> {
    if ty.holds_references() {
        return e.fail("group memory cannot hold references");
    }
    if ty.holds_cells() {
        return e.fail("group memory cannot hold a `Cell`; use the plain type, or an atomic");
    }
    if ty.contains(&|part| matches!(part.kind(), Some(Kind::Enum(all)) if all.variants.is_empty()))
    {
        return e.fail("group memory cannot hold an enum that has no variants");
    }
    Ok(())
}

/// On a device it carries nothing: the IR asks for ids where it needs them.
impl DeviceType for KernelContext {
    fn ty() -> Ty {
        Ty::of_struct::<Self>(Vec::new(), &[])
    }

    fn to_constant(&self) -> Constant {
        Constant::Parts(Vec::new())
    }

    fn restore(_: &mut Words<'_>) -> Box<Self> {
        Box::new(context([0; 3], [1; 3], [1; 3]))
    }
}

impl std::fmt::Debug for KernelContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KernelContext").finish_non_exhaustive()
    }
}
