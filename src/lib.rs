//! The native core of snowfeed. A module imports only those that follow it in this order: `binding`, `connection`,
//! `reader`, `sinks`, `snowflake`, `spool`, `pipeline`, `net`, `telemetry`, `core`. `docs/contributing/architecture.md` explains each.

#[cfg(not(any(test, fuzzing)))]
mod binding;
pub mod connection;
pub mod core;
pub mod net;
pub mod pipeline;
pub mod reader;
pub mod sinks;
pub mod snowflake;
pub mod spool;
pub mod telemetry;
