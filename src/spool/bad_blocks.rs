//! Reads what is left of a file of which the disk has lost a part.

use std::io;

use super::disk::Disk;
use super::file_error::without_file;

const BLOCK_BYTES: u64 = 4096;

/// The code is `EIO`, or on Windows `ERROR_CRC`.
pub fn is_bad_block(cause: &io::Error) -> bool {
    without_file(cause).raw_os_error() == Some(if cfg!(windows) { 23 } else { 5 })
}

/// Gives the whole file, and whether zeros stand in it for blocks that cannot be read.
pub fn read_around(disk: &impl Disk, name: &str) -> io::Result<(Vec<u8>, bool)> {
    let cause = match disk.read(name, 0, u64::MAX) {
        Err(cause) if is_bad_block(&cause) => cause,
        whole => return whole.map(|bytes| (bytes, false)),
    };
    let (length, mut bytes, mut bad_blocks) = (disk.length(name)?, Vec::new(), 0);
    for start in (0..length).step_by(BLOCK_BYTES as usize) {
        match disk.read(name, start, BLOCK_BYTES) {
            Err(cause) if is_bad_block(&cause) => bad_blocks += 1,
            block => bytes.extend(block?),
        }
        bytes.resize(length.min(start + BLOCK_BYTES) as usize, 0);
    }
    // A disk that gives nothing at all may come back, so its rows are not given up.
    if bad_blocks == length.div_ceil(BLOCK_BYTES) { Err(cause) } else { Ok((bytes, bad_blocks > 0)) }
}
