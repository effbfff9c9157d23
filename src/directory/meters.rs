//! One tenant's quotas and budgets. They share an object, so that a claim takes all its keys or none.

use std::cell::RefCell;

use super::page::Listed;
use super::{Result, write};
use crate::domain::{Charge, ClaimMode, MeterClaim, Millis, Reservation, Reserved};
use crate::json;
use crate::limits::DAY;
use crate::store::{Sql, Value, object};

const SCHEMA: &[&str] = &[
    // A row counts until `until`. One of no amount stops a late message from reviving it.
    "CREATE TABLE reservations (meter TEXT NOT NULL, until INTEGER NOT NULL, holder TEXT NOT NULL, \
     amount INTEGER NOT NULL, version INTEGER NOT NULL, most INTEGER NOT NULL, \
     PRIMARY KEY (meter, until, holder)) WITHOUT ROWID",
];

/// Sums stop here, where they are past every maximum and still exact in JavaScript.
const MOST_SUM: u64 = 9_000_000_000_000_000;
const REMEMBERED_METERS: usize = 64;

pub struct MeterDirectory<'a>(pub &'a dyn Sql, pub &'a Totals);

/// The sums of the meters last used, so that a claim does not read a busy one's whole window.
#[derive(Default)]
pub struct Totals(RefCell<Vec<Total>>);

struct Total {
    meter: String,
    /// The sum is of the rows that count past this time.
    at: Millis,
    used: u64,
}

/// One charge's place in the table.
struct Row<'a> {
    meter: String,
    until: Millis,
    holder: &'a str,
    charge: &'a Charge,
}

impl MeterDirectory<'_> {
    pub fn exists(&self) -> Result<bool> {
        Ok(!self.0.run("SELECT 1 FROM sqlite_master WHERE name = 'reservations'", &[])?.is_empty())
    }

    pub fn claim(&self, claim: &MeterClaim, now: Millis) -> Result<Reserved> {
        let mut answer = Reserved::Undecided;
        self.change(&claim.after, now, &mut || self.reserve(claim, now).map(|it| answer = it))?;
        Ok(answer)
    }

    pub fn correct(&self, corrections: &[Reservation], now: Millis) -> Result<()> {
        self.change(corrections, now, &mut || Ok(()))
    }

    /// Applies `corrections`, and runs `then` in the same transaction.
    fn change(
        &self,
        corrections: &[Reservation],
        now: Millis,
        then: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let changed = write(self.0, SCHEMA, |_: &mut Millis| {
            corrections.iter().try_for_each(|correction| self.apply(correction, now))?;
            then()
        });
        changed.inspect_err(|_| self.1.0.borrow_mut().clear())
    }

    fn apply(&self, correction: &Reservation, now: Millis) -> Result<()> {
        for row in rows(correction) {
            let Charge { amount, .. } = *row.charge;
            match self.stored(&row)? {
                Some((old, version)) if version < correction.version => {
                    self.store(&row, old, amount, correction.version)?
                }
                // Its claim may still be on its way.
                None if amount == 0 && now <= correction.ends_at => {
                    self.store(&row, 0, 0, correction.version)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn reserve(
        &self,
        MeterClaim { reservation, mode, .. }: &MeterClaim,
        now: Millis,
    ) -> Result<Reserved> {
        if now > reservation.ends_at {
            return Ok(Reserved::Undecided);
        }
        let (mut amounts, mut over, mut is_repeat) = (Vec::new(), Vec::new(), false);
        for (place, row) in rows(reservation).enumerate() {
            let Charge { amount, max, is_forced, .. } = *row.charge;
            match self.stored(&row)? {
                Some((granted, 0)) => {
                    is_repeat = true;
                    amounts.push(granted);
                }
                Some(_) => return Ok(Reserved::Undecided),
                None => {
                    let used = self.used(row.meter, now)?;
                    let spare = max.checked_sub(used + amount);
                    over.extend((spare.is_none() && !is_forced).then_some((place, used)));
                    // Slices shrink as a meter fills, so that idle sessions do not hold the last of it.
                    let extra = spare.filter(|_| *mode == ClaimMode::Slice).unwrap_or(0) / 8;
                    amounts.push(amount + extra.min(3 * amount));
                }
            }
        }
        if !over.is_empty() {
            // No correction follows a refused lease, so a late copy of its claim must not be granted.
            if let Some(row) = rows(reservation).next().filter(|_| *mode == ClaimMode::Slice) {
                self.store(&row, 0, 0, 1)?;
            }
            return Ok(Reserved::Over(over));
        }
        if *mode != ClaimMode::Peek && !is_repeat {
            for (row, amount) in rows(reservation).zip(&amounts) {
                self.store(&row, 0, *amount, 0)?;
            }
        }
        Ok(Reserved::Granted(amounts))
    }

    /// A row's amount and version.
    fn stored(&self, Row { meter, until, holder, .. }: &Row) -> Result<Option<(u64, u64)>> {
        let query =
            "SELECT amount, version FROM reservations WHERE meter = ? AND until = ? AND holder = ?";
        let key = [meter.as_str().into(), (*until).into(), (*holder).into()];
        Ok(match *object::only(&self.0.run(query, &key)?) {
            [Value::Integer(amount), Value::Integer(version)] => Some((amount, version)),
            _ => None,
        })
    }

    fn store(&self, row: &Row, old: u64, amount: u64, version: u64) -> Result<()> {
        let Row { ref meter, until, holder, charge } = *row;
        let upsert = "INSERT INTO reservations VALUES (?1, ?2, ?3, ?4, ?5, ?6) \
            ON CONFLICT DO UPDATE SET amount = ?4, version = ?5";
        let row = [
            meter.as_str().into(),
            until.into(),
            holder.into(),
            amount.into(),
            version.into(),
            charge.max.into(),
        ];
        self.0.run(upsert, &row)?;
        for total in
            self.1.0.borrow_mut().iter_mut().filter(|it| it.meter == *meter && it.at < until)
        {
            total.used = (total.used + amount).saturating_sub(old);
        }
        Ok(())
    }

    fn used(&self, meter: String, now: Millis) -> Result<u64> {
        let sum = |after: Millis, until: Millis| -> Result<u64> {
            let query = "SELECT CAST(min(total(amount), ?) AS INTEGER) FROM reservations \
                WHERE meter = ? AND until > ? AND until <= ?";
            let bounds = [MOST_SUM.into(), meter.as_str().into(), after.into(), until.into()];
            match *object::only(&self.0.run(query, &bounds)?) {
                [Value::Integer(sum)] => Ok(sum),
                _ => Err(object::damaged("reservations")),
            }
        };
        let mut totals = self.1.0.borrow_mut();
        let known =
            totals.iter().position(|it| it.meter == meter).map(|place| totals.remove(place));
        let used = match known.filter(|it| it.at <= now && it.used < MOST_SUM) {
            Some(Total { at, used, .. }) => used.saturating_sub(sum(at, now)?),
            None => sum(now, MOST_SUM)?,
        };
        totals.truncate(REMEMBERED_METERS - 1);
        totals.insert(0, Total { meter, at: now, used });
        Ok(used)
    }

    /// The fullest meters.
    pub fn list(&self, now: Millis) -> Result<Listed> {
        // Beside `max(until)`, SQLite takes `most` from the newest row.
        let query = "SELECT json_object('unit', meter ->> 0, 'key', meter ->> 1, 'windowMs', meter ->> 2, \
            'used', CAST(used AS INTEGER), 'max', most) \
            FROM (SELECT meter, total(amount) used, most, max(until) FROM reservations WHERE until > ? GROUP BY meter) \
            WHERE used > 0 ORDER BY used / max(most, 1) DESC LIMIT 100";
        let mut listed = Listed::default();
        if self.exists()? {
            for item in object::texts(self.0.run(query, &[now.into()])?) {
                listed.items.push(object::decode(&item)?);
            }
        }
        Ok(listed)
    }

    /// Drops the rows that no longer count. Returns when to do so again, unless none is left.
    pub fn sweep(&self, now: Millis) -> Result<Option<Millis>> {
        self.1.0.borrow_mut().clear();
        self.0.run("DELETE FROM reservations WHERE until <= ?", &[now.into()])?;
        match *object::only(&self.0.run("SELECT min(until) FROM reservations", &[])?) {
            [Value::Integer(first)] => Ok(Some(first.max(now + DAY))),
            _ => self.erase().map(|()| None),
        }
    }

    pub fn erase(&self) -> Result<()> {
        self.1.0.borrow_mut().clear();
        self.0.erase()
    }
}

fn rows(
    Reservation { holder, ends_at, charges, .. }: &Reservation,
) -> impl Iterator<Item = Row<'_>> {
    charges.iter().map(move |charge @ Charge { unit, key, window_ms, .. }| Row {
        meter: format!("[{},{},{window_ms}]", json::encode(unit), json::encode(key)),
        until: ends_at + window_ms,
        holder,
        charge,
    })
}
