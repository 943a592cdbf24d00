//! The graph of launches: an edge says that one must wait for another.

use petgraph::{
    algo::tred,
    dot::Dot,
    graph::{DiGraph, NodeIndex},
    visit::EdgeRef,
};
use smallvec::SmallVec;

use crate::graph::{
    batch::Batch,
    plan::{Launch, Plan},
};

/// An edge has the buffer that causes it: the position of the later dispatch, and of its parameter.
/// An edge that a longer path implies is left out (transitive reduction).
pub(crate) type Dependencies = DiGraph<(), (usize, usize), usize>;

pub(crate) fn find(batch: &Batch, launches: &[Launch]) -> Dependencies {
    let mut graph = Dependencies::default();
    let mut users = vec![Vec::new(); batch.slot_count()];
    for launch in launches {
        let node = graph.add_node(());
        for number in launch.members.clone() {
            for (position, part) in batch.dispatches[number].parts() {
                for &(earlier, other) in users[part.slot].iter().rev() {
                    if earlier == node || !part.conflicts_with(other) {
                        continue;
                    }
                    graph.update_edge(earlier, node, (number, position));
                    // All earlier users come before that writer.
                    if other.access.writes && other.bytes == part.bytes {
                        break;
                    }
                }
                users[part.slot].push((node, part));
            }
        }
    }
    let order: Vec<_> = graph.node_indices().collect();
    let (sorted, _) = tred::dag_to_toposorted_adjacency_list::<_, NodeIndex<usize>>(&graph, &order);
    let (direct, _) = tred::dag_transitive_reduction_closure(&sorted);
    graph.retain_edges(|graph, edge| {
        graph.edge_endpoints(edge).is_some_and(|(from, to)| direct.contains_edge(from, to))
    });
    graph
}

/// For each launch, the launches that it waits for.
pub(crate) fn predecessors(graph: &Dependencies) -> Vec<SmallVec<[usize; 2]>> {
    let mut all = vec![SmallVec::new(); graph.node_count()];
    graph.edge_references().for_each(|edge| all[edge.target().index()].push(edge.source().index()));
    all
}

impl Plan {
    /// A node has its kernels and its range, and an edge the parameter that makes the later one wait.
    pub(crate) fn to_dot(&self, batch: &Batch) -> String {
        let node = |node: NodeIndex<usize>, (): &()| {
            let launch = &self.launches[node.index()];
            let members = batch.dispatches[launch.members.clone()].iter();
            let names: Vec<_> = members.map(|dispatch| dispatch.kernel.name()).collect();
            let size = batch.dispatches[launch.members.start].range.global_size();
            let used = size.iter().rposition(|&extent| extent != 1).unwrap_or(0);
            format!("{} {:?}", names.join(" + "), &size[..=used])
        };
        let edge =
            |_, &(number, position): &(usize, usize)| batch.dispatches[number].name_of(position);
        Dot::new(&self.dependencies.map(node, edge)).to_string()
    }
}
