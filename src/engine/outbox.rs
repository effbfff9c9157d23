//! Delivers letters at least once, in order for each destination, and each destination on its own.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::effect::{Effect, Job};
use super::erasure::Depth;
use super::hold::Release;
use super::ids::{Millis, Owner};
use super::letter::{Destination, Letter};
use super::notice::Notice;
use super::step::Step;
use super::transaction::{Transaction, backoff};

const BATCH: usize = 8;
const DELIVERY_MS: u64 = 30_000;
const LONGEST_WAIT_MS: u64 = 5 * 60 * 1000;
/// A directory is tried for ever, and a hook for this long.
const HOOK_PATIENCE_MS: u64 = 24 * 60 * 60 * 1000;

/// A letter in the outbox.
#[derive(Clone, Debug, PartialEq)]
pub struct Posted {
    pub id: u64,
    /// It does not leave before this.
    pub due: Millis,
    pub letter: Rc<Letter>,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub from: Owner,
    pub to: Destination,
    pub letters: Vec<Rc<Letter>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Receipt {
    Taken,
    /// The owner was erased, perhaps before its directory had heard of this life of the session.
    Erased {
        epoch: u32,
        depth: Depth,
    },
    Failed,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    pub posted: Vec<Posted>,
    last_id: u64,
    /// The destinations that are being called, or that failed last time. Not stored.
    routes: Vec<Route>,
}

#[derive(Debug)]
struct Route {
    to: Destination,
    /// The delivery in flight, and its letters.
    flight: Option<(Job, Vec<u64>)>,
    /// Its letter has left the outbox already, and will not be tried again.
    is_last_try: bool,
    failures: u32,
    /// When the delivery times out, or the next may begin.
    until: Millis,
}

impl Outbox {
    pub fn new(posted: Vec<Posted>) -> Self {
        Self {
            last_id: posted.iter().map(|it| it.id).max().unwrap_or(0),
            posted,
            routes: Vec::new(),
        }
    }

    pub fn releases(&self, subject: &str) -> Vec<Release> {
        let releases = self.posted.iter().filter_map(|posted| match &*posted.letter {
            Letter::Release(release) if *release.subject == *subject => Some(release.clone()),
            _ => None,
        });
        releases.collect()
    }

    pub fn is_in_flight(&self) -> bool {
        self.routes.iter().any(|route| route.flight.is_some())
    }

    pub fn deadline(&self) -> Option<Millis> {
        let route = |posted: &Posted| {
            self.routes.iter().find(|route| route.to == posted.letter.destination())
        };
        self.posted
            .iter()
            .map(|posted| posted.due.max(route(posted).map_or(0, |route| route.until)))
            .min()
    }
}

impl Transaction<'_> {
    pub fn post(&mut self, letter: Letter) {
        self.post_at(self.now, letter);
    }

    pub fn post_at(&mut self, due: Millis, letter: Letter) {
        self.outbox.last_id += 1;
        let posted = Posted { id: self.outbox.last_id, due, letter: Rc::new(letter) };
        self.pending.posted.push(posted.clone());
        self.outbox.posted.push(posted);
    }

    /// Takes the letters that pass `test` out of the outbox.
    pub fn withdraw(&mut self, test: &dyn Fn(&Posted) -> bool) -> Vec<Posted> {
        let withdrawn: Vec<Posted> =
            self.outbox.posted.extract_if(.., |posted| test(posted)).collect();
        for Posted { id, .. } in &withdrawn {
            match self.pending.posted.iter().position(|unstored| unstored.id == *id) {
                Some(place) => drop(self.pending.posted.remove(place)),
                None => self.pending.withdrawn.push(*id),
            }
        }
        withdrawn
    }

    /// Starts a delivery to each destination that has letters due and is not busy or resting.
    pub fn send(&mut self) {
        let now = self.now;
        let overdue = self.outbox.routes.iter().filter(|route| route.until <= now);
        for job in overdue.filter_map(|route| Some(route.flight.as_ref()?.0)).collect::<Vec<_>>() {
            self.stop(job);
            self.land(job, Receipt::Failed);
        }
        while let Some(to) = self.next_destination() {
            let Some(from) = self.owner.clone() else { return };
            let due = self
                .outbox
                .posted
                .iter()
                .filter(|it| it.due <= now && it.letter.destination() == to);
            // Hooks, and a caller's directory, may answer each letter differently.
            let singly = !to.is_directory() || to == Destination::Caller;
            let batch = due.take(if singly { 1 } else { BATCH });
            let (ids, letters): (Vec<_>, _) =
                batch.map(|posted| (posted.id, posted.letter.clone())).unzip();
            // Given up on before its last try, since a hook that kills the process reports nothing.
            let stale = |it: &Posted| ids.contains(&it.id) && it.due + HOOK_PATIENCE_MS < now;
            let is_last_try = !to.is_directory() && !self.withdraw(&stale).is_empty();
            let job =
                self.start(|job| Effect::Deliver(job, Delivery { from, to: to.clone(), letters }));
            let failures = self
                .outbox
                .routes
                .extract_if(.., |route| route.to == to)
                .map(|route| route.failures)
                .sum();
            self.outbox.routes.push(Route {
                to,
                flight: Some((job, ids)),
                is_last_try,
                failures,
                until: now + DELIVERY_MS,
            });
        }
    }

    fn next_destination(&self) -> Option<Destination> {
        let Outbox { posted, routes, .. } = &*self.outbox;
        let mut due = posted
            .iter()
            .filter(|posted| posted.due <= self.now)
            .map(|posted| posted.letter.destination());
        due.find(|to| !routes.iter().any(|route| route.to == *to && route.until > self.now))
    }

    fn land(&mut self, job: Job, receipt: Receipt) {
        let flying =
            |route: &Route| route.flight.as_ref().is_some_and(|(flying, _)| *flying == job);
        let Some(mut route) = self.outbox.routes.extract_if(.., |route| flying(route)).next()
        else {
            return;
        };
        let ids = route.flight.take().map(|(_, ids)| ids).unwrap_or_default();
        if receipt != Receipt::Failed {
            self.withdraw(&|posted| ids.contains(&posted.id));
            return;
        }
        route.failures += 1;
        // The count is lost with the object's memory, so the age of the letters also slows it down.
        let age = self
            .outbox
            .posted
            .iter()
            .find(|it| ids.contains(&it.id))
            .map_or(0, |it| self.now.saturating_sub(it.due));
        route.until = self.now + backoff(route.failures).max(age / 4).min(LONGEST_WAIT_MS);
        self.notices.push(Notice::delivery_failed(
            self.owner.as_ref(),
            &route.to,
            route.failures,
            route.is_last_try,
        ));
        self.outbox.routes.push(route);
    }
}

impl Step<'_> {
    /// Reports how a delivery went.
    pub fn delivered(&mut self, job: Job, receipt: Receipt) {
        if let Receipt::Erased { epoch, depth } = receipt {
            self.erase_life(epoch, depth);
        }
        self.tx.land(job, receipt);
    }

    /// Whether a directory is being told something now. One that is down is not waited for.
    pub fn is_telling_directories(&self) -> bool {
        self.tx.outbox.routes.iter().any(|route| route.to.is_directory() && route.failures == 0)
    }
}
