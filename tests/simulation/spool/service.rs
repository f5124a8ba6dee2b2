//! The destination: tables that store what they acknowledge, and each one's troubles.

use std::collections::HashSet;
use std::time::Instant;

use snowfeed::core::error::{Error, ErrorCode};
use snowfeed::core::fault::{AttemptId, Fault, Reaction};
use snowfeed::snowflake::errors::Endpoint::Pipe;
use uuid::Uuid;

use super::ledger::{Ledger, RowId};
use super::setup::Setup;
use crate::network::{bare, coded, plain_text};
use crate::sim::Sim;

#[derive(Clone, Copy)]
pub enum Trouble {
    Missing,
    Throttled,
    Unavailable,
    Gateway,
}

pub const TROUBLES: [Trouble; 4] = [Trouble::Missing, Trouble::Throttled, Trouble::Unavailable, Trouble::Gateway];

pub struct Insert {
    pub table: usize,
    pub id: AttemptId,
    pub rows: Vec<RowId>,
    pub is_adopted: bool,
}

pub struct Service {
    /// By table, with when it ends.
    pub troubles: Vec<Option<(Trouble, Instant)>>,
    pub stuck: Option<(usize, Trouble)>,
    pub max_text_bytes: usize,
    /// Rows before `bad_before` whose numbers are multiples of this are refused.
    pub bad_every: Option<usize>,
    pub bad_before: RowId,
    stored_ids: Option<HashSet<Uuid>>,
}

impl Service {
    pub fn new(sim: &mut Sim, setup: &Setup) -> Self {
        let mut service = Self {
            troubles: vec![None; setup.tables],
            stuck: setup.stuck_table.map(|table| (table, sim.pick(&TROUBLES))),
            max_text_bytes: usize::MAX,
            bad_every: None,
            bad_before: RowId::MAX,
            stored_ids: setup.is_exclusive.then(HashSet::new),
        };
        service.change_rules(sim, setup);
        service
    }

    pub fn change_rules(&mut self, sim: &mut Sim, setup: &Setup) {
        self.max_text_bytes = if sim.one_in(3) { setup.row_bytes.end() * sim.rng.usize(1..=6) } else { usize::MAX };
        self.bad_every = sim.one_in(3).then(|| sim.pick(&[7, 40, 150]));
    }

    fn check_table(&self, sim: &mut Sim, table: usize) -> Result<(), Fault> {
        let passing = self.troubles[table].filter(|(_, end)| sim.now < *end).map(|(trouble, _)| trouble);
        let (what, fault) = match self.stuck.filter(|(stuck, _)| *stuck == table).map(|(_, it)| it).or(passing) {
            None => return Ok(()),
            Some(Trouble::Missing) => ("missing table", coded(Pipe, 404, "ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED")),
            Some(Trouble::Throttled) => ("throttled table", bare(Pipe, 429)),
            Some(Trouble::Unavailable) => ("unavailable table", bare(Pipe, 503)),
            Some(Trouble::Gateway) => {
                ("a gateway's 400", plain_text(Pipe, 400, "Bad Request: row of headers too long"))
            }
        };
        sim.note(what);
        Err(fault)
    }

    fn check_content(&self, sim: &mut Sim, ledger: &mut Ledger, rows: &[RowId]) -> Result<(), Fault> {
        let is_bad = |row: &RowId| *row < self.bad_before && self.bad_every.is_some_and(|it| row % it == it - 1);
        let fault = if rows.iter().map(|row| ledger.rows[*row].bytes).sum::<usize>() > self.max_text_bytes {
            sim.note("413");
            coded(Pipe, 413, "REQUEST_BODY_TOO_LARGE")
        } else if !rows.iter().any(is_bad) {
            return Ok(());
        } else if self.stored_ids.is_some() {
            // ClickHouse's refusals are narrowed down to the row.
            Fault::new(Reaction::Split, Error::new(ErrorCode::ClickHouseError, "A row does not fit."))
        } else {
            coded(Pipe, 400, "INVALID_ROW")
        };
        if fault.reaction == Reaction::Refused || rows.len() == 1 {
            rows.iter().for_each(|row| ledger.rows[*row].was_refused = true);
        } else {
            sim.note("split");
        }
        Err(fault)
    }

    pub fn serve(&mut self, sim: &mut Sim, ledger: &mut Ledger, insert: &Insert) -> Result<(), Fault> {
        self.check_table(sim, insert.table)?;
        self.check_content(sim, ledger, &insert.rows)?;
        if self.stored_ids.as_mut().is_some_and(|ids| !ids.insert(insert.id.request_id)) {
            sim.note(if insert.is_adopted { "replay dropped by its id" } else { "retry dropped by its id" });
            return Ok(());
        }
        sim.trace(format_args!("table {} stores {:?}", insert.table, insert.rows));
        for row in &insert.rows {
            let row = &mut ledger.rows[*row];
            row.copies += 1;
            row.unannounced_copies += u32::from(insert.id.retry_count == 0);
            row.own_copies += u32::from(!insert.is_adopted);
        }
        Ok(())
    }
}
