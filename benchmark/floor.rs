//! Compresses its input with zstd level 1 for the given seconds, and prints the bytes a second of its median pass.

use std::io::Read;
use std::time::{Duration, Instant};

/// This is the size of a full batch.
const BLOCK_BYTES: usize = 2_000_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let length = Duration::try_from_secs_f64(std::env::args().nth(1).ok_or("give the seconds")?.parse()?)?;
    let mut text = Vec::new();
    std::io::stdin().read_to_end(&mut text)?;

    let mut compressor = zstd::bulk::Compressor::new(1)?;
    let mut body = Vec::with_capacity(zstd::zstd_safe::compress_bound(BLOCK_BYTES));
    let (started, mut passes) = (Instant::now(), Vec::new());
    while passes.is_empty() || started.elapsed() < length {
        let pass_started = Instant::now();
        for block in text.chunks(BLOCK_BYTES) {
            compressor.compress_to_buffer(block, &mut body)?;
        }
        passes.push(pass_started.elapsed());
    }
    passes.sort();
    println!("{}", text.len() as f64 / passes[passes.len() / 2].as_secs_f64());
    Ok(())
}
