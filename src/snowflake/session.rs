//! The handshake: finds the ingest host and keeps a token for it. All of a client's requests share one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::account::{Account, DNS_HINT, FORM};
use super::address::IngestHost;
use super::credentials::Bearer;
use super::errors::{Call, classify};
use crate::pipeline::batch::AttemptId;
use crate::pipeline::retry::{Fault, Reaction};

pub const HOSTNAME_PATH: &str = "/v2/streaming/hostname";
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
    pub account: Arc<Account>,
    state: Mutex<State>,
    /// Held during a handshake. Holds the fault of the last one, for those who waited on it.
    turn: tokio::sync::Mutex<Option<Fault>>,
    handshakes_ended: AtomicU64,
}

#[derive(Default)]
struct State {
    /// The credentials may have been rotated since they were read.
    was_refused: bool,
    host: Option<IngestHost>,
    grant: Option<Arc<Grant>>,
}

impl Session {
    pub fn new(account: Arc<Account>) -> Self {
        Self { account, state: Mutex::default(), turn: Default::default(), handshakes_ended: AtomicU64::new(0) }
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
            self.account.reload_credentials().await;
        }
        match self.handshake(id).await {
            Err(fault) if fault.reaction == Reaction::Blocked && self.account.reload_credentials().await => {
                self.handshake(id).await
            }
            result => result,
        }
    }

    pub async fn find_ingest_host(&self, bearer: &Bearer, id: AttemptId) -> Result<IngestHost, Fault> {
        let request = self.account.request(Method::GET, &self.account.url, HOSTNAME_PATH, bearer, id);
        IngestHost::new(&self.account.url, &self.ask(request, &["hostname"]).await?).map_err(Fault::blocked)
    }

    async fn handshake(&self, id: AttemptId) -> Result<Arc<Grant>, Fault> {
        let credentials = self.account.credentials();
        let bearer = self.account.bearer(&credentials).await?;
        let known_host = self.state.lock().host.clone();
        let host = match known_host {
            Some(host) => host,
            None => self.find_ingest_host(&bearer, id.derived(1)).await?,
        };
        let exchange = (self.account.request(Method::POST, &self.account.url, "/oauth/token", &bearer, id.derived(2)))
            .header(CONTENT_TYPE, FORM)
            .body(credentials.exchange_form(&host.name, &bearer));
        let token = self.ask(exchange, &["token", "access_token"]).await?;

        let (now, lifetime) = (SystemTime::now(), token_lifetime(&token).unwrap_or(ASSUMED_TOKEN_LIFETIME));
        let grant = Arc::new(Grant {
            host: host.clone(),
            bearer: Bearer::new(token, "OAUTH"),
            sign_in_advice: credentials.advice(),
            refresh_at: now + lifetime.mul_f32(0.75),
            expires_at: now + lifetime.mul_f32(0.95),
        });
        tracing::debug!(ingestHost = host.name, lifetimeSecs = lifetime.as_secs(), "Signed in.");
        let mut state = self.state.lock();
        (state.host, state.grant) = (Some(host), Some(grant.clone()));
        Ok(grant)
    }

    /// The answer is one word: bare text, whatever its content type says, or JSON with one of `fields`.
    async fn ask(&self, request: RequestBuilder, fields: &[&str]) -> Result<String, Fault> {
        let mut answer = self.account.http.exchange(request, DNS_HINT).await?;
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
        Err(classify(&answer, Call::Handshake, &self.account.credentials().advice()))
    }
}

fn token_lifetime(token: &str) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs_f64();
    Duration::try_from_secs_f64((claims["exp"].as_f64()? - now).min(3600.0)).ok()
}
