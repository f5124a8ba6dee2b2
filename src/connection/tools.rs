//! What the `snowfeed` command needs: SQL API calls, the handshake a step at a time, and a look into a spool.

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Method;
use reqwest::header::DATE;
use serde_json::Value;

use super::Connection;
use super::calls::{Call, Query, request};
use crate::core::error::Error;
use crate::core::fault::AttemptId;
use crate::net::retrying::with_retries;
use crate::snowflake::account;
use crate::snowflake::address::{HOSTNAME_PATH, Target};
use crate::snowflake::session::DNS_HINT;
use crate::spool::disk::Directory;
use crate::spool::inspect::{Finding, Inspection};

request! {
    /// Posts `body`, or gets `path` if there is none, and gives the status and the JSON. A SQL error (422) is an answer.
    SqlApi { path: String, body: Option<Value> }
}
impl Call for SqlApi {
    type Answer = (u16, Value);
    async fn run(self, connection: &Arc<Connection>) -> Result<Self::Answer, Error> {
        let (session, path, body) = (&connection.snowflake()?.session, &self.path, self.body.as_ref());
        let attempt = |id: AttemptId| async move {
            // With the same id and `retry`, Snowflake does not run a statement twice.
            let retry = if id.retry_count > 0 { "&retry=true" } else { "" };
            let query = body.map_or(String::new(), |_| format!("?requestId={}{retry}", id.request_id));
            account::call(session, &format!("{path}{query}"), body, &[200, 202, 422]).await
        };
        with_retries(
            connection.tuning.retrying_for(connection.tuning.retry_timeout_ms.0),
            &connection.telemetry,
            attempt,
        )
        .await
    }
}

request! {
    /// Makes one request with no credentials, through the connection's resolver, proxy and roots. Gives the server's time.
    Reach {}
}
impl Call for Reach {
    type Answer = Option<String>;
    async fn run(self, connection: &Arc<Connection>) -> Result<Self::Answer, Error> {
        let session = &connection.snowflake()?.session;
        let request = session.http.request(Method::GET, session.url().join(HOSTNAME_PATH).expect("a valid path"));
        let answer = session.http.exchange(request, DNS_HINT).await.map_err(|fault| fault.error)?;
        Ok(answer.headers.get(DATE).and_then(|date| date.to_str().ok()).map(str::to_owned))
    }
}

request!(FindIngestHost {});
impl Call for FindIngestHost {
    type Answer = String;
    async fn run(self, connection: &Arc<Connection>) -> Result<String, Error> {
        let (session, policy) =
            (&connection.snowflake()?.session, connection.tuning.retrying_for(connection.tuning.connect_timeout_ms.0));
        Ok(with_retries(policy, &connection.telemetry, |id| session.find_ingest_host(id)).await?.url.into())
    }
}

request! {
    /// `exported` lists the destinations whose rows to give as text.
    StartInspection { dir: PathBuf, exported: Vec<String> }
}
impl Query for StartInspection {
    type Answer = ();
    fn run(self, connection: &Arc<Connection>) -> Result<(), Error> {
        connection.resources.lock().inspection = Some(Inspection::new(Directory(self.dir), self.exported)?);
        Ok(())
    }
}

request!(NextFinding {});
impl Query for NextFinding {
    type Answer = Option<Finding>;
    fn run(self, connection: &Arc<Connection>) -> Result<Self::Answer, Error> {
        Ok(connection.resources.lock().inspection.as_mut().and_then(Inspection::next))
    }
}

request! {
    /// Gives the table and the host of a destination in Snowflake.
    DescribeDestination { destination: String }
}
impl Query for DescribeDestination {
    type Answer = Option<(String, String)>;
    fn run(self, _: &Arc<Connection>) -> Result<Self::Answer, Error> {
        Ok(Target::of_destination(&self.destination).map(|(target, host)| (target.label(), host.into())))
    }
}
