//! Finds connection properties where Snowflake's own tools keep them: in variables, and in `connections.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::Deserialize;
use toml::{Table, Value};

use super::profile::decode_text;
use super::tool_settings::{SavedConnection, ToolSettings};
use crate::core::error::Error;
use crate::core::secret::shown;

/// The facade reads this from `process.env`, because a Worker's variables are not the process's.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Discovery {
    connection_name: Option<String>,
    variables: BTreeMap<String, String>,
    /// The first of these that exists holds the files.
    config_dirs: Vec<PathBuf>,
}

pub enum Found<'a> {
    ProfilePath(PathBuf),
    /// The settings come with where they were found, for messages.
    Settings(ToolSettings<'a>, String),
}

impl Discovery {
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    pub fn find(&self) -> Result<Found<'_>, Error> {
        let variables = &self.variables;
        if self.connection_name.is_none() {
            if let Some(path) = self.variable("SNOWFLAKE_PROFILE") {
                return Ok(Found::ProfilePath(path.into()));
            }
            if ["SNOWFLAKE_ACCOUNT", "SNOWFLAKE_URL", "SNOWFLAKE_HOST"].iter().any(|name| self.variable(name).is_some())
            {
                let settings = ToolSettings { variables, saved: None };
                return Ok(Found::Settings(settings, "the SNOWFLAKE_* variables".into()));
            }
        }
        let (name, section, path) = self.saved_connection()?;
        let origin = format!("the connection {} in {}", shown(&name), path.display());
        Ok(Found::Settings(ToolSettings { variables, saved: Some(SavedConnection { name, section }) }, origin))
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
