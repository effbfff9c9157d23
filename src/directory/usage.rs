//! One tenant's daily totals of what its turns spent.

use serde::{Deserialize, Serialize};

use super::page::{Key, Listed, Paging};
use super::{Result, write};
use crate::domain::{Millis, Spend, Usage, UsageReport};
use crate::json::{self, Object};
use crate::limits::DAY;
use crate::store::{Sql, object};

const SCHEMA: &[&str] = &[
    // A key is a day, and then the JSON that names a model or a caller.
    "CREATE TABLE totals (by_caller INTEGER, key TEXT, turns INTEGER, \
     input INTEGER, cached INTEGER, written INTEGER, output INTEGER, cost INTEGER, \
     PRIMARY KEY (by_caller, key)) WITHOUT ROWID",
    // Each session's last report, so that none counts twice.
    "CREATE TABLE sources (source TEXT PRIMARY KEY, version INTEGER, at INTEGER) WITHOUT ROWID",
];

/// How long after a report a repeat of it is still known as one.
const SOURCE_MS: u64 = 30 * DAY;

/// Counts stop here, where they are still exact in JavaScript.
const MOST_COUNT: u64 = 1 << 50;

pub struct UsageDirectory<'a>(pub &'a dyn Sql);

/// Which totals to list.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct UsageFilter {
    pub by_caller: bool,
    /// The starts of the first and the last day.
    pub days: (Millis, Millis),
}

impl UsageDirectory<'_> {
    pub fn receive(&self, reports: &[UsageReport], now: Millis) -> Result<()> {
        write(self.0, SCHEMA, |swept_at: &mut Millis| {
            if now >= *swept_at + DAY {
                *swept_at = now;
                self.0.run(
                    "DELETE FROM sources WHERE at < ?",
                    &[now.saturating_sub(SOURCE_MS).into()],
                )?;
            }
            reports.iter().try_for_each(|report| self.count(report, now))
        })
    }

    fn count(
        &self,
        UsageReport { source, version, at, actor_id, spends }: &UsageReport,
        now: Millis,
    ) -> Result<()> {
        let advance = "INSERT INTO sources VALUES (?1, ?2, ?3) \
            ON CONFLICT DO UPDATE SET version = ?2, at = ?3 WHERE version < ?2 RETURNING 1";
        if self.0.run(advance, &[source.as_str().into(), (*version).into(), now.into()])?.is_empty()
        {
            return Ok(());
        }
        let mut all = Usage::default();
        for Spend { model, usage } in spends {
            all += *usage;
            let (provider, model) = model.as_ref().map(|it| (&it.provider, &it.model)).unzip();
            self.add(
                false,
                *at,
                json::object().maybe("provider", provider).maybe("model", model),
                *usage,
            )?;
        }
        self.add(true, *at, json::object().with("actorId", actor_id), all)
    }

    fn add(&self, by_caller: bool, at: Millis, about: Object, usage: Usage) -> Result<()> {
        let upsert = "INSERT INTO totals VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE \
            SET turns = turns + 1, input = input + ?3, cached = cached + ?4, written = written + ?5, \
            output = output + ?6, cost = coalesce(cost + ?7, cost, ?7)";
        let count = |count: u64| count.min(MOST_COUNT).into();
        let key = Key::new(at - at % DAY, about.into_text());
        let row = [
            u64::from(by_caller).into(),
            (&key).into(),
            count(usage.input),
            count(usage.cached),
            count(usage.cache_write),
            count(usage.output),
            usage.microdollars.map(|cost| cost.min(MOST_COUNT)).into(),
        ];
        self.0.run(upsert, &row).map(drop)
    }

    /// The newest day first.
    pub fn page(
        &self,
        UsageFilter { by_caller, days }: UsageFilter,
        paging: &Paging,
    ) -> Result<Listed> {
        if object::load::<Millis>(self.0)?.is_none() {
            return Ok(Listed::default());
        }
        let keys = "SELECT key FROM totals WHERE by_caller = ? AND key >= ? AND key < min(?, ?) \
            ORDER BY key DESC LIMIT ?";
        let (first, end) = (Key::new(days.0, ""), Key::new(days.1 + DAY, ""));
        let bounds = [
            u64::from(by_caller).into(),
            (&first).into(),
            (&end).into(),
            paging.before(),
            paging.keys_wanted(),
        ];
        // A patch leaves out a cost that is null.
        let item = "SELECT json_patch(substr(key, 17), json_object(\
            'day', date(substr(key, 1, 12), 'unixepoch'), 'turns', turns, 'inputTokens', input, \
            'cachedTokens', cached, 'cacheWriteTokens', written, 'outputTokens', output, \
            'microdollars', cost)) FROM totals WHERE by_caller IN (0, 1) AND key = ?";
        paging.fill(self.0, object::texts(self.0.run(keys, &bounds)?), item)
    }
}
