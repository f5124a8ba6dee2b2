//! Carries out a Named channel's requests over REST.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::poller::Poller;
use super::protocol::{Append, Commit, Opened, Reply, Request};
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::AttemptId;
use crate::core::fault::{Fault, Reaction};
use crate::snowflake::address::encode;
use crate::snowflake::errors::{Endpoint, check_health};
use crate::snowflake::pipe::{Pipe, Route};
use crate::snowflake::status::ChannelStatus;
use crate::snowflake::watch::Watch;

pub struct NamedCalls {
    pipe: Arc<Pipe>,
    poller: Arc<Poller>,
    watch: Arc<Watch>,
    name: String,
    /// As the service spells it, which is how the status call wants it.
    pub reported_name: String,
    route: Route,
}

impl NamedCalls {
    pub fn new(pipe: Arc<Pipe>, poller: Arc<Poller>, watch: Arc<Watch>, name: String) -> Self {
        Self { pipe, poller, watch, reported_name: name.clone(), name, route: Route::default() }
    }

    pub async fn serve(self: Arc<Self>, request: Request) -> Reply {
        match request {
            Request::Append(append) => Reply::Appended(self.append(append).await),
            // Never with an offset: that would overwrite the committed one.
            Request::Reopen { id, fail_on_uncommitted_rows } => {
                Reply::Reopened(self.open(id, fail_on_uncommitted_rows, None).await.map(|(opened, _)| opened))
            }
            Request::Poll => Reply::Polled(self.poll().await),
        }
    }

    pub async fn open(
        &self,
        id: AttemptId,
        fail_on_uncommitted_rows: bool,
        offset: Option<&str>,
    ) -> Result<(Opened, ChannelStatus), Fault> {
        let mut body = json!({ "fail_on_uncommitted_rows": fail_on_uncommitted_rows });
        if let Some(offset) = offset {
            body["offset_token"] = offset.into();
        }
        let reply = self.pipe.call_json(Endpoint::Named, Method::PUT, &self.path(), id, body).await?;
        let wire = Some(&reply["channel_status"]).filter(|wire| wire.is_object()).ok_or_else(|| lacking("a status"))?;
        let status = ChannelStatus::from_wire(wire);
        let commit = commit_of(&status)?;
        let name = status.channel_name.as_ref().unwrap_or(&self.name);
        self.pipe.rejections.lock().start_from(name, &status, &self.pipe.gate);
        Ok((Opened { continuation: continuation_of(&reply)?, commit }, status))
    }

    pub async fn drop_channel(&self, id: AttemptId, fail_on_uncommitted_rows: bool) -> Result<(), Fault> {
        let body = json!({ "fail_on_uncommitted_rows": fail_on_uncommitted_rows });
        match self.pipe.call_json(Endpoint::Drop, Method::DELETE, &self.path(), id, body).await {
            // An earlier attempt may have worked, and lost its reply.
            Err(fault) if fault.error.code == ErrorCode::ChannelNotFound && id.retry_count > 0 => Ok(()),
            result => result.map(drop),
        }
        .inspect(|()| self.pipe.rejections.lock().forget(&self.name))
    }

    fn path(&self) -> String {
        self.pipe.target.pipe_path(&format!("/channels/{}", encode(&self.name)))
    }

    async fn append(&self, Append { id, rows, body, continuation, offsets }: Append) -> Result<String, Fault> {
        let rows_path = self.pipe.target.channel_rows_path(&self.name);
        let mut path = format!("{rows_path}?continuationToken={}", encode(&continuation));
        for (parameter, offset) in [("startOffsetToken", offsets.start), ("endOffsetToken", offsets.end)] {
            path.extend(offset.map(|offset| format!("&{parameter}={}", encode(&offset))));
        }
        let (gate, request) = (&self.pipe.gate, (id, rows, body.bytes.len()));
        let reply =
            gate.run(gate.observe(request, self.pipe.append(Endpoint::Named, &path, id, body, &self.route))).await?;
        // The polls for a commit usually cover these rows first. Rows with no new offset cause no such poll.
        self.watch.note_acknowledged(&self.reported_name, rows);
        continuation_of(&reply)
    }

    async fn poll(&self) -> Result<Option<Commit>, Fault> {
        self.poller.status(&self.reported_name).await?.as_ref().map(commit_of).transpose()
    }
}

fn commit_of(status: &ChannelStatus) -> Result<Commit, Fault> {
    check_health(status)?;
    let offset = status.latest_committed_offset_token.clone().filter(|offset| !offset.is_empty());
    Ok(Commit { offset, rows_parsed: status.rows_parsed_count.map(|rows| rows as u64) })
}

fn continuation_of(reply: &Value) -> Result<String, Fault> {
    reply["next_continuation_token"].as_str().map(str::to_owned).ok_or_else(|| lacking("a continuation token"))
}

fn lacking(what: &str) -> Fault {
    let message = format!("Snowflake answered HTTP 200 without {what}. Check any proxy.");
    let error = Error::new(ErrorCode::SfApiUnexpectedBehaviorError, message);
    Fault { maybe_stored: true, ..Fault::new(Reaction::Retry, error) }
}
