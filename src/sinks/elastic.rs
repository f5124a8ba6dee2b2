//! The Elastic channel as a sink.

use std::sync::Arc;

use super::Sink;
use crate::core::fault::{AttemptId, Fault};
use crate::pipeline::compress::Body;
use crate::snowflake::errors::Endpoint;
use crate::snowflake::pipe::{Pipe, Route};
use crate::snowflake::status::ELASTIC;
use crate::snowflake::watch::Watch;

pub struct Elastic {
    pipe: Arc<Pipe>,
    watch: Arc<Watch>,
    path: String,
    route: Route,
}

impl Elastic {
    pub fn new(pipe: Arc<Pipe>, watch: Arc<Watch>) -> Self {
        Self { path: pipe.target.elastic_rows_path(), pipe, watch, route: Route::default() }
    }
}

impl Sink for Elastic {
    async fn send(&self, id: AttemptId, rows: u64, body: Body) -> Result<(), Fault> {
        self.watch.start(id).await?;
        self.pipe.append(Endpoint::Pipe, &self.path, id, body, &self.route).await?;
        self.watch.note_acknowledged(ELASTIC, rows);
        Ok(())
    }
}
