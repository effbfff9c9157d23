//! Measuring, shortening and reading text.

use std::borrow::Cow;

use crate::json;

/// At most `limit` bytes of `text`, then a mark where it was cut.
pub fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let kept = text.get(..text.floor_char_boundary(limit)).unwrap_or_default();
    format!("{kept}\n[cut: only the first {} bytes are shown]", kept.len()).into()
}

/// At most `limit` bytes of `text`, then an ellipsis where it was cut.
pub fn brief(text: &str, limit: usize) -> Cow<'_, str> {
    match text.get(..text.floor_char_boundary(limit)) {
        Some(kept) if kept.len() < text.len() => format!("{kept}…").into(),
        _ => text.into(),
    }
}

/// A guess at the tokens in `text`: four bytes of ASCII, or three of any other script, make one.
pub fn tokens(text: &str) -> u64 {
    let other = if text.is_ascii() { 0 } else { text.bytes().filter(|b| !b.is_ascii()).count() };
    ((text.len() - other).div_ceil(4) + other.div_ceil(3)) as u64
}

/// A number as a header or a query gives it.
/// `f64`'s own `parse` would add a second parser to the bundle.
pub fn number(text: &str) -> Option<f64> {
    text.parse::<u32>().map(f64::from).ok().or_else(|| json::parse(text).ok())
}

/// A client whose numbers are all floats writes a whole one as `1.0`.
pub fn whole_number(text: &str) -> Option<f64> {
    number(text).filter(|number| number.fract() == 0.0)
}
