//! Says why an exchange ended without an answer, and what to check.

use std::error::Error as StdError;
use std::time::Duration;

use rustls::CertificateError;

use super::clients::TunnelError;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{Fault, Reaction};

pub type Cause = Box<dyn StdError + Send + Sync>;

pub enum NoAnswer {
    Broken(Cause),
    TimedOut(Duration),
    Frozen,
}

pub struct Circumstances<'a> {
    pub host: &'a str,
    /// The variable that names the proxy, if this request went through it.
    pub proxy: Option<&'a str>,
    pub dns_hint: &'a str,
    pub timeout: Duration,
    pub was_connected: bool,
}

impl NoAnswer {
    pub fn explain(self, circumstances: &Circumstances) -> Fault {
        let host = circumstances.host;
        match self {
            Self::Broken(error) => circumstances.broken(&*error),
            Self::TimedOut(waited) => Fault { waited: Some(waited), ..circumstances.timed_out(host) },
            Self::Frozen => circumstances.fault(format!("The process was frozen during a request to {host}.")),
        }
    }
}

impl Circumstances<'_> {
    fn fault(&self, message: String) -> Fault {
        let fault = Fault::new(Reaction::Retry, Error::new(ErrorCode::HttpRetriesExhaustedError, message));
        Fault { maybe_stored: self.was_connected, cause: "network", ..fault }
    }

    fn timed_out(&self, host: &str) -> Fault {
        let hint = match self.proxy {
            Some(variable) if !self.was_connected => format!(" Check the proxy in {variable}."),
            _ => String::new(),
        };
        self.fault(format!("{host} did not answer within requestTimeoutMs ({} ms).{hint}", self.timeout.as_millis()))
    }

    fn broken(&self, error: &(dyn StdError + 'static)) -> Fault {
        let Self { host, dns_hint, .. } = *self;
        let causes: Vec<_> = std::iter::successors(Some(error), |cause| inner_cause(*cause)).collect();
        let root = causes.last().map_or_else(|| "no detail".into(), ToString::to_string);
        // Until the tunnel is open, the only peer is the proxy.
        let tunnel = causes.iter().find_map(|cause| cause.downcast_ref::<TunnelError>()).zip(self.proxy);
        if let Some(rustls::Error::InvalidCertificate(problem)) = causes.iter().find_map(|cause| cause.downcast_ref()) {
            let peer = tunnel.map_or(host.into(), |(_, variable)| format!("the proxy in {variable}"));
            let advice = certificate_advice(problem);
            let message = format!("The TLS certificate of {peer} is not trusted ({root}). {advice}");
            return Fault::blocked(Error::config(message));
        }
        if causes.iter().any(|cause| cause.is::<tokio::time::error::Elapsed>()) {
            return self.timed_out(host);
        }
        let is_dns = causes.iter().any(|cause| cause.to_string().starts_with("dns error"));
        self.fault(match tunnel {
            Some((_, variable)) if is_dns => format!("The name of the proxy does not resolve. Check {variable}."),
            Some((TunnelError::ConnectFailed(_), variable)) => {
                format!(
                    "The connection to the proxy in {variable} failed ({root}). Check its address and that it runs."
                )
            }
            Some((TunnelError::ProxyAuthRequired, variable)) => format!(
                "The proxy in {variable} answered HTTP 407, so it wants other credentials. Give them as \
                 http://user:password@host:port."
            ),
            Some((_, variable)) => format!(
                "The proxy in {variable} did not open a tunnel to {host} ({root}). Check that it allows that host and \
                 can reach it, or list the host in NO_PROXY."
            ),
            None if is_dns => format!("The name {host} does not resolve. {dns_hint}"),
            None => {
                let path =
                    self.proxy.map_or("the URL and the network".into(), |name| format!("the network and {name}"));
                format!("The connection to {host} failed ({root}). Check {path}.")
            }
        })
    }
}

fn certificate_advice(problem: &CertificateError) -> &'static str {
    use CertificateError::*;

    match problem {
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            "It has expired or is not valid yet. Check this machine's clock, and then have the certificate renewed."
        }
        NotValidForName | NotValidForNameContext { .. } => {
            "It is for another name. Check the host in the URL, and that DNS gives the right address for it."
        }
        // rustls passes this error of its verifier on without a type that can be named here.
        Other(cause) if format!("{cause:?}").contains("CaUsedAsEndEntity") => {
            "It is a CA's certificate, which a server may not use as its own. Issue one with CA:FALSE, and name it or \
             its CA in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."
        }
        _ => "If a proxy or a private CA signs it, name that CA's PEM file in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS.",
    }
}

/// `io::Error::source` skips the error that it wraps.
fn inner_cause<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}
