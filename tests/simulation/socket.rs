//! The socket that a driver gets for its machine and keeps while the machine wants it.

use std::time::Instant;

use crate::sim::Sim;

#[derive(Clone, Copy, PartialEq)]
pub enum Socket {
    Unwanted,
    Coming(Instant),
    Held,
}

impl Socket {
    /// Other tables use the pool too, so a socket is sometimes slow to come.
    pub fn ask(sim: &mut Sim) -> Self {
        if sim.is_stormy() && sim.one_in(6) {
            sim.note("slow socket");
            Self::Coming(sim.after_ms(1..=2000))
        } else {
            Self::Coming(sim.now)
        }
    }

    pub fn comes_at(self) -> Option<Instant> {
        if let Self::Coming(at) = self { Some(at) } else { None }
    }

    pub fn is_held(self) -> bool {
        self == Self::Held
    }

    /// A request takes the socket with it.
    pub fn spend(&mut self) {
        ensure!(self.is_held(), "a request was sent without a socket");
        *self = Self::Unwanted;
    }
}
