//! Request bodies.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};

use bytes::{Buf, Bytes};
use serde::Deserialize;

use super::batcher::FILL_BYTES;

/// On event rows, zstd's level 1 is both faster and smaller than its level 3.
const ZSTD_LEVEL: i32 = 1;
const GZIP_LEVEL: u32 = 2;
const PIECE_BYTES: u64 = 64 << 10;
const INTACT: &str = "a body that was compressed here decompresses";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    Zstd,
    Gzip,
    None,
}

impl Compression {
    pub fn content_encoding(self) -> Option<&'static str> {
        match self {
            Self::Zstd => Some("zstd"),
            Self::Gzip => Some("gzip"),
            Self::None => None,
        }
    }
}

/// Cheap to clone: every attempt sends the same bytes.
#[derive(Clone, Debug)]
pub struct Body {
    pub bytes: Bytes,
    pub compression: Compression,
    pub text_len: usize,
    /// See `binary`.
    pub has_binary_marks: bool,
}

impl Body {
    pub fn compress(text: &[u8], compression: Compression) -> Self {
        let bytes = match compression {
            Compression::Zstd => zstd(text),
            Compression::Gzip => gzip(text),
            Compression::None => Ok(text.to_vec()),
        };
        let bytes = bytes.expect("compressing into memory cannot fail").into_boxed_slice();
        Self {
            bytes: bytes.into(),
            compression,
            text_len: text.len(),
            has_binary_marks: super::binary::has_marks(text),
        }
    }

    pub fn text(&self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.text_len);
        self.reader().read_to_end(&mut text).expect(INTACT);
        text
    }

    pub fn into_lines(self) -> Lines {
        Lines { body: self, reader: None }
    }

    fn reader(&self) -> Box<dyn BufRead + Send> {
        let bytes = self.bytes.clone().reader();
        match self.compression {
            Compression::Zstd => Box::new(BufReader::new(zstd::Decoder::with_buffer(bytes).expect(INTACT))),
            Compression::Gzip => Box::new(BufReader::new(flate2::bufread::GzDecoder::new(bytes))),
            Compression::None => Box::new(bytes),
        }
    }
}

/// A body's text in small pieces of whole lines, for a reader on the event loop.
pub struct Lines {
    body: Body,
    /// A decoder takes much memory, so there is none until the first piece.
    reader: Option<Box<dyn BufRead + Send>>,
}

impl Iterator for Lines {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let (reader, mut piece) = (self.reader.get_or_insert_with(|| self.body.reader()), Vec::new());
        reader.take(PIECE_BYTES).read_to_end(&mut piece).expect(INTACT);
        reader.read_until(b'\n', &mut piece).expect(INTACT);
        Some(piece).filter(|piece| !piece.is_empty())
    }
}

fn zstd(text: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> =
            RefCell::new(zstd::bulk::Compressor::new(ZSTD_LEVEL).expect("the level is valid"));
        /// zstd needs room for the worst case, and mapping that much for each body costs more than a copy.
        static OUTPUT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    }
    COMPRESSOR.with_borrow_mut(|compressor| {
        if text.len() > FILL_BYTES {
            return compressor.compress(text);
        }
        OUTPUT.with_borrow_mut(|output| {
            output.clear();
            output.reserve_exact(zstd::zstd_safe::compress_bound(text.len()));
            compressor.compress_to_buffer(text, output).map(|_| output.clone())
        })
    })
}

fn gzip(text: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(GZIP_LEVEL));
    encoder.write_all(text)?;
    encoder.finish()
}
