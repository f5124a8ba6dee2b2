//! What the `snowfeed` command needs of a connection: SQL API calls, and the handshake a step at a time.

use reqwest::Method;
use reqwest::header::DATE;
use serde_json::{Value, json};

use super::snowflake::Connection;
use crate::error::Error;
use crate::pipeline::batch::AttemptId;
use crate::pipeline::retry::with_retries;
use crate::snowflake::account::DNS_HINT;
use crate::snowflake::session::HOSTNAME_PATH;

impl Connection {
    /// Posts `body`, or gets `path` if there is none. A SQL error (422) is an answer, not a failure.
    pub async fn sql_api(&self, path: &str, body: Option<Value>) -> Result<Value, Error> {
        let (account, body) = (&self.session().account, body.as_ref());
        let attempt = |id: AttemptId| async move {
            // With the same id and `retry`, Snowflake does not run a statement twice.
            let retry = if id.retry_count > 0 { "&retry=true" } else { "" };
            let (method, path) = match body {
                Some(_) => (Method::POST, format!("{path}?requestId={}{retry}", id.request_id)),
                None => (Method::GET, path.to_owned()),
            };
            account.call(method, &path, body, |status| matches!(status, 200 | 202 | 422)).await
        };
        let (status, body) = with_retries(self.tuning.retrying_for(self.tuning.retry_timeout), attempt).await?;
        Ok(json!({ "status": status, "body": body }))
    }

    /// One request with no credentials, through the client's own resolver, proxy and roots. Gives the server's time.
    pub async fn reach(&self) -> Result<Value, Error> {
        let account = &self.session().account;
        let request = account.http.request(Method::GET, account.url.join(HOSTNAME_PATH).expect("a valid path"));
        let answer = account.http.exchange(request, DNS_HINT).await.map_err(|fault| fault.error)?;
        Ok(json!(answer.headers.get(DATE).and_then(|date| date.to_str().ok())))
    }

    pub async fn find_ingest_host(&self) -> Result<Value, Error> {
        let session = self.session();
        let attempt = |id| async move {
            session.find_ingest_host(&session.account.bearer(&session.account.credentials()).await?, id).await
        };
        Ok(json!(with_retries(self.tuning.retrying_for(self.tuning.connect_timeout), attempt).await?.url.as_str()))
    }
}
