//! The exports through which the command reads files. `src/js/native/addon.ts` declares them.

use napi::bindgen_prelude::{BufferSlice, Either, Float64Array};
use napi::{Env, Result};
use napi_derive::napi;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::connection::calls;
use crate::reader::decompress::Decompressor;
use crate::reader::{Reader, csv};

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    calls::parse(json).map_err(|error| napi::Error::from_reason(error.message))
}

fn to_json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("it has only string keys")
}

#[napi(object, object_from_js = false)]
pub struct NativeBlock<'env> {
    pub text: BufferSlice<'env>,
    pub lines: Float64Array,
    pub problems: String,
    pub refused: Option<BufferSlice<'env>>,
}

#[napi]
pub struct NativeReader(Reader);

#[napi]
impl NativeReader {
    #[napi(constructor, catch_unwind)]
    pub fn new(format: String, kept_bytes: u32) -> Result<Self> {
        Ok(Self(Reader::new(parse(&format)?, kept_bytes as usize)))
    }

    #[napi(catch_unwind)]
    pub fn push(&mut self, piece: Option<&[u8]>) {
        self.0.push(piece);
    }

    /// The text is copied, because V8 frees its own buffers sooner than those that an addon lends it.
    #[napi(catch_unwind)]
    pub fn next_block<'env>(&mut self, env: &'env Env) -> Result<Option<NativeBlock<'env>>> {
        let Some(block) = self.0.next_block() else { return Ok(None) };
        let refused = (!block.refused.is_empty()).then(|| BufferSlice::copy_from(env, &block.refused));
        Ok(Some(NativeBlock {
            text: BufferSlice::copy_from(env, &block.text)?,
            lines: Float64Array::new(block.lines.iter().map(|line| *line as f64).collect()),
            problems: to_json(&block.problems),
            refused: refused.transpose()?,
        }))
    }

    #[napi(catch_unwind)]
    pub fn survey(&self) -> String {
        to_json(self.0.survey())
    }

    #[napi(catch_unwind)]
    pub fn last_line(&self) -> Option<f64> {
        self.0.last_line().map(|line| line as f64)
    }
}

#[napi(catch_unwind)]
pub fn head_records(text: String, is_whole: bool, dialect: String, first_line: u32, count: u32) -> Result<String> {
    Ok(to_json(csv::head_records(&text, is_whole, parse(&dialect)?, first_line.into(), count as usize)))
}

#[napi]
pub struct NativeDecompressor(Decompressor);

#[napi]
impl NativeDecompressor {
    #[napi(constructor, catch_unwind)]
    pub fn new(is_gzip: bool) -> Self {
        Self(if is_gzip { Decompressor::gzip() } else { Decompressor::zstd() })
    }

    #[napi(catch_unwind)]
    pub fn push(&mut self, piece: Option<&[u8]>) {
        self.0.push(piece);
    }

    /// Gives bytes, or the name of the damage.
    #[napi(catch_unwind)]
    pub fn next_piece<'env>(&mut self, env: &'env Env) -> Result<Either<BufferSlice<'env>, String>> {
        match self.0.next_piece() {
            Ok(piece) => BufferSlice::copy_from(env, piece).map(Either::A),
            Err(damage) => Ok(Either::B(format!("{damage:?}"))),
        }
    }
}
