//! The way in for rows. All of a connection's channels share its chunks, so one task renders them and deals the rows out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::SystemTime;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::Connection;
use super::channels::Channel;
use crate::core::budget::Charge;
use crate::core::error::Error;
use crate::pipeline::driver::Command;
use crate::pipeline::render::{Encoded, Malformed, Rendered, Text};

/// An allowance grows with its use within these bounds, so that few appends ask and little is held unused.
const SPARE_ALLOWANCE: std::ops::RangeInclusive<usize> = 2 << 10..=64 << 10;

/// Commands queue with the chunks, so that none passes the rows that were appended before it. The queue needs no limit
/// of its own, because every row in it is charged to the budget.
pub enum Queued {
    /// A hand-over lists its channels by slot. One that has stopped is `None`.
    Chunk {
        encoded: Encoded,
        hand_over: Vec<Option<HandOver>>,
        wide_charge: Option<Charge>,
    },
    Command(UnboundedSender<Command>, Command),
}

/// It gives a channel the rows that were rendered for it since the last one.
pub struct HandOver {
    commands: UnboundedSender<Command>,
    /// The facade's estimate of the text, plus `overhead_bytes`.
    charge: Charge,
    /// What the appends of these rows cost besides their text.
    overhead_bytes: usize,
}

impl HandOver {
    /// Without its rows the channel stops, which fails them.
    fn give(mut self, rendered: Option<Rendered>) {
        let _ = self.commands.send(match rendered {
            Some(Rendered { text, rows, appends, .. }) => {
                // The budget does not pay for spare room. Shrinking in place would leave holes too small to use again.
                let text = if text.capacity() > text.len() * 5 / 4 { text.clone() } else { text };
                self.charge.resize(text.len() + self.overhead_bytes);
                Command::Rows { text, count: rows, appends, charge: self.charge }
            }
            None => Command::Stop(Error::bug(Malformed)),
        });
    }
}

impl Connection {
    /// Adds at least `bytes` to the channel's allowance and gives how many, or gives zero if they do not fit.
    /// A channel that has stopped takes anything, because its `Stopped` event fails the rows.
    pub fn reserve(&self, channel: u32, bytes: usize) -> usize {
        let reserve = |Channel { share, allowance, last_charge_bytes, .. }: &mut Channel| {
            let Some(spare) = share.room().0.checked_sub(bytes) else { return 0 };
            let allowance = allowance.get_or_insert_with(|| share.charge(0, SystemTime::now()));
            let expected = allowance.bytes().max(*last_charge_bytes);
            let granted = bytes + expected.clamp(*SPARE_ALLOWANCE.start(), *SPARE_ALLOWANCE.end()).min(spare / 16);
            allowance.grow(granted);
            granted
        };
        self.with_channel(channel, reserve).unwrap_or(bytes)
    }

    /// Takes back a part of the channel's allowance that JavaScript has not used.
    pub fn refund(&self, channel: u32, bytes: usize) {
        self.with_channel(channel, |channel| channel.allowance.as_mut().map(|held| held.resize(held.bytes() - bytes)));
    }

    /// `sizes` has an entry for each channel of a hand-over, and none for a chunk that is only to be rendered.
    pub fn push(&self, encoded: Encoded, sizes: impl Iterator<Item = [usize; 5]>) {
        let hand_over = sizes.map(|[channel, rows, text_bytes, overhead_bytes, listener_bytes]| {
            self.with_channel(channel as u32, |Channel { commands, share, allowance, last_charge_bytes, metrics }| {
                metrics.appended.rows.inc_by(rows as u64);
                let mut charge = allowance.take().unwrap_or_else(|| share.charge(0, SystemTime::now()));
                charge.resize(text_bytes + overhead_bytes);
                charge.listener_bytes = listener_bytes;
                *last_charge_bytes = charge.bytes();
                HandOver { commands: commands.clone(), charge, overhead_bytes }
            })
        });
        // Until it is rendered, wide text takes two bytes a character, and the estimate counts one.
        let wide_charge = match &encoded.text {
            Text::Utf16(text) => Some(self.memory.share().charge(text.len(), SystemTime::now())),
            Text::Latin1(_) => None,
        };
        let _ = self.queue.send(Queued::Chunk { encoded, hand_over: hand_over.collect(), wide_charge });
    }

    pub fn command(&self, channel: u32, command: Command) {
        self.with_channel(channel, |channel| drop(self.queue.send(Queued::Command(channel.commands.clone(), command))));
    }
}

/// Every channel's commands pass through this task, so it outlives a panic and stops only the channels that it cost rows.
pub async fn render_chunks(mut queue: UnboundedReceiver<Queued>) {
    let mut slots = Slots::default();
    while let Some(queued) = queue.recv().await {
        match queued {
            Queued::Command(commands, command) => drop(commands.send(command)),
            Queued::Chunk { encoded, hand_over, wide_charge } => {
                slots.render(encoded, &hand_over);
                drop(wide_charge);
                if !hand_over.is_empty() {
                    slots.give(hand_over);
                }
                // A long queue of chunks would otherwise keep sockets and channels waiting.
                if queue.len() > 1 {
                    tokio::task::yield_now().await;
                }
            }
        }
    }
}

/// What has been rendered since the last hand-over, for each of its channels.
#[derive(Default)]
struct Slots {
    rendered: Vec<Rendered>,
    has_failed: bool,
}

impl Slots {
    fn render(&mut self, encoded: Encoded, hand_over: &[Option<HandOver>]) {
        let render = AssertUnwindSafe(|| {
            let estimate = |to: &HandOver| (to.charge.bytes() - to.overhead_bytes) * 9 / 8;
            let new_slots = hand_over.iter().skip(self.rendered.len());
            self.rendered.extend(new_slots.map(|to| Rendered::with_capacity(to.as_ref().map_or(0, estimate))));
            encoded.render(&mut self.rendered)
        });
        self.has_failed |= !matches!(catch_unwind(render), Ok(Ok(())));
    }

    fn give(&mut self, hand_over: Vec<Option<HandOver>>) {
        if std::mem::take(&mut self.has_failed) {
            self.rendered.clear();
        }
        let mut slots = self.rendered.drain(..);
        for to in hand_over {
            let rendered = slots.next();
            if let Some(to) = to {
                to.give(rendered);
            }
        }
    }
}
