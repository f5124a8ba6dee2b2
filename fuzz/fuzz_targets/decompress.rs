//! Any bytes after a whole member are either padding, more members, or reported. They never cost that member's text.
#![no_main]

use libfuzzer_sys::fuzz_target;
use snowfeed::pipeline::compress::{Body, Compression};
use snowfeed::reader::decompress::Decompressor;

/// A few bytes can unpack to gigabytes.
const MOST_BYTES: usize = 1 << 20;

/// Gives the text, and whether all was well.
fn unpack(is_gzip: bool, bytes: &[u8], piece_bytes: usize) -> (Vec<u8>, bool) {
    let (mut decompressor, mut text) = (if is_gzip { Decompressor::gzip() } else { Decompressor::zstd() }, Vec::new());
    for piece in bytes.chunks(piece_bytes).map(Some).chain([None]) {
        decompressor.push(piece);
        loop {
            match decompressor.next_piece() {
                Ok(piece) if piece.is_empty() => break,
                Ok(piece) if text.len() < MOST_BYTES => text.extend(piece),
                _ => return (text, false),
            }
        }
    }
    (text, true)
}

fuzz_target!(|input: (bool, u8, &[u8], &[u8])| {
    let (is_gzip, piece_bytes, text, tail) = input;
    let member = Body::compress(text, if is_gzip { Compression::Gzip } else { Compression::Zstd }).bytes;
    let unpack = |parts: &[&[u8]]| unpack(is_gzip, &parts.concat(), usize::from(piece_bytes) + 1);

    assert_eq!(unpack(&[&member, &vec![0; tail.len()], &member]), (text.repeat(2), true));
    assert!(!unpack(&[&member[..1 + tail.len() % (member.len() - 1)]]).1, "a member that is cut short passed");
    let (found, is_well) = unpack(&[&member, tail]);
    assert!(found.starts_with(text));
    // The shortest member has eight bytes.
    assert!(!is_well || tail.len() >= 8 || tail.iter().all(|byte| *byte == 0), "stray bytes passed");
});
