//! Named channels: ordered, exactly once, and recovering by themselves.
//!
//! Three facts about the service shape all of this. A 200 is not durability. A reopen drops uncommitted rows.
//! An append with a used continuation token gets 200 and its body is thrown away.

pub mod calls;
mod log;
pub mod machine;
pub mod pacer;
pub mod poller;
pub mod protocol;
pub mod silence;
