//! HTTP as every destination needs it: trust roots, proxies, timeouts, a shared pool of sockets and a shared backoff.

pub mod breaker;
pub mod gate;
pub mod http;
pub mod retrying;
mod tls;
