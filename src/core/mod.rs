//! What every other module builds on: errors, faults, the retry policy, budgets, logs and threads.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
pub mod budget;
pub mod error;
pub mod fault;
pub mod log;
pub mod retry;
pub mod runtime;
pub mod secret;
pub mod tasks;
