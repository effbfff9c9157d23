//! Tags that mark our own words to the model, and escaping so that no other text can forge them.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use crate::json::Json;

const TAGS: [&str; 2] = ["context", "note"];

/// What a model may read as the end of a line.
const LINE_BREAKS: [char; 7] = ['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];

/// Unicode's `Default_Ignorable_Code_Point`.
const IGNORABLE: [RangeInclusive<u32>; 17] = [
    0xad..=0xad,
    0x34f..=0x34f,
    0x61c..=0x61c,
    0x115f..=0x1160,
    0x17b4..=0x17b5,
    0x180b..=0x180f,
    0x200b..=0x200f,
    0x202a..=0x202e,
    0x2060..=0x206f,
    0x3164..=0x3164,
    0xfe00..=0xfe0f,
    0xfeff..=0xfeff,
    0xffa0..=0xffa0,
    0xfff0..=0xfff8,
    0x1bca0..=0x1bca3,
    0x1d173..=0x1d17a,
    0xe0000..=0xe0fff,
];

/// Escaped, since a note may quote a tool's output or a summary of anyone's words.
pub fn note(text: &str) -> String {
    format!("<note>{}</note>", escape(text.into()))
}

/// Escaped, since the application may have taken the context from a header.
pub fn context(context: &Json) -> String {
    format!("<context>{}</context>", escape(context.text().into()))
}

/// Escapes each `<` that opens or closes one of our tags. Other markup is left alone.
pub fn escape(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains('<') {
        return text;
    }
    let mut pieces = text.split('<').peekable();
    let mut escaped = String::from(pieces.next().unwrap_or_default());
    while let Some(piece) = pieces.next() {
        let is_ours = TAGS.iter().any(|tag| begins_with_tag(piece, tag, pieces.peek().is_none()));
        escaped.extend([if is_ours { "&lt;" } else { "<" }, piece]);
    }
    escaped.into()
}

/// Ignores case, spacing and invisible characters, as a model would. At the end of a text a partial
/// tag counts, since a provider may join the next message to it.
fn begins_with_tag(piece: &str, tag: &str, is_last: bool) -> bool {
    let visible = piece.chars().filter(|c| !is_unseen(*c));
    let mut name = visible.skip_while(|c| *c == '/' || c.is_whitespace());
    let is_letter = |letter| name.next().map_or(is_last, |c| c.eq_ignore_ascii_case(&letter));
    tag.chars().all(is_letter) && name.next().is_none_or(|c| !c.is_alphanumeric())
}

pub fn is_unseen(c: char) -> bool {
    c.is_control() && !c.is_whitespace() || IGNORABLE.iter().any(|range| range.contains(&c.into()))
}

/// Removes line breaks, so that `text` cannot forge another item in a list.
pub fn one_line(text: &str) -> String {
    text.replace(LINE_BREAKS, " ")
}

/// Indents every line after the first, so that `text` cannot forge another section.
pub fn indented(text: &str) -> String {
    text.replace(LINE_BREAKS, "\n  ")
}

/// A title or a name: one line, with single spaces, and nothing invisible but what joins an emoji or
/// a word.
pub fn label(text: &str) -> String {
    let is_kept = |c: &char| matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0f}') || !is_unseen(*c);
    let seen: String = text.chars().filter(is_kept).collect();
    Vec::from_iter(seen.split_whitespace()).join(" ")
}
