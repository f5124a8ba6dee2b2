//! Turns the keys of Snowflake's own tools, in variables and in a saved connection, into properties.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::address::{has_own_port, host_in_region};
use super::profile::{TOKEN, TOKEN_FILE};
use crate::core::error::Error;

/// A property, and the keys that Snowflake's tools have for it.
type Aliases = (&'static str, &'static [&'static str]);

const ADDRESS: &[Aliases] = &[("url", &["url"]), ("host", &["host"])];
const ACCOUNT: &[Aliases] = &[("account", &["account", "accountname"])];
const REGION: &[Aliases] = &[("region", &["region"])];
const PORT: &[Aliases] = &[("port", &["port"])];
const PROTOCOL: &[Aliases] = &[("scheme", &["protocol"])];
const KEY: &[Aliases] = &[
    ("private_key_file", &["private_key_file", "private_key_path"]),
    ("private_key", &["private_key_raw", "private_key"]),
];
const TOKENS: &[Aliases] = &[(TOKEN, &["token", "pat"]), (TOKEN_FILE, &["token_file_path"])];
const AUTHENTICATOR: &[Aliases] = &[("authorization_type", &["authenticator"])];
const PASSWORD: &[Aliases] = &[("password", &["password"])];
const CLIENT_ID: &[Aliases] = &[("oauth_client_id", &["oauth_client_id"])];
const CLIENT_SECRET: &[Aliases] = &[("oauth_client_secret", &["oauth_client_secret"])];
const REFRESH_TOKEN: &[Aliases] = &[("oauth_refresh_token", &["oauth_refresh_token"])];
const ENDPOINT: &[Aliases] = &[("oauth_token_endpoint", &["oauth_token_request_url", "oauth_token_endpoint"])];

/// Each group holds the ways to give one setting. The first source that has any of them gives it, by the first it has.
const GROUPS: [&[Aliases]; 20] = [
    ADDRESS,
    ACCOUNT,
    REGION,
    PORT,
    PROTOCOL,
    KEY,
    TOKENS,
    AUTHENTICATOR,
    PASSWORD,
    CLIENT_ID,
    CLIENT_SECRET,
    REFRESH_TOKEN,
    ENDPOINT,
    &[("user", &["user", "username"])],
    &[("role", &["role", "rolename"])],
    &[("database", &["database", "dbname"])],
    &[("schema", &["schema", "schemaname"])],
    &[("private_key_passphrase", &["private_key_passphrase", "private_key_file_pwd"])],
    &[("oauth_scope", &["oauth_scope"])],
    &[("oauth_include_scope", &["oauth_include_scope"])],
];

/// Properties that none of Snowflake's tools reads in a saved connection, and what serves there.
const PROFILE_ONLY: [(&str, &str); 6] = [
    ("authorization_type", "Use authenticator."),
    ("personal_access_token", "Use token."),
    ("scheme", "Use protocol."),
    ("binary_input_format", "Give it in `properties`."),
    ("spcs_token_path", "Give it in `properties`."),
    ("spcs_service_token_path", "Give it in `properties`."),
];

#[derive(Clone, Copy)]
enum Source {
    /// `SNOWFLAKE_CONNECTIONS_<NAME>_<KEY>`.
    ConnectionVariable,
    File,
    /// `SNOWFLAKE_<KEY>`. As in Snowflake's CLI, it fills in only what the saved connection leaves out.
    GenericVariable,
}

const SAVED_SOURCES: &[Source] = &[Source::ConnectionVariable, Source::File];
const ALL_SOURCES: &[Source] = &[Source::ConnectionVariable, Source::File, Source::GenericVariable];

pub struct SavedConnection {
    pub name: String,
    pub section: Table,
}

pub struct ToolSettings<'a> {
    pub variables: &'a BTreeMap<String, String>,
    pub saved: Option<SavedConnection>,
}

/// The key that stands for `property` in a saved connection, if there is one.
pub fn tool_key(property: &str) -> Option<&'static str> {
    let property = if property == "personal_access_token" { TOKEN } else { property };
    let (_, keys) = GROUPS.into_iter().flatten().find(|(name, _)| *name == property)?;
    keys.iter().find(|key| **key == property).or(keys.first()).copied()
}

impl ToolSettings<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(&name.to_uppercase()).filter(|value| !value.trim().is_empty()).cloned()
    }

    fn read(&self, source: Source, key: &str) -> Option<String> {
        match source {
            Source::ConnectionVariable => {
                self.variable(&format!("SNOWFLAKE_CONNECTIONS_{}_{key}", self.saved.as_ref()?.name))
            }
            Source::File => match self.saved.as_ref()?.section.get(key)? {
                Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
                Value::Boolean(flag) => Some(flag.to_string()),
                other => other.as_integer().map(|number| number.to_string()),
            },
            Source::GenericVariable => self.variable(&format!("SNOWFLAKE_{key}")),
        }
    }

    fn resolve(&self, group: &[Aliases], sources: &[Source]) -> Option<(String, String)> {
        let keys = || group.iter().flat_map(|(property, keys)| keys.iter().map(move |key| (property, key)));
        sources.iter().find_map(|source| {
            keys().find_map(|(property, key)| Some((property.to_string(), self.read(*source, key)?)))
        })
    }

    fn is_saved(&self, group: &[Aliases]) -> bool {
        self.resolve(group, SAVED_SOURCES).is_some()
    }

    /// The generic variables may be meant for another account. So they never say where a saved connection's
    /// credentials go, and never replace them.
    fn sources_of(&self, group: &[Aliases]) -> &'static [Source] {
        let has_key_or_token = self.is_saved(KEY) || self.is_saved(TOKENS);
        let has_oauth_secret = self.is_saved(CLIENT_SECRET) || self.is_saved(REFRESH_TOKEN);
        let has_credentials = has_key_or_token || has_oauth_secret;
        let is_barred = match group {
            ADDRESS | REGION | PORT | PROTOCOL => has_credentials || self.is_saved(ADDRESS) || self.is_saved(ACCOUNT),
            // Beside an address, the account is only the name that signs.
            ACCOUNT => has_credentials && !self.is_saved(ADDRESS),
            AUTHENTICATOR => has_key_or_token,
            KEY | TOKENS | REFRESH_TOKEN if has_oauth_secret => true,
            ENDPOINT => has_oauth_secret || self.is_saved(CLIENT_ID),
            CLIENT_ID => self.is_saved(TOKENS),
            _ => false,
        };
        if is_barred { SAVED_SOURCES } else { ALL_SOURCES }
    }

    /// `has_own_method` says that the caller's own properties give the way to sign in.
    pub fn properties(&self, has_own_method: bool) -> Result<BTreeMap<String, String>, Error> {
        let mut found: BTreeMap<_, _> =
            GROUPS.iter().filter_map(|group| self.resolve(group, self.sources_of(group))).collect();
        // A port that a later source gives is meant for another host.
        let port_source = ALL_SOURCES.iter().position(|source| self.resolve(PORT, &[*source]).is_some());
        let earlier_address = self.resolve(ADDRESS, &ALL_SOURCES[..port_source.unwrap_or(0)]);
        if earlier_address.is_some_and(|(_, address)| has_own_port(&address)) {
            found.remove("port");
        }
        if let Some(passphrase) = self.variable("PRIVATE_KEY_PASSPHRASE") {
            found.insert("private_key_passphrase".into(), passphrase);
        }
        let [region, authenticator, password] =
            ["region", "authorization_type", "password"].map(|key| found.remove(key));
        let has = |group: &[Aliases]| group.iter().any(|(property, _)| found.contains_key(*property));
        let (has_address, has_key, has_token) = (has(ADDRESS), has(KEY), has(TOKENS));
        // A region is part of the host's name, and the default one has no part there.
        if let Some(region) = region.filter(|region| region != "us-west-2" && !has_address)
            && let Some(account) = found.get("account").filter(|account| !account.contains('.'))
        {
            found.insert("host".into(), host_in_region(account, &region)?);
        }
        let prefers_token = self.is_saved(TOKENS) && !self.is_saved(KEY);
        let method = match authenticator.map(|name| name.trim().to_uppercase()).as_deref() {
            Some("SNOWFLAKE_JWT" | "JWT") => "JWT",
            Some("PROGRAMMATIC_ACCESS_TOKEN" | "PAT") => "PAT",
            Some("OAUTH" | "OAUTH_CLIENT_CREDENTIALS") => "OAUTH",
            Some("SPCS") => "SPCS",
            None | Some("SNOWFLAKE") if has_key && !prefers_token => "JWT",
            None | Some("SNOWFLAKE") if has_token => "PAT",
            None if password.is_none() => "JWT",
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

    /// Other tools keep keys of their own in a saved connection, so only a key that is surely a mistake gets a warning.
    pub fn warnings(&self) -> Vec<String> {
        let known = || GROUPS.into_iter().flatten().flat_map(|(_, keys)| keys.iter());
        let advice_on = |key: &str| match PROFILE_ONLY.iter().find(|(name, _)| *name == key) {
            Some((_, advice)) => Some(advice.to_string()),
            None if known().any(|known| *known == key) => None,
            None => known()
                .find(|known| strsim::damerau_levenshtein(key, known) == 1)
                .map(|nearest| format!("The nearest known one is {nearest:?}.")),
        };
        let keys = self.saved.iter().flat_map(|saved| saved.section.keys());
        let mut warnings: Vec<_> = keys
            .filter_map(|key| Some(format!("Ignoring the key {key:?} of the saved connection. {}", advice_on(key)?)))
            .collect();
        if self.resolve(ENDPOINT, self.sources_of(ENDPOINT)) != self.resolve(ENDPOINT, ALL_SOURCES) {
            warnings.push(
                "Ignoring the OAuth endpoint in the SNOWFLAKE_* variables, because the saved connection has an OAuth \
                 client of its own. To sign in there, set oauth_token_request_url in that connection."
                    .into(),
            );
        }
        warnings
    }
}
