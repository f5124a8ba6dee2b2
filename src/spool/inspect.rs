//! Reads a spool for `snowfeed spool`. It changes nothing, so it is safe beside live writers.

use std::collections::VecDeque;
use std::io;

use serde::Serialize;

use super::dead_letters;
use super::disk::{Directory, Disk, unix_millis};
use super::log::explain;
use super::segment::{Located, Segment, parse_name};
use crate::core::error::Error;
use crate::pipeline::binary::as_base64;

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
    DeadLetters {
        file: String,
        bytes: u64,
    },
    Unreadable {
        file: String,
        message: String,
    },
}

pub struct Inspection {
    disk: Directory,
    /// The destinations whose rows to give as text.
    exported: Vec<String>,
    names: VecDeque<String>,
    open: Option<(Segment, VecDeque<Located>)>,
    found: VecDeque<Finding>,
}

impl Inspection {
    pub fn new(disk: Directory, exported: Vec<String>) -> Result<Self, Error> {
        let mut names = disk.list().map_err(|cause| explain(&disk, &cause))?;
        names.sort();
        Ok(Self { disk, exported, names: names.into(), open: None, found: VecDeque::new() })
    }

    fn open(&mut self, file: &str) -> io::Result<()> {
        if file.starts_with(dead_letters::PREFIX) && file.ends_with(dead_letters::SUFFIX) {
            let bytes = self.disk.path(file).metadata()?.len();
            self.found.extend((bytes > 0).then(|| Finding::DeadLetters { file: file.into(), bytes }));
        } else if parse_name(file).is_some() {
            let scan = Segment::scan(&self.disk, file, None)?;
            self.found.extend(scan.lost_rows.map(|rows| Finding::Damage { file: file.into(), rows }));
            self.open = Some((scan.segment, scan.pending.into()));
        }
        Ok(())
    }

    fn describe(&mut self, segment: &Segment, located: &Located) -> io::Result<()> {
        let Located { destination, batch, .. } = located;
        let (is_exported, all) = (self.exported.iter().any(|it| **it == **destination), 0..batch.rows);
        let (mut rows, mut text) = (batch.rows, None);
        if is_exported || segment.is_damaged {
            let contents = segment.read(&self.disk, located)?;
            // A file that has gone was sent or moved by its owner, which is not damage.
            self.disk.read(&segment.name, 0, 0)?;
            let lost = contents.missing(&all).iter().map(|gap| gap.end - gap.start).sum();
            self.found.extend((lost > 0).then(|| Finding::Damage { file: segment.name.clone(), rows: lost }));
            rows -= lost;
            text = is_exported.then(|| String::from_utf8_lossy(&as_base64(contents.text(&all))).into_owned());
        }
        let (destination, bytes, appended_ms) =
            (destination.to_string(), batch.disk_bytes, unix_millis(batch.appended_at));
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
                    let described = (segment.name.clone(), self.describe(&segment, &located));
                    self.open = described.1.is_ok().then_some((segment, batches));
                    described
                }
                None => {
                    let name = self.names.pop_front()?;
                    (name.clone(), self.open(&name))
                }
            };
            if let Some(cause) = result.err().filter(|cause| cause.kind() != io::ErrorKind::NotFound) {
                self.found.push_back(Finding::Unreadable { file, message: cause.to_string() });
            }
        }
        self.found.pop_front()
    }
}
