//! What passes and backends ask about a function. Nothing here changes one.

pub mod aliases;
pub mod alignment;
pub mod call_graph;
pub mod length;
pub mod limits;
pub mod liveness;
pub mod loops;
pub mod origins;
pub mod places;
pub mod post_dominance;
pub mod ranges;
pub mod rounds;
pub mod steering;
