//! Files in a request: what each model takes, and how a body marks where their bytes go.

use std::rc::Rc;

use super::{Model, Provider};
use crate::domain::{File, Media, markup};
use crate::engine::MediaRules;

const MIB: u64 = 1 << 20;

impl Model {
    pub fn media_rules(&self) -> MediaRules {
        let name = self.options.name();
        let is_claude = self.provider == Provider::Anthropic || self.options.is_claude();
        let is_small = name.contains("-mini") || name.contains("-nano");
        let is_tiled = name.contains("gpt-4o") || name.contains("gpt-4.1") && !is_small;
        MediaRules {
            // Claude takes 10 MB of Base64 from Anthropic, and 5 MB on other clouds.
            image_bytes: match self.provider {
                Provider::Anthropic => 7_500_000,
                _ if is_claude => 3_750_000,
                _ => 20 * MIB,
            },
            image_side: if is_claude { 8000 } else { u32::MAX },
            image_tokens: Some(match (is_claude, is_tiled) {
                (true, _) => |width, height| patches(width, height, 28).min(4784),
                (_, true) => tiles,
                _ => |width, height| patches(width, height, 32).min(2500) * 6 / 5,
            }),
            pdf_pages: match self.provider {
                Provider::WorkersAi => 0,
                _ if is_claude && self.window() <= 200_000 => 100,
                _ => 600,
            },
            // Anthropic takes 32 MB a request. A model that is reached through JavaScript makes
            // several copies of its request, in the isolate's memory.
            request_bytes: match self.provider {
                Provider::WorkersAi | Provider::AiSdk => 8 * MIB,
                _ => 20 * MIB,
            },
        }
    }
}

fn patches(width: u64, height: u64, side: u64) -> u64 {
    width.div_ceil(side).saturating_mul(height.div_ceil(side))
}

/// The image is scaled into 2,048 px, then to 768 px on its short side, and cut into tiles.
fn tiles(width: u64, height: u64) -> u64 {
    let (long, short) = (width.max(height).max(1), width.min(height).max(1));
    let scaled = long.min(2048).min(768 * long / short);
    85 + 170 * patches(scaled, scaled * short / long, 512)
}

/// A body holds a file's secret in place of its content, and the host replaces that with its
/// Base64 or its escaped text.
pub(super) enum Attached<'a> {
    Image(&'a File),
    Pdf(&'a File),
    Text(&'a File),
}

pub(super) fn attached(files: &[Rc<File>]) -> impl Iterator<Item = Attached<'_>> {
    files.iter().filter_map(|file| match file.media {
        Media::Image(..) => Some(Attached::Image(file)),
        Media::Pdf(_) => Some(Attached::Pdf(file)),
        Media::Text(..) => Some(Attached::Text(file)),
        Media::Other => None,
    })
}

pub(super) fn data_url(file: &File) -> String {
    format!("data:{};base64,{}", file.media_type, file.secret)
}

/// OpenAI goes by the extension, and a model may be shown the name.
pub(super) fn pdf_name(file: &File) -> String {
    let name = markup::escape((&file.name).into());
    if name.ends_with(".pdf") { name.into() } else { format!("{name}.pdf") }
}

/// A text file, for a format that has no part for one.
pub(super) fn as_text(file: &File) -> String {
    format!("The text of {}:\n{}", file.id, file.secret)
}

/// Leads the user's message that carries tools' files, for a format whose results hold only text.
pub(super) const FROM_TOOLS: &str = "<note>The files of the results above:</note>";
