//! Joins Snowflake's calls to the pipeline.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Tasks;
use super::options::{Options, Tuning};
use crate::error::Error;
use crate::net::http::Http;
use crate::pipeline::retry::{RetryLimits, with_retries};
use crate::pipeline::unordered::{Attempt, Outcome, Unordered};
use crate::snowflake::address::account_url;
use crate::snowflake::api::{Api, MAX_BODY_BYTES, Route};
use crate::snowflake::credentials::Credentials;
use crate::snowflake::session::Session;

/// Outlasts a routing blip. A caller who asks for a status should not wait out a whole outage.
const STATUS_PATIENCE: Duration = Duration::from_secs(60);

pub struct Connection {
    api: Arc<Api>,
    tuning: Tuning,
    binary_input_format: &'static str,
}

impl Connection {
    pub async fn open(options: Options) -> Result<Self, Error> {
        let Options { target, source, tuning, network, user_agent, default_application } = options;
        let profile = source.load()?;
        profile.warn_of_unknown_keys();
        let url = account_url(profile.require("url")?)?;
        let binary_input_format = profile.choice("binary_input_format", &["BASE64", "HEX", "UTF-8"])?;
        let application = profile.verbatim("application").or(default_application.as_deref());
        let http = Http::new(&network, with_application(user_agent, application)?, tuning.request_timeout)?;
        let session = Session::new(http, url, source, Credentials::from_profile(&profile)?);

        with_retries(tuning.retrying_for(tuning.connect_timeout), |id| session.grant(id)).await?;
        Ok(Self { api: Arc::new(Api::new(session, target)), tuning, binary_input_format })
    }

    pub fn description(&self) -> Value {
        json!({ "binaryInputFormat": self.binary_input_format })
    }

    pub fn start_elastic(&self, tasks: &Arc<Tasks>, channel: u32) {
        let settings = self.tuning.settings(MAX_BODY_BYTES);
        let destination = Arc::new((self.api.clone(), self.api.target.elastic_rows_path(), Route::default()));
        let send = move |Attempt { id, body }| {
            let destination = destination.clone();
            async move {
                let (api, path, route) = &*destination;
                Outcome { id, result: api.append(path, id, body, route).await.map(drop) }
            }
        };
        tasks.start_channel(channel, Unordered::new(settings, fastrand::Rng::new()), settings.packing, send);
    }

    fn status_limits(&self) -> RetryLimits {
        self.tuning.retrying_for(STATUS_PATIENCE.min(self.tuning.retry_timeout.max(self.tuning.request_timeout)))
    }

    pub async fn elastic_status(&self) -> Result<Value, Error> {
        Ok(json!(with_retries(self.status_limits(), |id| self.api.elastic_status(id)).await?))
    }
}

fn with_application(user_agent: String, application: Option<&str>) -> Result<String, Error> {
    let Some(name) = application else { return Ok(user_agent) };
    if name.len() > 64 || !name.bytes().all(|byte| byte.is_ascii_graphic() && !b"()\\".contains(&byte)) {
        return Err(Error::config(
            "application (or SS_APPLICATION) must be 1 to 64 visible ASCII characters, without ( ) or a backslash.",
        ));
    }
    Ok(format!("{user_agent} (app={name})"))
}
