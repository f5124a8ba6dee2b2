//! What every Snowflake sink shares: the profile, sign-in, addresses, the calls on a pipe, and what their errors mean.

pub mod account_api;
pub mod address;
pub mod credentials;
pub mod discovery;
pub mod errors;
mod handshake;
mod host_lookups;
mod key;
pub mod pipe;
pub mod profile;
mod rejections;
pub mod session;
pub mod status;
mod token_file;
mod tool_settings;
pub mod watch;
