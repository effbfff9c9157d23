//! The hold on one subject, or one caller's slots. The object is erased when it is empty.

use serde::{Deserialize, Serialize};

use super::{Result, write};
use crate::domain::{ActionId, Hold, HoldClaim, KeyFate, Millis, Release};
use crate::store::{Sql, object};

/// How long an absent action's idempotency key is kept for a retry, and how many are kept.
const KEY_MS: u64 = 30 * 24 * 60 * 60 * 1000;
const KEYS: usize = 100;

pub struct SubjectDirectory<'a>(pub &'a dyn Sql);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct State {
    holders: Vec<Holder>,
    keys: Vec<KeptKey>,
    /// Tombstones for released actions, kept while a delayed claim may still arrive. If such a
    /// claim were granted, nothing would ever release it.
    released: Vec<(ActionId, Millis)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Holder {
    action: ActionId,
    /// Kept here, since the session may have erased the arguments by the time it releases.
    fingerprint: String,
    /// The `not_after` of the claim that last changed `fingerprint`, which an older one must not undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    edited: Option<Millis>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct KeptKey {
    fingerprint: String,
    key: String,
    until: Millis,
}

impl SubjectDirectory<'_> {
    pub fn claim(&self, claim: &HoldClaim, now: Millis) -> Result<Hold> {
        if now > claim.not_after {
            return Ok(Hold::Undecided);
        }
        write(self.0, &[], |state: &mut State| {
            claim.after.iter().for_each(|release| state.release(release, now));
            if state.has_released(claim.action) {
                return Ok(Hold::Undecided);
            }
            if let Some(key) = &claim.moved_key {
                state.keep(claim.fingerprint.clone(), key.clone(), now);
            }
            let hold = state.hold_for(claim);
            let (action, fingerprint) = (claim.action, claim.fingerprint.clone());
            let edited = Some(claim.not_after);
            match state.holders.iter_mut().find(|holder| holder.action == action) {
                Some(holder) if holder.fingerprint != fingerprint && holder.edited <= edited => {
                    *holder = Holder { action, fingerprint, edited }
                }
                None if hold != Hold::Taken => {
                    state.holders.push(Holder { action, fingerprint, edited: None })
                }
                _ => {}
            }
            Ok(hold)
        })
    }

    /// What [`claim`](Self::claim) would answer, without taking the hold or creating the object.
    pub fn peek(&self, claim: &HoldClaim) -> Result<Hold> {
        Ok(object::load::<State>(self.0)?.unwrap_or_default().hold_for(claim))
    }

    /// Drops a key that has moved to another directory.
    pub fn forget_key(&self, fingerprint: &str) -> Result<()> {
        let Some(mut state) = object::load::<State>(self.0)? else { return Ok(()) };
        state.keys.retain(|kept| kept.fingerprint != fingerprint);
        if state == State::default() { self.0.erase() } else { object::save(self.0, &state) }
    }

    /// Applies `releases`, drops what has expired, and erases the object if nothing is left.
    pub fn release(&self, releases: &[Release], now: Millis) -> Result<()> {
        let stored = object::load::<State>(self.0)?;
        let mut state = stored.clone().unwrap_or_default();
        releases.iter().for_each(|release| state.release(release, now));
        state.keys.retain(|kept| kept.until > now);
        state.released.retain(|(_, until)| *until > now);
        if state == stored.unwrap_or_default() {
            Ok(())
        } else if state == State::default() {
            self.0.erase()
        } else {
            write(self.0, &[], |stored: &mut State| {
                stored.clone_from(&state);
                Ok(())
            })
        }
    }

    /// When [`release`](Self::release) must be called, even with nothing to release.
    pub fn deadline(&self) -> Result<Option<Millis>> {
        let State { keys, released, .. } = object::load(self.0)?.unwrap_or_default();
        Ok(keys.iter().map(|kept| kept.until).chain(released.iter().map(|(_, until)| *until)).min())
    }

    pub fn holders(&self) -> Result<Vec<ActionId>> {
        let State { holders, .. } = object::load(self.0)?.unwrap_or_default();
        Ok(holders.iter().map(|holder| holder.action).collect())
    }
}

impl State {
    fn hold_for(&self, claim: &HoldClaim) -> Hold {
        if self.holders.len() >= claim.capacity.unwrap_or(1) && !self.is_held_by(claim.action) {
            return Hold::Taken;
        }
        let kept = self.keys.iter().find(|kept| kept.fingerprint == claim.fingerprint);
        Hold::Granted { inherited_key: kept.map(|kept| kept.key.clone()) }
    }

    fn is_held_by(&self, action: ActionId) -> bool {
        self.holders.iter().any(|holder| holder.action == action)
    }

    fn has_released(&self, action: ActionId) -> bool {
        self.released.iter().any(|(released, _)| *released == action)
    }

    fn release(&mut self, release: &Release, now: Millis) {
        if now <= release.not_after && !self.has_released(release.action) {
            self.released.push((release.action, release.not_after + 1));
        }
        let holder = self.holders.extract_if(.., |holder| holder.action == release.action).next();
        let Some(Holder { fingerprint, .. }) = holder else { return };
        match &release.key {
            KeyFate::Unused => {}
            KeyFate::Spent => self.keys.retain(|kept| kept.fingerprint != fingerprint),
            KeyFate::Reuse(key) => self.keep(fingerprint, key.clone(), now),
        }
    }

    fn keep(&mut self, fingerprint: String, key: String, now: Millis) {
        self.keys.retain(|kept| kept.fingerprint != fingerprint);
        self.keys.push(KeptKey { fingerprint, key, until: now + KEY_MS });
        self.keys.drain(..self.keys.len().saturating_sub(KEYS));
    }
}
