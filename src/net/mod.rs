//! HTTP as every destination needs it: trust roots, proxies, timeouts, and faults below the level of a status.

pub mod http;
mod tls;
