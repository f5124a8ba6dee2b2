//! A connection's metrics. `docs/operations.md` lists them. Their names are public, and must not change.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{Gauge, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, TextEncoder};
use serde::Serialize;

use crate::core::budget::Budget;
use crate::core::fault::CAUSES;

const LATENCY_BUCKETS: [f64; 13] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0, 900.0];

/// Those of every open connection in the process, on whichever thread. `prometheus::Registry` cannot hold them,
/// because it refuses a name that has the `table` label in one series and not in another.
static OPEN: Mutex<Vec<Weak<Metrics>>> = Mutex::new(Vec::new());

pub struct Metrics {
    /// These three are the appended, the acknowledged and the failed.
    rows: [IntCounterVec; 3],
    bytes: [IntCounter; 3],
    rejected_rows: IntCounterVec,
    has_table_label: bool,
    pub retries: IntCounterVec,
    pub possibly_duplicated: IntCounter,
    pub refusals: IntCounter,
    buffered_bytes: Gauge,
    spooled_bytes: Gauge,
    oldest_age: Gauge,
    ack_latency: Histogram,
    memory: Arc<Budget>,
    disk: Arc<Budget>,
}

#[derive(Clone)]
pub struct Volume {
    pub rows: IntCounter,
    pub bytes: IntCounter,
}

#[derive(Clone)]
pub struct TableMetrics {
    pub appended: Volume,
    pub acknowledged: Volume,
    pub failed: Volume,
    pub rejected_rows: IntCounter,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    rows_appended: f64,
    bytes_appended: u64,
    rows_acknowledged: f64,
    bytes_acknowledged: u64,
    rows_failed: f64,
    bytes_failed: u64,
    rows_rejected: f64,
    retries: f64,
    rows_possibly_duplicated: u64,
    refusals: u64,
    buffered_bytes: f64,
    spooled_bytes: f64,
    oldest_pending_row_age_seconds: f64,
    ack_latency_seconds_sum: f64,
    ack_latency_seconds_count: u64,
}

impl Metrics {
    pub fn register(client_name: String, has_table_label: bool, memory: Arc<Budget>, disk: Arc<Budget>) -> Arc<Self> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        const VALID: &str = "the names are valid";
        // Two connections may share a name, and two series may not share their labels.
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed) + 1;
        let labels = HashMap::from([("client".into(), client_name), ("client_id".into(), id.to_string())]);
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("snowfeed").const_labels(labels.clone());
        let counter = |name: &str, help: &str| IntCounter::with_opts(opts(name, help)).expect(VALID);
        let gauge = |name, help| Gauge::with_opts(opts(name, help)).expect(VALID);
        let (stages, table_label) = (["appended", "acknowledged", "failed"], &["table"][..has_table_label.into()]);
        let rows =
            |stage| IntCounterVec::new(opts(&format!("rows_{stage}_total"), &format!("Rows {stage}.")), table_label);
        let rejected =
            opts("rows_rejected_total", "Rows of any producer that Snowflake acknowledged and then rejected.");
        let retries = IntCounterVec::new(opts("retries_total", "Requests tried again."), &["cause"]).expect(VALID);
        CAUSES.iter().for_each(|cause| drop(retries.with_label_values(&[cause])));
        let latency = opts("ack_latency_seconds", "From the append of a request's oldest row until it is durable.");
        let metrics = Arc::new(Self {
            rows: stages.map(|stage| rows(stage).expect(VALID)),
            bytes: stages
                .map(|stage| counter(&format!("bytes_{stage}_total"), &format!("Uncompressed bytes {stage}."))),
            rejected_rows: IntCounterVec::new(rejected, table_label).expect(VALID),
            has_table_label,
            retries,
            possibly_duplicated: counter(
                "rows_possibly_duplicated_total",
                "Acknowledged rows that may have landed twice.",
            ),
            refusals: counter("refusals_total", "Appends refused during the call."),
            buffered_bytes: gauge("buffered_bytes", "Bytes charged against maxBufferedBytes."),
            spooled_bytes: gauge("spooled_bytes", "Bytes that pending rows take in the spool."),
            oldest_age: gauge("oldest_pending_row_age_seconds", "Age of the oldest row with no outcome yet."),
            ack_latency: Histogram::with_opts(HistogramOpts::from(latency).buckets(LATENCY_BUCKETS.into()))
                .expect(VALID),
            memory,
            disk,
        });
        OPEN.lock().push(Arc::downgrade(&metrics));
        metrics
    }

    pub fn unregister(self: &Arc<Self>) {
        OPEN.lock().retain(|open| open.as_ptr() != Arc::as_ptr(self));
    }

    pub fn of_table(&self, table: &str) -> TableMetrics {
        let label = &[table][..self.has_table_label.into()];
        let [appended, acknowledged, failed] = [0, 1, 2]
            .map(|stage| Volume { rows: self.rows[stage].with_label_values(label), bytes: self.bytes[stage].clone() });
        TableMetrics { appended, acknowledged, failed, rejected_rows: self.rejected_rows.with_label_values(label) }
    }

    pub fn observe_latency(&self, appended_at: SystemTime) {
        self.ack_latency.observe(age(appended_at));
    }

    fn read_budgets(&self) {
        self.buffered_bytes.set(self.memory.used_bytes() as f64);
        self.spooled_bytes.set(self.disk.used_bytes() as f64);
        self.oldest_age.set(self.memory.oldest().into_iter().chain(self.disk.oldest()).min().map_or(0.0, age));
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.read_budgets();
        let vectors = self.rows.iter().chain([&self.rejected_rows, &self.retries]).flat_map(Collector::collect);
        let counters =
            self.bytes.iter().chain([&self.possibly_duplicated, &self.refusals]).flat_map(Collector::collect);
        let gauges = [&self.buffered_bytes, &self.spooled_bytes, &self.oldest_age].into_iter().flat_map(Gauge::collect);
        vectors.chain(counters).chain(gauges).chain(self.ack_latency.collect()).collect()
    }

    pub fn stats(&self) -> Stats {
        self.read_budgets();
        let sum = |vector: &IntCounterVec| -> f64 {
            vector.collect()[0].get_metric().iter().fold(0.0, |sum, series| sum + series.get_counter().get_value())
        };
        Stats {
            rows_appended: sum(&self.rows[0]),
            bytes_appended: self.bytes[0].get(),
            rows_acknowledged: sum(&self.rows[1]),
            bytes_acknowledged: self.bytes[1].get(),
            rows_failed: sum(&self.rows[2]),
            bytes_failed: self.bytes[2].get(),
            rows_rejected: sum(&self.rejected_rows),
            retries: sum(&self.retries),
            rows_possibly_duplicated: self.possibly_duplicated.get(),
            refusals: self.refusals.get(),
            buffered_bytes: self.buffered_bytes.get(),
            spooled_bytes: self.spooled_bytes.get(),
            oldest_pending_row_age_seconds: self.oldest_age.get(),
            ack_latency_seconds_sum: self.ack_latency.get_sample_sum(),
            ack_latency_seconds_count: self.ack_latency.get_sample_count(),
        }
    }
}

fn age(since: SystemTime) -> f64 {
    since.elapsed().unwrap_or_default().as_secs_f64()
}

/// The metrics of every open connection, in Prometheus's text format.
pub fn text() -> String {
    let open: Vec<_> = OPEN.lock().iter().filter_map(Weak::upgrade).collect();
    let mut by_name = BTreeMap::<String, MetricFamily>::new();
    for mut family in open.iter().flat_map(|metrics| metrics.collect()).filter(|family| !family.get_metric().is_empty())
    {
        let series = family.take_metric();
        by_name.entry(family.name().to_owned()).or_insert(family).mut_metric().extend(series);
    }
    TextEncoder::new().encode_to_string(&by_name.into_values().collect::<Vec<_>>()).expect("no family is empty")
}
