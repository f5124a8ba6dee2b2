//! A stored batch as it is read back, and its way into a request body.

use std::ops::Range;

use zstd::zstd_safe::find_frame_compressed_size;

use crate::pipeline::binary::has_marks;
use crate::pipeline::compress::{Body, Compression};
use crate::pipeline::rows::start_of_row;

/// The rows of one record.
pub struct Piece {
    /// Rows are numbered within their batch.
    pub rows: Range<u64>,
    pub text_bytes: usize,
    /// NDJSON in one or more zstd frames.
    pub body: Vec<u8>,
}

/// The intact pieces, in order. Damage leaves gaps between them.
pub struct Contents(pub Vec<Piece>);

impl Contents {
    pub fn missing(&self, rows: &Range<u64>) -> Vec<Range<u64>> {
        let starts = self.0.iter().map(|piece| piece.rows.start).chain([u64::MAX]);
        let ends = [0].into_iter().chain(self.0.iter().map(|piece| piece.rows.end));
        let gaps = ends.zip(starts).map(|(end, start)| end.max(rows.start)..start.min(rows.end));
        gaps.filter(|gap| !gap.is_empty()).collect()
    }

    pub fn text(&self, rows: &Range<u64>) -> Vec<u8> {
        let wanted = self.0.iter().filter(|piece| piece.rows.start < rows.end && rows.start < piece.rows.end);
        let mut text = Vec::with_capacity(wanted.clone().map(|piece| piece.text_bytes).sum());
        let mut decompressor = zstd::bulk::Decompressor::new().expect("there is memory for a decompressor");
        for piece in wanted {
            let at = text.len();
            text.resize(at + piece.text_bytes, 0);
            let length = decompressor.decompress_to_buffer(&piece.body, &mut text[at..]).expect("the checksum held");
            let whole = &text[at..at + length];
            let start = start_of_row(whole, rows.start.saturating_sub(piece.rows.start));
            let end = if rows.end < piece.rows.end { start_of_row(whole, rows.end - piece.rows.start) } else { length };
            text.truncate(at + end);
            text.drain(at..at + start);
        }
        text
    }

    /// A body is always one frame, because nothing says that every destination reads several.
    pub fn into_body(mut self, rows: &Range<u64>, compression: Compression) -> Body {
        let (text, is_one_frame) = (self.text(rows), |body: &[u8]| find_frame_compressed_size(body) == Ok(body.len()));
        match &mut self.0[..] {
            [only] if only.rows == *rows && compression == Compression::Zstd && is_one_frame(&only.body) => {
                let bytes = std::mem::take(&mut only.body).into();
                Body { bytes, compression, text_len: text.len(), has_binary_marks: has_marks(&text) }
            }
            _ => Body::compress(&text, compression),
        }
    }
}
