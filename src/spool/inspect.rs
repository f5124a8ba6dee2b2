//! Reads a spool for `snowfeed spool`. It is safe beside live writers, and changes nothing, except that SQLite rolls
//! back a write to `spool.db` that a crash cut short.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::time::SystemTime;

use serde::Serialize;
use uuid::Uuid;

use super::dead_letters;
use super::disk::{Directory, Disk, MANIFEST, unix_millis};
use super::file_error::without_file;
use super::log::explain;
use super::segment::{Access, Located, Segment, is_damaged_name, parse_name};
use crate::core::error::Error;
use crate::pipeline::binary::as_base64;

/// A spool whose segments are still going after this many passes is reported, rather than followed for ever.
const MAX_PASSES: u32 = 100;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SpoolFinding"))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Finding {
    /// `text` is the rows as NDJSON, if they were asked for.
    Batch {
        destination: String,
        rows: u64,
        bytes: usize,
        appended_ms: u64,
        text: Option<String>,
    },
    Damage {
        file: String,
        rows: u64,
    },
    /// A damaged file that was kept after the rows that could be read were sent.
    SetAside {
        file: String,
    },
    DeadLetters {
        file: String,
        bytes: u64,
    },
    Unreadable {
        file: String,
        message: String,
    },
}

/// A live owner may move a pending batch from a segment that is yet to be read into one that has been. So further
/// passes read the segments that are new or have grown, until one ends with all of its files still there.
pub struct Inspection {
    disk: Directory,
    /// The destinations whose rows to give as text.
    exported: Vec<String>,
    started: SystemTime,
    passes: u32,
    /// The files of this pass, and those of them that are yet to be read.
    listed: Vec<String>,
    names: VecDeque<String>,
    lengths: HashMap<String, u64>,
    /// How many rows of each batch have been given, so that no copy repeats them.
    given_rows: HashMap<Uuid, u64>,
    open: Option<(Segment, VecDeque<Located>)>,
    found: VecDeque<Finding>,
}

impl Inspection {
    pub fn new(disk: Directory, exported: Vec<String>) -> Result<Self, Error> {
        let mut listed = disk.list().map_err(|cause| explain(&disk, &cause))?;
        listed.sort();
        let (started, names, (lengths, given_rows, open, found)) =
            (SystemTime::now(), listed.clone().into(), Default::default());
        Ok(Self { disk, exported, started, passes: 1, listed, names, lengths, given_rows, open, found })
    }

    /// Says whether there is another pass.
    fn start_pass(&mut self) -> io::Result<bool> {
        let mut names = self.disk.list()?;
        let is_segment = |name: &String| parse_name(name).is_some_and(|(owner, _)| !owner.is_empty());
        if self.passes > 1 && self.listed.iter().all(|name| names.contains(name)) {
            return Ok(false);
        }
        if self.passes == MAX_PASSES {
            return Err(io::Error::other("it changes too fast to be read whole. Try again, or stop its producers"));
        }
        let length = |name: &String| self.disk.path(name).metadata().ok().map(|file| file.len());
        names.retain(|name| {
            is_segment(name) && length(name).is_none_or(|length| self.lengths.get(name) != Some(&length))
        });
        self.passes += 1;
        self.names = names.iter().cloned().collect();
        self.listed = names;
        Ok(true)
    }

    fn open(&mut self, file: &str) -> io::Result<()> {
        if file.starts_with(dead_letters::PREFIX) && file.ends_with(dead_letters::SUFFIX) {
            let bytes = self.disk.path(file).metadata()?.len();
            self.found.extend((bytes > 0).then(|| Finding::DeadLetters { file: file.into(), bytes }));
        } else if is_damaged_name(file) {
            self.found.push_back(Finding::SetAside { file: file.into() });
        } else if file == MANIFEST {
            return Err(io::Error::other(
                "this is a file channel's directory and not a spool. Start that channel to empty it",
            ));
        } else if parse_name(file).is_some() {
            let is_new = self.lengths.insert(file.into(), self.disk.path(file).metadata()?.len()).is_none();
            let scan = Segment::scan(&self.disk, file, None, Access::Read)?;
            self.found
                .extend(scan.lost_rows.filter(|_| is_new).map(|rows| Finding::Damage { file: file.into(), rows }));
            self.open = Some((scan.segment, scan.pending.into()));
        }
        Ok(())
    }

    fn describe(&mut self, segment: &Segment, mut located: Located) -> io::Result<()> {
        let Located { destination, batch, .. } = located.clone();
        let all = self.given_rows.get(&batch.request_id).copied().unwrap_or(0)..batch.rows;
        if all.is_empty() || (self.passes > 1 && batch.appended_at > self.started) {
            return Ok(());
        }
        let is_exported = self.exported.iter().any(|it| **it == *destination);
        let (mut rows, mut text) = (all.end - all.start, None);
        if is_exported || segment.is_damaged {
            let contents = segment.read(&self.disk, &mut located, &all)?;
            let lost = contents.missing(&all).iter().map(|gap| gap.end - gap.start).sum();
            self.found.extend((lost > 0).then(|| Finding::Damage { file: segment.name.clone(), rows: lost }));
            rows -= lost;
            text = is_exported.then(|| String::from_utf8_lossy(&as_base64(contents.text(&all))).into_owned());
        }
        self.given_rows.insert(batch.request_id, all.end);
        let bytes = if all.start == 0 { batch.disk_bytes } else { 0 };
        let (destination, appended_ms) = (destination.to_string(), unix_millis(batch.appended_at));
        self.found.push_back(Finding::Batch { destination, rows, bytes, appended_ms, text });
        Ok(())
    }
}

impl Iterator for Inspection {
    type Item = Finding;

    fn next(&mut self) -> Option<Finding> {
        while self.found.is_empty() {
            let (file, result) = match self.open.take() {
                Some((segment, mut batches)) => {
                    let Some(located) = batches.pop_front() else { continue };
                    let described = (segment.name.clone(), self.describe(&segment, located));
                    self.open = described.1.is_ok().then_some((segment, batches));
                    described
                }
                None => match self.names.pop_front() {
                    Some(name) => (name.clone(), self.open(&name)),
                    None if self.passes > MAX_PASSES => return None,
                    None => {
                        let has_more = self.start_pass();
                        if !matches!(has_more, Ok(true)) {
                            self.passes = MAX_PASSES + 1;
                        }
                        ("The directory".into(), has_more.map(drop))
                    }
                },
            };
            // A file that has gone was sent or moved by its owner, which is not damage.
            if let Some(cause) = result.err().filter(|cause| cause.kind() != io::ErrorKind::NotFound) {
                self.found.push_back(Finding::Unreadable { file, message: without_file(&cause).to_string() });
            }
        }
        self.found.pop_front()
    }
}
