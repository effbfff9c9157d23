//! A message from staff or the application is stored once if it was acknowledged, and never if it was
//! refused. It joins the conversation, and calls no model.

use stayline::domain::{Ending, Fact, Seq};

use crate::desk::{Batch, Move};
use crate::evidence::{Case, Evidence};
use crate::task_log::TaskLog;
use crate::trace::{Observation, Response, Seen};

pub fn check(case: &Case) {
    for evidence in &case.sessions {
        keeps_what_was_acknowledged(evidence);
        for task in evidence.tasks.iter().filter(|task| task.appended().is_some()) {
            was_appended(case, evidence, task);
        }
        let mut stored = Vec::new();
        for task in &evidence.tasks {
            for (record, post) in task.posts() {
                // Deleting a session forgets its keys.
                let post = (post.text(), task.deleted);
                assert!(!stored.contains(&post), "{post:?} was stored twice");
                let is_held = task.handoffs().any(|it| it.is_open_at(record.seq));
                assert!(is_held || task.appended().is_some(), "{post:?} came after its handoff");
                stored.push(post);
            }
        }
    }
}

fn keeps_what_was_acknowledged(evidence: &Evidence) {
    for Observation { stored, seen, .. } in &evidence.trace {
        match seen {
            Seen::Handled { id, sent: Move::Say(text), response: Response::Ok(()), .. } => {
                let mut posts = evidence.task(id.task).posts();
                assert!(
                    posts.any(|(it, post)| it.seq <= *stored && post.text() == *text),
                    "{text} was lost"
                );
            }
            Seen::Appended { batch, response: Response::Ok(()), .. } => {
                let places = Vec::from_iter(places(evidence, batch, *stored));
                assert!(
                    places.len() == batch.posts.len() && places.is_sorted(),
                    "{batch:?} is at {places:?}"
                );
            }
            _ => {}
        }
    }
}

/// The first entry of each of a batch's tasks, in the session as it was at entry `stored`.
fn places(evidence: &Evidence, batch: &Batch, stored: Seq) -> impl Iterator<Item = Seq> {
    batch.posts.iter().filter_map(move |(_, text)| {
        let mut tasks =
            evidence.tasks.iter().filter(|it| it.first() <= stored && !it.is_deleted_by(stored));
        tasks
            .find(|task| task.appended().is_some_and(|post| post.text() == *text))
            .map(TaskLog::first)
    })
}

fn was_appended(case: &Case, evidence: &Evidence, task: &TaskLog) {
    let (id, post) = (task.id(), task.appended().unwrap());
    let author = serde_json::to_value(post.author().unwrap().kind).unwrap();
    let was_sent = evidence.trace.iter().filter(|it| it.at == task.accepted_at()).any(|it| {
        matches!(&it.seen, Seen::Appended { batch, nonce: Some(nonce), response }
            if batch.posts.contains(&(author.as_str().unwrap(), post.text().into()))
                && response.may_have_happened()
                && (!case.has_authorize || case.may_submit(nonce) == Some(true)))
    });
    assert!(was_sent, "no one who may append sent {id}");
    assert!(!task.facts().any(|it| matches!(it, Fact::Attempted(_))), "{id} called the model");
    let has_joined = task.posts().count() == 1 && task.ending() == Some(Ending::Completed);
    let was_named =
        evidence.seen().any(|it| matches!(it, Seen::Canceled { tasks, .. } if tasks.contains(&id)));
    assert!(
        has_joined || was_named || task.deleted.is_some(),
        "{id} never joined the conversation"
    );
}
