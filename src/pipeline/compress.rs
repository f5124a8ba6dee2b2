//! Request bodies.

use std::cell::RefCell;
use std::io::{self, Read, Write};

use bytes::Bytes;
use serde::Deserialize;

/// On event rows, zstd's level 1 is both faster and smaller than its level 3.
const ZSTD_LEVEL: i32 = 1;
const GZIP_LEVEL: u32 = 2;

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
        let mut bytes = &self.bytes[..];
        match self.compression {
            Compression::Zstd => zstd::stream::copy_decode(bytes, &mut text),
            Compression::Gzip => flate2::bufread::GzDecoder::new(bytes).read_to_end(&mut text).map(drop),
            Compression::None => bytes.read_to_end(&mut text).map(drop),
        }
        .expect("a body that was compressed here decompresses");
        text
    }
}

fn zstd(text: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> =
            RefCell::new(zstd::bulk::Compressor::new(ZSTD_LEVEL).expect("the level is valid"));
    }
    COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(text))
}

fn gzip(text: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(GZIP_LEVEL));
    encoder.write_all(text)?;
    encoder.finish()
}
