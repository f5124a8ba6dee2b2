//! Damage to bytes that were synced.

use super::host::Host;
use crate::sim::Sim;

const HEADER_BYTES: usize = 32;

/// It spares what the durable header does not cover yet, because damage there cannot be told from a torn write.
pub fn inflict(sim: &mut Sim, host: &mut Host) {
    let Some(name) = sim.rng.choice(host.segment_names()) else { return };
    let file = host.directory.file(&name).expect("it was listed");
    let Some(header) = file.durable.get(..HEADER_BYTES) else { return };
    let claimed = u64::from_le_bytes(header[12..20].try_into().expect("eight bytes")) as usize;
    let covered = claimed.min(file.durable.len()).min(file.cached.len());
    if !header.starts_with(b"snowfeed") || covered <= 2 * HEADER_BYTES {
        return;
    }
    let (kind, at) = (sim.rng.u32(..8), sim.rng.usize(HEADER_BYTES..covered - HEADER_BYTES));
    let end = covered.min(at + sim.pick(&[32, 512, 4096]));
    let is_all_covered = file.cached.len().max(file.durable.len()) == covered;
    let spoil = |bytes: &mut Vec<u8>| match kind {
        0 => {
            bytes[at % HEADER_BYTES] ^= 0x10;
            "damaged header"
        }
        1 if is_all_covered => {
            bytes.truncate(at);
            "lost end of a file"
        }
        2..=4 => {
            bytes[at..end].fill(0);
            "zeroed bytes"
        }
        _ => {
            bytes[at] ^= 0x10;
            "flipped bit"
        }
    };
    // The disk recovers from this, so it excuses no loss.
    if kind == 7 {
        file.bad_byte = Some((at, sim.rng.u32(1..8)));
        return sim.note("unreadable block");
    }
    sim.trace(format_args!("damage at {at} of {name}"));
    spoil(&mut file.cached);
    sim.note(spoil(&mut file.durable));
    sim.note("damage");
    host.damaged_segments.insert(name);
}
