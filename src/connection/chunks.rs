//! The way in for rows. All of a connection's channels share its chunks, so one task renders them and deals the rows out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Instant, SystemTime};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::Connection;
use super::channels::Channel;
use crate::core::budget::Charge;
use crate::core::error::Error;
use crate::pipeline::driver::Command;
use crate::pipeline::render::{Encoded, Malformed, Rendered, Slot, Text};
use crate::pipeline::rows::Append;

/// An allowance grows with its use within these bounds, so that few appends ask and little is held unused.
const SPARE_ALLOWANCE: std::ops::RangeInclusive<usize> = 2 << 10..=64 << 10;

/// Commands queue with the chunks, so that none passes the rows that were appended before it. The queue needs no limit
/// of its own, because every row in it is charged to the budget.
pub enum Queued {
    Chunk(Chunk),
    Command(UnboundedSender<Command>, Command),
}

pub struct Chunk {
    encoded: Encoded,
    slot_count: usize,
    /// By slot.
    hand_overs: Vec<(usize, Recipient)>,
    ends_turn: bool,
    /// Until it is rendered, wide text takes two bytes a character, and the estimate counts one.
    _wide_charge: Option<Charge>,
}

enum Recipient {
    Running(HandOver),
    /// Its rows are dropped. The facade has not heard yet, and goes on using the slot's keys.
    Stopped,
    /// The facade is done with the slot.
    Gone,
}

/// What the facade has counted of one channel's appends since its last hand-over.
pub struct Appended {
    /// It is zero, which no channel has, when the facade gives the slot up.
    pub channel: u32,
    pub slot: usize,
    pub rows: u64,
    pub text_bytes: usize,
    /// What the appends cost besides their text.
    pub overhead_bytes: usize,
    /// The part of that which stays in memory when the rows go to disk.
    pub listener_bytes: usize,
}

/// It gives a channel the rows that were rendered for it since the last one.
struct HandOver {
    commands: UnboundedSender<Command>,
    /// The facade's estimate of the text, plus `overhead_bytes`.
    charge: Charge,
    overhead_bytes: usize,
    since: Instant,
}

impl HandOver {
    fn give(mut self, Rendered { text, rows, appends }: Rendered, ends_turn: bool) {
        if rows > 0 {
            // The budget does not pay for spare room. Shrinking in place would leave holes too small to use again.
            let text = if text.capacity() > text.len() * 5 / 4 { text.clone() } else { text };
            let offset_bytes: usize = appends.iter().map(Append::offset_bytes).sum();
            self.charge.resize(text.len() + self.overhead_bytes + offset_bytes);
            let (charge, since) = (self.charge, self.since);
            let _ = self.commands.send(Command::Rows { text, count: rows, appends, charge, since });
        }
        if ends_turn {
            let _ = self.commands.send(Command::EndOfTurn);
        }
    }
}

impl Connection {
    /// Adds at least `bytes` to the channel's allowance and gives how many, or gives zero if that would leave less than
    /// `promised` free. With no `promised`, the bytes were promised to this channel, and it gets them in any case.
    /// A channel that has stopped takes anything, because its `Stopped` event fails the rows.
    pub fn reserve(&self, channel: u32, bytes: usize, promised: Option<usize>) -> usize {
        let reserve = |Channel { share, allowance, last_charge_bytes, .. }: &mut Channel| {
            let spare = promised.map_or(Some(0), |promised| share.room_beside(promised).checked_sub(bytes));
            let Some(spare) = spare else { return 0 };
            let (allowance, _) = allowance.get_or_insert_with(|| (share.charge(0, SystemTime::now()), Instant::now()));
            let expected = allowance.bytes().max(*last_charge_bytes);
            let granted = bytes + expected.clamp(*SPARE_ALLOWANCE.start(), *SPARE_ALLOWANCE.end()).min(spare / 16);
            allowance.grow(granted);
            granted
        };
        self.with_channel(channel, reserve).unwrap_or(bytes)
    }

    /// Takes back a part of the channel's allowance that JavaScript has not used.
    pub fn refund(&self, channel: u32, bytes: usize) {
        self.with_channel(channel, |channel| {
            channel.allowance.as_mut().map(|(held, _)| held.resize(held.bytes() - bytes))
        });
    }

    /// Renders a chunk that uses up to `slot_count` slots, and then hands the listed channels their rows.
    pub fn push(&self, encoded: Encoded, slot_count: usize, listed: impl Iterator<Item = Appended>, ends_turn: bool) {
        let hand_overs = listed.map(|appended| {
            let otherwise = if appended.channel == 0 { Recipient::Gone } else { Recipient::Stopped };
            let hand_over = self.with_channel(appended.channel, |to| to.hand_over(&appended));
            (appended.slot, hand_over.map_or(otherwise, Recipient::Running))
        });
        let _wide_charge = match &encoded.text {
            Text::Utf16(text) => Some(self.memory_share().charge(text.len(), SystemTime::now())),
            Text::Latin1(_) => None,
        };
        let chunk = Chunk { encoded, slot_count, hand_overs: hand_overs.collect(), ends_turn, _wide_charge };
        let _ = self.queue.send(Queued::Chunk(chunk));
    }

    pub fn command(&self, channel: u32, command: Command) {
        self.with_channel(channel, |channel| drop(self.queue.send(Queued::Command(channel.commands.clone(), command))));
    }
}

impl Channel {
    /// The allowance becomes the charge of the rows.
    fn hand_over(&mut self, &Appended { rows, text_bytes, overhead_bytes, listener_bytes, .. }: &Appended) -> HandOver {
        self.metrics.appended.rows.inc_by(rows);
        let (mut charge, since) =
            self.allowance.take().unwrap_or_else(|| (self.share.charge(0, SystemTime::now()), Instant::now()));
        charge.resize(text_bytes + overhead_bytes);
        charge.listener_bytes = listener_bytes;
        if rows > 0 {
            self.last_charge_bytes = charge.bytes();
        }
        HandOver { commands: self.commands.clone(), charge, overhead_bytes, since }
    }
}

/// Every channel's commands pass through this task, so it outlives a panic.
pub async fn render_chunks(mut queue: UnboundedReceiver<Queued>) {
    let mut renderer = Renderer::default();
    while let Some(queued) = queue.recv().await {
        match queued {
            Queued::Command(commands, command) => drop(commands.send(command)),
            Queued::Chunk(chunk) => {
                renderer.take(chunk);
                // A long queue of chunks would otherwise keep sockets and channels waiting.
                if queue.len() > 1 {
                    tokio::task::yield_now().await;
                }
            }
        }
    }
}

#[derive(Default)]
struct Renderer {
    slots: Vec<Slot>,
    /// A chunk that failed may have held any channel's rows or keys, so each channel stops at its next hand-over.
    has_failed: bool,
}

impl Renderer {
    fn take(&mut self, Chunk { encoded, slot_count, hand_overs, ends_turn, _wide_charge }: Chunk) {
        let slots = &mut self.slots;
        slots.resize_with(slot_count, Slot::default);
        let render = AssertUnwindSafe(|| {
            for (slot, to) in &hand_overs {
                if let Recipient::Running(to) = to {
                    slots[*slot].expect((to.charge.bytes() - to.overhead_bytes) * 9 / 8);
                }
            }
            encoded.render(slots)
        });
        self.has_failed = self.has_failed || !matches!(catch_unwind(render), Ok(Ok(())));
        drop((encoded, _wide_charge));
        for (slot, to) in hand_overs {
            match to {
                Recipient::Running(to) if self.has_failed => {
                    drop(to.commands.send(Command::Stop(Error::bug(Malformed))))
                }
                Recipient::Running(to) => to.give(slots[slot].take(), ends_turn),
                Recipient::Stopped => drop(slots[slot].take()),
                Recipient::Gone => slots[slot] = Slot::default(),
            }
        }
    }
}
