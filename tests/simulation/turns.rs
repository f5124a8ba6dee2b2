//! When tables may start large uploads beside slow ones. These take minutes, so they run on a virtual clock.

use std::time::{Duration, Instant};

use snowfeed::net::uplink::{Ending, QueueId, Reading, Uplink, UploadId};

const BATCH_BYTES: usize = 2 << 20;
const SECOND: Duration = Duration::from_secs(1);

/// Every upload that it starts moves at 1 kB/s, until the test ends it.
struct Trickle {
    uplink: Uplink,
    now: Instant,
    uploads: Vec<UploadId>,
    taken_bytes: u64,
}

impl Trickle {
    fn new() -> Self {
        Self { uplink: Uplink::new(60 * SECOND), now: Instant::now(), uploads: Vec::new(), taken_bytes: 0 }
    }

    fn pass_second(&mut self) {
        self.now += SECOND;
        self.taken_bytes += 1000;
        for &id in &self.uploads {
            self.uplink.observe(self.now, id, Reading { taken_bytes: self.taken_bytes, has_more: true });
        }
    }

    /// Gives the seconds that the upload waited, or nothing if it had not started after ten minutes.
    fn start(&mut self, queue: QueueId, bytes: usize) -> Option<u32> {
        self.uplink.join(queue, bytes);
        for seconds in 0..600 {
            if self.uplink.is_next(self.now, queue) {
                self.uploads.push(self.uplink.start(self.now, bytes, Some(queue)));
                return Some(seconds);
            }
            self.pass_second();
        }
        self.uplink.leave(queue);
        None
    }

    fn answer_newest(&mut self) {
        self.uplink.end(self.now, self.uploads.pop().unwrap(), Ending::Answered);
    }
}

#[test]
fn at_most_three_tables_share_a_slow_link() {
    let mut link = Trickle::new();
    let waits = [0, 1, 2, 3].map(|queue| link.start(queue, BATCH_BYTES));
    assert_eq!(waits, [Some(0), Some(1), Some(8), None]);
    link.answer_newest();
    assert_eq!(link.start(3, BATCH_BYTES), Some(0));
}

#[test]
fn a_slow_upload_lengthens_the_wait_unless_a_quick_one_passed_it() {
    let waits = [false, true].map(|is_passed| {
        let mut link = Trickle::new();
        link.start(0, BATCH_BYTES);
        if is_passed {
            link.start(1, 100_000);
            link.answer_newest();
        }
        (0..40).for_each(|_| link.pass_second());
        link.answer_newest();
        link.start(0, BATCH_BYTES);
        link.start(1, 100_000)
    });
    assert_eq!(waits, [Some(40), Some(1)]);
}
