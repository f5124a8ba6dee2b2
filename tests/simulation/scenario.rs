//! A seed's settings and workload, and the failures that they justify on either kind of channel.

use std::time::Duration;

use snowfeed::core::error::{Error, ErrorCode};
use snowfeed::core::retry::RetryPolicy;
use snowfeed::pipeline::batch::Packing;
use snowfeed::pipeline::batcher::Fill;
use snowfeed::pipeline::compress::Compression;
use snowfeed::pipeline::machine::Settings;

use crate::sim::Sim;
use crate::workload::{MAX_CALL_BYTES, OVERSIZED_ROW_BYTES, OffsetStyle, Workload};

pub const MUST_OCCUR: &[&str] = &[
    "flush",
    "no fault",
    "slow link",
    "timeout behind a buffer",
    "ended: complete",
    "ended: stopped",
    "ended: out of retries",
    "ended: revoked",
    "ended: too large",
];

pub const MAX_FILL_BYTES: usize = 60;
/// Rows of 32 kB make requests that are large enough to matter to a link.
const SLOW_LINK_SCALE: usize = 6400;
/// Outlasts every fault that the model injects.
pub const PATIENT: Duration = Duration::from_secs(15 * 60);

pub struct Scenario {
    pub settings: Settings,
    pub workload: Workload,
    pub has_slow_link: bool,
    /// Bodies claim this many times their size, which reaches the byte rate limit with tiny rows.
    pub inflation: usize,
}

impl Scenario {
    pub fn new(sim: &mut Sim, style: OffsetStyle) -> Self {
        sim.has_faults = !sim.one_in(6);
        let has_slow_link = sim.one_in(8);
        let scale = if has_slow_link { SLOW_LINK_SCALE } else { 1 };
        let max_body_bytes = scale * sim.rng.usize(MAX_CALL_BYTES..OVERSIZED_ROW_BYTES);
        let settings = Settings {
            packing: Packing { compression: Compression::None, max_body_bytes },
            fill: Fill::bytes(scale * sim.rng.usize(10..=MAX_FILL_BYTES)),
            sends_when_idle: true,
            splits_when_slow: style == OffsetStyle::Elastic && !sim.one_in(4),
            linger: Duration::from_millis(sim.pick(&[0, 5, 50, 500])),
            max_in_flight: sim.rng.usize(1..=8),
            retry: RetryPolicy {
                attempt: Duration::from_secs(sim.pick(&[1, 5, 60])),
                total: if sim.one_in(15) { Duration::from_secs(3) } else { PATIENT },
                keeps_trying: false,
            },
        };
        Self { settings, workload: Workload::new(sim, style, scale), has_slow_link, inflation: 1 }
    }

    /// Names the ending, if something in this run justifies the error.
    pub fn justify(&self, sim: &Sim, error: &Error) -> Option<&'static str> {
        match error.code {
            ErrorCode::ClosedChannelError if sim.saw("stop") => Some("ended: stopped"),
            ErrorCode::HttpRetriesExhaustedError if self.settings.retry.total < PATIENT => {
                Some("ended: out of retries")
            }
            ErrorCode::SfApiAuthError if sim.saw("401 for good") => Some("ended: revoked"),
            // The last fault keeps its code if it is a refused token.
            ErrorCode::SfApiAuthError if self.settings.retry.total < PATIENT && sim.saw("401 for a moment") => {
                Some("ended: out of retries")
            }
            ErrorCode::InvalidRequest if self.workload.oversized_row.is_some() && error.server_code.is_none() => {
                Some("ended: too large")
            }
            _ => None,
        }
    }
}
