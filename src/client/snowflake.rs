//! Joins Snowflake's calls to the pipeline.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Tasks;
use super::options::{Options, Tuning};
use crate::error::Error;
use crate::net::http::Http;
use crate::pipeline::batch::AttemptId;
use crate::pipeline::batcher::Fill;
use crate::pipeline::machine::Settings;
use crate::pipeline::retry::{Fault, Reaction, RetryLimits, with_deadline, with_retries};
use crate::snowflake::account::Account;
use crate::snowflake::address::account_url;
use crate::snowflake::api::{Api, MAX_BODY_BYTES};
use crate::snowflake::credentials::Credentials;
use crate::snowflake::elastic::Elastic;
use crate::snowflake::named::calls::NamedCalls;
use crate::snowflake::named::machine::{MAX_REOPENS_WITHOUT_PROGRESS, Named};
use crate::snowflake::named::pacer;
use crate::snowflake::named::poller::Poller;
use crate::snowflake::session::Session;

/// Outlasts a routing blip. A caller who asks for a status should not wait out a whole outage.
const STATUS_PATIENCE: Duration = Duration::from_secs(60);
/// As long as Snowflake's own SDK waits.
const PATIENCE_WITH_EARLIER_WRITER: Duration = Duration::from_secs(120);
const SPOOLED_SIGN_IN: Duration = Duration::from_secs(2);

pub struct Connection {
    pub api: Arc<Api>,
    poller: Arc<Poller>,
    pub tuning: Tuning,
    binary_input_format: &'static str,
}

impl Connection {
    /// Reads the profile and the key. It makes no request.
    pub fn load(options: Options) -> Result<Self, Error> {
        let Options { target, source, tuning, network, user_agent, default_application } = options;
        let profile = source.load()?;
        profile.warn_of_unknown_keys();
        let url = account_url(profile.require("url")?)?;
        let binary_input_format = profile.choice("binary_input_format", &["BASE64", "HEX", "UTF-8"])?;
        let application = profile.verbatim("application").or(default_application.as_deref());
        let http = Http::new(&network, with_application(user_agent, application)?, tuning.request_timeout)?;
        let session = Session::new(Arc::new(Account::new(http, url, source, Credentials::from_profile(&profile)?)));

        let api = Arc::new(Api::new(session, target));
        Ok(Self { poller: Poller::new(api.clone()), api, tuning, binary_input_format })
    }

    pub fn session(&self) -> &Session {
        &self.api.session
    }

    pub fn description(&self) -> Value {
        let account = &self.session().account;
        json!({
            "binaryInputFormat": self.binary_input_format,
            "url": account.url.as_str(),
            "identity": account.credentials().identity(),
        })
    }

    pub async fn sign_in(&self) -> Result<Value, Error> {
        let (tuning, session) = (&self.tuning, self.session());
        if tuning.spool.is_none() {
            with_deadline(tuning.retrying_for(tuning.connect_timeout), |id| session.grant(id)).await?;
        } else {
            // Rows are safe on disk, so a client with a spool starts whatever the answer is.
            match timeout(SPOOLED_SIGN_IN.min(tuning.connect_timeout), session.grant(AttemptId::first())).await {
                Ok(Ok(_)) => {}
                Ok(Err(fault)) => tracing::error!("Cannot sign in. Rows will wait in the spool. {}", fault.error),
                Err(_) => tracing::warn!("Snowflake has not answered yet. Rows will wait in the spool."),
            }
        }
        Ok(Value::Null)
    }

    pub async fn start_elastic(&self, tasks: &Arc<Tasks>, channel: u32) -> Result<Value, Error> {
        let spool =
            self.tuning.open_spool(self.api.target.identity(&self.session().account.url), &tasks.budget).await?;
        tasks.start_unordered(channel, self.tuning.settings(MAX_BODY_BYTES), Elastic::new(self.api.clone()), spool);
        Ok(Value::Null)
    }

    /// Gives the channel's status.
    pub async fn open_named(
        &self,
        tasks: &Arc<Tasks>,
        channel: u32,
        name: String,
        offset: Option<&str>,
    ) -> Result<Value, Error> {
        let mut calls = NamedCalls::new(self.api.clone(), self.poller.clone(), name);
        let open = |id, is_patient| {
            self.api.creating_pipe({
                let calls = &calls;
                move || calls.open(id, is_patient, offset)
            })
        };
        let (opened, status) = self.while_channel_is_busy(open).await?;
        calls.reported_name = status.channel_name.clone().unwrap_or(calls.reported_name);

        let settings = Settings { fill: Fill::bytes(pacer::FILL_BYTES), ..self.tuning.settings(MAX_BODY_BYTES) };
        let (machine, calls) = (Named::new(settings, opened, Instant::now(), fastrand::Rng::new()), Arc::new(calls));
        tasks.start_machine(channel, machine, settings.packing, move |request| calls.clone().serve(request));
        Ok(json!(status))
    }

    pub async fn drop_named(&self, name: String) -> Result<Value, Error> {
        let calls = NamedCalls::new(self.api.clone(), self.poller.clone(), name);
        self.while_channel_is_busy(|id, is_patient| calls.drop_channel(id, is_patient)).await.map(|()| Value::Null)
    }

    /// Retries an open or a drop. `call` is told whether to leave an earlier writer's uncommitted rows alone.
    async fn while_channel_is_busy<T, F>(&self, call: impl Fn(AttemptId, bool) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (started, unhealthy) = (Instant::now(), &AtomicU32::new(0));
        let patience = PATIENCE_WITH_EARLIER_WRITER.min(self.tuning.retry_timeout / 2);
        let attempt = |id| {
            call(id, started.elapsed() <= patience).map_err(|fault| match fault.reaction {
                Reaction::Reopen if unhealthy.fetch_add(1, Ordering::Relaxed) >= MAX_REOPENS_WITHOUT_PROGRESS => {
                    Fault::blocked(fault.error)
                }
                _ => fault,
            })
        };
        with_retries(self.tuning.retrying_for(self.tuning.retry_timeout), attempt).await
    }

    pub async fn statuses(&self, names: &[String]) -> Result<Value, Error> {
        let attempt = |id| self.api.creating_pipe(move || self.api.statuses(names, id));
        Ok(json!(with_retries(self.status_limits(), attempt).await?))
    }

    fn status_limits(&self) -> RetryLimits {
        self.tuning.retrying_for(STATUS_PATIENCE.min(self.tuning.retry_timeout))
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
