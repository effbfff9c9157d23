//! A file's life, what a model sees of files, and what a task keeps of large results.

use std::rc::Rc;

use crate::harness::*;

const UNFINISHED: u64 = 16 * MINUTE;

fn begin(s: &mut Session, bytes: u64) -> Output {
    s.send(CallerCommand::Upload(s.origin(), NewUpload { bytes, in_bucket: false }))
}

fn begun(s: &mut Session, bytes: u64) -> Blob {
    let Handled::Upload(blob) = *begin(s, bytes).skip().handled() else { panic!() };
    blob
}

fn photo(name: &str, blob: Blob) -> Rc<File> {
    Rc::new(File {
        id: FileId::of(name, "digest"),
        name: name.into(),
        media_type: "image/png".into(),
        media: Media::Image(10, 10),
        bytes: 100,
        sha256: "digest".into(),
        blob,
        secret: "secret".into(),
    })
}

fn upload(s: &mut Session, name: &str) -> Rc<File> {
    let blob = begun(s, 100);
    let output = s.handle(Command::Uploaded(blob, Some(photo(name, blob)))).skip();
    let Handled::File(file) = output.handled() else { panic!() };
    file.clone()
}

fn with_photo(s: &mut Session, name: &str) -> Rc<File> {
    let file = upload(s, name);
    s.submit(Submit { files: vec![file.id], ..message("Look") }).skip();
    file
}

/// The names of the files in the next request, where each costs 1,000 tokens.
fn shown(s: &mut Session, window: u64) -> String {
    let media = MediaRules {
        image_bytes: 100,
        image_side: 10,
        image_tokens: Some(|_, _| 1000),
        request_bytes: 1 << 20,
        ..MediaRules::default()
    };
    let budget = TokenBudget { window, media, ..TokenBudget::default() };
    // An attempt that finds no room ends, and the next has a smaller view.
    let mut outputs = (0..9).map(|_| s.report("model", Report::ModelReady(budget)).skip());
    let output = outputs.find(|it| matches!(it.handled(), Handled::ModelRequest(_))).unwrap();
    let files = output.model_request().messages.iter().flat_map(Message::files);
    Vec::from_iter(files.map(|file| file.name.clone())).join(" ")
}

fn discards(s: &Session) -> Vec<Discarded> {
    let what = |entry: OutboxEntry| match &*entry.message {
        OutboxMessage::Discard(it) => Some(it.what.clone()),
        _ => None,
    };
    s.outbox().into_iter().filter_map(what).collect()
}

#[test]
fn an_upload_is_a_deletion_before_its_first_byte() {
    let mut s = Session::new().turn("Hi", "Hello");
    let blob = begun(&mut s, 100);
    assert_eq!(discards(&s), [Discarded::Unfinished(100)]);
    s.restart().nothing();
    s.manual_delivery = true;
    s.wait_exactly(UNFINISHED).effects("deliver(blobs 1)");
    assert!(!s.view().is_uploading(blob));
}

#[test]
fn an_upload_that_ends_too_late_is_no_file() {
    let mut s = Session::new().turn("Hi", "Hello");
    let blob = begun(&mut s, 100);
    s.wait(UNFINISHED).skip();
    let file = photo("late", blob);
    s.handle(Command::Uploaded(blob, Some(file.clone())))
        .outbox(&format!("discard({} blob)", blob.number));
    assert_eq!(s.view().file(file.id).unwrap(), None);
}

#[test]
fn a_message_keeps_its_file_and_an_unused_one_expires() {
    let mut s = Session::new();
    let (unused, used) = (upload(&mut s, "unused"), with_photo(&mut s, "used"));
    s.reply("Seen").skip();
    assert_eq!(discards(&s), [Discarded::Unused(unused.clone())]);
    s.wait(DAY).skip();
    assert_eq!(s.view().files_and_uploads().unwrap(), [used]);
    s.submit(Submit { files: vec![unused.id], ..message("Look") })
        .refused(Error::UnknownFile(unused.id));
}

#[test]
fn a_session_of_only_uploads_goes_with_the_last() {
    let mut s = Session::new();
    upload(&mut s, "unused");
    s.wait(DAY).skip();
    assert!(s.is_erased());
}

#[test]
fn the_same_file_again_keeps_one_copy() {
    let mut s = Session::new();
    let first = with_photo(&mut s, "chair");
    s.manual_delivery = true;
    assert_eq!(upload(&mut s, "chair"), first);
    assert_eq!(discards(&s), [Discarded::Blob]);
}

#[test]
fn uploads_in_flight_count_against_the_session() {
    let mut s =
        Session::with(|it| (it.limits.file_bytes, it.limits.session_file_bytes) = (100, 250));
    begin(&mut s, 101).refused(Error::FileTooLarge(100));
    with_photo(&mut s, "used");
    let blob = begun(&mut s, 100);
    assert!(matches!(begin(&mut s, 51).nothing().error(), Error::SessionFull(_)));
    s.handle(Command::Uploaded(blob, None)).skip();
    begun(&mut s, 100);
}

#[test]
fn a_deletion_keeps_the_deadline_of_an_upload_that_may_yet_write() {
    let mut s = Session::new();
    let used = with_photo(&mut s, "used");
    upload(&mut s, "unused");
    let blob = begun(&mut s, 100);
    s.manual_delivery = true;
    s.delete(Depth::Messages).skip();
    assert_eq!(discards(&s), [Discarded::Unfinished(100), Discarded::Generation]);
    assert!(!s.view().is_uploading(blob) && s.view().is_deleting_files());
    assert_eq!(s.view().file(used.id).unwrap(), None);
}

#[test]
fn old_media_leaves_a_full_view_and_its_text_stays() {
    let mut s = Session::new();
    for name in ["a", "b", "c", "d"] {
        with_photo(&mut s, name);
        s.reply("Seen").skip();
    }
    with_photo(&mut s, "e");
    assert_eq!(shown(&mut s, 100_000), "a b c d e");
    s.reply("Seen").skip();
    with_photo(&mut s, "f");
    assert_eq!(shown(&mut s, 4000), "e f");
}

#[test]
fn a_refusal_hides_new_media_and_then_all() {
    let mut s = Session::new();
    with_photo(&mut s, "old");
    s.reply("Seen").skip();
    with_photo(&mut s, "new");
    for expected in ["old new", "old"] {
        assert_eq!(shown(&mut s, 100_000), expected);
        s.fail(Cause::Rejected).skip();
    }
    assert_eq!(shown(&mut s, 100_000), "");
}

#[test]
fn a_task_keeps_little_of_a_large_result_and_reads_it_back_whole() {
    let large = long("Found", 100_000);
    let mut s = Session::new().reading().finished(returned(&large));
    for _ in 0..2 {
        assert!(s.engine.footprint().unwrap().bytes < 8000);
        let task = s.view().task(s.task(A)).unwrap();
        let held = task.journal.iter().find_map(|it| it.fact.result()).unwrap();
        assert_eq!(s.view().whole_result(held).unwrap().parts, text(&large));
        s.restart().skip();
    }
}

#[test]
fn a_large_session_that_only_waits_is_unloaded_and_keeps_its_deadline() {
    let mut s = Session::new().checking(&[PAY]).prepared(staff_write()).granted().granted();
    s.reply(&long("Wait", 10_000)).skip();
    let deadline = s.deadline();
    s.engine.unload(s.now);
    assert!(s.engine.footprint().is_none());
    assert_eq!((s.deadline(), deadline), (Some(DAY), Some(DAY)));
    s.handle(Command::Tick).nothing();
    s.approve(A0, true).facts("A: resolved(0 allow by sam)").skip();
}
