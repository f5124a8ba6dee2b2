//! Runs one channel's machine: feeds it rows, time, sockets and replies, and carries out what it asks for.

use std::time::Instant;

use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::{FuturesOrdered, FuturesUnordered};
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::sync::mpsc::UnboundedReceiver;

use super::batch::{Batch, Job, Packing};
use super::machine::{Action, Input, Machine, Progress, Report, Verdict};
use super::rows::{Append, Rows};
use crate::core::budget::Charge;
use crate::core::error::Error;
use crate::core::runtime;
use crate::net::gate::{Gate, Socket};
use crate::telemetry::metrics::TableMetrics;

/// The queue of commands needs no limit of its own, because all rows in it are charged to the budget.
pub enum Command {
    Rows { text: Vec<u8>, count: u64, appends: Vec<Append>, charge: Charge, since: Instant },
    EndOfTurn,
    Flush,
    Stop(Error),
}

/// A smaller batch is compressed on the spot, because waking another thread would cost more than that.
const SMALLEST_TEXT_FOR_A_THREAD: usize = 64 << 10;

pub struct Driver<N> {
    pub packing: Packing,
    pub gate: Gate,
    pub metrics: TableMetrics,
    pub commands: UnboundedReceiver<Command>,
    /// It is given new reports, and the watermarks if they have moved.
    pub notify: N,
}

impl<N: Fn(Vec<Report>, Option<Progress>)> Driver<N> {
    /// Returns why the channel stopped. `call` also gets the time at which the request began to wait for its socket.
    /// `unasked` gives replies to no request, and they come before later commands.
    pub async fn drive<M: Machine, F: Future<Output = M::Reply>>(
        mut self,
        mut machine: M,
        call: impl Fn(M::Request, Instant) -> F,
        mut unasked: impl Stream<Item = M::Reply> + Unpin,
    ) -> Error {
        let (packing, gate) = (self.packing, self.gate.clone());
        let (mut jobs, mut requests) = (FuturesOrdered::new(), FuturesUnordered::new());
        let (mut socket, mut acquiring) = (None::<Socket>, None::<BoxFuture<Socket>>);
        let (mut next_row, mut flushes, mut told) = (0, 0, machine.progress());
        loop {
            let (now, mut reports, mut ending) = (Instant::now(), Vec::new(), None);
            while ending.is_none()
                && let Some(action) = machine.poll(now, socket.is_some())
            {
                let held = socket.take_if(|_| matches!(action, Action::Send(_)));
                match action {
                    Action::Pack(job) => jobs.push_back(run_job(job, packing)),
                    Action::Request(request) | Action::Send(request) => {
                        let asked_at = held.as_ref().map_or(now, |socket| socket.asked_at);
                        requests.push(call(request, asked_at).map(move |reply| (reply, held)));
                    }
                    Action::Retrying(pause) => gate.telemetry().announce(&pause),
                    Action::Report(report) => {
                        self.count(&report);
                        reports.push(report);
                    }
                    Action::Finish(error) => ending = Some(error),
                }
            }
            let progress = Progress { flushes, ..machine.progress() };
            let progress = (progress != told).then_some(progress).inspect(|progress| told = progress.clone());
            if !reports.is_empty() || progress.is_some() {
                (self.notify)(reports, progress);
            }
            if let Some(error) = ending {
                return error;
            }
            if !machine.wants_socket(now) {
                socket = None;
                acquiring = None;
            } else if socket.is_none() && acquiring.is_none() {
                acquiring = Some(gate.socket().boxed());
            }
            let deadline = machine.deadline(now).map(|at| tokio::time::sleep_until(at.into()));
            let input = tokio::select! {
                // Finishing work frees memory, so it comes before taking more.
                biased;
                Some((reply, _)) = requests.next() => Input::Reply(reply),
                Some(batches) = jobs.next() => Input::Packed(batches),
                Some(acquired) = OptionFuture::from(acquiring.as_mut()) => {
                    socket = Some(acquired);
                    acquiring = None;
                    continue;
                }
                Some(reply) = unasked.next() => Input::Reply(reply),
                Some(command) = self.commands.recv() => match command {
                    Command::Rows { text, count, appends, charge, since } => {
                        self.metrics.appended.bytes.inc_by(text.len() as u64);
                        next_row += count;
                        Input::Rows(Rows { range: next_row - count..next_row, text, appends, charge }, since)
                    }
                    Command::EndOfTurn => Input::EndOfTurn,
                    Command::Flush => {
                        flushes += 1;
                        Input::Flush
                    }
                    Command::Stop(error) => Input::Stop(error),
                },
                Some(()) = OptionFuture::from(deadline) => continue,
                else => return Error::closed(),
            };
            machine.handle(Instant::now(), input);
        }
    }

    fn count(&self, report: &Report) {
        let (rows, shared) = (report.range.end - report.range.start, &self.gate.telemetry().metrics);
        let volume = match report.verdict {
            Verdict::Durable { may_be_duplicated } => {
                shared.observe_latency(report.appended_at);
                shared.possibly_duplicated.inc_by(if may_be_duplicated { rows } else { 0 });
                Some(&self.metrics.acknowledged)
            }
            Verdict::Failed { .. } => Some(&self.metrics.failed),
            Verdict::Deferred { .. } => None,
        };
        if let Some(volume) = volume {
            volume.rows.inc_by(rows);
            volume.bytes.inc_by(report.text_bytes as u64);
        }
    }
}

async fn run_job(job: Job, packing: Packing) -> Vec<Batch> {
    if job.text_bytes() < SMALLEST_TEXT_FOR_A_THREAD {
        return job.run(packing);
    }
    runtime::compute(move || job.run(packing)).await
}
