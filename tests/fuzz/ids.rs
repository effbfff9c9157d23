//! Ids and cursors.

use std::fmt::Debug;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stayline::directory::Key;
use stayline::domain::{ActionId, ItemId, PromptId, TaskId};
use stayline::engine::{Cursor, MessageId};

use crate::{fuzz, mutate};

const ADDRESS: &str = "029830e6f433ea6fa6d0bce7797216aa";
pub const TASK: &str = "029830e6f433ea6fa6d0bce7797216aa0ad7ca828bd22f382022b8ae_12";

/// Whatever is accepted must mean the same after it has been stored, or sent to another object.
fn round_trips<T: FromStr + Serialize + DeserializeOwned + PartialEq + Debug>(sample: &str) {
    assert!(sample.parse::<T>().is_ok(), "{sample}");
    fuzz(5000, |rng| {
        let Ok(id) = mutate::text(rng, sample).parse::<T>() else { return false };
        assert_eq!(serde_json::from_value::<T>(serde_json::json!(id)).unwrap(), id);
        true
    });
}

#[test]
fn an_id_is_refused_or_read_back_the_same() {
    round_trips::<TaskId>(&format!("task_{TASK}"));
    round_trips::<ActionId>(&format!("action_{TASK}_3"));
    round_trips::<PromptId>(&format!("prompt_{TASK}_3"));
    round_trips::<ItemId>(&format!("action_{TASK}_3"));
    round_trips::<ItemId>(&format!("handoff_action_{TASK}_3"));
    round_trips::<MessageId>("msg_12_3");
}

#[test]
fn a_cursor_is_refused_or_read_back_the_same() {
    round_trips::<Cursor>("3663153852.12.4.1.230.0.2");
    round_trips::<Key>(&format!("001800000000000.{ADDRESS}.3663153852"));
}
