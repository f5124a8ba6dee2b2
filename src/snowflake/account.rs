//! The account URL, and the credentials that it takes.

use std::io::Read;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use url::Url;

use super::credentials::{Bearer, Credentials, Proof};
use super::errors::{Call, classify};
use super::profile::ProfileSource;
use crate::net::http::{Answer, Http};
use crate::pipeline::batch::AttemptId;
use crate::pipeline::retry::Fault;
use crate::runtime;

pub const FORM: &str = "application/x-www-form-urlencoded";
pub const DNS_HINT: &str = "Check the account identifier in the url.";
/// Well within the shortest life of any bearer.
const BEARER_REUSE: Duration = Duration::from_secs(120);

pub struct Account {
    pub http: Http,
    pub url: Url,
    source: ProfileSource,
    credentials: Mutex<Credentials>,
    /// For `call`, so that each poll does not cost an OAuth grant.
    recent_bearer: tokio::sync::Mutex<Option<(Bearer, SystemTime)>>,
}

impl Account {
    pub fn new(http: Http, url: Url, source: ProfileSource, credentials: Credentials) -> Self {
        Self { http, url, source, credentials: Mutex::new(credentials), recent_bearer: Default::default() }
    }

    pub fn credentials(&self) -> Credentials {
        self.credentials.lock().clone()
    }

    /// Whether they changed.
    pub async fn reload_credentials(&self) -> bool {
        let source = self.source.clone();
        match runtime::blocking(move || Credentials::from_profile(&source.load()?)).await {
            // The ones in use may hold a newer refresh token than the file does.
            Ok(fresh) if fresh.same_secret(&self.credentials.lock()) => false,
            Ok(fresh) => {
                *self.credentials.lock() = fresh;
                true
            }
            Err(error) => {
                tracing::warn!("Keeping the credentials in use, because reading them again failed. {error}");
                false
            }
        }
    }

    /// What authenticates requests to the account URL.
    pub async fn bearer(&self, credentials: &Credentials) -> Result<Bearer, Fault> {
        let (client, form) = match credentials.proof().map_err(Fault::blocked)? {
            Proof::Bearer(bearer) => return Ok(bearer),
            Proof::OAuth(client, form) => (client, form),
        };
        let own_endpoint = || self.url.join("/oauth/token-request").expect("a valid path");
        let mut request = (self.http.request(Method::POST, client.endpoint.clone().unwrap_or_else(own_endpoint)))
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, FORM);
        // Without a refresh token the form holds them, as in Snowflake's SDK.
        if client.refresh_token.lock().is_some() {
            request = request.basic_auth(&client.id, Some(&client.secret));
        }
        let mut answer = self.http.exchange(request.body(form), "Check url and oauth_token_endpoint.").await?;
        if answer.status == 200 {
            let reply: Value = serde_json::from_slice(&std::mem::take(&mut answer.body)).unwrap_or_default();
            if let (Some(next), Some(current)) = (reply["refresh_token"].as_str(), &mut *client.refresh_token.lock()) {
                next.clone_into(current);
            }
            if let Some(token) = reply["access_token"].as_str() {
                return Ok(Bearer::new(token.to_owned(), "OAUTH"));
            }
        }
        Err(classify(&answer, Call::OAuth, &credentials.advice()))
    }

    /// One attempt at a call of the SQL API or of Snowpipe's file API. `path` is percent-encoded, and may have a query.
    /// Gives any answer with a JSON object for which `is_expected` accepts the status.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        is_expected: impl Fn(u16) -> bool,
    ) -> Result<(u16, Value), Fault> {
        let url = Url::parse(&format!("{}{path}", self.url.origin().ascii_serialization())).expect("a valid path");
        let mut request = self.authorized(method, url, &self.reused_bearer().await?);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let answer = self.http.exchange(request, DNS_HINT).await?;
        if is_expected(answer.status)
            && let Some(json) = json_object(&answer)
        {
            return Ok((answer.status, json));
        }
        if answer.status == 401 {
            *self.recent_bearer.lock().await = None;
            self.reload_credentials().await;
        }
        Err(classify(&answer, Call::Account, &self.credentials().advice()))
    }

    async fn reused_bearer(&self) -> Result<Bearer, Fault> {
        let mut recent = self.recent_bearer.lock().await;
        match &*recent {
            Some((bearer, made)) if made.elapsed().is_ok_and(|age| age < BEARER_REUSE) => Ok(bearer.clone()),
            _ => Ok(recent.insert((self.bearer(&self.credentials()).await?, SystemTime::now())).0.clone()),
        }
    }

    /// A Snowpipe Streaming request, to either host. `path` is percent-encoded, and may have a query.
    pub fn request(&self, method: Method, host: &Url, path: &str, bearer: &Bearer, id: AttemptId) -> RequestBuilder {
        let (path, query) = path.split_once('?').map_or((path, String::new()), |(p, q)| (p, format!("{q}&")));
        let mut url = host.clone();
        url.set_path(path);
        url.set_query(Some(&format!("{query}requestId={}&retryCount={}", id.request_id, id.retry_count)));
        self.authorized(method, url, bearer)
    }

    fn authorized(&self, method: Method, url: Url, bearer: &Bearer) -> RequestBuilder {
        let with_service_token = |request: RequestBuilder, token| request.header("X-Snowflake-Spcs-Token", token);
        (bearer.spcs_service_token.iter().fold(self.http.request(method, url), with_service_token))
            .header(ACCEPT, "application/json")
            .header("X-Snowflake-Authorization-Token-Type", bearer.token_type)
            .bearer_auth(&bearer.token)
    }
}

/// The SQL API gzips a result's later partitions, asked or not.
fn json_object(answer: &Answer) -> Option<Value> {
    let mut unzipped = Vec::new();
    let is_gzip = flate2::bufread::GzDecoder::new(&answer.body[..]).read_to_end(&mut unzipped).is_ok();
    serde_json::from_slice(if is_gzip { &unzipped } else { &answer.body }).ok().filter(Value::is_object)
}
