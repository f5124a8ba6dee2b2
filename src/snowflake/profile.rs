//! Connection properties, from the profile file or the environment, and from the `properties` option.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::address::read_account;
use super::discovery::{Discovery, Found};
use crate::core::error::Error;
use crate::core::secret::{is_secret, shown, shown_path};

/// Only Snowflake's tools have these two, so they are spelt in a way that no profile uses.
pub const TOKEN: &str = "<token>";
pub const TOKEN_FILE: &str = "<token file>";

const KNOWN_KEYS: [&str; 18] = [
    "url",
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
    pub unknown_keys: Vec<String>,
}

impl ProfileSource {
    pub fn load(&self) -> Result<Profile, Error> {
        let mut profile = Profile { folders: vec![self.working_dir.clone()], ..Profile::default() };
        let variable = |name| Some(self.discovery.as_ref()?.variable(name)?.to_owned());
        let has_own_method = ["authorization_type", "private_key", "private_key_file"]
            .iter()
            .any(|key| self.properties.get(*key).is_some_and(Value::is_string));
        let discovered = self.discovery.as_ref().map(|discovery| discovery.find(has_own_method)).transpose()?;
        match discovered.or(self.profile_path.clone().map(Found::ProfilePath)) {
            Some(Found::ProfilePath(given)) => {
                let path = self.working_dir.join(&given);
                profile.came_from_pipe = is_pipe(&path);
                profile.overlay(&read_profile(&path, &given)?)?;
                profile.folders.extend(path.parent().map(Path::to_owned));
                profile.origin = given.display().to_string();
                profile.db_name = variable("SNOWFLAKE_DATABASE");
                profile.schema_name = variable("SNOWFLAKE_SCHEMA");
            }
            Some(Found::Properties(mut values, origin)) => {
                let (db_name, schema_name) = (values.remove("database"), values.remove("schema"));
                profile = Profile { values, origin, db_name, schema_name, ..profile };
            }
            None => profile.origin = "`properties`".into(),
        }
        profile.overlay(&self.properties)?;
        if let Some(name) = profile.get("private_key_file") {
            profile.came_from_pipe |= profile.folders.iter().any(|folder| is_pipe(&folder.join(name)));
        }
        profile.key_file = profile.get("private_key_file").map(|name| profile.read_key_file(name));
        Ok(profile)
    }
}

impl Profile {
    fn overlay(&mut self, properties: &Map<String, Value>) -> Result<(), Error> {
        // A key file given later must not lose to an inline key given earlier.
        if properties.get("private_key_file").and_then(Value::as_str).is_some_and(|file| !file.is_empty()) {
            self.values.remove("private_key");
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
                self.unknown_keys.push(key.clone());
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
        self.get(key).ok_or_else(|| Error::config(format!("The property {key} is missing. Set it in {}.", self.origin)))
    }

    pub fn url(&self) -> Result<String, Error> {
        match (self.get("url"), self.get("account")) {
            (None, Some(account)) if is_secret(account) => {
                Err(Error::config("The property account is not an account."))
            }
            (None, Some(account)) => Ok(read_account(account).0),
            _ => self.require("url").map(str::to_owned),
        }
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
            let tried = if shown_path(name) == name { tried.join(" and ") } else { shown_path(name).into() };
            format!("Cannot read private_key_file: {cause}. Tried {tried}.")
        })
    }

    pub fn warn_of_unknown_keys(&self) {
        for key in &self.unknown_keys {
            let (lower, key) = (key.to_lowercase(), shown(key));
            let nearest = KNOWN_KEYS.iter().min_by_key(|known| strsim::damerau_levenshtein(&lower, known));
            tracing::warn!("Ignoring the unknown property {key:?}. The nearest known one is {:?}.", nearest.unwrap());
        }
    }
}

fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn read_profile(path: &Path, given: &Path) -> Result<Map<String, Value>, Error> {
    let (name, given) = (path.display().to_string(), given.to_string_lossy());
    let bytes = std::fs::read(path).map_err(|cause| {
        Error::config(match shown_path(&given) {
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
