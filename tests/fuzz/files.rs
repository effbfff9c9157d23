//! Lifting files out of a streamed body, and telling what a file is.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use serde_json::{Value, json};
use stayline::domain::Media;
use stayline::protocol::inline::{A2A, CHAT, Form, Lifter, Spool, Unlifted};
use stayline::service::Inspector;

use crate::{fuzz, mutate};

#[derive(Debug, Default, PartialEq)]
struct Kept(Vec<u8>);

impl Spool for Kept {
    fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    fn bytes(&self) -> u64 {
        self.0.len() as u64
    }
}

type Files = Vec<(String, Result<Kept, Unlifted>)>;

fn lift(form: &'static Form, body: &[u8], chunk: usize) -> (Vec<u8>, Files) {
    let mut lifter = Lifter::<Kept>::new(Some(form), 1000);
    body.chunks(chunk).for_each(|chunk| lifter.feed(chunk));
    (lifter.text.0, lifter.files.into_iter().map(|it| (it.marker, it.bytes)).collect())
}

/// A body, the pointer of its newest file, and that file. Other strings only look like files.
fn sample(rng: &mut Rng) -> (&'static Form, Value, &'static str, Vec<u8>) {
    let file = Vec::from_iter((0..rng.usize(1..60)).map(|_| rng.u8(..)));
    let (raw, decoy) = (STANDARD.encode(&file), r#"{"url":"data:a;base64,QUJD","raw":"\\"#);
    if rng.bool() {
        let parts = json!([{ "text": decoy, "metadata": { "raw": "QUJD" } }, { "raw": raw }]);
        let body = json!({ "params": { "message": { "parts": parts } } });
        return (&A2A, body, "/params/message/parts/1/raw", file);
    }
    let url = format!("data:image/png;base64,{raw}");
    let parts =
        json!([{ "text": decoy, "input": { "url": "data:a;base64,QUJD" } }, { "url": url }]);
    (
        &CHAT,
        json!({ "messages": [{ "parts": [] }, { "parts": parts }] }),
        "/messages/1/parts/1/url",
        file,
    )
}

#[test]
fn a_body_is_lifted_alike_however_it_is_cut_and_only_its_files_change() {
    fuzz(10_000, |rng| {
        let (form, mut value, pointer, file) = sample(rng);
        let body = value.to_string().replace('/', if rng.bool() { "/" } else { "\\/" });
        let (text, files) = lift(form, body.as_bytes(), rng.usize(1..40));
        let [(marker, bytes)] = &files[..] else { panic!("{body}") };
        assert_eq!(*bytes, Ok(Kept(file)));
        let mut lifted: Value = serde_json::from_slice(&text).unwrap();
        assert!(lifted.pointer_mut(pointer).unwrap().take().as_str().unwrap().ends_with(marker));
        value.pointer_mut(pointer).unwrap().take();
        assert_eq!(lifted, value);

        let body = mutate::any(rng, &body);
        let whole = lift(form, &body, usize::MAX);
        assert_eq!(lift(form, &body, rng.usize(1..40)), whole);
        let is_json = serde_json::from_slice::<Value>(&body).is_ok();
        assert!(!is_json || serde_json::from_slice::<Value>(&whole.0).is_ok());
        is_json
    });
}

#[test]
fn no_damaged_file_panics_or_is_typed_as_a_page() {
    const HEADS: [&[u8]; 7] = [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x40\0\0\0\x30\x08\x02\0\0\0",
        b"\xff\xd8\xff\xe0\0\x04ab\xff\xc0\0\x11\x08\0\x30\0\x40\x03\x01\x22\0",
        b"GIF89a\x40\0\x30\0\x80\0\0\0\0\0",
        b"RIFF\x1e\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0\x3f\0\0\x2f\0\0",
        b"%PDF-1.7\n1 0 obj<</Type /Page>>\n",
        b"<!DOCTYPE html><script>alert(1)</script>",
        b"<?xml version=\"1.0\"?><svg onload=\"alert(1)\"/>",
    ];
    fuzz(20_000, |rng| {
        let mut inspector = Inspector::default();
        let head = mutate::pick(rng, &HEADS);
        mutate::bytes(rng, head).chunks(rng.usize(1..40)).for_each(|it| inspector.update(it));
        let (media, media_type, _) = inspector.identify();
        assert!(!media_type.contains("html") && !media_type.contains("xml"), "{media_type}");
        matches!(media, Media::Image(..))
    });
}
