//! The only Rust that knows napi. Every export is synchronous and catches panics.
//!
//! What an append needs has a method of its own, which `src/js/native/addon.ts` declares. Everything else crosses as
//! JSON, through `query`, `call` and `take_events`, with generated types.

mod reader;
mod teardown;

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use napi::bindgen_prelude::{Either, Function, ObjectFinalize, Uint8ArraySlice};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Env, JsString, Result};
use napi_derive::napi;

use crate::connection::chunks::Appended;
use crate::connection::{Connection, calls};
use crate::pipeline::driver::Command;
use crate::pipeline::render::{Encoded, Slot, Text};
use crate::reader::json::check::Checker;

/// About what an idle connection holds. V8 sees only a small object, and would be in no hurry to collect a dropped one.
const NATIVE_BYTES: i64 = 256 << 10;

#[napi(custom_finalize)]
pub struct NativeConnection(Arc<Connection>);

#[napi]
impl NativeConnection {
    /// `on_events` does not keep the process alive. The facade does that, and only while work is pending.
    #[napi(constructor, catch_unwind)]
    pub fn new(env: Env, options: String, on_events: Function<(), ()>) -> Result<Self> {
        let options = calls::parse(&options).map_err(|error| napi::Error::from_reason(error.message))?;
        let wake = on_events.build_threadsafe_function::<()>().weak::<true>().build()?;
        let connection = Connection::new(options, move || {
            wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        teardown::release_with_environment(&env, &connection)?;
        env.adjust_external_memory(NATIVE_BYTES)?;
        Ok(Self(connection))
    }

    #[napi(catch_unwind)]
    pub fn query(&self, name: String, request: String) -> String {
        self.0.query(&name, &request)
    }

    #[napi(catch_unwind)]
    pub fn call(&self, id: u32, name: String, request: String) {
        self.0.call(id, name, request);
    }

    #[napi(catch_unwind)]
    pub fn take_events(&self) -> Vec<String> {
        self.0.outbox.take()
    }

    #[napi(catch_unwind)]
    pub fn reserve(&self, channel: u32, bytes: f64, promised: Option<f64>) -> f64 {
        self.0.reserve(channel, bytes as usize, promised.map(|bytes| bytes as usize)) as f64
    }

    #[napi(catch_unwind)]
    pub fn grant_claim(&self, channel: u32, wanted_bytes: f64, promised: f64) -> bool {
        self.0.grant_claim(channel, wanted_bytes as usize, promised as usize)
    }

    #[napi(catch_unwind)]
    pub fn ask_for_priority(&self, channel: u32, wanted_bytes: f64, promised: f64) {
        self.0.ask_for_priority(channel, wanted_bytes as usize, promised as usize);
    }

    #[napi(catch_unwind)]
    pub fn is_crowded_out(&self, channel: u32, wanted_bytes: f64) -> bool {
        self.0.is_crowded_out(channel, wanted_bytes as usize)
    }

    #[napi(catch_unwind)]
    pub fn promise(&self, bytes: f64) {
        self.0.promise(bytes as usize);
    }

    #[napi(catch_unwind)]
    pub fn refund(&self, channel: u32, bytes: f64) {
        self.0.refund(channel, bytes as usize);
    }

    /// It copies the chunk, so the facade may reuse its buffer at once.
    #[napi(catch_unwind)]
    pub fn push(&self, counts: &[f64], words: &[u8], text: JsString, is_wide: bool) -> Result<()> {
        let malformed = || napi::Error::from_reason("a hand-over was malformed");
        let (&[slot_count, ends_turn, channels], counts) = counts.split_first_chunk().ok_or_else(malformed)?;
        let listed = counts.as_chunks().0.iter().take(channels as usize).map(|counts| {
            let [channel, slot, rows, text_bytes, overhead_bytes, listener_bytes] = counts.map(|count| count as usize);
            Appended { channel: channel as u32, slot, rows: rows as u64, text_bytes, overhead_bytes, listener_bytes }
        });
        self.0.push(copy_chunk(words, text, is_wide)?, slot_count as usize, listed, ends_turn != 0.0);
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn flush(&self, channel: u32) {
        self.0.command(channel, Command::Flush);
    }

    #[napi(catch_unwind)]
    pub fn count_refusal(&self) {
        self.0.telemetry.metrics.refusals.inc();
    }

    #[napi(catch_unwind)]
    pub fn trace_requests(&self, is_traced: bool) {
        self.0.telemetry.is_traced.store(is_traced, Ordering::Relaxed);
    }

    #[napi(catch_unwind)]
    pub fn release(&self) {
        self.0.release();
    }
}

impl ObjectFinalize for NativeConnection {
    fn finalize(self, env: Env) -> Result<()> {
        // This fails only while the environment is being torn down, when the count no longer matters.
        let _ = env.adjust_external_memory(-NATIVE_BYTES);
        Ok(())
    }
}

impl Drop for NativeConnection {
    fn drop(&mut self) {
        self.release();
    }
}

#[napi(catch_unwind)]
pub fn metrics_text() -> String {
    crate::telemetry::metrics::text()
}

/// Whether any thread of this process has served `/metrics`. Only the addon is shared by them all.
static HAS_SERVED_METRICS: AtomicBool = AtomicBool::new(false);

#[napi(catch_unwind)]
pub fn note_serving_metrics() {
    HAS_SERVED_METRICS.store(true, Ordering::Relaxed);
}

#[napi(catch_unwind)]
pub fn has_served_metrics() -> bool {
    HAS_SERVED_METRICS.load(Ordering::Relaxed)
}

thread_local! {
    static CHECKER: RefCell<Checker> = RefCell::default();
}

/// Rewrites the JSON in place. Gives its new length, or what is wrong with it.
#[napi(catch_unwind)]
pub fn compact_json(mut json: Uint8ArraySlice) -> Either<u32, String> {
    // SAFETY: this is the facade's private buffer, and no JavaScript runs during the call.
    match CHECKER.with_borrow_mut(|checker| checker.compact(unsafe { json.as_mut() })) {
        Ok(length) => Either::A(length as u32),
        Err(problem) => Either::B(problem.to_string()),
    }
}

/// Like `compact_json` for many rows, each with a spare byte after it. Gives nothing if one is bad.
#[napi(catch_unwind)]
pub fn compact_json_lines(mut text: Uint8ArraySlice, lengths: &[u32]) -> Option<u32> {
    // SAFETY: as in `compact_json`.
    let text = unsafe { text.as_mut() };
    CHECKER.with_borrow_mut(|checker| checker.compact_lines(text, lengths)).map(|length| length as u32)
}

/// A chunk of one channel as NDJSON.
#[napi(catch_unwind)]
pub fn render(words: &[u8], text: JsString, is_wide: bool) -> Result<String> {
    Ok(String::from_utf8_lossy(&render_alone(copy_chunk(words, text, is_wide)?)?).into_owned())
}

/// The exact size of that NDJSON. For appends that come close to a limit.
#[napi(catch_unwind)]
pub fn measure(words: &[u8], text: JsString, is_wide: bool) -> Result<f64> {
    Ok(render_alone(copy_chunk(words, text, is_wide)?)?.len() as f64)
}

fn render_alone(chunk: Encoded) -> Result<Vec<u8>> {
    let mut slots = [Slot::default()];
    chunk.render(&mut slots).map_err(|error| napi::Error::from_reason(error.to_string()))?;
    Ok(slots[0].take().text)
}

fn copy_chunk(words: &[u8], text: JsString, is_wide: bool) -> Result<Encoded> {
    let text = if is_wide {
        Text::Utf16(text.into_utf16()?.as_slice().to_vec())
    } else {
        Text::Latin1(text.into_latin1()?.take())
    };
    Ok(Encoded { words: words.to_vec(), text })
}
