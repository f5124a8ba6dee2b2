//! The bytes of a format 2 segment: a header, and then records. Every number is little-endian.

use bytes::{Buf, BufMut};
use uuid::Uuid;

pub const HEADER_BYTES: u64 = 32;
const HEADER_MAGIC: &[u8; 12] = b"snowfeed\0\0\0\x02";

/// Rows are UTF-8, which has no 0xFF, so a search for the next record cannot be misled by a row.
const RECORD_MAGIC: &[u8; 4] = b"\xFFSF2";
/// The done mark is the only part of a record that is ever rewritten, so the checksum leaves it out.
pub const DONE_MARK_OFFSET: u64 = 8;
const CHECKED_FROM: usize = 12;
pub const FIXED_BYTES: usize = 64;

/// How much of the segment is known to be synced. Bad bytes before that are damage, and after it a torn write.
#[derive(Clone, Copy)]
pub struct Header {
    pub length: u64,
    pub rows: u64,
}

impl Header {
    pub fn encode(self) -> Vec<u8> {
        let mut bytes = [HEADER_MAGIC, &self.length.to_le_bytes()[..], &self.rows.to_le_bytes()].concat();
        bytes.put_u32_le(checksum(&bytes));
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.get(HEADER_MAGIC.len()..HEADER_BYTES as usize)?;
        let header = Self { length: fields.get_u64_le(), rows: fields.get_u64_le() };
        bytes.starts_with(&header.encode()).then_some(header)
    }
}

pub struct SegmentRecord<'a> {
    /// The offset of the batch's record before this one, or zero.
    pub previous: u64,
    pub request_id: Uuid,
    pub first_row: u64,
    pub rows: u64,
    pub text_bytes: usize,
    pub appended_ms: u64,
    pub destination: &'a str,
    pub body: &'a [u8],
}

impl<'a> SegmentRecord<'a> {
    pub fn length(&self) -> usize {
        FIXED_BYTES + self.destination.len() + self.body.len()
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_slice(RECORD_MAGIC);
        out.put_u64_le(0);
        out.put_u32_le(self.length() as u32);
        out.put_u64_le(self.previous);
        out.put_slice(self.request_id.as_bytes());
        for number in [self.first_row, self.rows, self.text_bytes as u64] {
            out.put_u32_le(number as u32);
        }
        out.put_u64_le(self.appended_ms);
        out.put_u32_le(self.destination.len() as u32);
        out.put_slice(self.destination.as_bytes());
        out.put_slice(self.body);
        let checksum = checksum(&out[start + CHECKED_FROM..]);
        out[start + 4..][..4].copy_from_slice(&checksum.to_le_bytes());
    }

    /// How long the record that starts `bytes` says it is.
    pub fn claimed_length(bytes: &[u8]) -> Option<usize> {
        let length = bytes.strip_prefix(RECORD_MAGIC)?.get(8..12)?.get_u32_le() as usize;
        (length >= FIXED_BYTES).then_some(length)
    }

    /// Gives the record that starts `bytes`, if it is intact, and whether it carries its batch's done mark.
    pub fn decode(bytes: &'a [u8]) -> Option<(Self, bool)> {
        let whole = bytes.get(..Self::claimed_length(bytes)?)?;
        let mut fields = &whole[RECORD_MAGIC.len()..];
        let (recorded_checksum, mark, _length) = (fields.get_u32_le(), fields.get_u32_le(), fields.get_u32_le());
        if recorded_checksum != checksum(&whole[CHECKED_FROM..]) {
            return None;
        }
        let (previous, request_id) = (fields.get_u64_le(), Uuid::from_u128(fields.get_u128()));
        let [first_row, rows, text_bytes] = [(); 3].map(|()| u64::from(fields.get_u32_le()));
        let (appended_ms, name_length) = (fields.get_u64_le(), fields.get_u32_le());
        let (destination, body) = fields.split_at_checked(name_length as usize)?;
        let (destination, text_bytes) = (str::from_utf8(destination).ok()?, text_bytes as usize);
        let record = Self { previous, request_id, first_row, rows, text_bytes, appended_ms, destination, body };
        Some((record, mark.to_le_bytes() == done_mark(request_id)))
    }
}

/// It depends on the batch, and has no zero byte, so that neither damage nor a torn write can pass for it.
pub fn done_mark(request_id: Uuid) -> [u8; 4] {
    checksum(request_id.as_bytes()).to_le_bytes().map(|byte| byte | 1)
}

/// Every intact record of a whole segment, with its offset and its done mark.
pub fn intact_records(segment: &[u8]) -> impl Iterator<Item = (u64, SegmentRecord<'_>, bool)> {
    let mut at = HEADER_BYTES as usize;
    std::iter::from_fn(move || {
        loop {
            let start = at + memchr::memmem::find(segment.get(at..)?, RECORD_MAGIC)?;
            let found = SegmentRecord::decode(&segment[start..]);
            at = start + found.as_ref().map_or(1, |(record, _)| record.length());
            if let Some((record, is_done)) = found {
                return Some((start as u64, record, is_done));
            }
        }
    })
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
