//! What the environment says about the network.

use serde::Deserialize;

/// Read from `process.env` by the facade, because a Worker's variables are not the process's.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct NetworkEnvironment {
    pub user_agent: String,
    pub ca_files: Vec<String>,
    pub https_proxy: Option<String>,
    pub all_proxy: Option<String>,
    pub no_proxy: Option<String>,
}
