//! The checks on where each row ended up, once nothing more can happen to it.

use super::ledger::{Ledger, Row, RowId, Writing};
use super::setup::Setup;
use crate::sim::Sim;

pub fn check(sim: &mut Sim, setup: &Setup, ledger: &Ledger) {
    check_losses(sim, ledger);
    for (id, row) in ledger.rows.iter().enumerate() {
        check_not_stored(sim, id, row);
        ensure!(row.unannounced_copies <= 1, "row {id} is duplicated, with a retry count of 0");
        sim.occurred.extend((row.copies > 1).then_some("duplicate"));
    }
    // Damage to a batch's last record shortens the batch, and its id stays.
    // An adopter may read a batch that its live owner has extended in vain, or has yet to extend.
    if !sim.saw("damage") && !sim.saw("deleted locks") {
        check_request_ids(ledger);
        if setup.is_exclusive {
            check_exactly_once(sim, ledger);
        }
    }
}

fn check_losses(sim: &mut Sim, ledger: &Ledger) {
    let is_missing = |row: &Row| row.writing == Writing::Synced && row.copies == 0 && !row.is_dead_letter;
    let is_explained = |row: &Row| row.is_reported_destroyed && sim.saw("damage");
    let unexplained = |id: &RowId| is_missing(&ledger.rows[*id]) && !is_explained(&ledger.rows[*id]);
    let lost: Vec<_> = (0..ledger.rows.len()).filter(unexplained).collect();
    if lost.is_empty() {
        return;
    }
    ensure!(sim.saw("damage"), "rows {lost:?} were safe, and are neither in their table nor dead letters");
    // The file is then the only sign of the loss, and the next process to start warns of it.
    for (_, error) in &ledger.untold_losses {
        let is_kept = ledger.damaged_files.iter().any(|name| error.message.contains(name));
        ensure!(is_kept, "a loss has no report and no damaged file: {error}");
        sim.occurred.insert("crash with a loss untold");
    }
    let losses: Vec<u64> =
        ledger.losses.iter().chain(ledger.untold_losses.iter().map(|(rows, _)| rows)).copied().collect();
    ensure!(!losses.is_empty(), "rows {lost:?} were destroyed, and no loss was reported");
    // Only the header says how many rows a segment had.
    let counted: u64 = losses.iter().sum();
    let is_counted = counted >= lost.len() as u64;
    ensure!(is_counted || sim.saw("damaged header"), "rows {lost:?} were destroyed, and {counted} were counted");
    sim.occurred.extend(is_counted.then_some("loss counted"));
}

fn check_not_stored(sim: &mut Sim, id: RowId, row: &Row) {
    if !row.is_reported_not_stored && row.writing != Writing::Undone {
        return;
    }
    sim.occurred.insert("not stored");
    // A batch has one done mark, which its last part sets and which damage can erase. Without it the batch is replayed
    // whole by the next owner, and the destination may by then take the rows that it refused.
    let may_be_replayed = row.is_dead_letter && (row.is_refused_early || sim.saw("damage")) && row.own_copies == 0;
    ensure!(row.copies == 0 || may_be_replayed, "row {id} was reported as not stored, and is in the table: {row:?}");
    sim.occurred.extend((row.copies > 0).then_some("refused part stored by a replay"));
}

fn check_request_ids(ledger: &Ledger) {
    let safe = |set: &[RowId]| -> Vec<RowId> {
        set.iter().copied().filter(|row| ledger.rows[*row].writing == Writing::Synced).collect()
    };
    for sets in ledger.requests.values() {
        ensure!(sets[1..].iter().all(|set| safe(set) == safe(&sets[0])), "one request id carried the rows {sets:?}");
    }
}

/// A failed undo or sync can change the length of a batch from one replay to the next, and so the ids of its parts.
fn check_exactly_once(sim: &mut Sim, ledger: &Ledger) {
    let has_changed = ledger.requests.values().any(|sets| sets.len() > 1);
    if let Some(id) = ledger.rows.iter().position(|row| row.copies > 1) {
        let has_excuse = (sim.saw("failed undo") || sim.saw("failed sync")) && has_changed && sim.saw("split");
        ensure!(has_excuse, "row {id} landed twice in a table that deduplicates");
    }
}
