//! Finds connection properties where Snowflake's own tools keep them: in variables, and in `connections.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::Deserialize;
use toml::{Table, Value};

use super::profile::{TOKEN, TOKEN_FILE, decode_text};
use crate::core::error::Error;
use crate::core::secret::shown;

/// Each property, and the names that Snowflake's tools have for it. The first that is set counts.
const NAMES: [(&str, &[&str]); 17] = [
    ("url", &["url"]),
    ("account", &["account", "accountname"]),
    ("user", &["user", "username"]),
    ("role", &["role", "rolename"]),
    ("database", &["database", "dbname"]),
    ("schema", &["schema", "schemaname"]),
    ("private_key", &["private_key_raw", "private_key"]),
    ("private_key_file", &["private_key_file", "private_key_path"]),
    ("private_key_passphrase", &["private_key_passphrase", "private_key_file_pwd"]),
    (TOKEN, &["token", "pat"]),
    (TOKEN_FILE, &["token_file_path"]),
    ("oauth_client_id", &["oauth_client_id"]),
    ("oauth_client_secret", &["oauth_client_secret"]),
    ("oauth_refresh_token", &["oauth_refresh_token"]),
    ("oauth_token_endpoint", &["oauth_token_request_url", "oauth_token_endpoint"]),
    ("oauth_scope", &["oauth_scope"]),
    ("oauth_include_scope", &["oauth_include_scope"]),
];

/// The facade reads this from `process.env`, because a Worker's variables are not the process's.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Discovery {
    connection_name: Option<String>,
    variables: BTreeMap<String, String>,
    home: PathBuf,
    /// The first of these that exists holds the files.
    config_dirs: Vec<PathBuf>,
}

pub enum Found {
    ProfilePath(PathBuf),
    /// The properties come with where they were found, for messages.
    Properties(BTreeMap<String, String>, String),
}

impl Discovery {
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    /// `has_own_method` says that the caller's own properties give the way to sign in.
    pub fn find(&self, has_own_method: bool) -> Result<Found, Error> {
        if self.connection_name.is_none() {
            if let Some(path) = self.variable("SNOWFLAKE_PROFILE") {
                return Ok(Found::ProfilePath(path.into()));
            }
            if ["SNOWFLAKE_ACCOUNT", "SNOWFLAKE_URL", "SNOWFLAKE_HOST"].iter().any(|name| self.variable(name).is_some())
            {
                return Ok(Found::Properties(
                    self.properties(|_| None, has_own_method)?,
                    "the SNOWFLAKE_* variables".into(),
                ));
            }
        }
        let (name, section, path) = self.saved_connection()?;
        let saved = |key: &str| {
            let overriding = self.variable(&format!("SNOWFLAKE_CONNECTIONS_{name}_{key}").to_uppercase());
            overriding.map(str::to_owned).or_else(|| match section.get(key)? {
                Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
                Value::Boolean(flag) => Some(flag.to_string()),
                other => other.as_integer().map(|number| number.to_string()),
            })
        };
        Ok(Found::Properties(
            self.properties(saved, has_own_method)?,
            format!("the connection {} in {}", shown(&name), path.display()),
        ))
    }

    /// As in Snowflake's CLI, a variable fills in only what the saved connection leaves out.
    fn properties(
        &self,
        saved: impl Fn(&str) -> Option<String>,
        has_own_method: bool,
    ) -> Result<BTreeMap<String, String>, Error> {
        let is_saved = |names: &[&str]| names.iter().any(|name| saved(name).is_some());
        // A saved connection's credentials must go to its own account, whatever address the variables give.
        let has_own_address = is_saved(&["url", "host", "account", "accountname"]);
        let variable = |name: &str| {
            let is_barred = has_own_address && ["url", "host", "region"].contains(&name);
            self.variable(&format!("SNOWFLAKE_{}", name.to_uppercase())).filter(|_| !is_barred).map(str::to_owned)
        };
        let get = |names: &[&str]| {
            names.iter().find_map(|name| saved(name)).or_else(|| names.iter().find_map(|name| variable(name)))
        };
        let mut found: BTreeMap<String, _> =
            NAMES.iter().filter_map(|(key, names)| Some((key.to_string(), get(names)?))).collect();
        if let Some(passphrase) = self.variable("PRIVATE_KEY_PASSPHRASE") {
            found.insert("private_key_passphrase".into(), passphrase.into());
        }
        for key in ["private_key_file", TOKEN_FILE] {
            if let Some(in_home) = found.get(key).and_then(|path| path.strip_prefix("~/")) {
                found.insert(key.into(), self.home.join(in_home).to_string_lossy().into_owned());
            }
        }
        // A key file comes before a key's text, unless only the text is the saved connection's own.
        let saves_text = is_saved(&["private_key_raw", "private_key"]);
        let saves_file = is_saved(&["private_key_file", "private_key_path"]);
        let prefers_text = saves_text && !saves_file;
        if found.contains_key("private_key_file") {
            found.remove(if prefers_text { "private_key_file" } else { "private_key" });
        }
        // A region is part of the host's name, and the default one has no part there.
        let region = get(&["region"]).filter(|region| region != "us-west-2");
        let in_region = found.get("account").filter(|account| !account.contains('.')).zip(region);
        let in_region = in_region.map(|(account, region)| format!("{account}.{region}.snowflakecomputing.com"));
        if let Some(host) = get(&["host"]).or(in_region) {
            let port = get(&["port"]).map_or(String::new(), |port| format!(":{port}"));
            let scheme = if host.contains("://") {
                String::new()
            } else {
                format!("{}://", get(&["protocol"]).unwrap_or("https".into()))
            };
            found.entry("url".into()).or_insert(format!("{scheme}{host}{port}"));
        }
        let has = |keys: [&str; 2]| keys.iter().any(|key| found.contains_key(*key));
        let prefers_token = is_saved(&["token", "pat", "token_file_path"]) && !saves_text && !saves_file;
        let method = match get(&["authenticator"]).map(|name| name.trim().to_uppercase()).as_deref() {
            Some("SNOWFLAKE_JWT" | "JWT") => "JWT",
            Some("PROGRAMMATIC_ACCESS_TOKEN" | "PAT") => "PAT",
            Some("OAUTH" | "OAUTH_CLIENT_CREDENTIALS") => "OAUTH",
            Some("SPCS") => "SPCS",
            None | Some("SNOWFLAKE") if has(["private_key", "private_key_file"]) && !prefers_token => "JWT",
            None | Some("SNOWFLAKE") if has([TOKEN, TOKEN_FILE]) => "PAT",
            None if get(&["password"]).is_none() => "JWT",
            _ if has_own_method => return Ok(found),
            _ => {
                return Err(Error::config(
                    "Snowpipe Streaming cannot sign in with a password or a browser. Give it a private key with \
                     the authenticator SNOWFLAKE_JWT, or use PROGRAMMATIC_ACCESS_TOKEN, OAUTH or OAUTH_CLIENT_CREDENTIALS.",
                ));
            }
        };
        found.insert("authorization_type".into(), method.into());
        Ok(found)
    }

    fn saved_connection(&self) -> Result<(String, Table, PathBuf), Error> {
        let dir =
            self.config_dirs.iter().find(|dir| dir.is_dir()).or(self.config_dirs.first()).cloned().unwrap_or_default();
        let (config_path, own_path) = (dir.join("config.toml"), dir.join("connections.toml"));
        let mut config = read_toml(&config_path)?.unwrap_or_default();
        let default = config.get("default_connection_name").and_then(Value::as_str);
        let default = self.variable("SNOWFLAKE_DEFAULT_CONNECTION_NAME").or(default);
        let name = self.connection_name.as_deref().or(default).unwrap_or("default").to_owned();
        let (mut connections, path) = match (read_toml(&own_path)?, config.remove("connections")) {
            (Some(connections), _) => (connections, own_path),
            (None, Some(Value::Table(connections))) => (connections, config_path),
            (None, _) if self.connection_name.is_some() => {
                return Err(Error::config(format!(
                    "connectionName needs {}, which does not exist.",
                    own_path.display()
                )));
            }
            (None, _) => {
                return Err(Error::config(format!(
                    "Nothing says where to sign in. Give profilePath or properties, set SNOWFLAKE_PROFILE or \
                     SNOWFLAKE_ACCOUNT, or add a connection to {}.",
                    own_path.display()
                )));
            }
        };
        if let Some(Value::Table(section)) = connections.remove(&name) {
            return Ok((name, section, path));
        }
        let known: Vec<_> =
            connections.iter().filter(|(_, value)| value.is_table()).map(|(name, _)| shown(name)).collect();
        let fix = if known == ["connections"] {
            "In this file, a section is written [name], and not [connections.name].".into()
        } else if known.is_empty() {
            "It has no connections at all. Add one as a section.".into()
        } else {
            format!("Set connectionName or SNOWFLAKE_DEFAULT_CONNECTION_NAME to one of: {}.", known.join(", "))
        };
        Err(Error::config(format!("{} has no connection {}. {fix}", path.display(), shown(&name))))
    }
}

fn read_toml(path: &std::path::Path) -> Result<Option<Table>, Error> {
    let text = match std::fs::read(path) {
        Ok(bytes) => decode_text(&bytes),
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        Err(cause) => return Err(Error::config(format!("Cannot read {}: {cause}.", path.display()))),
    };
    // The parser's own message quotes the line, which may hold a secret.
    text.parse().map(Some).map_err(|cause: toml::de::Error| {
        let line =
            1 + text.bytes().take(cause.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count();
        Error::config(format!("{} is not valid TOML, on line {line}.", path.display()))
    })
}
