//! Hosts and paths, and the rules about where credentials may go.

use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::core::error::{Error, ErrorCode};
use crate::core::fault::AttemptId;
use crate::core::secret::is_secret;
use crate::net::http::is_loopback;

pub const HOSTNAME_PATH: &str = "/v2/streaming/hostname";
const DEFAULT_PIPE_SUFFIX: &str = "-STREAMING";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// `path` may have a query.
pub fn with_id(path: &str, AttemptId { request_id, retry_count }: AttemptId) -> String {
    format!("{path}{}requestId={request_id}&retryCount={retry_count}", if path.contains('?') { '&' } else { '?' })
}

/// The name as Snowflake stores it, with any quote in it still doubled.
fn stored(identifier: &str) -> String {
    let quoted = identifier.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    quoted.map_or_else(|| identifier.to_uppercase(), str::to_owned)
}

/// A stored name as an identifier, in quotes only if it needs them.
fn identifier(stored: &str) -> String {
    let name = stored.strip_suffix(DEFAULT_PIPE_SUFFIX).unwrap_or(stored);
    let is_plain = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_$".contains(&byte));
    if is_plain && name.starts_with(|first: char| !first.is_ascii_digit()) {
        stored.into()
    } else {
        format!("\"{stored}\"")
    }
}

/// Names are SQL identifiers, and reach the service with the case and quotes that the user gave them.
#[derive(Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub db_name: String,
    pub schema_name: String,
    pub pipe_name: String,
    /// Set if the pipe is this table's default one.
    pub table_name: Option<String>,
}

impl Target {
    /// It is the same however the user spelt the names. Spools record it, so its spelling must never change.
    /// The port is left out, because a local server's changes with each start.
    pub fn destination(&self, host: &str) -> String {
        let [db, schema, pipe] = [&self.db_name, &self.schema_name, &self.pipe_name].map(|name| stored(name));
        format!("the Snowflake pipe \"{db}\".\"{schema}\".\"{pipe}\" on {host}")
    }

    /// Gives the target and the host that `destination` was made from.
    pub fn of_destination(destination: &str) -> Option<(Self, &str)> {
        let (names, host) = destination.strip_prefix("the Snowflake pipe \"")?.rsplit_once("\" on ")?;
        // A quote within a name is doubled, so a separator has an even number of quotes before it in its name.
        let (mut parts, mut start) = (Vec::new(), 0);
        for (at, _) in names.match_indices('.') {
            if names[start..at].matches('"').count() % 2 == 1
                && names[..at].ends_with('"')
                && names[at + 1..].starts_with('"')
            {
                parts.push(&names[start..at - 1]);
                start = at + 2;
            }
        }
        let (&[db, schema], pipe) = (&parts[..], &names[start..]) else { return None };
        let table_name = pipe.strip_suffix(DEFAULT_PIPE_SUFFIX).map(identifier);
        Some((
            Self { db_name: identifier(db), schema_name: identifier(schema), pipe_name: identifier(pipe), table_name },
            host,
        ))
    }

    pub fn is_default_pipe(&self) -> bool {
        stored(&self.pipe_name).ends_with(DEFAULT_PIPE_SUFFIX)
    }

    /// `DB.SCHEMA.TABLE`, or the same with the name of a custom pipe, for metrics and messages.
    pub fn label(&self) -> String {
        let pipe = stored(&self.pipe_name);
        let table = pipe.strip_suffix(DEFAULT_PIPE_SUFFIX).unwrap_or(&pipe);
        [&stored(&self.db_name), &stored(&self.schema_name), table].map(identifier).join(".")
    }

    /// The file API takes the name as it is stored.
    pub fn case_sensitive_pipe(&self) -> String {
        let spell = |name: &String| if name.starts_with('"') { name.clone() } else { name.to_uppercase() };
        [&self.db_name, &self.schema_name, &self.pipe_name].map(spell).join(".")
    }

    fn schema_path(&self) -> String {
        format!("databases/{}/schemas/{}", encode(&self.db_name), encode(&self.schema_name))
    }

    pub fn pipe_path(&self, suffix: &str) -> String {
        format!("/v2/streaming/{}/pipes/{}{suffix}", self.schema_path(), encode(&self.pipe_name))
    }

    pub fn channel_rows_path(&self, channel: &str) -> String {
        let (schema, pipe, channel) = (self.schema_path(), encode(&self.pipe_name), encode(channel));
        format!("/v2/streaming/data/{schema}/pipes/{pipe}/channels/{channel}/rows")
    }

    pub fn elastic_rows_path(&self) -> String {
        match &self.table_name {
            Some(table) => format!("/v2/streaming/data/{}/tables/{}/rows", self.schema_path(), encode(table)),
            None => self.channel_rows_path(super::status::ELASTIC),
        }
    }
}

/// The host of an account identifier, and the name with which it signs. The account's host or URL serves as one too.
pub fn read_account(account: &str) -> Result<(String, String), Error> {
    let account = account.to_lowercase();
    let account = account.strip_prefix("https://").unwrap_or(&account);
    let (identifier, given_domain) = account.split_once(".snowflakecomputing.").unwrap_or((account, ""));
    let mut parts: Vec<_> = identifier.split('.').collect();
    // snowflake.com is the web interface, whose host names no account.
    if !parts.iter().all(|part| is_label(part)) || parts.ends_with(&["snowflake", "com"]) {
        return Err(not_an_account());
    }
    // After a locator comes a region, which has a hyphen or is followed by its cloud. After an organisation, an account.
    let is_place = |part: &&str| ["aws", "azure", "gcp", "privatelink", "global"].contains(part);
    let is_organisation = matches!(parts[..], [first, second, ref rest @ ..]
        if !first.contains('-') && !second.contains('-') && !is_place(&second) && rest.iter().all(|part| *part == "privatelink"));
    let name = parts.drain(..if is_organisation { 2 } else { 1 }).collect::<Vec<_>>().join("-");
    let is_in_china = given_domain.starts_with("cn") || parts.iter().any(|part| part.starts_with("cn-"));
    Ok(([&[&*name], &parts[..], &[domain(is_in_china)]].concat().join("."), name.to_uppercase()))
}

/// Only the name signs, so what follows it need not make a host.
pub fn signing_name(account: &str) -> Result<String, Error> {
    let name = account.split('.').next().unwrap_or_default();
    read_account(account).or_else(|_| read_account(name)).map(|(_, name)| name)
}

/// The host of an account whose region is given apart from its name.
pub fn host_in_region(account: &str, region: &str) -> Result<String, Error> {
    let region = region.trim().to_lowercase();
    if !is_label(account.trim()) {
        return Err(not_an_account());
    }
    if !region.split('.').all(is_label) {
        return Err(Error::config("The key region is not a region. It looks like us-east-1 or us-east-2.aws."));
    }
    Ok(format!("{}.{region}.{}", account.trim(), domain(region.starts_with("cn-"))))
}

fn domain(is_in_china: bool) -> &'static str {
    if is_in_china { "snowflakecomputing.cn" } else { "snowflakecomputing.com" }
}

/// Any other character could end the host's name early, and send the credentials to another host.
fn is_label(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

pub fn not_an_account() -> Error {
    Error::config(
        "The property account is not an account identifier. It looks like myorg-myaccount or xy12345.us-east-1.",
    )
}

pub fn account_url(text: &str) -> Result<Url, Error> {
    let url = origin(text, "https").ok_or_else(|| {
        Error::config("The property url is not a URL. It looks like https://myorg-myaccount.snowflakecomputing.com.")
    })?;
    if !is_secure(&url) {
        return Err(Error::config("The property url must use https. Plain http is for loopback addresses only."));
    }
    Ok(url)
}

/// The account URL from its parts. Snowflake's tools also take a host that has a scheme or a port of its own.
pub fn host_url(scheme: &str, host: &str, port: Option<u16>) -> Result<Url, Error> {
    let host = if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.into() };
    let mut url = origin(&host, scheme).ok_or_else(|| {
        Error::config("The property host is not a host name. It looks like myorg-myaccount.snowflakecomputing.com.")
    })?;
    if port.is_some() {
        url.set_port(port).expect("the URL has a host");
    }
    if !is_secure(&url) {
        return Err(Error::config("The property host must use https. Plain http is for loopback addresses only."));
    }
    Ok(url)
}

/// It reads the text, because a parsed URL forgets a port that is its scheme's default.
pub fn has_own_port(host: &str) -> bool {
    let address = host.trim().split_once("://").map_or(host.trim(), |(_, rest)| rest);
    let address = address.split('/').next().unwrap_or_default();
    address.parse::<Ipv6Addr>().is_err()
        && address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}

fn origin(text: &str, default_scheme: &str) -> Option<Url> {
    let absolute = if text.contains("://") { text.to_owned() } else { format!("{default_scheme}://{text}") };
    let url = Url::parse(&absolute.replace('_', "-")).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    // Messages name the host, so a secret must not pass for one.
    let host = url.host_str()?;
    let is_host = host.len() <= 253 && host.split('.').all(|label| label.len() <= 63);
    if !is_host || is_secret(absolute.split('/').nth(2).unwrap_or_default()) {
        return None;
    }
    Url::parse(&url.origin().ascii_serialization()).ok()
}

/// Whether credentials sent to `url` are hidden from the network.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

#[derive(Clone)]
pub struct IngestHost {
    /// As the service named it, which is also the token's scope.
    pub name: String,
    pub url: Url,
}

impl IngestHost {
    pub fn new(account: &Url, named: &str) -> Result<Self, Error> {
        let unexpected = |message: String| Error::new(ErrorCode::SfApiUnexpectedBehaviorError, message);
        let name = named.replace('_', "-");
        let is_host = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:[]".contains(&byte));
        let names_port = name.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let port = account.port().filter(|_| !names_port).map_or(String::new(), |port| format!(":{port}"));
        let url = Url::parse(&format!("{}://{name}{port}", account.scheme())).ok().filter(|_| is_host);
        let url = url.ok_or_else(|| {
            unexpected(format!("{account} did not name an ingest host. Check the url, and any proxy in between."))
        })?;

        let host = url.host_str().unwrap_or_default();
        let is_snowflake = [".snowflakecomputing.com", ".snowflakecomputing.cn"].iter().any(|end| host.ends_with(end));
        if !(is_snowflake || url.host() == account.host()) || !is_secure(&url) {
            return Err(unexpected(format!(
                "{account} named the ingest host {host}. Credentials go only to the account's own host or, over \
                 https, to snowflakecomputing.com or .cn. Check the url."
            )));
        }
        Ok(Self { name, url })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ingest_url(account: &str, named: &str) -> Option<String> {
        IngestHost::new(&account_url(account).unwrap(), named).ok().map(|host| host.url.into())
    }

    #[test]
    fn the_ingest_host_takes_the_accounts_scheme_and_port() {
        let url = ingest_url("my_org.snowflakecomputing.com:8443/console", "a_b.ingest.snowflakecomputing.com");
        assert_eq!(url.unwrap(), "https://a-b.ingest.snowflakecomputing.com:8443/");
        assert_eq!(ingest_url("http://[::1]:81", "[::1]:82").unwrap(), "http://[::1]:82/");
        assert_eq!(ingest_url("http://[::1]:81", "[::1]").unwrap(), "http://[::1]:81/");
    }

    #[test]
    fn an_account_gives_its_host_and_the_name_that_signs() {
        for (account, host, name) in [
            ("acme.prod", "acme-prod.snowflakecomputing.com", "ACME-PROD"),
            ("acme.prod.privatelink", "acme-prod.privatelink.snowflakecomputing.com", "ACME-PROD"),
            ("acme-prod.privatelink", "acme-prod.privatelink.snowflakecomputing.com", "ACME-PROD"),
            ("acme-prod.snowflakecomputing.com", "acme-prod.snowflakecomputing.com", "ACME-PROD"),
            ("xy1.us-east-1", "xy1.us-east-1.snowflakecomputing.com", "XY1"),
            ("xy1.canadacentral.azure", "xy1.canadacentral.azure.snowflakecomputing.com", "XY1"),
            ("xy1.cn-northwest-1.aws", "xy1.cn-northwest-1.aws.snowflakecomputing.cn", "XY1"),
            ("acme-prod.snowflakecomputing.cn", "acme-prod.snowflakecomputing.cn", "ACME-PROD"),
            ("https://acme-prod.snowflakecomputing.com/console", "acme-prod.snowflakecomputing.com", "ACME-PROD"),
            ("HTTPS://xy1.us-east-1.snowflakecomputing.com:443", "xy1.us-east-1.snowflakecomputing.com", "XY1"),
        ] {
            assert_eq!(read_account(account).unwrap(), (host.into(), name.into()));
        }
    }

    #[test]
    fn an_account_cannot_name_another_host() {
        for account in [
            "acme/prod",
            "acme:prod",
            "acme#prod",
            "acme@prod",
            "acme prod",
            "acme..prod",
            "app.snowflake.com",
            "https://app.snowflake.com/acme/prod/",
            "other.invalid/x.snowflakecomputing.com",
        ] {
            assert!(read_account(account).is_err(), "{account}");
            assert!(host_in_region(account, "us-east-1").is_err(), "{account}");
        }
        assert!(host_in_region("xy1", "other.invalid/").is_err());
    }

    #[test]
    fn a_region_gives_the_domain() {
        assert_eq!(host_in_region("xy1", "us-east-2.aws").unwrap(), "xy1.us-east-2.aws.snowflakecomputing.com");
        assert_eq!(host_in_region("xy1", "cn-northwest-1").unwrap(), "xy1.cn-northwest-1.snowflakecomputing.cn");
    }

    #[test]
    fn a_host_may_be_a_bare_ipv6_address_or_bring_its_own_scheme() {
        assert_eq!(host_url("http", "::1", Some(81)).unwrap().as_str(), "http://[::1]:81/");
        assert_eq!(host_url("https", "http://localhost/", Some(81)).unwrap().as_str(), "http://localhost:81/");
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_destination_gives_its_target_back(names in proptest::array::uniform3("([aB1.\"é]| on |-STREAMING){1,8}")) {
            let [db_name, schema_name, pipe_name] = names.map(|name| format!("\"{}\"", name.replace('"', "\"\"")));
            let destination = Target { db_name, schema_name, pipe_name, table_name: None }.destination("host");
            let (target, host) = Target::of_destination(&destination).unwrap();
            assert_eq!(target.destination(host), destination);
        }
    }

    #[test]
    fn credentials_go_to_no_other_host() {
        for named in
            ["evilsnowflakecomputing.com", "a.snowflakecomputing.com.example", "a.snowflakecomputing.com@x", ""]
        {
            assert_eq!(ingest_url("a.snowflakecomputing.com", named), None, "{named}");
        }
        assert_eq!(ingest_url("http://localhost", "a.snowflakecomputing.com"), None);
    }
}
