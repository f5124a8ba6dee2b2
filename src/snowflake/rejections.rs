//! Snowflake can reject a row after acknowledging it. A status is the only place where a client sees that.

use std::collections::HashMap;

use super::status::ChannelStatus;

/// Words that explain a rejection without saying anything about a row.
const PLAIN_WORDS: &str = "a allowed an and are array as at bad be bigint binary boolean by bytes can cannot cast \
    column columns constraint conversion convert converted could data date decimal does double duplicate error \
    evolution exceeded exceeds exist expected expression failed field fixed float for format found from geography got \
    has in ingested input insert int integer into invalid is json key large length limit long malformed max maximum \
    mismatch missing no non-nullable not null nullable number numeric object of on or out overflow parse parsing \
    precision range real recognized reject rejected representable required result row rows scale schema size string \
    table text the time timestamp timestamp_ltz timestamp_ntz timestamp_tz to too truncated type unknown unsupported \
    valid value values varchar variant violation was while with would wrong";

#[derive(Default)]
pub struct RejectionWatch(HashMap<String, u64>);

impl RejectionWatch {
    /// The count outlives reopens, and what earlier writers caused is not this client's news.
    pub fn start_from(&mut self, channel: &str, status: &ChannelStatus) {
        self.0.entry(channel.to_uppercase()).or_insert(status.rows_error_count.unwrap_or(0.0) as u64);
        self.observe(channel, status);
    }

    pub fn observe(&mut self, channel: &str, status: &ChannelStatus) {
        let Some(count) = status.rows_error_count.map(|count| count as u64) else { return };
        let before = self.0.insert(channel.to_uppercase(), count).unwrap_or(0);
        if count > before {
            tracing::warn!(
                channel,
                rowsErrorCount = count,
                serverMessage = status.last_error_message,
                "Snowflake rejected {} rows after accepting them. Read the table's error table. Its last error: {}",
                count - before,
                mask_values(status.last_error_message.as_deref().unwrap_or_default()),
            );
        }
    }
}

/// The service's message may quote a value, with or without quotation marks, so only plain words and a column's
/// name survive.
fn mask_values(message: &str) -> String {
    let first = message.find(['"', '\'', '{', '[']).unwrap_or(message.len());
    let last = message.rfind(['"', '\'', '}', ']']).filter(|last| *last > first).map_or(message.len(), |last| last + 1);
    let quoted = (first < last).then_some("…");
    let words = message[..first].split_whitespace().chain(quoted).chain(message[last..].split_whitespace());

    let mut follows_column = false;
    let mut masked: Vec<&str> = Vec::new();
    for word in words {
        let bare = word.trim_matches(['.', ',', ':', ';', '(', ')']).to_lowercase();
        let is_plain = follows_column || PLAIN_WORDS.split(' ').any(|plain| plain == bare);
        follows_column = word.eq_ignore_ascii_case("column");
        masked.push(if is_plain { word } else { "…" });
    }
    masked.dedup_by(|a, b| *a == "…" && a == b);
    masked.join(" ")
}
