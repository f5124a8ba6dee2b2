//! The HTTP clients behind a connection, with their idle sockets: one that goes direct, and one through the proxy.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{HeaderMap, USER_AGENT};
use http::{Request, Uri};
use http_body_util::Full;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::Connect;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::http::NetworkEnvironment;
use super::meter::MeteredConnector;
use super::tls;
use crate::core::error::Error;

/// Load balancers drop idle connections without a word, commonly after 60 s.
pub const MAX_IDLE: Duration = Duration::from_secs(45);

type ClientOf<Connector> = Client<Connector, Full<Bytes>>;
type Direct = HttpsConnector<MeteredConnector>;
type Proxied = HttpsConnector<Tunnel<Direct>>;

/// The ways to reach a host.
pub struct Connectors {
    direct: Direct,
    /// The matcher says which addresses go through the proxy.
    proxied: Option<(Arc<Matcher>, Proxied)>,
}

impl Connectors {
    pub fn new(environment: &NetworkEnvironment, timeout: Duration) -> Result<Self, Error> {
        let tls = Arc::new(tls::client_config(&environment.ca_files));
        let direct = Direct::from((MeteredConnector::new(timeout), tls.clone()));
        let Some(proxy) = &environment.https_proxy else { return Ok(Self { direct, proxied: None }) };

        let matcher = |exempt: &str| Matcher::builder().https(proxy.as_str()).no(exempt).build();
        let route = (matcher("").intercept(&Uri::from_static("https://any.invalid")))
            .ok_or_else(|| Error::config("HTTPS_PROXY is not a URL. Write it as http://host:port."))?;
        let headers = HeaderMap::from_iter(environment.user_agent.parse().ok().map(|value| (USER_AGENT, value)));
        let tunnel = Tunnel::new(route.uri().clone(), direct.clone()).with_headers(headers);
        let tunnel = route.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);

        let listed = environment.no_proxy.as_deref().unwrap_or_default().split([',', ' ', ';', '|']).map(exempt_host);
        let exempt = ["localhost", "127.0.0.0/8", "::1"].into_iter().chain(listed).filter(|host| !host.is_empty());
        let exempt = exempt.collect::<Vec<_>>().join(",").to_lowercase();
        Ok(Self { direct, proxied: Some((Arc::new(matcher(&exempt)), Proxied::from((tunnel, tls)))) })
    }

    pub fn has_proxy(&self) -> bool {
        self.proxied.is_some()
    }

    /// They start with no sockets.
    pub fn new_clients(&self) -> Clients {
        let proxied = self.proxied.clone().map(|(matcher, connector)| (matcher, client(connector)));
        Clients { direct: client(self.direct.clone()), proxied }
    }
}

pub struct Clients {
    direct: ClientOf<Direct>,
    proxied: Option<(Arc<Matcher>, ClientOf<Proxied>)>,
}

impl Clients {
    /// It follows no redirect, and never sends a request twice.
    pub fn send(&self, request: Request<Full<Bytes>>) -> ResponseFuture {
        match &self.proxied {
            Some((matcher, client)) if matcher.intercept(request.uri()).is_some() => client.request(request),
            _ => self.direct.request(request),
        }
    }
}

fn client<C: Connect + Clone>(connector: C) -> ClientOf<C> {
    Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).pool_idle_timeout(MAX_IDLE).build(connector)
}

/// An entry of NO_PROXY as the matcher takes it, which is with no wildcard before the domain and no port after it.
fn exempt_host(entry: &str) -> &str {
    let entry = entry.strip_prefix('*').filter(|domain| !domain.is_empty()).unwrap_or(entry);
    entry.split_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(entry, |(host, _)| host)
}
