//! ClickHouse as a sink: one `INSERT ... FORMAT JSONEachRow` over HTTP per batch.

mod dates;
mod errors;
mod types;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use http::Method;
use http::header::{CONTENT_ENCODING, HeaderValue};
use serde::Deserialize;
use url::Url;

use self::dates::DateColumns;
use super::Sink;
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault, Reaction};
use crate::core::runtime;
use crate::net::http::{Http, QueueFront, UploadQueue};
use crate::net::request::Request;
use crate::pipeline::compress::Body;

/// Defaults have changed between versions, so these are always sent. The user's settings override them.
const DEFAULT_SETTINGS: [(&str, &str); 3] =
    [("async_insert", "0"), ("date_time_input_format", "best_effort"), ("insert_deduplicate", "1")];
/// With any of these changed, a batch could be dropped, doubled or acknowledged before it is stored.
const RESERVED_SETTINGS: [&str; 3] = ["query", "insert_deduplication_token", "wait_for_async_insert"];
const MAX_DESCRIPTION_BYTES: usize = 4 << 20;
const URL_HINT: &str = "Check the url.";

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ClickHouseConfig"))]
pub struct Config {
    url: String,
    database: String,
    table: String,
    username: Option<String>,
    password: Option<String>,
    settings: BTreeMap<String, String>,
}

pub struct ClickHouse {
    http: Http,
    queue: UploadQueue,
    insert_url: Url,
    describe_url: Url,
    /// Whether a date column has been sent a time. Until then, no batch is looked into.
    gets_times_for_dates: AtomicBool,
    credentials: Vec<(&'static str, HeaderValue)>,
    table: String,
    /// `database.table`, for metrics and messages.
    pub label: String,
}

impl ClickHouse {
    pub fn new(http: Http, config: Config) -> Result<Self, Error> {
        let url = Url::parse(&config.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or_else(|| Error::config("url must be ClickHouse's HTTP address, such as http://host:8123."))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(Error::config("url must hold no credentials or query. Use username, password and settings."));
        }
        if let Some(name) = RESERVED_SETTINGS.iter().find(|name| config.settings.contains_key(**name)) {
            return Err(Error::config(format!("settings must not hold {name}: delivery depends on its value.")));
        }

        let table = format!("{}.{}", quote(&config.database), quote(&config.table));
        let defaults = DEFAULT_SETTINGS.into_iter().filter(|(name, _)| !config.settings.contains_key(*name));
        let mut describe_url = url.clone();
        describe_url.query_pairs_mut().append_pair("query", &format!("DESCRIBE TABLE {table} FORMAT JSONEachRow"));
        url.query_pairs_mut()
            .append_pair("query", &format!("INSERT INTO {table} FORMAT JSONEachRow"))
            .append_pair("wait_for_async_insert", "1")
            .extend_pairs(defaults)
            .extend_pairs(&config.settings);

        // ClickHouse refuses a password that comes with no user.
        let username = config.username.filter(|name| !name.is_empty());
        let username = username.or_else(|| config.password.as_ref().map(|_| "default".into()));
        let mut credentials = Vec::new();
        for (header, text) in [("X-ClickHouse-User", username), ("X-ClickHouse-Key", config.password)] {
            let Some(text) = text.filter(|text| !text.is_empty()) else { continue };
            let mut value = HeaderValue::from_bytes(text.as_bytes())
                .map_err(|_| Error::config("username and password must hold no control characters."))?;
            value.set_sensitive(true);
            credentials.push((header, value));
        }
        Ok(Self {
            http,
            queue: UploadQueue::default(),
            insert_url: url,
            describe_url,
            gets_times_for_dates: AtomicBool::new(false),
            credentials,
            table,
            label: format!("{}.{}", config.database, config.table),
        })
    }

    /// Spools record it, so its spelling must never change. The port is left out, as for Snowflake.
    pub fn destination(&self) -> String {
        format!("the ClickHouse table {} on {}", self.table, self.insert_url.host_str().unwrap_or_default())
    }

    fn request(&self, method: Method, url: Url) -> Request {
        let add = |request: Request, (name, value): &(&'static str, HeaderValue)| request.header(*name, value.clone());
        self.credentials.iter().fold(Request::new(method, url), add)
    }

    async fn insert(&self, id: AttemptId, body: Body) -> Result<(), Fault> {
        let mut url = self.insert_url.clone();
        url.query_pairs_mut().append_pair("insert_deduplication_token", &id.request_id.to_string());
        let mut request = self.request(Method::POST, url);
        if let Some(encoding) = body.compression.content_encoding() {
            request = request.header(CONTENT_ENCODING, encoding);
        }
        let front = self.http.wait_for_uplink(&self.queue, body.bytes.len()).await;
        errors::check(&self.http.exchange_from(front, request.body(body.bytes), URL_HINT).await?, &self.table)
    }

    /// The columns are read for each batch, because one that has become a `DateTime` must keep its times.
    async fn with_times_cut(&self, body: Body) -> Result<Body, Fault> {
        let request = self.request(Method::GET, self.describe_url.clone()).expecting(MAX_DESCRIPTION_BYTES);
        let described = self.http.exchange_from(QueueFront::default(), request, URL_HINT).await.and_then(|answer| {
            let columns = DateColumns::described_by(&answer.body).filter(|_| answer.status == 200);
            columns.map_or_else(|| errors::check(&answer, &self.table).map(|()| DateColumns::default()), Ok)
        });
        let columns = match described {
            Ok(columns) => columns,
            Err(fault) if fault.is_outage() || fault.reaction == Reaction::SlowDown => {
                return Err(Fault { maybe_stored: false, ..fault });
            }
            // The insert then says what is wrong, be it the table, the user or one row.
            Err(_) => DateColumns::default(),
        };
        self.gets_times_for_dates.store(columns.has_dates(), Relaxed);
        let cut = move || {
            columns.cut_times(&body.text()).map_or(body.clone(), |text| Body::compress(&text, body.compression))
        };
        Ok(runtime::compute(cut).await)
    }

    async fn attempt(&self, id: AttemptId, body: Body) -> Result<(), Fault> {
        if !self.gets_times_for_dates.load(Relaxed) {
            match self.insert(id, body.clone()).await {
                // A refused insert leaves its token unused.
                Err(fault) if dates::is_about_a_time(&fault) => {}
                result => return result,
            }
        }
        self.insert(id, self.with_times_cut(body).await?).await
    }
}

impl Sink for ClickHouse {
    async fn send(&self, id: AttemptId, _rows: u64, body: Body) -> Result<(), Fault> {
        self.attempt(id, body).await.map_err(|fault| fault.of_request(id))
    }
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"))
}
