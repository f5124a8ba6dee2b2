//! Every row of a run: its text, what was promised about it, and where it ended up.

use std::io::Write;
use std::sync::LazyLock;

use indexmap::IndexMap;
use snowfeed::core::error::Error;
use uuid::Uuid;

use crate::sim::Sim;

pub type RowId = usize;

/// Rows are padded with this, so that they still take room once they are compressed.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..1 << 22).map(|_| rng.u8(b' '..=b'~')).collect()
});

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Writing {
    #[default]
    NotTried,
    /// The store said that it was synced, though its process may have died before the machine heard.
    Synced,
    Undone,
    /// A crash hit the write, or it failed and could not be undone.
    InDoubt,
}

#[derive(Debug, Default)]
pub struct Row {
    pub table: usize,
    pub bytes: usize,
    pub writing: Writing,
    pub copies: u32,
    /// The copies that came with a retry count of zero, and those that came from the row's own process.
    pub unannounced_copies: u32,
    pub own_copies: u32,
    /// A request that held it was refused for its content.
    pub was_refused: bool,
    pub is_dead_letter: bool,
    pub is_reported_destroyed: bool,
    pub is_reported_not_stored: bool,
    /// It was refused while other parts of its batch had no outcome, so the batch could not be marked as done.
    pub is_refused_early: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub rows: Vec<Row>,
    /// Each different set of rows that a request id has carried.
    pub requests: IndexMap<Uuid, Vec<Vec<RowId>>>,
    /// The losses that were reported with only a count.
    pub losses: Vec<u64>,
    /// The losses whose process crashed before it could report them. Each error names the file that is to be kept.
    pub untold_losses: Vec<(u64, Error)>,
    pub damaged_files: Vec<String>,
}

fn padding(row: RowId, bytes: usize) -> &'static [u8] {
    &NOISE[row * 3001 % (NOISE.len() - bytes)..][..bytes]
}

impl Ledger {
    pub fn add(&mut self, table: usize, bytes: usize, text: &mut Vec<u8>) -> RowId {
        let row = self.rows.len();
        self.rows.push(Row { table, bytes, ..Row::default() });
        write!(text, "{row:05}").expect("memory takes any write");
        text.extend_from_slice(padding(row, bytes - 6));
        text.push(b'\n');
        row
    }

    /// Gives the row that a line is, if not one byte of it has changed.
    pub fn recognize(&self, line: &[u8]) -> Option<RowId> {
        let (number, rest) = line.strip_suffix(b"\n")?.split_at_checked(5)?;
        let row: RowId = str::from_utf8(number).ok()?.parse().ok()?;
        (rest == padding(row, self.rows.get(row)?.bytes - 6)).then_some(row)
    }

    pub fn rows_in(&self, table: usize, text: &[u8]) -> Vec<RowId> {
        let rows: Option<Vec<_>> = lines(text).map(|line| self.recognize(line)).collect();
        let is_whole = text.last().is_none_or(|byte| *byte == b'\n');
        ensure!(rows.is_some() && is_whole, "a body for table {table} has an altered row");
        let rows = rows.unwrap_or_default();
        ensure!(rows.iter().all(|row| self.rows[*row].table == table), "table {table} was given rows {rows:?}");
        rows
    }

    pub fn on_request(&mut self, id: Uuid, rows: &[RowId]) {
        let sets = self.requests.entry(id).or_default();
        if !sets.iter().any(|set| set == rows) {
            sets.push(rows.to_vec());
        }
    }

    /// A crash can leave half a line in the file, and nothing is promised about that one.
    pub fn read_dead_letters(&mut self, sim: &mut Sim, table: usize, text: &[u8]) {
        for line in lines(text) {
            let Some(id) = self.recognize(line) else { continue };
            let row = &mut self.rows[id];
            ensure!(row.table == table, "row {id} is among the dead letters of table {table}");
            ensure!(row.was_refused, "row {id} is a dead letter, and nothing refused it for its content");
            row.is_dead_letter = true;
            sim.occurred.insert("dead letter");
        }
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).map(move |end| &text[std::mem::replace(&mut start, end + 1)..=end])
}
