//! A connection as the facade sees it: calls and chunks go in, and events come out. It owns the tasks, the budgets, the
//! sockets, the sign-in and the spool that its channels share. A client, a ClickHouse channel and a file channel are
//! each a connection with one table.

pub mod calls;
mod channels;
pub mod chunks;
mod clickhouse;
pub mod events;
mod files;
mod named;
pub mod options;
mod process_memory;
mod snowflake;
mod spooling;
mod tools;
#[cfg(test)]
mod typescript;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use self::channels::Channels;
use self::chunks::{Queued, render_chunks};
use self::events::{Event, Outbox};
use self::options::{Options, Tuning};
use self::process_memory::MemoryLimits;
use self::snowflake::Snowflake;
use self::spooling::Spooling;
use crate::core::budget::{Budget, Charge, Share};
use crate::core::error::Error;
use crate::core::tasks::Tasks;
use crate::net::gate::Pool;
use crate::net::http::NetworkEnvironment;
use crate::sinks::files::UploadResult;
use crate::spool::inspect::Inspection;
use crate::telemetry::Telemetry;
use crate::telemetry::health::Problem;
use crate::telemetry::metrics::{Metrics, Stats};

pub struct Connection {
    pub outbox: Arc<Outbox>,
    pub telemetry: Arc<Telemetry>,
    tasks: Tasks,
    queue: UnboundedSender<Queued>,
    tuning: Tuning,
    network: NetworkEnvironment,
    has_many_tables: bool,
    memory: Arc<Budget>,
    /// What is charged to `memory` counts against these too, with what other connections hold.
    shared_memory: Vec<Arc<Budget>>,
    disk: Arc<Budget>,
    /// The part of `memory` that rows may take on their way from the spool to their destination.
    read_back: Arc<Budget>,
    pool: Arc<Pool>,
    resources: Mutex<Resources>,
}

/// What `release` lets go of.
#[derive(Default)]
struct Resources {
    channels: Channels,
    calls: HashMap<u32, futures_util::future::AbortHandle>,
    snowflake: Option<Arc<Snowflake>>,
    spooling: Option<Arc<Spooling>>,
    uploads: HashMap<u32, tokio::sync::oneshot::Sender<UploadResult>>,
    inspection: Option<Inspection>,
    /// One charge for each shared budget.
    promised: Vec<Charge>,
}

impl Connection {
    /// `wake` is called from any thread when the outbox stops being empty.
    pub fn new(options: Options, wake: impl Fn() + Send + 'static) -> Arc<Self> {
        let Options { name, has_many_tables, tuning, network } = options;
        let outbox = Arc::new(Outbox::new(wake));
        let (buffer, max_disk_bytes) =
            (("buffer", "maxBufferedBytes"), tuning.spool.as_ref().map_or(1, |spool| spool.max_bytes));
        let memory = Budget::new(tuning.max_buffered_bytes, buffer, has_many_tables);
        let disk = Budget::new(max_disk_bytes, ("spool", "spool.maxBytes"), has_many_tables);
        let metrics = Metrics::register(name, has_many_tables, memory.clone(), disk.clone());
        let (for_logs, for_requests) = (outbox.clone(), outbox.clone());
        let telemetry = Arc::new(Telemetry::new(metrics, move |request| for_requests.send(Event::Request { request })));
        let tasks = Tasks::new(Arc::new(move |record| for_logs.send(Event::Log { record })));
        let (queue, queued) = unbounded_channel();
        tasks.spawn(render_chunks(queued), drop);
        Arc::new(Self {
            tasks,
            queue,
            read_back: Budget::new(tuning.max_buffered_bytes / 4, buffer, false),
            pool: Pool::new(tuning.pool_sockets(has_many_tables), has_many_tables, telemetry.clone()),
            resources: Mutex::default(),
            shared_memory: tuning.shared_limits.into_iter().flat_map(MemoryLimits::budgets).collect(),
            outbox,
            telemetry,
            tuning,
            network,
            has_many_tables,
            memory,
            disk,
        })
    }

    /// One table's share of the memory.
    fn memory_share(&self) -> Share {
        self.shared_memory.iter().fold(self.memory.share(), |share, budget| share.and(&budget.share()))
    }

    fn stats(&self) -> Result<Stats, Error> {
        Ok(self.telemetry.metrics.stats())
    }

    fn health(&self) -> Result<Vec<Problem>, Error> {
        self.check_fullness();
        Ok(self.telemetry.health.problems())
    }

    /// Drops every task where it stands, and frees sockets, keys and locks. No event follows.
    pub fn release(&self) {
        self.outbox.close();
        self.telemetry.metrics.unregister();
        self.tasks.shut_down();
        *self.resources.lock() = Resources::default();
    }
}
