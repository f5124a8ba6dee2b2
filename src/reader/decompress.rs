//! Unpacks gzip and zstd to the last byte of the input, so that nothing is left unread in silence.

use flate2::{Decompress, FlushDecompress, Status};
use zstd::stream::raw::{DParameter, Decoder, InBuffer, Operation, OutBuffer};

use super::pending::{Pending, count_while};

const PIECE_BYTES: usize = 128 << 10;
const GZIP_WINDOW_BITS: u8 = 15;
/// `zstd --long=31` writes this. The memory is taken only for a file that asks for it.
const ZSTD_WINDOW_BITS: u32 = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    CutShort,
    Corrupt,
    /// Something that is neither padding nor another member follows a whole one.
    TrailingBytes,
}

enum Codec {
    Gzip(Decompress),
    Zstd(Decoder<'static>),
}

pub struct Decompressor {
    codec: Codec,
    input: Pending,
    /// A file is a run of members, which zstd calls frames.
    is_in_member: bool,
    damage: Option<Damage>,
}

impl Decompressor {
    pub fn gzip() -> Self {
        Self::new(Codec::Gzip(Decompress::new_gzip(GZIP_WINDOW_BITS)))
    }

    pub fn zstd() -> Self {
        let mut decoder = Decoder::new().expect("there is memory for a decoder");
        // A 32-bit build refuses so large a window, and keeps its default.
        let _ = decoder.set_parameter(DParameter::WindowLogMax(ZSTD_WINDOW_BITS));
        Self::new(Codec::Zstd(decoder))
    }

    fn new(codec: Codec) -> Self {
        Self { codec, input: Pending::default(), is_in_member: false, damage: None }
    }

    /// `None` ends the input.
    pub fn push(&mut self, piece: Option<&[u8]>) {
        match piece {
            Some(piece) => self.input.refill().extend_from_slice(piece),
            None => self.input.has_ended = true,
        }
    }

    /// An empty piece means that it needs more input, or has given all. What came before any damage is given first.
    pub fn next_piece(&mut self) -> Result<Vec<u8>, Damage> {
        let mut piece = Vec::with_capacity(PIECE_BYTES);
        while self.damage.is_none() && piece.len() < piece.capacity() {
            match self.step(&mut piece) {
                Ok(true) => {}
                Ok(false) => break,
                Err(damage) => self.damage = Some(damage),
            }
        }
        self.damage.filter(|_| piece.is_empty()).map_or(Ok(piece), Err)
    }

    /// Says whether it got any further.
    fn step(&mut self, out: &mut Vec<u8>) -> Result<bool, Damage> {
        if !self.is_in_member {
            // Tapes and some archivers pad each member with zeros.
            self.input.advance(count_while(self.input.rest(), |byte| byte == 0));
            let Some(&first) = self.input.rest().first() else { return Ok(false) };
            match &mut self.codec {
                Codec::Gzip(decoder) if first == 0x1f => *decoder = Decompress::new_gzip(GZIP_WINDOW_BITS),
                Codec::Zstd(_) if matches!(first, 0x28 | 0x50..=0x5f) => {}
                _ => return Err(Damage::TrailingBytes),
            }
        }
        let (input, written) = (self.input.rest(), out.len());
        let (read, is_whole) = match &mut self.codec {
            Codec::Gzip(decoder) => {
                let before = decoder.total_in();
                let status = decoder.decompress_vec(input, out, FlushDecompress::None).map_err(|_| Damage::Corrupt)?;
                ((decoder.total_in() - before) as usize, status == Status::StreamEnd)
            }
            Codec::Zstd(decoder) => {
                let mut input = InBuffer::around(input);
                let left = decoder.run(&mut input, &mut OutBuffer::around_pos(out, written));
                (input.pos(), left.map_err(|_| Damage::Corrupt)? == 0)
            }
        };
        self.input.advance(read);
        self.is_in_member = !is_whole;
        let has_moved = read > 0 || out.len() > written || is_whole;
        if !has_moved && self.input.has_ended { Err(Damage::CutShort) } else { Ok(has_moved) }
    }
}
