//! The queue on disk. Rows wait in a `Store` until they have an outcome, and a `machine` for each table decides when
//! to write, send and settle them. The spool's store is `log`; the file channel has its own. `docs/contributing/formats.md`
//! describes the files.

pub mod contents;
mod dead_letters;
mod descriptors;
pub mod disk;
mod file_error;
mod format1;
pub mod inspect;
pub mod log;
pub mod machine;
pub mod queue;
mod record;
mod segment;
pub mod store;
