//! Lifts Base64 files out of a JSON body as it streams in, so that the rest can be parsed.
//!
//! `useChat` posts its whole history, with every photo in it. Only the files of the last message
//! that has any are kept.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::domain::MOST_FILES;
use crate::json;

/// No file is nested deeper than this.
const DEEPEST: usize = 6;
/// Of a key or the start of a URL, no more than this is looked at.
const LONGEST: usize = 256;

/// Where one protocol's bodies hold files. A path is the open brackets and keys around a value.
pub struct Form {
    paths: [&'static [u8]; 2],
    /// The value is a data URL, and not bare Base64.
    is_url: bool,
}

pub const CHAT: Form =
    Form { paths: [b"{messages[{parts[{url", b"{message{parts[{url"], is_url: true };
pub const A2A: Form =
    Form { paths: [b"{params{message{parts[{raw", b"{message{parts[{raw"], is_url: false };

/// Takes bytes that may be too many to keep in wasm.
pub trait Spool: Default {
    fn push(&mut self, bytes: &[u8]);
    fn bytes(&self) -> u64;
}

pub struct Lifted<S> {
    /// What stands for the file in the text.
    pub marker: String,
    pub bytes: Result<S, Unlifted>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unlifted {
    NotBase64,
    /// With the message's other files, it is past the limit.
    TooLarge,
}

pub struct Lifter<S> {
    /// The body so far, with a marker in place of each file's Base64.
    pub text: S,
    pub files: Vec<Lifted<S>>,
    form: Option<&'static Form>,
    limit: u64,
    state: State<S>,
    path: Vec<u8>,
    /// Where each of the first `DEEPEST` open brackets is in `path`.
    brackets: Vec<usize>,
    depth: usize,
    expects_key: bool,
    /// `files` are of an earlier message than the one being read.
    is_stale: bool,
    serial: usize,
}

enum State<S> {
    Between,
    Text { role: Role, is_escaped: bool },
    File(Decoder<S>),
}

enum Role {
    Key,
    /// A URL, and its start so far.
    Url(Vec<u8>),
    Other,
}

struct Decoder<S> {
    bytes: Result<S, Unlifted>,
    room: u64,
    /// Base64 that is not decoded yet, and a JSON escape that is not complete yet.
    pending: Vec<u8>,
    escape: String,
}

impl<S: Spool> Lifter<S> {
    /// One message's files may take `limit` bytes in all. With no `form`, all is text.
    pub fn new(form: Option<&'static Form>, limit: u64) -> Self {
        let (text, files, path, brackets, depth, expects_key, is_stale, serial) =
            Default::default();
        let state = State::Between;
        Self {
            text,
            files,
            form,
            limit,
            state,
            path,
            brackets,
            depth,
            expects_key,
            is_stale,
            serial,
        }
    }

    pub fn feed(&mut self, mut rest: &[u8]) {
        let Some(form) = self.form else { return self.text.push(rest) };
        while !rest.is_empty() {
            if let State::File(decoder) = &mut self.state {
                let Some(after) = decoder.feed(rest) else { return };
                rest = after;
                self.end_file();
            }
            let mut read = 0;
            while let Some(unread @ [_, ..]) = rest.get(read..)
                && !matches!(self.state, State::File(_))
            {
                read += self.step(form, unread);
            }
            let text;
            (text, rest) = rest.split_at(read);
            self.text.push(text);
        }
    }

    /// Reads a byte, or a run of a string's, and returns how many that was.
    fn step(&mut self, form: &Form, bytes: &[u8]) -> usize {
        let byte = bytes.first().copied().unwrap_or_default();
        let State::Text { role, is_escaped } = &mut self.state else {
            self.punctuation(form, byte);
            return 1;
        };
        match (byte, role) {
            _ if std::mem::take(is_escaped) => {}
            (b'\\', _) => *is_escaped = true,
            (b'"', _) => self.state = State::Between,
            (_, Role::Key) if self.path.len() < LONGEST => self.path.push(byte),
            (b',', Role::Url(start))
                if start.starts_with(b"data:") && start.ends_with(b";base64") =>
            {
                self.begin_file()
            }
            (_, Role::Url(start)) if start.len() < LONGEST => start.push(byte.to_ascii_lowercase()),
            _ => return memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len()),
        }
        1
    }

    fn punctuation(&mut self, form: &Form, byte: u8) {
        let bracket = self.brackets.last().copied().filter(|_| self.depth <= DEEPEST);
        match (byte, bracket) {
            (b'{' | b'[', _) => {
                self.is_stale |= self.path == b"{messages[";
                self.depth += 1;
                self.expects_key = byte == b'{' && self.depth <= DEEPEST;
                if self.depth <= DEEPEST {
                    self.brackets.push(self.path.len());
                    self.path.push(byte);
                }
            }
            (b'}' | b']', _) => {
                (self.depth, self.expects_key) = (self.depth.saturating_sub(1), false);
                self.brackets.truncate(self.depth);
                self.path.truncate(bracket.unwrap_or(usize::MAX));
            }
            (b',', Some(at)) => {
                self.path.truncate(at + 1);
                self.expects_key = self.path.ends_with(b"{");
            }
            (b'"', _) => {
                let role = match std::mem::take(&mut self.expects_key) {
                    true => Role::Key,
                    false if bracket.is_none() || !form.paths.contains(&&*self.path) => Role::Other,
                    false if form.is_url => Role::Url(Vec::new()),
                    false => return self.begin_file(),
                };
                self.state = State::Text { role, is_escaped: false };
            }
            _ => {}
        }
    }

    fn begin_file(&mut self) {
        if std::mem::take(&mut self.is_stale) {
            self.files.clear();
        }
        let held: u64 = self.files.iter().flat_map(|file| &file.bytes).map(S::bytes).sum();
        let (bytes, room) = (Ok(S::default()), self.limit.saturating_sub(held));
        self.state =
            State::File(Decoder { bytes, room, pending: Vec::new(), escape: String::new() });
    }

    fn end_file(&mut self) {
        let State::File(mut decoder) = std::mem::replace(&mut self.state, State::Between) else {
            return;
        };
        decoder.decode(decoder.pending.len());
        // With the size, since A2A tells a retry by a hash of its message.
        let marker = format!("{}:{}", self.serial, decoder.bytes.as_ref().map_or(0, S::bytes));
        self.text.push(format!("{marker}\"").as_bytes());
        self.serial += 1;
        if self.files.len() < MOST_FILES {
            self.files.push(Lifted { marker, bytes: decoder.bytes });
        }
    }
}

impl<S: Spool> Decoder<S> {
    /// Returns what follows the string's closing quote, once that has come.
    fn feed<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let mut rest = bytes.iter();
        while let Some(&byte) = rest.next() {
            match byte {
                _ if !self.escape.is_empty() => self.unescape(byte),
                b'\\' => self.escape.push('\\'),
                b'"' => return Some(rest.as_slice()),
                _ => self.take(byte),
            }
        }
        self.decode(self.pending.len() / 4 * 4);
        None
    }

    /// Some encoders escape `/`, `+` or a line break.
    fn unescape(&mut self, byte: u8) {
        self.escape.push(byte.into());
        if !self.escape.starts_with("\\u") || self.escape.len() >= 6 {
            let text = json::parse(&format!("\"{}\"", std::mem::take(&mut self.escape)));
            self.take(text.ok().and_then(|it: String| it.bytes().next()).unwrap_or(b'?'));
        }
    }

    /// Takes either alphabet, with or without padding and line breaks.
    fn take(&mut self, byte: u8) {
        match byte {
            b'=' | b' ' | b'\t' | b'\r' | b'\n' => {}
            b'-' => self.pending.push(b'+'),
            b'_' => self.pending.push(b'/'),
            _ => self.pending.push(byte),
        }
    }

    fn decode(&mut self, length: usize) {
        let base64 = self.pending.drain(..length);
        let Ok(spool) = &mut self.bytes else { return };
        match STANDARD_NO_PAD.decode(base64.as_slice()) {
            Err(_) => self.bytes = Err(Unlifted::NotBase64),
            Ok(bytes) if spool.bytes() + bytes.len() as u64 > self.room => {
                self.bytes = Err(Unlifted::TooLarge)
            }
            Ok(bytes) => spool.push(&bytes),
        }
    }
}
