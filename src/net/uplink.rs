//! Shares the way out among a connection's requests: when a large one may start, and when one has timed out.
//!
//! It reads no clock and no socket. `http` gives it readings, and the simulation does the same from a model of a link.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// A smaller body never waits for its turn, and says nothing about the link's speed.
pub const LARGE_BYTES: usize = 32 << 10;
/// A slow link carries the same whether uploads share it or take turns, but in turns the first ones end early.
const FIRST_WINDOW_BYTES: usize = 1 << 20;
/// Each request that is answered this soon widens the window by its own size, and an upload that takes longer than
/// `SLOW` closes it again.
const FAST: Duration = Duration::from_secs(2);
const SLOW: Duration = Duration::from_secs(5);
/// An upload that has stood still for this long is not waiting for the link, so nothing should wait for it.
const STALLED: Duration = Duration::from_secs(10);
/// How long a second and a third table wait before they start an upload beside slow ones, in case the slowness belongs
/// to those tables and not to the link. A fourth never starts: three slow tables show that the link is the cause.
const WAITS_TO_TRY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(8)];
const LONGEST_WAIT_TO_TRY: Duration = Duration::from_secs(60);
/// Behind buffers, an upload moves in bursts. One has not stalled until it has stood still for this many such pauses.
const PAUSES_PER_STALL: u32 = 3;
/// Proxies can take a body at once and pass it on slowly. Timeouts grow until they allow for that, down to this speed.
const SLOWEST_BYTES_PER_SECOND: f64 = 8000.0;
const FIRST_READING: Duration = Duration::from_millis(8);
const READINGS_WHILE_UPLOADING: Duration = Duration::from_millis(250);

/// What a socket says of its uploads.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// What the peer has taken since the socket was opened.
    pub taken_bytes: u64,
    pub has_more: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Answered,
    TimedOut,
    Broken,
}

pub type UploadId = u64;
/// Each table's large requests wait in a queue of their own.
pub type QueueId = u64;

pub struct Uplink {
    timeout: Duration,
    uploads: BTreeMap<UploadId, Upload>,
    last_id: UploadId,
    window_bytes: usize,
    /// The longest that an upload has stood still and then gone on, since the link was last fast.
    longest_pause: Duration,
    /// How long the last large upload took. One that has taken no longer is not unusually slow.
    last_took: Duration,
    /// The front request of each queue has a rank, and the lowest goes first. It is `served_bytes` at its arrival plus its
    /// size, so tables get equal bytes and a small request passes large ones. This is fair queuing.
    ranks: BTreeMap<QueueId, u64>,
    /// What a queue would have been served so far, had it always been waiting.
    served_bytes: u64,
    /// How many timeouts a new request may take. It doubles when that was too few.
    timeout_factor: u32,
    /// Only the speed of a request near this size can show that the longer timeout is no longer needed.
    timed_out_bytes: usize,
}

struct Upload {
    queue: Option<QueueId>,
    bytes: usize,
    started_at: Instant,
    moved_at: Instant,
    /// The first and the latest. There is none until the request has a socket.
    readings: Option<(Reading, Reading)>,
    timeout_factor: u32,
    /// What that factor adds to the timeout.
    grace: Duration,
    /// A later upload finished quickly while this one ran, so the link was not what made this one slow.
    was_passed: bool,
}

impl Upload {
    fn is_unfinished(&self) -> bool {
        self.readings.is_none_or(|(_, last)| last.has_more)
    }

    /// It errs upwards, by what the peer took before the first reading.
    fn unsent_bytes(&self) -> usize {
        let taken = self.readings.map_or(0, |(first, last)| last.taken_bytes.saturating_sub(first.taken_bytes));
        if self.is_unfinished() { self.bytes.saturating_sub(taken as usize) } else { 0 }
    }
}

impl Uplink {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            uploads: BTreeMap::new(),
            last_id: 0,
            window_bytes: FIRST_WINDOW_BYTES,
            longest_pause: Duration::ZERO,
            last_took: Duration::ZERO,
            ranks: BTreeMap::new(),
            served_bytes: 0,
            timeout_factor: 1,
            timed_out_bytes: 0,
        }
    }

    /// A request of this size has come to the front of its queue.
    pub fn join(&mut self, queue: QueueId, bytes: usize) {
        self.ranks.insert(queue, self.served_bytes + bytes as u64);
    }

    pub fn leave(&mut self, queue: QueueId) {
        self.ranks.remove(&queue);
    }

    /// Whether the front request of this queue may start. The answer changes only with a reading, an ending or a `leave`,
    /// and unfinished uploads are read all the time.
    pub fn is_next(&self, now: Instant, queue: QueueId) -> bool {
        let is_ahead = |(other, rank): (&QueueId, &u64)| (*rank, *other) < (self.ranks[&queue], queue);
        self.has_room(now, queue) && !self.ranks.iter().any(|entry| is_ahead(entry) && self.has_room(now, *entry.0))
    }

    fn has_room(&self, now: Instant, queue: QueueId) -> bool {
        let stalled = STALLED.min(self.timeout / 4).max(self.longest_pause * PAUSES_PER_STALL);
        let moving = || {
            let large = self.uploads.values().filter(|upload| upload.bytes >= LARGE_BYTES && upload.is_unfinished());
            large.filter(|upload| now - upload.moved_at < stalled)
        };
        if moving().map(Upload::unsent_bytes).sum::<usize>() < self.window_bytes {
            return true;
        }
        let queues = moving().map(|upload| upload.queue).collect::<BTreeSet<_>>();
        let Some(&wait) = WAITS_TO_TRY.get(queues.len() - 1) else { return false };
        let wait = wait.max(self.last_took).min(LONGEST_WAIT_TO_TRY);
        !queues.contains(&Some(queue)) && moving().all(|upload| now - upload.started_at >= wait)
    }

    pub fn start(&mut self, now: Instant, bytes: usize, queue: Option<QueueId>) -> UploadId {
        if queue.is_some_and(|queue| self.ranks.remove(&queue).is_some()) {
            self.served_bytes += (bytes / (self.ranks.len() + 1)) as u64;
        }
        let mut grace = self.timeout.saturating_mul(self.timeout_factor - 1);
        if !grace.is_zero() {
            let in_flight = self.uploads.values().map(|upload| upload.bytes).sum::<usize>() + bytes;
            grace = grace.min(Duration::from_secs_f64(in_flight as f64 / SLOWEST_BYTES_PER_SECOND));
        }
        self.last_id += 1;
        let (started_at, moved_at, timeout_factor) = (now, now, self.timeout_factor);
        let upload =
            Upload { queue, bytes, started_at, moved_at, readings: None, timeout_factor, grace, was_passed: false };
        self.uploads.insert(self.last_id, upload);
        self.last_id
    }

    /// When the request's socket should next be read, at the latest. A small request that is answered soon needs none.
    pub fn next_reading(&self, now: Instant, id: UploadId) -> Instant {
        let upload = &self.uploads[&id];
        let mut pause = self.timeout / 4;
        if upload.bytes >= LARGE_BYTES && upload.is_unfinished() {
            pause = pause.min((now - upload.started_at).clamp(FIRST_READING, READINGS_WHILE_UPLOADING));
        }
        self.deadline(id).min(now + pause)
    }

    pub fn observe(&mut self, now: Instant, id: UploadId, reading: Reading) {
        let upload = self.uploads.get_mut(&id).expect("it has not ended");
        let (first, last) = upload.readings.unwrap_or((reading, reading));
        if reading.taken_bytes > last.taken_bytes {
            if upload.bytes >= LARGE_BYTES {
                self.longest_pause = self.longest_pause.max(now - upload.moved_at);
            }
            upload.moved_at = now;
        }
        upload.readings = Some((first, reading));
        if reading.has_more && upload.moved_at - upload.started_at >= SLOW {
            self.window_bytes = FIRST_WINDOW_BYTES;
        }
    }

    /// An upload that moves has no deadline. Its end may still be in buffers on the way, so once it has left, the
    /// answer may take as much longer as the upload took.
    pub fn deadline(&self, id: UploadId) -> Instant {
        let upload = &self.uploads[&id];
        let on_the_way = if upload.is_unfinished() { Duration::ZERO } else { upload.moved_at - upload.started_at };
        let grace = if upload.readings.is_some() { upload.grace } else { Duration::ZERO };
        upload.moved_at + self.timeout + on_the_way + grace
    }

    pub fn end(&mut self, now: Instant, id: UploadId, ending: Ending) {
        let upload = self.uploads.remove(&id).expect("it ends once");
        let took = now - upload.started_at;
        match ending {
            Ending::TimedOut if upload.readings.is_some() && upload.bytes >= LARGE_BYTES / 8 => {
                self.timeout_factor = self.timeout_factor.max(upload.timeout_factor.saturating_mul(2));
                self.timed_out_bytes = self.timed_out_bytes.max(upload.bytes);
                self.window_bytes = FIRST_WINDOW_BYTES;
            }
            Ending::Answered => {
                if upload.bytes >= LARGE_BYTES && !upload.was_passed {
                    self.last_took = upload.moved_at - upload.started_at;
                }
                if took < FAST && upload.bytes >= LARGE_BYTES {
                    self.window_bytes = self.window_bytes.saturating_add(upload.bytes);
                    self.longest_pause = Duration::ZERO;
                    self.uploads.range_mut(..id).for_each(|(_, earlier)| earlier.was_passed = true);
                }
                if took < self.timeout / 2 && upload.bytes >= self.timed_out_bytes / 2 {
                    (self.timeout_factor, self.timed_out_bytes) = (1, 0);
                }
            }
            _ => {}
        }
    }
}
