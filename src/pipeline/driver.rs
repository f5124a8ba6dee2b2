//! Runs one channel's machine: feeds it chunks, time and replies, and carries out what it asks for.

use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::{FuturesOrdered, FuturesUnordered};
use tokio::sync::mpsc::UnboundedReceiver;
use uuid::Uuid;

use super::batch::Packing;
use super::budget::Charge;
use super::machine::{Action, Input, Machine};
use super::render::Encoded;
use super::rows::Rows;
use crate::error::Error;
use crate::outbox::Notice;
use crate::{runtime, telemetry};

/// The queue of commands needs no limit of its own, because every chunk in it is charged to the budget.
pub enum Command {
    Chunk(Chunk),
    /// Rows that are already text, from the spool.
    Rows(Rows),
    Resend(Rows, Uuid),
    EndOfTurn,
    Flush,
    Stop(Error),
}

pub struct Chunk {
    pub encoded: Encoded,
    /// The facade's estimate of the text, plus `overhead_bytes`.
    pub charge: Charge,
    /// What the promises and tokens of these rows cost in JavaScript.
    pub overhead_bytes: usize,
}

/// Returns why the channel stopped.
pub async fn drive<M: Machine, F: Future<Output = M::Reply>>(
    mut machine: M,
    packing: Packing,
    mut commands: UnboundedReceiver<Command>,
    call: impl Fn(M::Request) -> F,
    notify: impl Fn(Notice),
) -> Error {
    let mut intake = Intake::default();
    let mut jobs = FuturesOrdered::new();
    let mut requests = FuturesUnordered::new();
    loop {
        let now = Instant::now();
        while let Some(action) = machine.poll(now) {
            match action {
                Action::Pack(job) => jobs.push_back(runtime::compute(move || job.run(packing))),
                Action::Request(request) => requests.push(call(request)),
                Action::Report(report) => notify(Notice::Report { report }),
                Action::Progress(progress) => notify(Notice::Progress { progress }),
                Action::Finish(error) => return error,
            }
        }
        let deadline = machine.deadline(now);
        let input = tokio::select! {
            // Finishing work frees memory, so it comes before taking more.
            biased;
            Some(reply) = requests.next() => Input::Reply(reply),
            Some(batches) = jobs.next() => Input::Packed(batches),
            Some(command) = commands.recv() => intake.admit(command),
            () = sleep_until(deadline) => continue,
        };
        machine.handle(Instant::now(), input);
        // A long queue of chunks would otherwise keep sockets and other channels waiting.
        if !commands.is_empty() {
            tokio::task::yield_now().await;
        }
    }
}

async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

#[derive(Default)]
struct Intake {
    next_row: u64,
}

impl Intake {
    fn admit<Reply>(&mut self, command: Command) -> Input<Reply> {
        match command {
            Command::Chunk(chunk) => self.render(chunk).map_or_else(Input::Stop, Input::Rows),
            Command::Rows(rows) => Input::Rows(rows),
            Command::Resend(rows, request_id) => Input::Resend(rows, request_id),
            Command::EndOfTurn => Input::EndOfTurn,
            Command::Flush => Input::Flush,
            Command::Stop(error) => Input::Stop(error),
        }
    }

    fn render(&mut self, Chunk { encoded, mut charge, overhead_bytes }: Chunk) -> Result<Rows, Error> {
        let mut text = Vec::with_capacity((charge.bytes() - overhead_bytes) * 9 / 8);
        let (row_count, appends) = encoded.render(&mut text).map_err(Error::bug)?;
        charge.resize(text.len() + overhead_bytes);
        telemetry::with_outbox(|outbox| outbox.metrics.appended.bytes.inc_by(text.len() as u64));
        let range = self.next_row..self.next_row + row_count;
        self.next_row = range.end;
        Ok(Rows { range, text, appends, charge })
    }
}
