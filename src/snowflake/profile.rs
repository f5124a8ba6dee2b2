//! Connection properties, from the profile file or the environment, and from the `properties` option.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf, is_separator};

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::address::{account_url, has_own_port, host_url, not_an_account, read_account};
use super::discovery::{Discovery, Found};
use super::tool_settings::tool_key;
use crate::core::error::Error;
use crate::core::secret::{is_secret, shown, shown_path};

/// Only Snowflake's tools have these two, so they are spelt in a way that no profile uses.
pub const TOKEN: &str = "<token>";
pub const TOKEN_FILE: &str = "<token file>";

const SECRET_KEYS: [&str; 5] =
    ["personal_access_token", "private_key_passphrase", "oauth_client_secret", "oauth_refresh_token", TOKEN];
const PATH_KEYS: [&str; 4] = ["private_key_file", TOKEN_FILE, "spcs_token_path", "spcs_service_token_path"];
const KNOWN_KEYS: [&str; 22] = [
    "url",
    "scheme",
    "host",
    "port",
    "account",
    "user",
    "role",
    "private_key",
    "private_key_file",
    "private_key_passphrase",
    "authorization_type",
    "personal_access_token",
    "oauth_client_id",
    "oauth_client_secret",
    "oauth_refresh_token",
    "oauth_token_endpoint",
    "oauth_scope",
    "oauth_include_scope",
    "spcs_token_path",
    "spcs_service_token_path",
    "application",
    "binary_input_format",
];

/// It is kept for the connection's life, so that a changed profile can be read again.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ProfileSource {
    profile_path: Option<PathBuf>,
    /// This takes the place of `profile_path`.
    discovery: Option<Discovery>,
    #[cfg_attr(test, ts(type = "Record<string, unknown>"))]
    properties: Map<String, Value>,
    working_dir: PathBuf,
    home: PathBuf,
}

/// How the source of the properties spells their names, for messages.
#[derive(Clone, Copy, Default, PartialEq)]
enum Spelling {
    #[default]
    Profile,
    SavedConnection,
    Variables,
}

#[derive(Default, PartialEq)]
pub struct Profile {
    values: BTreeMap<String, String>,
    /// A relative file name is tried in these, in order.
    folders: Vec<PathBuf>,
    /// It is read with the profile, so that a new key under the old name counts as a change.
    pub key_file: Option<Result<Vec<u8>, String>>,
    /// The profile or its key came from a pipe, which cannot be read twice.
    pub came_from_pipe: bool,
    /// Where the properties were found, for messages.
    pub origin: String,
    pub db_name: Option<String>,
    pub schema_name: Option<String>,
    spelling: Spelling,
    /// They are logged once, when the connection is made.
    pub warnings: Vec<String>,
}

impl ProfileSource {
    pub fn load(&self) -> Result<Profile, Error> {
        let mut profile = Profile { folders: vec![self.working_dir.clone()], ..Profile::default() };
        let variable = |name| Some(self.discovery.as_ref()?.variable(name)?.to_owned());
        let has_own_method = ["authorization_type", "private_key", "private_key_file"]
            .iter()
            .any(|key| self.properties.get(*key).is_some_and(Value::is_string));
        let discovered = self.discovery.as_ref().map(Discovery::find).transpose()?;
        match discovered.or(self.profile_path.clone().map(Found::ProfilePath)) {
            Some(Found::ProfilePath(given)) => {
                let path = self.working_dir.join(self.expand_home(&given));
                let secrets = SECRET_KEYS.iter().filter_map(|key| Some(self.properties.get(*key)?.as_str()?.trim()));
                profile.came_from_pipe = is_pipe(&path);
                profile.overlay(&read_profile(&path, &given, &secrets.collect::<Vec<_>>())?)?;
                profile.folders.extend(path.parent().map(Path::to_owned));
                profile.origin = given.display().to_string();
                profile.db_name = variable("SNOWFLAKE_DATABASE");
                profile.schema_name = variable("SNOWFLAKE_SCHEMA");
            }
            Some(Found::Settings(settings, origin)) => {
                let (mut values, warnings) = (settings.properties(has_own_method)?, settings.warnings());
                let (db_name, schema_name) = (values.remove("database"), values.remove("schema"));
                let spelling = if settings.saved.is_some() { Spelling::SavedConnection } else { Spelling::Variables };
                profile = Profile { values, origin, db_name, schema_name, spelling, warnings, ..profile };
            }
            None => profile.origin = "`properties`".into(),
        }
        let inherited_account = profile.get("account").map(str::to_owned);
        profile.overlay(&self.properties)?;
        profile.warnings.extend(self.inherited_address_warning(&profile, inherited_account.as_deref()));
        for (_, path) in profile.values.iter_mut().filter(|(key, _)| PATH_KEYS.contains(&key.as_str())) {
            *path = self.expand_home(Path::new(path.trim())).to_string_lossy().into_owned();
        }
        if let Some(name) = profile.get("private_key_file") {
            profile.came_from_pipe |= profile.folders.iter().any(|folder| is_pipe(&folder.join(name)));
        }
        profile.key_file = profile.get("private_key_file").map(|name| profile.read_key_file(name));
        Ok(profile)
    }

    fn inherited_address_warning(&self, profile: &Profile, inherited_account: Option<&str>) -> Option<String> {
        let given = |key| self.properties.get(key).filter(|value| !value.is_null()).and(profile.get(key));
        let key =
            ["url", "host"].into_iter().find(|key| profile.get(key).is_some()).filter(|key| given(key).is_none())?;
        let url = profile.url().ok()?;
        let host_of = |account: &str| read_account(account).map_or(account.to_lowercase(), |(host, _)| host);
        let is_elsewhere = |host: String| {
            Some(&*host.replace('_', "-")) != url.host_str() && Some(host) != inherited_account.map(host_of)
        };
        let overridden = if given("host").is_some_and(|host| profile.host_url(host).ok().as_ref() != Some(&url)) {
            "host"
        } else {
            given("account").map(host_of).is_some_and(is_elsewhere).then_some("account")?
        };
        Some(format!(
            "`properties` names another {overridden}, but the credentials still go to the {key} from {}. Give url in \
             `properties` too.",
            profile.origin
        ))
    }

    /// Expands a leading `~`, unless the file exists only in a folder that really has that name.
    fn expand_home(&self, path: &Path) -> PathBuf {
        let in_home = path.to_str().and_then(|path| path.strip_prefix('~')?.strip_prefix(is_separator));
        let expanded = in_home.map(|rest| self.home.join(rest));
        expanded.filter(|expanded| expanded.exists() || !self.working_dir.join(path).exists()).unwrap_or(path.into())
    }
}

impl Profile {
    fn overlay(&mut self, properties: &Map<String, Value>) -> Result<(), Error> {
        // A key file given later must not lose to an inline key given earlier.
        if properties.get("private_key_file").and_then(Value::as_str).is_some_and(|file| !file.is_empty()) {
            self.values.remove("private_key");
        }
        // Nor must a host's own port lose to one that was meant for an earlier host.
        if properties.get("host").and_then(Value::as_str).is_some_and(has_own_port) {
            self.values.remove("port");
        }
        for (key, value) in properties {
            let text = match value {
                Value::Null => continue,
                Value::String(text) => text.clone(),
                Value::Array(_) | Value::Object(_) if KNOWN_KEYS.contains(&key.as_str()) => {
                    return Err(Error::config(format!("The property {key} must be a string.")));
                }
                other => other.to_string(),
            };
            if KNOWN_KEYS.contains(&key.as_str()) {
                self.values.insert(key.clone(), text);
            } else {
                self.warnings.push(unknown_key_warning(key));
            }
        }
        Ok(())
    }

    /// Without surrounding white space. A blank value counts as absent.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.verbatim(key).map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn verbatim(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn require(&self, key: &str) -> Result<&str, Error> {
        let missing = || format!("The property {} is missing. Set it in {}.", self.spell(key), self.origin);
        self.get(key).ok_or_else(|| Error::config(missing()))
    }

    /// The name under which the source of these properties takes `key`.
    pub fn spell(&self, key: &str) -> String {
        match (self.spelling, tool_key(key)) {
            (Spelling::Profile, _) => key.into(),
            (Spelling::SavedConnection, Some(name)) => name.into(),
            (_, name) => format!("SNOWFLAKE_{}", name.unwrap_or(key).to_uppercase()),
        }
    }

    pub fn secrets(&self) -> Vec<&str> {
        SECRET_KEYS.iter().filter_map(|key| self.get(key)).collect()
    }

    pub fn shown_path<'a>(&self, path: &'a str) -> &'a str {
        shown_path(path, &self.secrets())
    }

    /// As in Snowflake's SDK, `url` comes before `host`, whichever source gave each.
    pub fn url(&self) -> Result<Url, Error> {
        match ["url", "host", "account"].map(|key| self.get(key)) {
            [None, Some(host), _] => self.host_url(host),
            [None, None, Some(account)] if is_secret(account) => Err(not_an_account()),
            [None, None, Some(account)] => account_url(&read_account(account)?.0).map_err(|_| not_an_account()),
            _ => account_url(self.require("url")?),
        }
    }

    fn host_url(&self, host: &str) -> Result<Url, Error> {
        let scheme = if host.contains("://") { "https" } else { self.scheme()? };
        host_url(scheme, host, self.port()?)
    }

    fn scheme(&self) -> Result<&'static str, Error> {
        let invalid = |_| Error::config(format!("{} must be https or http.", self.spell("scheme")));
        self.choice("scheme", &["https", "http"]).map_err(invalid)
    }

    fn port(&self) -> Result<Option<u16>, Error> {
        let invalid = |_| Error::config(format!("{} must be a whole number from 1 to 65535.", self.spell("port")));
        self.get("port").map(|port| port.parse().map(NonZeroU16::get).map_err(invalid)).transpose()
    }

    /// One of `choices`, in any letter case. The first is the default.
    pub fn choice(&self, key: &str, choices: &[&'static str]) -> Result<&'static str, Error> {
        let value = self.get(key).unwrap_or(choices[0]);
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value));
        choice.copied().ok_or_else(|| Error::config(format!("{key} must be one of {}.", choices.join(", "))))
    }

    fn read_key_file(&self, name: &str) -> Result<Vec<u8>, String> {
        if name.len() > 1000 || name.contains("-----") {
            return Err("private_key_file must be a path. Put a key's own text in private_key.".into());
        }
        let mut paths: Vec<_> = self.folders.iter().map(|folder| folder.join(name)).collect();
        paths.dedup();
        std::fs::read(paths.iter().find(|path| path.exists()).unwrap_or(&paths[0])).map_err(|cause| {
            let tried: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            let shown = self.shown_path(name);
            let tried = if shown == name { tried.join(" and ") } else { shown.into() };
            format!("Cannot read private_key_file: {cause}. Tried {tried}.")
        })
    }
}

fn unknown_key_warning(key: &str) -> String {
    let (lower, key) = (key.to_lowercase(), shown(key));
    let nearest = KNOWN_KEYS.iter().min_by_key(|known| strsim::damerau_levenshtein(&lower, known));
    format!("Ignoring the unknown property {key:?}. The nearest known one is {:?}.", nearest.unwrap())
}

pub fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn read_profile(path: &Path, given: &Path, secrets: &[&str]) -> Result<Map<String, Value>, Error> {
    let (name, given) = (path.display().to_string(), given.to_string_lossy());
    let bytes = std::fs::read(path).map_err(|cause| {
        Error::config(match shown_path(&given, secrets) {
            _ if given.trim_start().starts_with('{') => {
                "profilePath and SNOWFLAKE_PROFILE take the path of a file, not its JSON. Parse that into `properties`."
                    .into()
            }
            shown if shown == given => format!("Cannot read the profile {name}: {cause}. Check profilePath."),
            hidden => format!("Cannot read the profile {hidden}: {cause}. Check profilePath."),
        })
    })?;
    // It is parsed as any value first, because serde's type errors quote what they found.
    match serde_json::from_str(&decode_text(&bytes)) {
        Ok(Value::Object(properties)) => Ok(properties),
        Ok(_) => Err(Error::config(format!("The profile {name} must hold one JSON object."))),
        Err(cause) => Err(Error::config(format!("The profile {name} is not valid JSON: {cause}."))),
    }
}

/// Text as editors and PowerShell save it: UTF-8 or UTF-16, with or without a byte-order mark.
pub fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}
