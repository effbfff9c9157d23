//! Format 1 stored which protocol began a task, and MCP's names for the kinds of question. Format 2
//! stores a task's options, and kinds of its own.

use std::rc::Rc;

use serde::de::DeserializeOwned;

use super::Result;
use crate::domain::{Accepted, Fact, InputKind, Question, Seq};
use crate::json::{self, Json};
use crate::store::log::{PIECE_BYTES, PIECES};
use crate::store::{Sql, SqlLog, Value, object};

/// Rewrites each entry that has an old name. `head_for` gives the head if that entry carries it.
pub fn rename_facts<'a>(
    log: &SqlLog<&dyn Sql>,
    head_for: &dyn Fn(Seq) -> Option<&'a str>,
) -> Result {
    // A split entry may have a name cut across two rows, so those are all read.
    let likely = r#"SELECT DISTINCT id / 1000 FROM log
        WHERE instr(facts, '"via":{') OR instr(facts, '"request":{') OR id % 1000 > 0"#;
    const { assert!(PIECES == 1000) };
    for row in log.0.run(likely, &[])? {
        let [Value::Integer(seq)] = row[..] else { continue };
        for (_, about, text) in log.read_text(seq..seq + 1, None)? {
            let mut facts: Vec<Json> = object::decode(&text)?;
            let mut has_changed = false;
            for fact in &mut facts {
                if let Some(new) = renamed(fact) {
                    (*fact, has_changed) = (Json::of(&new), true);
                }
            }
            let new = json::encode(&facts);
            if has_changed && text.len().max(new.len()) <= PIECE_BYTES {
                // This bills one row, where a delete and an insert would bill two.
                let row = [new.into(), (seq * PIECES).into()];
                log.0.run("UPDATE log SET facts = ? WHERE id = ?", &row)?;
            } else if has_changed {
                log.purge(seq..seq + 1)?;
                log.insert_text(seq, about, &new, head_for(seq))?;
            }
        }
    }
    Ok(())
}

/// The fact in its new form, if it has one. A task of the session routes had `"via":"session"`,
/// which is ignored, so its row is left as it is.
fn renamed(fact: &Json) -> Option<Fact> {
    if let Some(prompted) = field::<Json>(fact, "prompted") {
        let request = field(&field(&prompted, "question")?, "request")?;
        let (key, params) = (field(&request, "key")?, field(&request, "params")?);
        let kind = input_kind(&field::<String>(&request, "kind")?);
        let (action, expires_at) = (field(&prompted, "action")?, field(&prompted, "expires_at")?);
        return Some(Fact::Prompted {
            action,
            question: Rc::new(Question::Request { key, kind, params }),
            expires_at,
            step: 0,
        });
    }
    let old: Json = field(fact, "accepted")?;
    let (mut accepted, via): (Accepted, Json) =
        (json::parse(old.text()).ok()?, field(&old, "via")?);
    let (protocol, about) = json::entries(via.text())?.pop()?;
    let (about, options) = (Json::from(about), &mut accepted.options);
    if protocol == "mcp" {
        let answers: Vec<String> = field(&about, "answers")?;
        (options.standalone, options.approvals_in_inbox) = (true, true);
        options.can_answer = Some(answers.iter().map(|method| input_kind(method)).collect());
        options.client = field(&about, "capabilities");
    } else {
        (options.indexed, options.exclusive) = (protocol == "a2a", protocol == "chat");
        options.source =
            Some(json::object().with(&protocol, &field::<Json>(&about, "message_id")?).done());
        accepted.rewinds = field(&about, "rewinds");
    }
    Some(Fact::Accepted(Rc::new(accepted)))
}

fn field<T: DeserializeOwned>(object: &Json, name: &str) -> Option<T> {
    let (_, value) = json::entries(object.text())?.into_iter().find(|(key, _)| key == name)?;
    json::parse(value.get()).ok()
}

fn input_kind(method: &str) -> InputKind {
    match method {
        "sampling/createMessage" => InputKind::Sampling,
        "roots/list" => InputKind::Roots,
        _ => InputKind::Form,
    }
}
