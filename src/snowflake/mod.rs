//! Snowpipe Streaming's REST API: the profile, sign-in, the calls, and what their errors mean.

pub mod account;
pub mod address;
pub mod api;
pub mod credentials;
pub mod elastic;
pub mod errors;
pub mod files;
mod key;
pub mod named;
pub mod profile;
mod rejections;
pub mod session;
pub mod status;
