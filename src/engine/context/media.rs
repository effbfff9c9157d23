//! Which of the conversation's files the model sees. It is told of all of them.

use std::ops::Range;

use super::view::{Item, ModelView, percent};
use crate::domain::{File, MOST_FILES, Media, Seq};
use crate::text;

/// The most of the model's space that files may take, in percent.
const SHARE: u64 = 60;
/// A page costs its text and a picture of it. The provider's own count then corrects this.
const TOKENS_PER_PAGE: u64 = 3000;
/// Text passes through wasm whole, to be escaped.
const TEXT_BYTES: u64 = 1 << 20;

/// What a model takes. The default takes no file.
#[derive(Clone, Copy, Debug, Default)]
pub struct MediaRules {
    pub image_bytes: u64,
    /// The longest side, in pixels.
    pub image_side: u32,
    /// What an image of this width and height costs.
    pub image_tokens: Option<fn(u64, u64) -> u64>,
    pub pdf_pages: u32,
    /// All the files of one request.
    pub request_bytes: u64,
}

/// What is left for older files.
struct Room {
    files: usize,
    bytes: u64,
    tokens: u64,
}

const WRONG_TYPE: &str = "you cannot read this type";
const TOO_LARGE: &str = "it is too large for you";
const LEFT: &str = "it was refused, or there is no room for it";

impl MediaRules {
    /// The tokens that `file` costs, or why the model cannot take it.
    pub fn cost(&self, file: &File) -> Result<u64, &'static str> {
        let (fits, tokens) = match (file.media, self.image_tokens) {
            (Media::Image(width, height), Some(tokens)) => (
                file.bytes <= self.image_bytes && width.max(height) <= self.image_side,
                tokens(width.into(), height.into()),
            ),
            (Media::Pdf(pages), _) if self.pdf_pages > 0 => {
                (pages <= self.pdf_pages, u64::from(pages) * TOKENS_PER_PAGE)
            }
            (Media::Text(_, tokens), _) => (file.bytes <= TEXT_BYTES, tokens),
            _ => return Err(WRONG_TYPE),
        };
        (fits && file.bytes <= self.request_bytes).then_some(tokens).ok_or(TOO_LARGE)
    }
}

impl ModelView {
    /// Attaches the newest files that fit, and says why each other one is missing. The turn's own
    /// text, which begins at entry `start`, comes first. Returns the tokens of those files.
    pub fn show_media(&mut self, rules: &MediaRules, start: Seq) -> u64 {
        let own: u64 = self.items.iter().filter(|it| it.seq >= start).map(|it| it.tokens).sum();
        let share = percent(self.space, SHARE);
        let tokens = share.min(percent(self.space.saturating_sub(own), 90));
        let mut room = Room { files: MOST_FILES, bytes: rules.request_bytes, tokens };
        for item in self.items.iter_mut().rev().filter(|item| !item.files.is_empty()) {
            let is_hidden = self.checkpoint.hides_media(item.seq);
            let (mut shown, mut excuses, mut tokens) = (Vec::new(), String::new(), 0);
            for file in &item.files {
                let excuse = match rules.cost(file) {
                    Err(excuse) => excuse,
                    Ok(cost) if cost > share => TOO_LARGE,
                    Ok(cost) if is_hidden || !room.take(file.bytes, cost) => LEFT,
                    Ok(cost) => {
                        shown.push(file.clone());
                        tokens += cost;
                        continue;
                    }
                };
                excuses.push_str(&format!("\n[You cannot see {}: {excuse}.]", file.id));
            }
            item.message = item.message.extended(&excuses, shown);
            item.tokens += tokens + text::tokens(&excuses);
        }
        tokens - room.tokens
    }

    /// The entries in `range` that have media which the checkpoint does not hide, oldest first.
    pub fn media_in(&self, range: Range<Seq>) -> Vec<Seq> {
        let has_media = |item: &&Item| {
            item.files.iter().any(|file| file.media != Media::Other)
                && range.contains(&item.seq)
                && !self.checkpoint.hides_media(item.seq)
        };
        self.items.iter().filter(has_media).map(|item| item.seq).collect()
    }
}

impl Room {
    fn take(&mut self, bytes: u64, tokens: u64) -> bool {
        let fits = self.files > 0 && bytes <= self.bytes && tokens <= self.tokens;
        if fits {
            *self = Self {
                files: self.files - 1,
                bytes: self.bytes - bytes,
                tokens: self.tokens - tokens,
            };
        }
        fits
    }
}
