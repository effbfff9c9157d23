//! Works out what a file is from its bytes, as they stream past.

use sha2::{Digest, Sha256};

use crate::domain::{Blob, Encoding, File, FileId, Media};
use crate::text;

/// A phone puts its metadata and a thumbnail before a JPEG's size.
const HEAD_BYTES: usize = 256 * 1024;
/// For an image whose size is not in its head.
const PHOTO: (u32, u32) = (4032, 3024);
/// For a PDF whose page objects are compressed: its bytes for each page, and the most to assume.
const PAGE_BYTES: u64 = 100_000;
const MOST_GUESSED_PAGES: u64 = 10;

#[derive(Default)]
pub struct Inspector {
    pub bytes: u64,
    head: Vec<u8>,
    hash: Sha256,
    pages: u32,
}

impl Inspector {
    pub fn update(&mut self, chunk: &[u8]) {
        self.bytes += chunk.len() as u64;
        self.hash.update(chunk);
        self.head.extend(chunk.get(..HEAD_BYTES - self.head.len()).unwrap_or(chunk));
        if self.head.starts_with(b"%PDF-") {
            let names = memchr::memchr_iter(b'/', chunk).filter_map(|at| chunk.get(at..));
            let types = names.filter_map(|name| name.strip_prefix(b"/Type"));
            let pages = types.filter_map(|it| it.trim_ascii_start().strip_prefix(b"/Page"));
            self.pages += pages.filter(|rest| !rest.starts_with(b"s")).count() as u32;
        }
    }

    /// The file, which is named for its type if `name` is empty.
    pub fn finish(self, name: String, blob: Blob, secret: String) -> File {
        let (media, media_type, extension) = self.identify();
        let name = if name.is_empty() { format!("file.{extension}") } else { name };
        let (sha256, media_type) = (hex::encode(self.hash.finalize()), media_type.into());
        let id = FileId::of(&name, &sha256);
        File { id, name, media_type, media, bytes: self.bytes, sha256, blob, secret }
    }

    /// What the bytes so far are, with the media type and the usual extension. HTML and SVG are
    /// only text.
    pub fn identify(&self) -> (Media, &'static str, &'static str) {
        let known = infer::get(&self.head).map(|it| (it.mime_type(), it.extension()));
        let (media_type, extension) = known.unwrap_or(("application/octet-stream", "bin"));
        let media = match (extension, encoding(&self.head)) {
            ("pdf", _) if self.pages > 0 => Media::Pdf(self.pages),
            ("pdf", _) => {
                Media::Pdf(self.bytes.div_ceil(PAGE_BYTES).min(MOST_GUESSED_PAGES) as u32)
            }
            (_, Some(encoding)) => {
                let sample = text::tokens(&String::from_utf8_lossy(&self.head));
                let tokens = sample * self.bytes / (self.head.len() as u64).max(1);
                return (Media::Text(encoding, tokens), "text/plain", "txt");
            }
            ("jpg" | "png" | "gif" | "webp", _) => {
                let size = imagesize::blob_size(&self.head);
                let (width, height) = size.map_or(PHOTO, |it| (it.width as u32, it.height as u32));
                Media::Image(width, height)
            }
            ("html" | "xml" | "sh", _) => return (Media::Other, "application/octet-stream", "bin"),
            _ => Media::Other,
        };
        (media, media_type, extension)
    }
}

/// None unless `head` is the start of a text, as Notepad, Excel or anything newer saves it.
fn encoding(head: &[u8]) -> Option<Encoding> {
    let is_binary = |byte: &u8| matches!(byte, 0..=8 | 14..=25 | 28..=31);
    match head {
        [0xff, 0xfe, ..] if head.len().is_multiple_of(2) => Some(Encoding::Utf16le),
        [0xfe, 0xff, ..] if head.len().is_multiple_of(2) => Some(Encoding::Utf16be),
        _ if head.iter().any(is_binary) => None,
        _ if str::from_utf8(head)
            .is_err_and(|it| it.error_len().is_some() || head.len() < HEAD_BYTES) =>
        {
            Some(Encoding::Windows1252)
        }
        _ => Some(Encoding::Utf8),
    }
}
