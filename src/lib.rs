//! The native core of snowfeed. `docs/architecture.md` follows one row through it.

#[cfg(not(any(test, fuzzing)))]
mod binding;
pub mod clickhouse;
pub mod client;
mod disk;
pub mod error;
pub mod net;
pub mod outbox;
pub mod pipeline;
pub mod runtime;
pub mod snowflake;
pub mod spool;
pub mod telemetry;
