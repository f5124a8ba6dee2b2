//! Rows that the destination refused, kept as NDJSON that is fit to send again, with their reasons in a second file.

use std::io;
use std::time::SystemTime;

use serde_json::json;

use super::disk::Disk;
use crate::core::error::Error;

pub const PREFIX: &str = "dead-letter";
pub const SUFFIX: &str = ".ndjson";

/// Every process on the directory appends to the same files, so they take turns.
pub const LOCK: &str = "dead-letter.lock";

/// The caller holds `LOCK`, and `stem` starts with `PREFIX`. Gives the name of the rows' file.
pub fn append(disk: &impl Disk, stem: &str, rows: &[u8], error: &Error, max_bytes: u64) -> io::Result<String> {
    let (name, reasons) = (format!("{stem}{SUFFIX}"), format!("{stem}.reasons.jsonl"));
    let (rows_length, reasons_length) = (disk.create(&name)?, disk.create(&reasons)?);
    if rows_length > 0 && rows_length + reasons_length + rows.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("{name} has reached spool.maxBytes. Move it and {reasons} away")));
    }
    let written = append_lines(disk, &name, rows_length, rows).and_then(|offset| {
        let reason = json!({
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "offset": offset,
            "bytes": rows.len(),
            "rows": memchr::memchr_iter(b'\n', rows).count(),
            "errorCode": error.code,
            "message": error.message,
            "serverCode": error.server_code,
            "serverMessage": error.server_message,
            "requestId": error.request_id,
        });
        append_lines(disk, &reasons, reasons_length, format!("{reason}\n").as_bytes())?;
        disk.sync_dir()
    });
    if written.is_err() {
        // The next try writes the rows again.
        let _ = (disk.truncate(&name, rows_length), disk.truncate(&reasons, reasons_length));
    }
    written.map(|()| name)
}

/// Gives where the lines start. Half a line, left by a crash, is ended first so that it spoils no other.
fn append_lines(disk: &impl Disk, name: &str, mut length: u64, lines: &[u8]) -> io::Result<u64> {
    if length > 0 {
        length += u64::from(disk.read(name, length - 1, 1)? != b"\n");
        // After a failed sync, a newline that can be read may never reach the disk unless it is written again.
        disk.write(name, length - 1, b"\n")?;
    }
    disk.write(name, length, lines)?;
    disk.sync(name).map(|()| length)
}
