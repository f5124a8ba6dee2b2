//! The requests of one sign-in.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::Method;
use http::header::{ACCEPT, CONNECTION, CONTENT_TYPE};
use serde_json::Value;
use url::Url;

use super::address::{HOSTNAME_PATH, IngestHost, with_id};
use super::credentials::{Authorization, Bearer, Credentials};
use super::errors::{Call, classify};
use super::profile::Profile;
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault};
use crate::net::http::Http;
use crate::net::request::Request;

const FORM: &str = "application/x-www-form-urlencoded";
pub const DNS_HINT: &str = "Check the account identifier in the url.";
const ASSUMED_TOKEN_LIFETIME: Duration = Duration::from_secs(300);
/// This is well within the shortest life of any bearer.
const BEARER_LIFETIME: Duration = Duration::from_secs(160);

/// Who a token is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// The SQL API and the file API, on the account URL.
    Account,
    /// Snowpipe Streaming, on the ingest host.
    Ingest,
}

/// Its times are by the wall clock, which goes on while a process is frozen.
pub struct Token {
    pub audience: Audience,
    pub host: Url,
    pub bearer: Bearer,
    /// It describes the credentials, for the message of a refusal.
    pub advice: String,
    pub refresh_at: SystemTime,
    pub expires_at: SystemTime,
}

/// What one reading of the profile says.
pub struct Login {
    pub profile: Profile,
    pub url: Url,
    pub credentials: Credentials,
}

impl Login {
    pub fn new(profile: Profile, earlier: Option<&Login>) -> Result<Self, Error> {
        let url = profile.url()?;
        let credentials = Credentials::from_profile(&profile, earlier.map(|earlier| &earlier.credentials))?;
        Ok(Self { profile, url, credentials })
    }
}

pub struct Handshake<'a> {
    pub http: &'a Http,
    pub login: &'a Login,
    pub id: AttemptId,
}

impl Handshake<'_> {
    /// Also gives the ingest host, if it is known by then.
    pub async fn run(
        &self,
        audience: Audience,
        known_host: Option<IngestHost>,
    ) -> Result<(Token, Option<IngestHost>), Fault> {
        let Login { url, credentials, .. } = self.login;
        let token = |host: &Url, bearer, lifetime: Duration| {
            let [refresh_at, expires_at] = [0.75, 0.95].map(|share| SystemTime::now() + lifetime.mul_f32(share));
            Token { audience, host: host.clone(), bearer, advice: credentials.advice(), refresh_at, expires_at }
        };
        let bearer = self.bearer().await?;
        let host = match known_host {
            _ if audience == Audience::Account => return Ok((token(url, bearer, BEARER_LIFETIME), known_host)),
            Some(host) => host,
            None => self.find_ingest_host(&bearer).await?,
        };
        let mut exchange = (bearer.request(Method::POST, url, &with_id("/oauth/token", self.id.derived(2))))
            .header(CONTENT_TYPE, FORM)
            .body(credentials.exchange_form(&host.name, &bearer));
        // Nothing else goes to the account URL, so its socket would only sit beside the pool's.
        if host.url.origin() != url.origin() {
            exchange = exchange.header(CONNECTION, "close");
        }
        let scoped = self.ask(exchange, &["token", "access_token"]).await?;
        let lifetime = token_lifetime(&scoped).unwrap_or(ASSUMED_TOKEN_LIFETIME);
        tracing::debug!(ingestHost = host.name, lifetimeSecs = lifetime.as_secs(), "Signed in.");
        Ok((token(&host.url, Bearer::new(scoped, "OAUTH"), lifetime), Some(host)))
    }

    /// What authenticates requests to the account URL.
    pub async fn bearer(&self) -> Result<Bearer, Fault> {
        let Login { url, credentials, .. } = self.login;
        let (client, form) = match credentials.authorization(self.http.timeout).await? {
            Authorization::Bearer(bearer) => return Ok(bearer),
            Authorization::OAuth(client, form) => (client, form),
        };
        let own_endpoint = || url.join("/oauth/token-request").expect("a valid path");
        let mut request = (Request::new(Method::POST, client.endpoint.clone().unwrap_or_else(own_endpoint)))
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, FORM);
        // Without a refresh token the form holds them, as in Snowflake's SDK.
        if client.has_refresh_token() {
            request = request.basic_auth(&client.id, &client.secret);
        }
        let mut answer = self.http.exchange(request.body(form), "Check url and oauth_token_endpoint.").await?;
        if answer.status == 200 {
            let reply: Value = serde_json::from_slice(&std::mem::take(&mut answer.body)).unwrap_or_default();
            // Some providers send an empty field in place of none.
            let field = |name: &str| reply[name].as_str().filter(|value| !value.trim().is_empty());
            if let Some(next) = field("refresh_token") {
                client.rotate(next);
            }
            if let Some(token) = field("access_token") {
                return Ok(Bearer::new(token.to_owned(), "OAUTH"));
            }
        }
        let is_external = client.endpoint.as_ref().is_some_and(|endpoint| endpoint.origin() != url.origin());
        Err(classify(&answer, Call::OAuth { is_external }, &credentials.advice()))
    }

    pub async fn find_ingest_host(&self, bearer: &Bearer) -> Result<IngestHost, Fault> {
        let request = bearer.request(Method::GET, &self.login.url, &with_id(HOSTNAME_PATH, self.id.derived(1)));
        IngestHost::new(&self.login.url, &self.ask(request, &["hostname"]).await?).map_err(Fault::blocked)
    }

    /// The answer is one word: bare text, whatever its content type says, or JSON with one of `fields`.
    async fn ask(&self, request: Request, fields: &[&str]) -> Result<String, Fault> {
        let mut answer = self.http.exchange(request, DNS_HINT).await?;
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
        Err(classify(&answer, Call::Handshake, &self.login.credentials.advice()))
    }
}

fn token_lifetime(token: &str) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs_f64();
    Duration::try_from_secs_f64((claims["exp"].as_f64()? - now).min(3600.0)).ok()
}
