//! OpenRouter's `reasoning_details`. A block streams in pieces, and is signed as a whole.

use std::collections::BTreeMap;

use crate::json::{self, Json};
use crate::model::stitch::{Fragment, Stitcher};

/// Pieces that disagree on one of these are of different blocks.
const IDENTITY: [&str; 4] = ["type", "index", "id", "signature"];

type Fields = BTreeMap<String, Json>;

#[derive(Default)]
pub struct Details(Vec<Block>);

#[derive(Default)]
struct Block {
    fields: Fields,
    /// The field that comes in pieces, and those pieces joined.
    streamed: Option<(&'static str, String)>,
    stitcher: Stitcher,
}

impl Details {
    /// Returns how many bytes the piece added.
    pub fn push(&mut self, piece: &Json) -> usize {
        let Ok(fields) = json::parse::<Fields>(piece.text()) else { return 0 };
        let key = match fields.get("type").map(Json::text) {
            Some(r#""reasoning.text""#) => Some("text"),
            Some(r#""reasoning.summary""#) => Some("summary"),
            _ => None,
        };
        let mut added = 0;
        let has_text = key.is_some_and(|key| filled(&fields, key).is_some());
        if key.is_none() || !self.0.last().is_some_and(|block| block.goes_on(&fields, has_text)) {
            self.0.push(Block::default());
            added += "{},".len();
        }
        let Some(block) = self.0.last_mut() else { return 0 };
        let mut joined = None;
        if let Some(key) = key
            && let Some(raw) = fields.get(key)
            && let Ok(Fragment(bytes)) = json::parse(raw.text())
        {
            let (_, text) = block.streamed.get_or_insert((key, String::new()));
            text.push_str(&block.stitcher.push(&bytes));
            added += bytes.len();
            joined = Some(key);
        }
        // `BTreeMap::remove` would add its rebalancing to the bundle.
        for (key, value) in fields.into_iter().filter(|(key, _)| Some(key.as_str()) != joined) {
            if block.fields.get(&key).is_none_or(|old| *old != value && is_filled(&value)) {
                added += key.len() + value.text().len();
                block.fields.insert(key, value);
            }
        }
        added
    }

    pub fn finish(&mut self) -> Option<Json> {
        let whole = |Block { mut fields, streamed, .. }| {
            fields.extend(streamed.map(|(key, text)| (key.into(), Json::of(&text))));
            fields
        };
        let blocks: Vec<_> = self.0.drain(..).map(whole).collect();
        (!blocks.is_empty()).then(|| Json::of(&blocks))
    }
}

impl Block {
    fn goes_on(&self, piece: &Fields, has_text: bool) -> bool {
        let agrees = |key: &&str| {
            filled(&self.fields, key).zip(filled(piece, key)).is_none_or(|(old, new)| old == new)
        };
        // A signature ends its block, and the next one may have the same index.
        let signed = filled(&self.fields, "signature").is_some();
        let past_end = signed && has_text && filled(piece, "signature").is_none();
        self.fields.contains_key("type") && IDENTITY.iter().all(agrees) && !past_end
    }
}

fn filled<'a>(fields: &'a Fields, key: &str) -> Option<&'a Json> {
    fields.get(key).filter(|value| is_filled(value))
}

fn is_filled(value: &Json) -> bool {
    !matches!(value.text(), "null" | r#""""#)
}
