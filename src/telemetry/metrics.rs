//! A client's metrics. `docs/operations.md` lists them. Their names are public, and must not change.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{Gauge, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, TextEncoder};
use serde_json::{Value, json};

use crate::pipeline::budget::Budget;
use crate::pipeline::machine::{Report, Verdict};

const RETRY_CAUSES: [&str; 7] = ["network", "server", "throttled", "auth", "failover", "reopen", "blocked"];
const LATENCY_BUCKETS: [f64; 13] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0, 900.0];

/// Those of every open client in the process, on whichever thread.
static CLIENTS: Mutex<Vec<Weak<Metrics>>> = Mutex::new(Vec::new());

pub struct Metrics {
    pub appended: Volume,
    acknowledged: Volume,
    failed: Volume,
    pub retries: IntCounterVec,
    possibly_duplicated: IntCounter,
    pub refusals: IntCounter,
    buffered_bytes: Gauge,
    pub spooled_bytes: Gauge,
    oldest_age: Gauge,
    ack_latency: Histogram,
    budget: Budget,
}

pub struct Volume {
    pub rows: IntCounter,
    pub bytes: IntCounter,
}

impl Metrics {
    pub fn register(client_name: String, budget: Budget) -> Arc<Self> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        // Two clients may share a name, and two series may not share their labels.
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed) + 1;
        let labels = HashMap::from([("client".into(), client_name), ("client_id".into(), id.to_string())]);
        let metrics = Arc::new(Self::new(&labels, budget).expect("the names are valid"));
        CLIENTS.lock().push(Arc::downgrade(&metrics));
        metrics
    }

    pub fn unregister(self: &Arc<Self>) {
        CLIENTS.lock().retain(|client| client.as_ptr() != Arc::as_ptr(self));
    }

    fn new(labels: &HashMap<String, String>, budget: Budget) -> prometheus::Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("snowfeed").const_labels(labels.clone());
        let counter = |name: &str, help: &str| IntCounter::with_opts(opts(&format!("{name}_total"), help));
        let gauge = |name, help| Gauge::with_opts(opts(name, help));
        let volume = |what: &str| -> prometheus::Result<_> {
            let rows = counter(&format!("rows_{what}"), &format!("Rows {what}."))?;
            Ok(Volume { rows, bytes: counter(&format!("bytes_{what}"), &format!("Uncompressed bytes {what}."))? })
        };
        let retries = IntCounterVec::new(opts("retries_total", "Requests tried again."), &["cause"])?;
        RETRY_CAUSES.iter().for_each(|cause| drop(retries.with_label_values(&[cause])));
        let latency = opts("ack_latency_seconds", "From the append of a request's oldest row until it is durable.");
        Ok(Self {
            appended: volume("appended")?,
            acknowledged: volume("acknowledged")?,
            failed: volume("failed")?,
            retries,
            possibly_duplicated: counter("rows_possibly_duplicated", "Acknowledged rows that may have landed twice.")?,
            refusals: counter("refusals", "Appends refused during the call.")?,
            buffered_bytes: gauge("buffered_bytes", "Bytes charged against maxBufferedBytes.")?,
            spooled_bytes: gauge("spooled_bytes", "Bytes that pending rows take in the spool.")?,
            oldest_age: gauge("oldest_pending_row_age_seconds", "Age of the oldest row with no outcome yet.")?,
            ack_latency: Histogram::with_opts(HistogramOpts::from(latency).buckets(LATENCY_BUCKETS.into()))?,
            budget,
        })
    }

    pub fn record(&self, report: &Report) {
        let rows = report.range.end - report.range.start;
        let volume = match report.verdict {
            Verdict::Failed { .. } => &self.failed,
            Verdict::Durable => {
                self.ack_latency.observe(age(report.appended_at));
                self.possibly_duplicated.inc_by(if report.may_be_duplicated { rows } else { 0 });
                &self.acknowledged
            }
        };
        volume.rows.inc_by(rows);
        volume.bytes.inc_by(report.text_bytes as u64);
    }

    fn read_budget(&self) {
        self.buffered_bytes.set(self.budget.used_bytes() as f64);
        self.oldest_age.set(self.budget.oldest().map_or(0.0, age));
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.read_budget();
        let volumes = [&self.appended, &self.acknowledged, &self.failed].into_iter();
        let others: [&dyn Collector; 7] = [
            &self.retries,
            &self.possibly_duplicated,
            &self.refusals,
            &self.buffered_bytes,
            &self.spooled_bytes,
            &self.oldest_age,
            &self.ack_latency,
        ];
        let counters = volumes.flat_map(|volume| [&volume.rows as &dyn Collector, &volume.bytes]);
        counters.chain(others).flat_map(Collector::collect).collect()
    }

    pub fn stats(&self) -> Value {
        self.read_budget();
        json!({
            "rowsAppended": self.appended.rows.get(),
            "bytesAppended": self.appended.bytes.get(),
            "rowsAcknowledged": self.acknowledged.rows.get(),
            "bytesAcknowledged": self.acknowledged.bytes.get(),
            "rowsFailed": self.failed.rows.get(),
            "bytesFailed": self.failed.bytes.get(),
            "retries": RETRY_CAUSES.iter().map(|cause| self.retries.with_label_values(&[cause]).get()).sum::<u64>(),
            "rowsPossiblyDuplicated": self.possibly_duplicated.get(),
            "refusals": self.refusals.get(),
            "bufferedBytes": self.buffered_bytes.get(),
            "spooledBytes": self.spooled_bytes.get(),
            "oldestPendingRowAgeSeconds": self.oldest_age.get(),
            "ackLatencySecondsSum": self.ack_latency.get_sample_sum(),
            "ackLatencySecondsCount": self.ack_latency.get_sample_count(),
        })
    }
}

fn age(since: SystemTime) -> f64 {
    since.elapsed().unwrap_or_default().as_secs_f64()
}

/// In Prometheus's text format.
pub fn text() -> String {
    let clients: Vec<_> = CLIENTS.lock().iter().filter_map(Weak::upgrade).collect();
    let mut by_name = BTreeMap::<String, MetricFamily>::new();
    for mut family in clients.iter().flat_map(|client| client.collect()) {
        let series = family.take_metric();
        by_name.entry(family.name().to_owned()).or_insert(family).mut_metric().extend(series);
    }
    TextEncoder::new().encode_to_string(&by_name.into_values().collect::<Vec<_>>()).expect("no family is empty")
}
