//! The proxy that the environment names, and the hosts that bypass it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use url::Url;

use super::environment::NetworkEnvironment;
use crate::core::error::Error;

pub struct Proxy {
    /// Messages name this in place of the address, which may hold a password.
    pub variable: &'static str,
    /// It is `None` for a kind of proxy that is not supported, such as SOCKS.
    pub server: Option<ProxyServer>,
    matcher: Matcher,
}

pub struct ProxyServer {
    pub uri: Uri,
    pub authorization: Option<HeaderValue>,
}

enum Unusable {
    NotAUrl,
    OtherScheme,
}

impl Proxy {
    pub fn from_environment(environment: &NetworkEnvironment) -> Result<Option<Self>, Error> {
        let [https_proxy, all_proxy] = [&environment.https_proxy, &environment.all_proxy]
            .map(|value| value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(ProxyServer::parse));
        let (variable, server) = match (https_proxy, all_proxy) {
            (Some(Err(Unusable::NotAUrl)), _) => {
                return Err(Error::config("HTTPS_PROXY is not a URL. Write it as http://host:port."));
            }
            // An unsupported proxy fails only the requests that would go through it.
            (Some(server), _) => ("HTTPS_PROXY", server.ok()),
            (None, Some(Ok(server))) => ("ALL_PROXY", Some(server)),
            // This variable is often set for other programs, and to a SOCKS proxy.
            (None, Some(Err(_))) => {
                tracing::warn!("Ignoring ALL_PROXY, which is not an http:// or https:// URL. No proxy is used.");
                return Ok(None);
            }
            (None, None) => return Ok(None),
        };
        // The matcher only says which addresses are proxied, so the proxy that it is given is never used.
        let exempt = exempt_hosts(environment.no_proxy.as_deref().unwrap_or_default());
        let matcher = Matcher::builder().https("http://unused.invalid").no(exempt).build();
        Ok(Some(Self { variable, server, matcher }))
    }

    pub fn intercepts(&self, uri: &Uri) -> bool {
        self.matcher.intercept(uri).is_some()
    }
}

impl ProxyServer {
    fn parse(text: &str) -> Result<Self, Unusable> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        // A password is often written without escapes, so everything before the last `@` is the credentials.
        let (credentials, address) = rest.rsplit_once('@').unwrap_or(("", rest));
        let url = Url::parse(&format!("{scheme}://{address}")).map_err(|_| Unusable::NotAUrl)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Unusable::OtherScheme);
        }
        let uri = url.origin().ascii_serialization().parse().map_err(|_| Unusable::NotAUrl)?;
        Ok(Self { uri, authorization: (!credentials.is_empty()).then(|| basic_authorization(credentials)) })
    }
}

fn basic_authorization(credentials: &str) -> HeaderValue {
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let decoded: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
    format!("Basic {}", BASE64_STANDARD.encode(decoded)).parse().expect("base64 fits in a header")
}

/// NO_PROXY as the matcher takes it, with loopback added.
fn exempt_hosts(no_proxy: &str) -> String {
    let listed = no_proxy.split([',', ' ', ';', '|']).map(exempt_host).filter(|host| !host.is_empty());
    ["localhost", "127.0.0.0/8", "::1"].into_iter().chain(listed).collect::<Vec<_>>().join(",").to_lowercase()
}

/// The matcher takes no wildcard before a domain and no port after it, and its own `*` matches only names.
fn exempt_host(entry: &str) -> &str {
    if entry == "*" {
        return "*,0.0.0.0/0,::/0";
    }
    let entry = entry.strip_prefix('*').unwrap_or(entry);
    entry.split_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(entry, |(host, _)| host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_exempts_addresses_as_well_as_names() {
        for (no_proxy, is_proxied) in [("*", false), ("other.invalid", true)] {
            let environment = NetworkEnvironment {
                https_proxy: Some("proxy.invalid:3128".into()),
                no_proxy: Some(no_proxy.into()),
                ..Default::default()
            };
            let proxy = Proxy::from_environment(&environment).unwrap().unwrap();
            for uri in ["https://host.invalid", "https://192.0.2.1", "https://[2001:db8::1]:8443"] {
                assert_eq!(proxy.intercepts(&Uri::from_static(uri)), is_proxied, "{no_proxy} {uri}");
            }
        }
    }
}
