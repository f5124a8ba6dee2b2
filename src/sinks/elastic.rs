//! The Elastic channel as a sink.

use std::sync::Arc;

use super::Sink;
use crate::core::fault::{AttemptId, Fault};
use crate::pipeline::compress::Body;
use crate::snowflake::errors::Endpoint;
use crate::snowflake::pipe::{Pipe, Route};

pub struct Elastic {
    pipe: Arc<Pipe>,
    path: String,
    route: Route,
}

impl Elastic {
    pub fn new(pipe: Arc<Pipe>) -> Self {
        Self { path: pipe.target.elastic_rows_path(), pipe, route: Route::default() }
    }
}

impl Sink for Elastic {
    async fn send(&self, id: AttemptId, body: Body) -> Result<(), Fault> {
        self.pipe.append(Endpoint::Pipe, &self.path, id, body, &self.route).await.map(drop)
    }
}
