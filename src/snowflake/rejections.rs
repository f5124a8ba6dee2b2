//! Snowflake can reject a row after acknowledging it. A channel's status is the only place where a client sees that.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use super::status::ChannelStatus;
use crate::core::error::{Error, ErrorCode};
use crate::net::gate::Gate;
use crate::spool::disk::unix_millis;
use crate::telemetry::health::Topic;

/// A status usually covers a row within this time.
const USUAL_LAG: Duration = Duration::from_secs(10);
/// Rows that a status this late does not cover are left for the next one that later traffic causes.
const LONGEST_LAG: Duration = Duration::from_secs(60);
/// The same holds if no status can be read for this long, which is more than a failover takes.
const LONGEST_OUTAGE: Duration = Duration::from_secs(600);

/// What one pipe's statuses have shown so far. Both maps are by upper-case channel name.
pub struct Rejections {
    counts: HashMap<String, Counts>,
    unchecked: HashMap<String, Unchecked>,
    started_ms: u64,
}

#[derive(Clone, Copy)]
struct Counts {
    rejected: u64,
    parsed: Option<u64>,
    created_ms: Option<u64>,
    last_error_ms: Option<u64>,
}

/// Acknowledged rows that no status is known to cover.
struct Unchecked {
    /// As the service spells it.
    channel: String,
    /// The count of parsed rows that covers them, if nobody else writes to the channel.
    parsed_when_done: Option<u64>,
    last_at: Instant,
}

enum Rise {
    Exactly(u64),
    /// The first status has errors from since the start, and nothing tells them from older ones.
    AtLeastOne,
}

impl Default for Rejections {
    fn default() -> Self {
        Self { counts: HashMap::new(), unchecked: HashMap::new(), started_ms: unix_millis(SystemTime::now()) }
    }
}

impl Counts {
    const NONE: Self = Self { rejected: 0, parsed: Some(0), created_ms: None, last_error_ms: None };

    fn of(status: &ChannelStatus) -> Self {
        Self {
            rejected: status.rows_error_count.unwrap_or(0.0) as u64,
            parsed: status.rows_parsed_count.map(|rows| rows as u64),
            created_ms: status.created_ms(),
            last_error_ms: status.last_error_ms(),
        }
    }

    /// It gives nothing for a status that is older than `known`.
    fn rise_since(self, known: Self) -> Option<Rise> {
        let created = self.created_ms.zip(known.created_ms).map_or(Ordering::Equal, |(now, before)| now.cmp(&before));
        let restarted_count = (self.last_error_ms > known.last_error_ms).then_some(self.rejected);
        match created {
            Ordering::Less => None,
            Ordering::Equal => self.rejected.checked_sub(known.rejected).or(restarted_count).map(Rise::Exactly),
            Ordering::Greater => Some(Rise::Exactly(self.rejected)),
        }
    }

    fn rise_since_start(self, started_ms: u64) -> Rise {
        if self.rejected == 0 || self.created_ms >= Some(started_ms) {
            Rise::Exactly(self.rejected)
        } else if self.last_error_ms >= Some(started_ms) {
            Rise::AtLeastOne
        } else {
            Rise::Exactly(0)
        }
    }
}

impl Unchecked {
    fn is_covered(&self, parsed: Option<u64>, asked_at: Instant) -> bool {
        let waited = asked_at.saturating_duration_since(self.last_at);
        match parsed.zip(self.parsed_when_done) {
            Some((parsed, wanted)) if parsed <= wanted => parsed == wanted,
            // Other producers' rows hide how far Snowflake has got with these.
            _ => waited >= USUAL_LAG,
        }
    }
}

impl Rejections {
    /// The count outlives reopens, and what earlier writers caused is not this client's news.
    pub fn start_from(&mut self, channel: &str, status: &ChannelStatus, gate: &Gate) {
        let opened = Counts::of(status);
        let known = self.counts.entry(channel.to_uppercase()).or_insert(opened);
        // A reopen might change the time of creation, and must not make old errors look new.
        if opened.rejected >= known.rejected {
            known.created_ms = opened.created_ms;
        }
        self.observe(channel, status, Instant::now(), gate);
    }

    pub fn knows(&self, channel: &str) -> bool {
        self.counts.contains_key(&channel.to_uppercase())
    }

    pub fn note_acknowledged(&mut self, channel: &str, rows: u64, now: Instant) {
        let key = channel.to_uppercase();
        let parsed = self.counts.get(&key).and_then(|counts| counts.parsed);
        let first = || Unchecked { channel: channel.to_owned(), parsed_when_done: parsed, last_at: now };
        let unchecked = self.unchecked.entry(key).or_insert_with(first);
        unchecked.parsed_when_done = unchecked.parsed_when_done.map(|parsed| parsed.saturating_add(rows));
        unchecked.last_at = now;
    }

    pub fn unchecked_channels(&self) -> Vec<String> {
        self.unchecked.values().map(|unchecked| unchecked.channel.clone()).collect()
    }

    /// It ends the polls for a channel that is never in the answer, and for a status that always fails.
    pub fn give_up_on_old_rows(&mut self, asked_at: Instant, was_answered: bool) {
        let longest = if was_answered { LONGEST_LAG } else { LONGEST_OUTAGE };
        self.unchecked.retain(|_, unchecked| asked_at.saturating_duration_since(unchecked.last_at) < longest);
    }

    /// A dropped channel has no status, and its counts start again.
    pub fn forget(&mut self, channel: &str) {
        self.counts.remove(&channel.to_uppercase());
        self.unchecked.remove(&channel.to_uppercase());
    }

    /// A channel that does not exist yet has rejected nothing, so all that it counts later is new.
    pub fn observe_absence(&mut self, channel: &str) {
        self.counts.entry(channel.to_uppercase()).or_insert(Counts::NONE);
    }

    pub fn observe(&mut self, channel: &str, status: &ChannelStatus, asked_at: Instant, gate: &Gate) {
        let (key, counts) = (channel.to_uppercase(), Counts::of(status));
        if self.unchecked.get(&key).is_some_and(|unchecked| unchecked.is_covered(counts.parsed, asked_at)) {
            self.unchecked.remove(&key);
        }
        let rise = match self.counts.get(&key) {
            Some(known) => counts.rise_since(*known),
            None => Some(counts.rise_since_start(self.started_ms)),
        };
        let Some(rise) = rise else { return };
        self.counts.insert(key, counts);
        report(channel, rise, status, gate);
    }
}

fn report(channel: &str, rise: Rise, status: &ChannelStatus, gate: &Gate) {
    let (table, total) = (&*gate.table, Counts::of(status).rejected);
    let (rows, amount) = match rise {
        Rise::Exactly(0) => return,
        Rise::Exactly(1) => (1, "1 row".to_owned()),
        Rise::Exactly(rows) => (rows, format!("{rows} rows")),
        Rise::AtLeastOne => (1, format!("at least 1 and at most {total} rows")),
    };
    let message = format!("Snowflake acknowledged and then rejected {amount} for {table}. `snowfeed errors` says why.");
    gate.telemetry().metrics.of_table(table).rejected_rows.inc_by(rows);
    // A readiness probe may publish `health()`, so it gets none of the service's text.
    let error = Error::new(ErrorCode::SfApiUserError, message.clone());
    gate.telemetry().health.set(Topic::Rejections, Some(table), Some(&error));
    let last = status.last_error_message.as_deref();
    let reason = last.map_or_else(String::new, |last| format!(" The last reason: {}", mask_values(last)));
    tracing::error!(table, channel, rowsErrorCount = total, serverMessage = last, "{message}{reason}");
}

/// Snowflake documents this message as redacted. Its other errors show the value that they could not cast, so quoted
/// text, JSON and any word with a digit are left out all the same.
fn mask_values(message: &str) -> String {
    let unquoted = match message.find(['"', '\'', '{', '[']) {
        Some(first) => {
            let last = message.rfind(['"', '\'', '}', ']']).filter(|last| *last > first);
            format!("{}…{}", &message[..first], last.map_or("", |last| &message[last + 1..]))
        }
        None => message.to_owned(),
    };
    let mask = |word| if str::contains(word, char::is_numeric) { "…" } else { word };
    unquoted.split_whitespace().map(mask).collect::<Vec<_>>().join(" ")
}
