//! The only Rust that knows napi. Every export is synchronous and catches panics.
//! `src/js/native/addon.ts` declares the same calls.

mod teardown;

use std::sync::Arc;

use napi::bindgen_prelude::{Either, Function, Uint8ArraySlice};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Env, JsString, Result};
use napi_derive::napi;

use crate::client::Client;
use crate::error::Error;
use crate::outbox::{Event, Notice};
use crate::pipeline::driver::{Chunk, Command};
use crate::pipeline::json_intake;
use crate::pipeline::render::{Encoded, Text};

#[napi(object, object_to_js = false)]
pub struct ChunkSize {
    pub rows: u32,
    pub text_bytes: f64,
    pub overhead_bytes: f64,
}

#[napi]
pub struct NativeClient(Arc<Client>);

#[napi]
impl NativeClient {
    /// `on_events` does not keep the process alive. The facade does that, and only while work is pending.
    #[napi(constructor, catch_unwind)]
    pub fn new(env: Env, name: String, on_events: Function<(), ()>) -> Result<Self> {
        let bell = on_events.build_threadsafe_function::<()>().weak::<true>().build()?;
        let client = Client::new(name, move || {
            bell.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        teardown::stop_with_environment(&env, &client.tasks)?;
        Ok(Self(client))
    }

    #[napi(catch_unwind)]
    pub fn call(&self, call: u32, request: String) {
        self.0.call(call, request);
    }

    /// Copies the chunk, so the facade may reuse its buffer at once.
    #[napi(catch_unwind)]
    pub fn push(&self, channel: u32, size: ChunkSize, words: &[u8], text: JsString, is_wide: bool) -> Result<()> {
        let (encoded, ChunkSize { rows, text_bytes, overhead_bytes }) = (copy_chunk(words, text, is_wide)?, size);
        self.0.tasks.outbox.metrics.appended.rows.inc_by(rows.into());
        // Until it is rendered, wide text takes two bytes a character, and the estimate counts one.
        let widening = if let Text::Utf16(text) = &encoded.text { text.len() } else { 0 };
        let charge = self.0.tasks.budget_of(channel).charge((text_bytes + overhead_bytes) as usize + widening);
        let chunk = Chunk { encoded, charge, overhead_bytes: overhead_bytes as usize };
        self.0.tasks.command(channel, Command::Chunk(chunk));
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn end_turn(&self, channel: u32) {
        self.0.tasks.command(channel, Command::EndOfTurn);
    }

    #[napi(catch_unwind)]
    pub fn flush(&self, channel: u32) {
        self.0.tasks.command(channel, Command::Flush);
    }

    #[napi(catch_unwind)]
    pub fn stop(&self, channel: u32, error: String) {
        self.0.tasks.command(channel, Command::Stop(serde_json::from_str(&error).unwrap_or_else(Error::bug)));
    }

    #[napi(catch_unwind)]
    pub fn buffered_bytes(&self) -> f64 {
        self.0.tasks.budget.used_bytes() as f64
    }

    /// What is on disk, and what is on its way there.
    #[napi(catch_unwind)]
    pub fn spooled_bytes(&self, channel: u32) -> f64 {
        self.0.tasks.budget_of(channel).used_bytes() as f64 + self.0.tasks.outbox.metrics.spooled_bytes.get()
    }

    #[napi(catch_unwind)]
    pub fn count_refusal(&self) {
        self.0.tasks.outbox.metrics.refusals.inc();
    }

    #[napi(catch_unwind)]
    pub fn stats(&self) -> String {
        self.0.tasks.outbox.metrics.stats().to_string()
    }

    /// One JSON text per event.
    #[napi(catch_unwind)]
    pub fn take_events(&self, with_failed_rows: bool) -> Vec<String> {
        let serialize = |mut event: Event| {
            if let (true, Event::Channel { notice: Notice::Report { report }, .. }) = (with_failed_rows, &mut event) {
                report.attach_failed_rows();
            }
            serde_json::to_string(&event).expect("events have only string keys")
        };
        self.0.tasks.outbox.take().into_iter().map(serialize).collect()
    }

    #[napi(catch_unwind)]
    pub fn release(&self) {
        self.0.release();
    }
}

impl Drop for NativeClient {
    fn drop(&mut self) {
        self.release();
    }
}

#[napi(catch_unwind)]
pub fn metrics_text() -> String {
    crate::telemetry::metrics::text()
}

/// Rewrites the JSON in place. Gives its new length, or what is wrong with it.
#[napi(catch_unwind)]
pub fn compact_json(mut json: Uint8ArraySlice) -> Either<u32, String> {
    // SAFETY: this is the facade's private buffer, and no JavaScript runs during the call.
    match json_intake::compact(unsafe { json.as_mut() }) {
        Ok(length) => Either::A(length as u32),
        Err(problem) => Either::B(problem.to_string()),
    }
}

/// The chunk as NDJSON.
#[napi(catch_unwind)]
pub fn render(words: &[u8], text: JsString, is_wide: bool) -> Result<String> {
    let mut rows = Vec::new();
    copy_chunk(words, text, is_wide)?.render(&mut rows).map_err(|error| napi::Error::from_reason(error.to_string()))?;
    Ok(String::from_utf8_lossy(&rows).into_owned())
}

/// The exact size of the chunk's last `rows` rows as text. For appends that come close to a limit.
#[napi(catch_unwind)]
pub fn measure_tail(words: &[u8], text: JsString, is_wide: bool, rows: u32) -> Result<f64> {
    let text = render(words, text, is_wide)?.into_bytes();
    let start = memchr::memrchr_iter(b'\n', &text).nth(rows as usize).map_or(0, |newline| newline + 1);
    Ok((text.len() - start) as f64)
}

fn copy_chunk(words: &[u8], text: JsString, is_wide: bool) -> Result<Encoded> {
    let text = if is_wide {
        Text::Utf16(text.into_utf16()?.as_slice().to_vec())
    } else {
        Text::Latin1(text.into_latin1()?.take())
    };
    Ok(Encoded { words: words.to_vec(), text })
}
