//! The path that every row takes, whatever its destination: render, batch, compress, send, retry.
//!
//! Decisions are pure state with time passed in. Only `driver` touches threads and clocks.

pub mod batch;
pub mod batcher;
pub mod binary;
pub mod compress;
pub mod congestion;
pub mod driver;
mod json_text;
pub mod machine;
pub mod raw_json;
pub mod render;
pub mod rows;
pub mod sender;
mod throttle;
pub mod unordered;
pub mod watermark;
