//! HTTP as every destination needs it: trust roots, proxies, timeouts, a shared pool of sockets and a shared backoff.

pub mod breaker;
mod clients;
mod environment;
pub mod gate;
pub mod http;
mod meter;
mod no_answer;
mod proxy;
pub mod request;
pub mod retrying;
mod tls;
pub mod uplink;
