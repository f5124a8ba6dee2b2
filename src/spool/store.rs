//! What the queue asks of the place where its batches wait. Every call blocks, so it runs on a disk thread.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use uuid::Uuid;

use crate::core::error::Error;
use crate::core::fault::Fault;
use crate::pipeline::compress::Body;

/// A store's name for one of its batches. Later batches have higher keys.
pub type BatchKey = u64;

pub trait Store: Send + 'static {
    /// Writes all of the records or none, and returns once they are synced. Only a crash can leave some of them.
    fn write(&mut self, records: &[Record]) -> Result<Vec<Written>, Fault>;
    /// Keeps refused rows for the operator, and removes a batch whose last rows have an outcome.
    fn settle(&mut self, settlement: &Settlement) -> Result<Settled, Unsettled>;
    /// Takes the locks of owners that have gone, so that `adopt` finds what they left.
    fn find_orphans(&mut self) -> Result<(), Error>;
    /// Reads a little at each call, so that writes can come in between.
    fn adopt(&mut self) -> Option<Result<Adoption, Error>>;
    /// Why some rows in the directory cannot be sent from here, at least for now.
    fn stranded(&self) -> Option<Error>;
    /// Gives, once, something that the operator should know and that has failed nothing.
    fn take_warning(&mut self) -> Option<String> {
        None
    }
    /// Releases every lock. Later calls fail or find nothing.
    fn close(&mut self);
}

/// Rows to be written. Their batch, and so their request id, is fixed now, which is why sending needs no write and a
/// replay is the same request.
pub struct Record {
    /// The table and its host, spelt as format 1 spelt them.
    pub destination: Arc<str>,
    /// The batch that the rows extend, if the store still can. Otherwise they start one with `request_id`.
    pub extends: Option<BatchKey>,
    pub request_id: Uuid,
    pub rows: u64,
    pub body: Body,
    pub appended_at: SystemTime,
}

#[derive(Debug)]
pub struct Written {
    pub key: BatchKey,
    pub disk_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct StoredBatch {
    pub key: BatchKey,
    pub request_id: Uuid,
    pub rows: u64,
    pub text_bytes: usize,
    pub disk_bytes: usize,
    pub appended_at: SystemTime,
}

impl StoredBatch {
    pub fn empty(key: BatchKey, request_id: Uuid, appended_at: SystemTime) -> Self {
        Self { key, request_id, rows: 0, text_bytes: 0, disk_bytes: 0, appended_at }
    }
}

#[derive(Default)]
pub struct Adoption {
    /// Each batch comes with its destination.
    pub batches: Vec<(Arc<str>, StoredBatch)>,
    /// How many rows were destroyed on disk, as far as that is known.
    pub loss: Option<(u64, Error)>,
}

#[derive(Clone, Debug)]
pub struct Settlement {
    pub key: BatchKey,
    /// Rows of the batch that the destination will not take, and why.
    pub refused: Option<(Range<u64>, Error)>,
    pub is_last: bool,
}

#[derive(Debug, Default)]
pub struct Settled {
    /// The refused rows.
    pub body: Option<Body>,
    /// A sentence that says where they are now.
    pub note: String,
    /// Their removal from the queue could not be made durable.
    pub may_be_replayed: bool,
}

#[derive(Debug)]
pub struct Unsettled {
    pub error: Error,
    /// Another process is keeping refused rows just now, which is a failure only if it lasts.
    pub is_busy: bool,
}

impl From<Error> for Unsettled {
    fn from(error: Error) -> Self {
        Self { error, is_busy: false }
    }
}
