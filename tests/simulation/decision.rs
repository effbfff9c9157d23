//! A decision as its sender knows it: what they were shown, what they changed, and what they heard.

use std::rc::Rc;

use serde_json::{Value, json};
use stayline::domain::{Change, Excess, Millis, Preview, Seq};
use stayline::json::Json;

use crate::controls::{LARGE_SUM, REFUSED_SUM, SUM};
use crate::request::{Reply, Served};
use crate::world::World;

#[derive(Debug)]
pub struct Particulars {
    pub shown: Shown,
    /// New values for arguments.
    pub edit: Option<Value>,
    pub told: Option<Told>,
}

/// What an inbox item and a prompt both show.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shown {
    pub tool_args: Option<Json>,
    pub preview: Option<Rc<Preview>>,
    pub changes: Vec<Change>,
    pub editable: Vec<String>,
    pub over_quota: Vec<Excess>,
}

/// The answer to a decision that was taken.
#[derive(Debug)]
pub struct Told {
    pub status: String,
    pub decided_by: Option<String>,
    /// When it was sent, and the last entry by then.
    pub at: Millis,
    pub stored: Seq,
}

impl Particulars {
    pub fn new(shown: Shown, edit: Option<Value>, reply: &Reply, served: &Served) -> Box<Self> {
        let (answer, last) = (reply.json(), served.last());
        let told = reply.is_ok().then(|| Told {
            status: answer["status"].as_str().unwrap().into(),
            decided_by: answer["decidedBy"].as_str().map(String::from),
            at: last.at,
            stored: last.stored,
        });
        Box::new(Self { shown, edit, told })
    }

    pub fn status(&self) -> Option<&str> {
        self.told.as_ref().map(|told| &*told.status)
    }
}

impl Shown {
    pub fn of(wire: &impl serde::Serialize) -> Self {
        serde_json::from_str(&serde_json::to_string(wire).unwrap()).unwrap()
    }

    /// Now and then an edit, which may be one that the tool coerces or refuses.
    pub fn maybe_edit(&self, world: &mut World) -> Option<Value> {
        if self.editable.is_empty() || !world.chance(35) {
            return None;
        }
        Some(match world.rng.u32(..20) {
            0 => json!({ "order": 1 }),
            1 => json!({ SUM: -1 }),
            2 => json!({ SUM: REFUSED_SUM }),
            3 => json!({ SUM: "2" }),
            _ => json!({ SUM: world.rng.u64(1..=LARGE_SUM) }),
        })
    }
}
