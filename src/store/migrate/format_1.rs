//! From format 1 to format 2.

use serde::{Deserialize, Serialize};

use super::Result;
use super::format_1_facts::rename_facts;
use crate::domain::{Answer, Fact, Fingerprint, GrantScope, Head, Millis, Seq, Signature};
use crate::engine::{self, Log, Policy, Task, TaskView};
use crate::json;
use crate::store::log::PIECES;
use crate::store::{Sql, SqlLog, Value, object};

/// The fields of the head that format 2 has in another shape.
#[derive(Deserialize)]
struct OldHead {
    last: Seq,
    #[serde(default)]
    first: Seq,
    latest: Option<Seq>,
    #[serde(default)]
    grants: Vec<String>,
}

/// A grant in a caller's directory, as format 2 stores it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grant {
    tool_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    created_at: Millis,
}

/// Replaces protocol names with task options, drops the masked answers of tools that have ended,
/// binds each grant to its tool's version, gives the last MCP call its signature, and dates the head.
pub fn session(sql: &dyn Sql) -> Result {
    let text = object::texts(sql.run("SELECT head FROM log ORDER BY id DESC LIMIT 1", &[])?).pop();
    let text = text.ok_or_else(|| object::damaged("log"))?;
    let (old, mut new): (OldHead, _) = (object::decode(&text)?, Head::default());
    let log = SqlLog(sql);
    let head_for = |seq| (seq == old.last).then_some(text.as_str());
    rename_facts(&log, &head_for)?;
    let tasks = r#"SELECT task, max(id) FROM log GROUP BY task
        HAVING max(instr(facts, '"masked":true') OR instr(facts, '"allow":"session"'))"#;
    for row in sql.run(tasks, &[])? {
        let [Value::Integer(first), Value::Integer(last)] = row[..] else { continue };
        let Some(task) = Task::of(log.read(first..last / PIECES + 1, Some(first))?) else {
            continue;
        };
        for entry in engine::redacted(&task) {
            log.rewrite(&entry, head_for(entry.seq))?;
        }
        for record in task.journal.iter().filter(|_| first >= old.first) {
            if let Fact::Resolved { prompt, answer: Answer::Allow(GrantScope::Session), .. } =
                record.fact
                && let Some(grant) = TaskView::from(&task)
                    .asked_about(prompt)
                    .filter(|it| old.grants.contains(&it.tool))
            {
                new.grant(grant);
            }
        }
    }
    if let Some(latest) = old.latest {
        new.recent.push((latest, signature(sql)?));
    }
    let update = "UPDATE log SET head = json_set(json_remove(head, '$.latest'), '$.active_at', at, \
        '$.grants', json(?), '$.recent', json(?)) WHERE id = (SELECT max(id) FROM log)";
    sql.run(update, &[json::encode(&new.grants).into(), json::encode(&new.recent).into()]).map(drop)
}

/// Format 1 kept the hash of a call's raw arguments beside its key, or else as the session's name.
fn signature(sql: &dyn Sql) -> Result<Signature> {
    let hash = "SELECT fingerprint FROM requests UNION ALL SELECT state ->> '$.name' FROM object";
    let sent = object::texts(sql.run(hash, &[])?).into_iter().next().unwrap_or_default();
    Ok(Signature { arguments: Fingerprint { validated: sent.clone(), sent }, subject: None })
}

pub fn directory(sql: &dyn Sql, policy: &Policy) -> Result {
    let kind = "SELECT name FROM sqlite_master WHERE name IN ('sessions', 'inbox')";
    match object::texts(sql.run(kind, &[])?).first().map(String::as_str) {
        Some("sessions") => caller(sql, policy),
        Some(_) => tenant(sql),
        None => subject(sql),
    }
}

/// A format 1 grant had no tool version, so it is bound to the version that is deployed now.
fn caller(sql: &dyn Sql, policy: &Policy) -> Result {
    let grants = object::texts(sql.run("SELECT state -> '$.grants' FROM object", &[])?).concat();
    let mut grants: Vec<Grant> = object::decode(&grants)?;
    for grant in &mut grants {
        grant.version = policy.tool(&grant.tool_name).and_then(|tool| tool.version.clone());
    }
    for step in [
        "ALTER TABLE sessions ADD COLUMN active TEXT",
        "ALTER TABLE sessions ADD COLUMN version INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE sessions ADD COLUMN overview TEXT",
        "UPDATE sessions SET active = key",
    ] {
        sql.run(step, &[])?;
    }
    let update = "UPDATE object SET state = json_set(state, '$.grants', json(?))";
    sql.run(update, &[json::encode(&grants).into()]).map(drop)
}

fn tenant(sql: &dyn Sql) -> Result {
    let mark = "UPDATE object SET state = json_set(state, '$.has_tool_holds', json('true'))";
    sql.run(mark, &[])?;
    let bar = "UPDATE inbox SET barred = json_array('actor ' || barred) WHERE barred NOT NULL";
    sql.run(bar, &[]).map(drop)
}

/// The optional `holder` becomes the list `holders`.
fn subject(sql: &dyn Sql) -> Result {
    let list = "UPDATE object SET state = json_set(json_remove(state, '$.holder'), '$.holders', \
        json(iif(state ->> '$.holder' IS NULL, '[]', json_array(state -> '$.holder'))))";
    sql.run(list, &[]).map(drop)
}
