//! Which functions a kernel or a compute function calls, and what they do between them.

use cranelift_entity::EntityRef;
use petgraph::{
    algo::kosaraju_scc,
    dot::Dot,
    graph::{DiGraph, NodeIndex},
    visit::{DfsPostOrder, Walker},
};
use rustc_hash::FxHashMap;
use trilby_ir::{
    AtomicOp, Axis, FunctionId, HostCall, Location, Name, OpKind, Query, Staged, Stream,
    stage::{OpTree, Ssa},
};

use crate::{Refusal, analysis::origins::Origins};

/// What a kernel needs from the backend and from its range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// It has a barrier.
    pub barriers: bool,
    /// It has a warp operation.
    pub warps: bool,
    /// It has an atomic access or a fence.
    pub atomics: bool,
    /// It prints.
    pub prints: bool,
    /// It asks for a local id, or for a group's id, size or count.
    pub group_ids: bool,
    /// It asks for its global id along y or z.
    pub rows: bool,
    /// It declares this many bytes of group memory, if it uses any. The dispatch may add more.
    pub group_memory: Option<u64>,
}

impl Features {
    /// The features of a kernel that runs both.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            barriers: self.barriers | other.barriers,
            warps: self.warps | other.warps,
            atomics: self.atomics | other.atomics,
            prints: self.prints | other.prints,
            group_ids: self.group_ids | other.group_ids,
            rows: self.rows | other.rows,
            group_memory: self
                .group_memory
                .into_iter()
                .chain(other.group_memory)
                .reduce(u64::saturating_add),
        }
    }

    /// The feature, if any, for which work-items must run side by side.
    pub fn cooperation(&self) -> Option<&'static str> {
        let uses = [
            (self.barriers, "barriers"),
            (self.group_memory.is_some(), "group memory"),
            (self.warps, "warp operations"),
        ];
        uses.into_iter().find_map(|(used, name)| used.then_some(name))
    }

    /// The feature, if any, through which the kernel sees the size of its groups.
    #[inline]
    pub fn sees_groups(&self) -> Option<&'static str> {
        self.cooperation().or(self.group_ids.then_some("local or group ids"))
    }
}

/// What a kernel may do with the memory of one argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// It may read it.
    pub reads: bool,
    /// It may write it.
    pub writes: bool,
    /// It may do either with an atomic access.
    pub atomically: bool,
}

/// The functions of an op tree, with an edge for each call. It has no cycle.
pub struct CallGraph<'m> {
    module: &'m Staged<OpTree>,
    graph: DiGraph<FunctionId, &'m Location>,
}

fn node(function: FunctionId) -> NodeIndex {
    NodeIndex::new(function.index())
}

fn label(call: &Location) -> String {
    format!("line {}", call.line())
}

impl<'m> CallGraph<'m> {
    /// The graph of `module`, unless a function is recursive.
    pub fn new(module: &'m Staged<OpTree>) -> Result<Self, Refusal> {
        let mut graph = DiGraph::new();
        module.functions.keys().for_each(|id| _ = graph.add_node(id));
        for (caller, function) in &module.functions {
            for op in function.all_ops() {
                if let OpKind::Call(callee) = function[op].kind {
                    graph.add_edge(node(caller), node(callee), &function[op].location);
                }
            }
        }
        for component in kosaraju_scc(&graph) {
            let callee = component[0];
            if let Some(edge) = component.iter().find_map(|&from| graph.find_edge(from, callee)) {
                let name = &module.functions[graph[callee]].name;
                let reason = format!(
                    "`{name}` is recursive, which device code cannot be; write it as a loop"
                );
                return Err(Refusal { location: graph[edge].clone(), reason });
            }
        }
        Ok(Self { module, graph })
    }

    /// The entry and all that it calls, each after its callees.
    pub(crate) fn callees_first(&self) -> impl Iterator<Item = FunctionId> {
        let order = DfsPostOrder::new(&self.graph, node(self.module.entry_id()));
        order.iter(&self.graph).map(|reached| self.graph[reached])
    }

    /// Each place where a function makes a call of a kernel.
    pub fn kernel_calls(
        &self,
    ) -> impl Iterator<Item = (FunctionId, &'m HostCall, &'m Location)> + use<'m> {
        self.module.functions.iter().flat_map(|(id, function)| {
            function.all_ops().into_iter().filter_map(move |op| match &function[op].kind {
                OpKind::Host(call) if call.kernel.is_some() => {
                    Some((id, call, &function[op].location))
                }
                _ => None,
            })
        })
    }

    /// The graph in Graphviz's language. Each edge has the line of its call. A kernel is there with
    /// the functions of the op tree that `tree_of` gives for it, or else alone.
    pub fn to_dot<'t>(&self, tree_of: impl Fn(&HostCall) -> Option<&'t Staged<OpTree>>) -> String {
        let (mut all, mut kernels) = (DiGraph::new(), FxHashMap::default());
        self.add_to(&mut all);
        for (caller, call, place) in self.kernel_calls() {
            let tree = tree_of(call);
            let kernel = *kernels
                .entry((&call.kernel, tree.map(std::ptr::from_ref)))
                .or_insert_with(|| match tree.and_then(|tree| CallGraph::new(tree).ok()) {
                    Some(graph) => graph.add_to(&mut all),
                    None => all.add_node(call.kernel.clone().expect("it is a kernel's call")),
                });
            all.add_edge(node(caller), kernel, label(place));
        }
        Dot::new(&all).to_string()
    }

    /// Gives the node of the entry.
    fn add_to(&self, all: &mut DiGraph<Name, String>) -> NodeIndex {
        let nodes: Vec<_> =
            self.module.functions.values().map(|it| all.add_node(it.name.clone())).collect();
        for edge in self.graph.raw_edges() {
            all.add_edge(
                nodes[edge.source().index()],
                nodes[edge.target().index()],
                label(edge.weight),
            );
        }
        nodes[self.module.entry_id().index()]
    }

    /// The features of the entry and of all that it calls.
    pub fn features(&self) -> Features {
        let mut features = Features::default();
        for function in self.callees_first().map(|id| &self.module.functions[id]) {
            for op in function.all_ops() {
                match &function[op].kind {
                    OpKind::Barrier => features.barriers = true,
                    OpKind::Warp(_) | OpKind::Tensor(_) => features.warps = true,
                    OpKind::Message(message) => features.prints |= message.stream != Stream::Panic,
                    OpKind::Atomic(..) | OpKind::Fence(_) => features.atomics = true,
                    OpKind::Query(Query::GlobalId, axis) => features.rows |= *axis != Axis::X,
                    OpKind::Query(query, _) => features.group_ids |= query.sees_groups(),
                    OpKind::SharedSlice => _ = features.group_memory.get_or_insert(0),
                    OpKind::Shared(ty) => *features.group_memory.get_or_insert(0) += ty.size(),
                    _ => {}
                }
            }
        }
        features
    }
}

impl Access {
    /// What a kernel may do with each of its arguments. In SSA form each call has its own copy of the
    /// callee, so one helper's buffers are not confused.
    pub fn of_each(ssa: &Staged<Ssa>) -> Vec<Self> {
        let function = ssa.entry();
        let origins = Origins::new(function);
        let mut accesses = vec![Self::default(); function.params().len()];
        for op in function.all_ops() {
            let (reads, writes) = match function[op].kind {
                OpKind::Load | OpKind::Atomic(AtomicOp::Load, _) => (true, false),
                OpKind::Store | OpKind::Atomic(AtomicOp::Store, _) => (false, true),
                OpKind::Atomic(..) => (true, true),
                _ => continue,
            };
            for (access, &param) in accesses.iter_mut().zip(function.params()) {
                if origins.may_point_into(function[op].operands[0], param) {
                    access.reads |= reads;
                    access.writes |= writes;
                    access.atomically |= matches!(function[op].kind, OpKind::Atomic(..));
                }
            }
        }
        accesses
    }
}
