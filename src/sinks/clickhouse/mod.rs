//! ClickHouse as a sink: one `INSERT ... FORMAT JSONEachRow` over HTTP per batch.

mod errors;

use std::collections::BTreeMap;

use http::Method;
use http::header::{CONTENT_ENCODING, HeaderValue};
use serde::Deserialize;
use url::Url;

use super::Sink;
use crate::core::error::Error;
use crate::core::fault::AttemptId;
use crate::core::fault::Fault;
use crate::net::http::{Http, Line};
use crate::net::request::Request;
use crate::pipeline::compress::Body;

/// Defaults have changed between versions, so these are always sent. The user's settings override them.
const DEFAULT_SETTINGS: [(&str, &str); 3] =
    [("async_insert", "0"), ("date_time_input_format", "best_effort"), ("insert_deduplicate", "1")];
/// With any of these changed, a batch could be dropped, doubled or acknowledged before it is stored.
const RESERVED_SETTINGS: [&str; 3] = ["query", "insert_deduplication_token", "wait_for_async_insert"];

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
    line: Line,
    insert_url: Url,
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
            line: Line::default(),
            insert_url: url,
            credentials,
            table,
            label: format!("{}.{}", config.database, config.table),
        })
    }

    /// Spools record it, so its spelling must never change. The port is left out, as for Snowflake.
    pub fn destination(&self) -> String {
        format!("the ClickHouse table {} on {}", self.table, self.insert_url.host_str().unwrap_or_default())
    }
}

impl Sink for ClickHouse {
    async fn send(&self, id: AttemptId, body: Body) -> Result<(), Fault> {
        let mut url = self.insert_url.clone();
        url.query_pairs_mut().append_pair("insert_deduplication_token", &id.request_id.to_string());
        let headers = (self.credentials.iter().cloned()).chain(
            body.compression.content_encoding().map(|name| (CONTENT_ENCODING.as_str(), HeaderValue::from_static(name))),
        );
        let request =
            headers.fold(Request::new(Method::POST, url), |request, (name, value)| request.header(name, value));
        let place = self.http.wait_in_line(&self.line, body.bytes.len()).await;
        let result = self.http.exchange_from(place, request.body(body.bytes), "Check the url.").await;
        result.and_then(|answer| errors::check(&answer, &self.table)).map_err(|fault| fault.of_request(id))
    }
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"))
}
