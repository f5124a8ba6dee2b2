//! Hosts and paths, and the rules about where credentials may go.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use url::Url;

use crate::error::{Error, ErrorCode};
use crate::net::http::is_loopback;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// Names are SQL identifiers, and reach the service with the case and quotes that the user gave them.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub db_name: String,
    pub schema_name: String,
    pub pipe_name: String,
    /// Set if the pipe is this table's default one.
    pub table_name: Option<String>,
}

impl Target {
    /// The same however the user spelt it. The port is left out, because a local server's changes with each start.
    pub fn identity(&self, account: &Url) -> String {
        let resolve = |name: &String| match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
            Some(quoted) => format!("\"{quoted}\""),
            None => format!("\"{}\"", name.to_uppercase()),
        };
        let pipe = [&self.db_name, &self.schema_name, &self.pipe_name].map(resolve).join(".");
        format!("the Snowflake pipe {pipe} on {}", account.host_str().unwrap_or_default())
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

pub fn account_url(text: &str) -> Result<Url, Error> {
    let absolute = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    let url = Url::parse(&absolute.replace('_', "-")).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.and_then(|url| Url::parse(&url.origin().ascii_serialization()).ok()).ok_or_else(|| {
        Error::config("The property url is not a URL. It looks like https://myorg-myaccount.snowflakecomputing.com.")
    })?;
    if !is_private(&url) {
        return Err(Error::config("The property url must use https. Plain http is for loopback addresses only."));
    }
    Ok(url)
}

/// Whether credentials sent to `url` are hidden from the network.
pub fn is_private(url: &Url) -> bool {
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
        if !(is_snowflake || url.host() == account.host()) || !is_private(&url) {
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
    fn credentials_go_to_no_other_host() {
        for named in
            ["evilsnowflakecomputing.com", "a.snowflakecomputing.com.example", "a.snowflakecomputing.com@x", ""]
        {
            assert_eq!(ingest_url("a.snowflakecomputing.com", named), None, "{named}");
        }
        assert_eq!(ingest_url("http://localhost", "a.snowflakecomputing.com"), None);
    }
}
