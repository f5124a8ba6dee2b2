//! One HTTP exchange. Any status is an `Answer`; only the absence of one is a `Fault`.

use std::error::Error as StdError;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, Method, NoProxy, Proxy, RequestBuilder, redirect};
use serde::Deserialize;
use url::{Host, Url};

use super::tls;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{Fault, Reaction};

/// Load balancers drop idle connections without a word, commonly after 60 s.
const MAX_IDLE: Duration = Duration::from_secs(45);
const HEARTBEAT: Duration = Duration::from_secs(1);
const SHORTEST_FREEZE: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 32 << 20;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Read from `process.env` by the facade, because a Worker's variables are not the process's.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct NetworkEnvironment {
    pub user_agent: String,
    pub ca_files: Vec<String>,
    pub https_proxy: Option<String>,
    pub no_proxy: Option<String>,
}

pub struct Http {
    tls: rustls::ClientConfig,
    proxy: Option<Proxy>,
    user_agent: String,
    timeout: Duration,
    pool: Mutex<Option<(Client, SystemTime)>>,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let pause = match value.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
            Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok()?,
        };
        Some(pause.min(MAX_RETRY_AFTER))
    }
}

impl Http {
    pub fn new(environment: &NetworkEnvironment, timeout: Duration) -> Result<Self, Error> {
        let listed = environment.no_proxy.as_deref().unwrap_or_default().split([',', ' ', ';', '|']).map(exempt_host);
        let exempt = ["localhost", "127.0.0.0/8", "::1"].into_iter().chain(listed).filter(|host| !host.is_empty());
        let exempt = exempt.collect::<Vec<_>>().join(",").to_lowercase();
        let proxy = (environment.https_proxy.as_ref().map(Proxy::https).transpose())
            .map_err(|_| Error::config("HTTPS_PROXY is not a URL. Write it as http://host:port."))?
            .map(|proxy| proxy.no_proxy(NoProxy::from_string(&exempt)));
        let (tls, user_agent) = (tls::client_config(&environment.ca_files), environment.user_agent.clone());
        Ok(Self { tls, proxy, user_agent, timeout, pool: Mutex::default() })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        // By the wall clock: in a frozen process the pool's own idle timer may have stood still.
        let now = SystemTime::now();
        let mut pool = self.pool.lock();
        let fresh = pool.take().filter(|(_, used)| now.duration_since(*used).is_ok_and(|idle| idle < MAX_IDLE));
        let client = fresh.map_or_else(|| self.new_pool(), |(client, _)| client);
        pool.insert((client, now)).0.request(method, url)
    }

    fn new_pool(&self) -> Client {
        let builder = Client::builder()
            .tls_backend_preconfigured(self.tls.clone())
            .user_agent(&self.user_agent)
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(MAX_IDLE)
            .connect_timeout(self.timeout)
            .timeout(self.timeout)
            .no_proxy();
        self.proxy.iter().cloned().fold(builder, |builder, proxy| builder.proxy(proxy)).build().expect("valid settings")
    }

    /// `dns_hint` says what to check if the host has no address.
    pub async fn exchange(&self, request: RequestBuilder, dns_hint: &str) -> Result<Answer, Fault> {
        let (client, request) = request.build_split();
        let request = request.map_err(|_| {
            Fault::blocked(Error::config("A credential holds a character that HTTP headers cannot carry."))
        })?;
        let host = request.url().host_str().unwrap_or_default().to_owned();
        let read = async {
            let mut response = client.execute(request).await?;
            let mut body = Vec::new();
            while body.len() < MAX_ANSWER_BYTES
                && let Some(bytes) = response.chunk().await?
            {
                body.extend_from_slice(&bytes);
            }
            Ok(Answer { status: response.status().as_u16(), headers: std::mem::take(response.headers_mut()), body })
        };
        tokio::select! {
            result = read => result.map_err(|error| self.classify(&error, &host, dns_hint)),
            () = end_of_freeze() => {
                *self.pool.lock() = None;
                Err(no_answer(format!("The process was frozen during a request to {host}."), true))
            }
        }
    }

    fn classify(&self, error: &reqwest::Error, host: &str, dns_hint: &str) -> Fault {
        // The outermost error quotes the URL, which may hold offset tokens.
        let causes: Vec<_> = std::iter::successors(error.source(), |cause| inner_cause(*cause)).collect();
        let root = causes.last().map_or_else(|| "no detail".into(), ToString::to_string);
        if causes.iter().any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))) {
            return Fault::blocked(Error::config(format!(
                "The TLS certificate of {host} is not trusted ({root}). If a proxy or a private CA signs it, name \
                 that CA's PEM file in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."
            )));
        }
        let message = if error.is_timeout() {
            format!("{host} did not answer within requestTimeoutMs ({} ms).", self.timeout.as_millis())
        } else if causes.iter().any(|cause| cause.to_string().starts_with("dns error")) {
            let hint = if self.proxy.is_some() { " Check the host in HTTPS_PROXY too." } else { "" };
            format!("The name {host} does not resolve. {dns_hint}{hint}")
        } else {
            let path = if self.proxy.is_some() { "the network and HTTPS_PROXY" } else { "the URL and the network" };
            format!("The connection to {host} failed ({root}). Check {path}.")
        };
        no_answer(message, !error.is_connect())
    }
}

/// An entry of NO_PROXY as the HTTP client matches it, which is with no wildcard before the domain and no port after it.
fn exempt_host(entry: &str) -> &str {
    let entry = entry.strip_prefix('*').filter(|domain| !domain.is_empty()).unwrap_or(entry);
    entry.split_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(entry, |(host, _)| host)
}

fn no_answer(message: String, maybe_stored: bool) -> Fault {
    let error = Error::new(ErrorCode::HttpRetriesExhaustedError, message);
    Fault { maybe_stored, cause: "network", ..Fault::new(Reaction::Retry, error) }
}

/// Ends a moment after the process wakes from a freeze. An answer that has not come by then is on a dead socket.
async fn end_of_freeze() {
    loop {
        let before = SystemTime::now();
        tokio::time::sleep(HEARTBEAT).await;
        if before.elapsed().is_ok_and(|gap| gap > SHORTEST_FREEZE) {
            return tokio::time::sleep(HEARTBEAT).await;
        }
    }
}

/// `io::Error::source` skips the error that it wraps.
fn inner_cause<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
