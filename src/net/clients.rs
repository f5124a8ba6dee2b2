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
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tower_service::Service;

use super::environment::NetworkEnvironment;
use super::meter::MeteredConnector;
use super::proxy::{Proxy, ProxyServer};
use super::tls;
use crate::core::error::Error;

/// Load balancers drop idle connections without a word, commonly after 60 s.
pub const MAX_IDLE: Duration = Duration::from_secs(45);

type ClientOf<Connector> = Client<Connector, Full<Bytes>>;
type Direct = HttpsConnector<MeteredConnector>;
type Proxied = HttpsConnector<Tunnel<Direct>>;
/// hyper-util does not export this type by name.
pub type TunnelError = <Tunnel<Direct> as Service<Uri>>::Error;

/// The ways to reach a host.
pub struct Connectors {
    direct: Direct,
    proxied: Option<Proxied>,
    proxy: Option<Proxy>,
}

impl Connectors {
    pub fn new(environment: &NetworkEnvironment, timeout: Duration) -> Result<Self, Error> {
        let tls = Arc::new(tls::client_config(&environment.ca_files));
        let direct = Direct::from((MeteredConnector::new(timeout), tls.clone()));
        let proxy = Proxy::from_environment(environment)?;
        let through = |server: &ProxyServer| {
            let headers = HeaderMap::from_iter(environment.user_agent.parse().ok().map(|value| (USER_AGENT, value)));
            let mut tunnel = Tunnel::new(server.uri.clone(), direct.clone()).with_headers(headers);
            if let Some(authorization) = &server.authorization {
                tunnel = tunnel.with_auth(authorization.clone());
            }
            Proxied::from((tunnel, tls))
        };
        let proxied = proxy.as_ref().and_then(|proxy| proxy.server.as_ref()).map(through);
        Ok(Self { direct, proxied, proxy })
    }

    /// The proxy that a request to `uri` must go through.
    pub fn proxy_for(&self, uri: &Uri) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| proxy.intercepts(uri))
    }

    /// They start with no sockets.
    pub fn new_clients(&self) -> Clients {
        Clients { direct: client(self.direct.clone()), proxied: self.proxied.clone().map(client) }
    }
}

pub struct Clients {
    direct: ClientOf<Direct>,
    proxied: Option<ClientOf<Proxied>>,
}

impl Clients {
    /// It follows no redirect, and never sends a request twice.
    pub fn send(&self, request: Request<Full<Bytes>>, proxy: Option<&Proxy>) -> Result<ResponseFuture, Error> {
        match (proxy, &self.proxied) {
            (None, _) => Ok(self.direct.request(request)),
            (Some(_), Some(proxied)) => Ok(proxied.request(request)),
            (Some(Proxy { variable, .. }), None) => Err(Error::config(format!(
                "{variable} names a kind of proxy that is not supported, such as SOCKS. Give an http:// or https:// \
                 proxy, or list the host in NO_PROXY."
            ))),
        }
    }
}

fn client<C: Connect + Clone>(connector: C) -> ClientOf<C> {
    Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).pool_idle_timeout(MAX_IDLE).build(connector)
}
