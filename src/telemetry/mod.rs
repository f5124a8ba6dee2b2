//! What the client tells its operators.

pub mod log;
