//! The path that every row takes, whatever its destination: render, batch, compress, send, retry.
//!
//! Decisions are pure state with time passed in (`batcher`, `retry`, `throttle`, `unordered`).
//! Only `driver` touches threads and clocks.

pub mod batch;
pub mod batcher;
pub mod budget;
pub mod compress;
pub mod driver;
pub mod json_intake;
mod json_text;
pub mod machine;
pub mod render;
pub mod retry;
pub mod rows;
pub mod throttle;
pub mod unordered;
