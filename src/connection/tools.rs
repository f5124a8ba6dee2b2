//! What the `snowfeed` command needs: SQL API calls, the handshake a step at a time, and a look into a spool.

use std::path::PathBuf;

use http::Method;
use http::header::DATE;
use serde_json::Value;

use super::Connection;
use crate::core::error::Error;
use crate::core::fault::AttemptId;
use crate::net::request::Request;
use crate::net::retrying::with_retries;
use crate::snowflake::account_api;
use crate::snowflake::address::{HOSTNAME_PATH, Target};
use crate::snowflake::session::DNS_HINT;
use crate::spool::disk::Directory;
use crate::spool::inspect::{Finding, Inspection};

impl Connection {
    /// Posts `body`, or gets `path` if there is none, and gives the status and the JSON. A SQL error (422) is an answer.
    pub(super) async fn call_sql_api(&self, path: String, body: Option<Value>) -> Result<(u16, Value), Error> {
        let (session, path, body) = (&self.snowflake()?.session, &path, body.as_ref());
        let attempt = |id: AttemptId| async move {
            // With the same id and `retry`, Snowflake does not run a statement twice.
            let retry = if id.retry_count > 0 { "&retry=true" } else { "" };
            let query = body.map_or(String::new(), |_| format!("?requestId={}{retry}", id.request_id));
            account_api::call(session, &format!("{path}{query}"), body, &[200, 202, 422]).await
        };
        with_retries(self.tuning.retrying_for(self.tuning.retry_timeout_ms.0), &self.telemetry, attempt).await
    }

    /// Makes one request with no credentials, through the connection's resolver, proxy and roots. Gives the server's time.
    pub(super) async fn reach(&self) -> Result<Option<String>, Error> {
        let session = &self.snowflake()?.session;
        let request = Request::new(Method::GET, session.url().join(HOSTNAME_PATH).expect("a valid path"));
        let answer = session.http.exchange(request, DNS_HINT).await.map_err(|fault| fault.error)?;
        Ok(answer.headers.get(DATE).and_then(|date| date.to_str().ok()).map(str::to_owned))
    }

    pub(super) async fn find_ingest_host(&self) -> Result<String, Error> {
        let (session, policy) =
            (&self.snowflake()?.session, self.tuning.retrying_for(self.tuning.connect_timeout_ms.0));
        Ok(with_retries(policy, &self.telemetry, |id| session.find_ingest_host(id)).await?.url.into())
    }

    /// `exported` lists the destinations whose rows to give as text.
    pub(super) fn start_inspection(&self, dir: PathBuf, exported: Vec<String>) -> Result<(), Error> {
        self.resources.lock().inspection = Some(Inspection::new(Directory(dir), exported)?);
        Ok(())
    }

    pub(super) fn next_finding(&self) -> Result<Option<Finding>, Error> {
        Ok(self.resources.lock().inspection.as_mut().and_then(Inspection::next))
    }

    /// Gives the table and the host of a destination in Snowflake.
    pub(super) fn describe_destination(&self, destination: String) -> Result<Option<(String, String)>, Error> {
        Ok(Target::of_destination(&destination).map(|(target, host)| (target.label(), host.into())))
    }
}
