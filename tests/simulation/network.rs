//! What can happen to any request between the client and the service.

use std::time::{Duration, Instant};

use http::header::{HeaderMap, RETRY_AFTER};
use snowfeed::core::error::{Error, ErrorCode};
use snowfeed::core::fault::{Fault, Reaction};
use snowfeed::net::http::Answer;
use snowfeed::snowflake::address::Target;
use snowfeed::snowflake::errors::{Call, Endpoint, classify};

use crate::sim::Sim;

pub const MUST_OCCUR: &[&str] = &[
    "401 for a moment",
    "401 for good",
    "429 with Retry-After",
    "404 with no code",
    "5xx before storing",
    "5xx after storing",
    "a proxy's 200",
    "no connection",
    "lost reply",
    "arrived after the timeout",
];

pub enum Passage {
    Clear,
    /// The service never sees the request.
    TurnedAway(Fault),
    /// The service acts on the request, and the client hears this instead of the answer.
    Masked(Fault),
    /// The client times out, and the request arrives afterwards.
    Late(Fault),
}

pub struct Network {
    fault_rate: f64,
    max_latency_ms: u64,
    revoked_at: Option<Instant>,
    /// A valid token is refused for one short spell, which a client must sit out.
    refusals_end: Option<Instant>,
}

impl Network {
    pub fn new(sim: &mut Sim) -> Self {
        Self {
            fault_rate: sim.pick(&[0.0, 0.03, 0.1, 0.4]),
            max_latency_ms: sim.pick(&[2, 40, 300]),
            revoked_at: (sim.has_faults && sim.one_in(40)).then(|| sim.before_calm()),
            refusals_end: None,
        }
    }

    pub fn restore_credentials(&mut self) {
        self.revoked_at = None;
    }

    pub fn latency(&self, sim: &mut Sim) -> Duration {
        Duration::from_millis(sim.rng.u64(1..=self.max_latency_ms))
    }

    pub fn passage(&mut self, sim: &mut Sim, endpoint: Endpoint) -> Passage {
        use Passage::*;
        if self.revoked_at.is_some_and(|at| at <= sim.now) {
            sim.note("401 for good");
            return TurnedAway(coded(endpoint, 401, "390303"));
        }
        if self.refusals_end.is_some_and(|end| sim.now < end) {
            return TurnedAway(coded(endpoint, sim.pick(&[401, 403]), "390303"));
        }
        if !sim.is_stormy() || sim.rng.f64() >= self.fault_rate {
            return Clear;
        }
        let page = |status| answered(endpoint, status, HeaderMap::new(), "<html>".into());
        let (what, passage) = match sim.rng.u32(..11) {
            0 if self.refusals_end.is_none() => {
                self.refusals_end = Some(sim.after_ms(0..=3000));
                ("401 for a moment", TurnedAway(coded(endpoint, 401, "390303")))
            }
            1 => {
                let headers = HeaderMap::from_iter([(RETRY_AFTER, sim.rng.u32(0..=5).into())]);
                ("429 with Retry-After", TurnedAway(answered(endpoint, 429, headers, String::new())))
            }
            2 => ("404 with no code", TurnedAway(page(404))),
            3 => ("5xx before storing", TurnedAway(page(sim.pick(&[408, 499, 500, 503])))),
            4 => ("5xx after storing", Masked(page(sim.pick(&[408, 499, 500, 504])))),
            5 => ("a proxy's 200", TurnedAway(page(200))),
            6 => ("no connection", TurnedAway(unanswered(false))),
            7 => ("arrived after the timeout", Late(unanswered(true))),
            _ => ("lost reply", Masked(unanswered(true))),
        };
        sim.note(what);
        passage
    }
}

pub fn coded(endpoint: Endpoint, status: u16, code: &str) -> Fault {
    answered(endpoint, status, HeaderMap::new(), format!(r#"{{"code":"{code}"}}"#))
}

pub fn bare(endpoint: Endpoint, status: u16) -> Fault {
    plain_text(endpoint, status, "")
}

pub fn plain_text(endpoint: Endpoint, status: u16, text: &str) -> Fault {
    answered(endpoint, status, HeaderMap::new(), text.into())
}

fn answered(endpoint: Endpoint, status: u16, headers: HeaderMap, body: String) -> Fault {
    let target = Target { db_name: "D".into(), schema_name: "S".into(), pipe_name: "P".into(), table_name: None };
    classify(&Answer { status, headers, body: body.into_bytes() }, Call::Ingest(endpoint, &target), "")
}

pub fn timed_out(waited: Duration) -> Fault {
    Fault { waited: Some(waited), ..unanswered(true) }
}

fn unanswered(was_connected: bool) -> Fault {
    let error = Error::new(ErrorCode::HttpRetriesExhaustedError, "No answer came.");
    Fault { maybe_stored: was_connected, ..Fault::new(Reaction::Retry, error) }
}
