//! Runs any op on Candle tensors.
//!
//! `execute` hands it to the engine of their device, and `record` enters its results in Candle's graph, as a `node` each.

mod execute;
mod framework;
mod node;
mod record;

pub(super) use framework::{Candle, Error};
pub(super) use record::keeps_graph;
