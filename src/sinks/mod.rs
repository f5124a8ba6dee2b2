//! Where rows go. A sink sends one batch and classifies the answer, and the machines above it decide everything else.

pub mod clickhouse;
pub mod elastic;
pub mod files;
pub mod named;

use crate::core::fault::{AttemptId, Fault};
use crate::pipeline::compress::Body;

/// A sink that takes a batch as the body of one request, in any order.
pub trait Sink: Send + Sync + 'static {
    /// It makes one attempt. `Ok` means that the rows are durable.
    fn send(&self, id: AttemptId, rows: u64, body: Body) -> impl Future<Output = Result<(), Fault>> + Send;
}
