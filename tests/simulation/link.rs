//! An uplink of limited bandwidth, and the client's `Uplink` driven over it as `net::http` drives it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use snowfeed::net::uplink::{Ending, LARGE_BYTES, Reading, Uplink, UploadId};

use crate::sim::Sim;

pub const TICK: Duration = Duration::from_millis(50);

pub enum Passed<R> {
    /// All of it has reached the service.
    Delivered(R),
    TimedOut(R, Duration),
    /// The client had given it up, and a buffer on the way has delivered it all the same.
    Late(R),
}

struct Upload<R> {
    request: R,
    bytes: usize,
    carried_bytes: usize,
    started_at: Instant,
    next_reading: Instant,
    /// It has none once the client has given up.
    id: Option<UploadId>,
}

pub struct Link<R> {
    bytes_per_second: usize,
    /// A proxy takes this much of each upload ahead of the link, so the client cannot see that part move.
    buffer_bytes: usize,
    /// Whether the proxy passes on a whole request whose client has gone.
    delivers_late: bool,
    uplink: Uplink,
    waiting: VecDeque<(R, usize)>,
    uploads: Vec<Upload<R>>,
}

impl<R: Clone> Link<R> {
    pub fn new(sim: &mut Sim, timeout: Duration) -> Self {
        sim.note("slow link");
        Self {
            bytes_per_second: sim.pick(&[10_000, 30_000, 100_000]),
            // A buffer that hides an upload for longer than the timeout is a fault, as far as the client can tell.
            buffer_bytes: if sim.has_faults { sim.pick(&[0, 64 << 10, 1 << 30]) } else { 0 },
            delivers_late: sim.one_in(2),
            uplink: Uplink::new(timeout),
            waiting: VecDeque::new(),
            uploads: Vec::new(),
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.uploads.is_empty() || !self.waiting.is_empty()
    }

    pub fn send(&mut self, now: Instant, request: R, bytes: usize) {
        if bytes < LARGE_BYTES { self.start(now, request, bytes) } else { self.waiting.push_back((request, bytes)) }
    }

    fn start(&mut self, now: Instant, request: R, bytes: usize) {
        let id = self.uplink.start(now, bytes, Some(0));
        let next_reading = self.uplink.next_reading(now, id);
        self.uploads.push(Upload { request, bytes, carried_bytes: 0, started_at: now, next_reading, id: Some(id) });
    }

    pub fn tick(&mut self, sim: &mut Sim) -> Vec<Passed<R>> {
        let now = sim.now;
        while let Some(&(_, bytes)) = self.waiting.front() {
            self.uplink.join(0, bytes);
            if !self.uplink.is_next(now, 0) {
                break;
            }
            let (request, _) = self.waiting.pop_front().unwrap();
            self.start(now, request, bytes);
        }
        sim.occurred.extend((!self.waiting.is_empty()).then_some("upload waited for its turn"));
        let share = (self.bytes_per_second as f64 * TICK.as_secs_f64()) as usize / self.uploads.len().max(1);
        let mut passed = Vec::new();
        for mut upload in std::mem::take(&mut self.uploads) {
            upload.carried_bytes = upload.bytes.min(upload.carried_bytes + share.max(1));
            let taken_bytes = upload.bytes.min(upload.carried_bytes + self.buffer_bytes);
            if upload.carried_bytes == upload.bytes {
                upload.id.inspect(|id| self.uplink.end(now, *id, Ending::Answered));
                passed.push(if upload.id.is_some() { Passed::Delivered } else { Passed::Late }(upload.request));
                continue;
            }
            if let Some(id) = upload.id.filter(|_| upload.next_reading <= now) {
                let has_more = taken_bytes < upload.bytes;
                self.uplink.observe(now, id, Reading { taken_bytes: taken_bytes as u64, has_more });
                upload.next_reading = self.uplink.next_reading(now, id);
                if self.uplink.deadline(id) <= now {
                    ensure!(!has_more, "an upload timed out while the client could see it move");
                    sim.note("timeout behind a buffer");
                    self.uplink.end(now, id, Ending::TimedOut);
                    passed.push(Passed::TimedOut(upload.request.clone(), now - upload.started_at));
                    upload.id = None;
                }
            }
            if upload.id.is_some() || self.delivers_late {
                self.uploads.push(upload);
            }
        }
        passed
    }
}
