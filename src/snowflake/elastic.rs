//! The Elastic channel as a destination.

use std::sync::Arc;

use super::api::{Api, Route};
use super::errors::Endpoint;
use crate::pipeline::retry::Fault;
use crate::pipeline::unordered::{Attempt, Destination};

pub struct Elastic {
    api: Arc<Api>,
    path: String,
    route: Route,
}

impl Elastic {
    pub fn new(api: Arc<Api>) -> Self {
        Self { path: api.target.elastic_rows_path(), api, route: Route::default() }
    }
}

impl Destination for Elastic {
    async fn send(&self, Attempt { id, body, .. }: Attempt) -> Result<(), Fault> {
        self.api.append(Endpoint::Pipe, &self.path, id, body, &self.route).await.map(drop)
    }
}
