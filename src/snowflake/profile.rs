//! Connection properties, from the profile file and the `properties` option.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::Error;

const KNOWN_KEYS: [&str; 16] = [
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
    "spcs_token_path",
    "application",
    "binary_input_format",
];

/// Kept for the client's life, so that rotated credentials can be read again.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProfileSource {
    pub profile_path: Option<PathBuf>,
    pub properties: Map<String, Value>,
    pub working_dir: PathBuf,
}

pub struct Profile {
    values: BTreeMap<String, String>,
    /// Where a relative file name is tried, in order.
    folders: Vec<PathBuf>,
}

impl ProfileSource {
    pub fn load(&self) -> Result<Profile, Error> {
        let mut profile = Profile { values: BTreeMap::new(), folders: vec![self.working_dir.clone()] };
        if let Some(path) = &self.profile_path {
            let path = self.working_dir.join(path);
            profile.overlay(&read_profile(&path)?)?;
            profile.folders.extend(path.parent().map(Path::to_owned));
        }
        profile.overlay(&self.properties)?;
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
            self.values.insert(key.clone(), text);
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
        self.get(key).ok_or_else(|| {
            Error::config(format!("The property {key} is missing. Set it in the profile file or in `properties`."))
        })
    }

    /// One of `choices`, in any letter case. The first is the default.
    pub fn choice(&self, key: &str, choices: &[&'static str]) -> Result<&'static str, Error> {
        let value = self.get(key).unwrap_or(choices[0]);
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value));
        choice.copied().ok_or_else(|| Error::config(format!("{key} must be one of {}.", choices.join(", "))))
    }

    pub fn read_file(&self, key: &str) -> Result<Vec<u8>, Error> {
        let name = self.require(key)?;
        if name.len() > 1000 || name.contains("-----") {
            return Err(Error::config(format!("{key} must be a path. Put a key's own text in private_key.")));
        }
        let mut paths: Vec<_> = self.folders.iter().map(|folder| folder.join(name)).collect();
        paths.dedup();
        std::fs::read(paths.iter().find(|path| path.exists()).unwrap_or(&paths[0])).map_err(|cause| {
            let tried: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            Error::config(format!("Cannot read {key}: {cause}. Tried {}.", tried.join(" and ")))
        })
    }

    pub fn warn_of_unknown_keys(&self) {
        for key in self.values.keys().filter(|key| !KNOWN_KEYS.contains(&key.as_str())) {
            let lower = key.to_lowercase();
            let nearest = KNOWN_KEYS.iter().min_by_key(|known| strsim::damerau_levenshtein(&lower, known));
            tracing::warn!("Ignoring the unknown property {key:?}. The nearest known one is {:?}.", nearest.unwrap());
        }
    }
}

fn read_profile(path: &Path) -> Result<Map<String, Value>, Error> {
    let name = path.display();
    let bytes = std::fs::read(path)
        .map_err(|cause| Error::config(format!("Cannot read the profile {name}: {cause}. Check profilePath.")))?;
    // Parsed as any value first, because serde's type errors quote what they found.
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
