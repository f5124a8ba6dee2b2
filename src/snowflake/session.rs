//! The handshake: finds the ingest host and keeps a token for it. All of a client's requests share one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use url::Url;

use super::address::IngestHost;
use super::credentials::{Bearer, Credentials, Proof};
use super::errors::{Call, classify};
use super::profile::ProfileSource;
use crate::net::http::Http;
use crate::pipeline::batch::AttemptId;
use crate::pipeline::retry::{Fault, Reaction};
use crate::runtime;

const FORM: &str = "application/x-www-form-urlencoded";
const ASSUMED_TOKEN_LIFETIME: Duration = Duration::from_secs(300);

/// Times are by the wall clock, which goes on while a process is frozen.
pub struct Grant {
    pub host: IngestHost,
    pub bearer: Bearer,
    pub sign_in_advice: String,
    refresh_at: SystemTime,
    expires_at: SystemTime,
}

pub struct Session {
    pub http: Http,
    account_url: Url,
    source: ProfileSource,
    state: Mutex<State>,
    /// Held during a handshake. Holds the fault of the last one, for those who waited on it.
    turn: tokio::sync::Mutex<Option<Fault>>,
    handshakes_ended: AtomicU64,
}

struct State {
    credentials: Credentials,
    /// The credentials may have been rotated since they were read.
    was_refused: bool,
    host: Option<IngestHost>,
    grant: Option<Arc<Grant>>,
}

impl Session {
    pub fn new(http: Http, account_url: Url, source: ProfileSource, credentials: Credentials) -> Self {
        let state = Mutex::new(State { credentials, was_refused: false, host: None, grant: None });
        Self { http, account_url, source, state, turn: Default::default(), handshakes_ended: AtomicU64::new(0) }
    }

    /// Refreshes only on demand, so that an idle client makes no requests.
    pub async fn grant(&self, id: AttemptId) -> Result<Arc<Grant>, Fault> {
        let ended_before = self.handshakes_ended.load(Ordering::SeqCst);
        if let Some(grant) = self.grant_valid_until(|grant| grant.refresh_at) {
            return Ok(grant);
        }
        let mut last_fault = match (self.turn.try_lock(), self.grant_valid_until(|grant| grant.expires_at)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(still_valid)) => return Ok(still_valid),
            (Err(_), None) => self.turn.lock().await,
        };
        if let Some(grant) = self.grant_valid_until(|grant| grant.refresh_at) {
            return Ok(grant);
        }
        let result = match &*last_fault {
            Some(fault) if self.handshakes_ended.load(Ordering::SeqCst) != ended_before => Err(fault.clone()),
            _ => {
                let result = self.sign_in(id).await.map_err(|fault| Fault { maybe_stored: false, ..fault });
                *last_fault = result.as_ref().err().cloned();
                self.handshakes_ended.fetch_add(1, Ordering::SeqCst);
                result
            }
        };
        // A failed early refresh costs nothing while the old token lasts.
        result.or_else(|fault| self.grant_valid_until(|grant| grant.expires_at).ok_or(fault))
    }

    fn grant_valid_until(&self, end: fn(&Grant) -> SystemTime) -> Option<Arc<Grant>> {
        self.state.lock().grant.clone().filter(|grant| SystemTime::now() < end(grant))
    }

    /// Forgets `used` if `reaction` says that it is stale. Of many requests that fail together, only the first counts.
    pub fn learn(&self, used: &Arc<Grant>, reaction: Reaction) {
        let mut state = self.state.lock();
        if state.grant.as_ref().is_some_and(|current| Arc::ptr_eq(current, used)) {
            match reaction {
                Reaction::Reauthenticate => (state.grant, state.was_refused) = (None, true),
                Reaction::Failover => (state.grant, state.host) = (None, None),
                _ => {}
            }
        }
    }

    async fn sign_in(&self, id: AttemptId) -> Result<Arc<Grant>, Fault> {
        if std::mem::take(&mut self.state.lock().was_refused) {
            self.reload_credentials().await;
        }
        match self.handshake(id).await {
            Err(fault) if fault.reaction == Reaction::Blocked && self.reload_credentials().await => {
                self.handshake(id).await
            }
            result => result,
        }
    }

    /// Whether they changed.
    async fn reload_credentials(&self) -> bool {
        let source = self.source.clone();
        match runtime::blocking(move || Credentials::from_profile(&source.load()?)).await {
            // The ones in use may hold a newer refresh token than the file does.
            Ok(fresh) if fresh.same_secret(&self.state.lock().credentials) => false,
            Ok(fresh) => {
                self.state.lock().credentials = fresh;
                true
            }
            Err(error) => {
                tracing::warn!("Keeping the credentials in use, because reading them again failed. {error}");
                false
            }
        }
    }

    async fn handshake(&self, id: AttemptId) -> Result<Arc<Grant>, Fault> {
        let (credentials, known_host) = {
            let state = self.state.lock();
            (state.credentials.clone(), state.host.clone())
        };
        let advice = credentials.advice();
        let bearer = self.bearer(&credentials).await?;
        let request = |step, method, path| self.request(method, &self.account_url, path, &bearer, id.derived(step));

        let host = match known_host {
            Some(host) => host,
            None => {
                let name = self.ask(request(1, Method::GET, "/v2/streaming/hostname"), &["hostname"], &advice).await?;
                IngestHost::new(&self.account_url, &name).map_err(Fault::blocked)?
            }
        };
        let exchange = request(2, Method::POST, "/oauth/token")
            .header(CONTENT_TYPE, FORM)
            .body(credentials.exchange_form(&host.name, &bearer));
        let token = self.ask(exchange, &["token", "access_token"], &advice).await?;

        let (now, lifetime) = (SystemTime::now(), token_lifetime(&token).unwrap_or(ASSUMED_TOKEN_LIFETIME));
        let grant = Arc::new(Grant {
            host: host.clone(),
            bearer: Bearer { token, token_type: "OAUTH" },
            sign_in_advice: advice,
            refresh_at: now + lifetime.mul_f32(0.75),
            expires_at: now + lifetime.mul_f32(0.95),
        });
        tracing::debug!(ingestHost = host.name, lifetimeSecs = lifetime.as_secs(), "Signed in.");
        let mut state = self.state.lock();
        (state.host, state.grant) = (Some(host), Some(grant.clone()));
        Ok(grant)
    }

    /// What authenticates requests to the account URL.
    async fn bearer(&self, credentials: &Credentials) -> Result<Bearer, Fault> {
        let (client, form) = match credentials.proof().map_err(Fault::blocked)? {
            Proof::Bearer(bearer) => return Ok(bearer),
            Proof::OAuth(client, form) => (client, form),
        };
        let own_endpoint = || self.account_url.join("/oauth/token-request").expect("a valid path");
        let request = (self.http.request(Method::POST, client.endpoint.clone().unwrap_or_else(own_endpoint)))
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, FORM)
            .basic_auth(&client.id, Some(&client.secret));
        let mut answer = self.http.exchange(request.body(form), "Check url and oauth_token_endpoint.").await?;
        if answer.status == 200 {
            let reply: Value = serde_json::from_slice(&std::mem::take(&mut answer.body)).unwrap_or_default();
            if let (Some(next), Some(current)) = (reply["refresh_token"].as_str(), &mut *client.refresh_token.lock()) {
                next.clone_into(current);
            }
            if let Some(token) = reply["access_token"].as_str() {
                return Ok(Bearer { token: token.to_owned(), token_type: "OAUTH" });
            }
        }
        Err(classify(&answer, Call::OAuth, &credentials.advice()))
    }

    /// The answer is one word: bare text, whatever its content type says, or JSON with one of `fields`.
    async fn ask(&self, request: RequestBuilder, fields: &[&str], advice: &str) -> Result<String, Fault> {
        let mut answer = self.http.exchange(request, "Check the account identifier in the url.").await?;
        if answer.status == 200 {
            let body = std::mem::take(&mut answer.body);
            let word = match serde_json::from_slice(&body) {
                Ok(Value::Object(object)) => {
                    fields.iter().find_map(|field| object.get(*field)?.as_str().map(Into::into))
                }
                Ok(Value::String(text)) => Some(text),
                _ => String::from_utf8(body).ok(),
            };
            let is_word = |word: &&str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_graphic() && b != b'<');
            if let Some(word) = word.as_deref().map(str::trim).filter(is_word) {
                return Ok(word.to_owned());
            }
        }
        Err(classify(&answer, Call::Handshake, advice))
    }

    /// A request with what every call to Snowflake carries. `path` is already percent-encoded.
    pub fn request(&self, method: Method, host: &Url, path: &str, bearer: &Bearer, id: AttemptId) -> RequestBuilder {
        let (path, query) = path.split_once('?').map_or((path, String::new()), |(p, q)| (p, format!("{q}&")));
        let mut url = host.clone();
        url.set_path(path);
        url.set_query(Some(&format!("{query}requestId={}&retryCount={}", id.request_id, id.retry_count)));
        (self.http.request(method, url))
            .header(ACCEPT, "application/json")
            .header("X-Snowflake-Authorization-Token-Type", bearer.token_type)
            .bearer_auth(&bearer.token)
    }
}

fn token_lifetime(token: &str) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs_f64();
    Duration::try_from_secs_f64((claims["exp"].as_f64()? - now).min(3600.0)).ok()
}
