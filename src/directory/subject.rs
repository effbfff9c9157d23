//! The hold on one subject. The object exists only while it has something to remember.

use serde::{Deserialize, Serialize};

use super::{Result, write};
use crate::engine::{ActionId, Hold, HoldClaim, KeyFate, Millis, Release};
use crate::store::{Sql, object};

/// How long, and for how many different arguments, an absent action's key waits for a retry.
const KEY_MS: u64 = 30 * 24 * 60 * 60 * 1000;
const KEYS: usize = 100;

pub struct SubjectDirectory<'a>(pub &'a dyn Sql);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct State {
    holder: Option<ActionId>,
    keys: Vec<KeptKey>,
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
            if *state.holder.get_or_insert(claim.action) != claim.action {
                return Ok(Hold::Taken);
            }
            let kept = state.keys.iter().find(|kept| kept.fingerprint == claim.fingerprint);
            Ok(Hold::Granted { inherited_key: kept.map(|kept| kept.key.clone()) })
        })
    }

    /// Takes `releases`, drops old keys, and erases the object if that leaves nothing.
    pub fn release(&self, releases: &[Release], now: Millis) -> Result<()> {
        let Some(stored) = object::load::<State>(self.0)? else { return Ok(()) };
        let mut state = stored.clone();
        releases.iter().for_each(|release| state.release(release, now));
        state.keys.retain(|kept| kept.until > now);
        if state == State::default() {
            self.0.erase()
        } else if state == stored {
            Ok(())
        } else {
            object::save(self.0, &state)
        }
    }

    /// When [`release`](Self::release) must be called, even with nothing to release.
    pub fn deadline(&self) -> Result<Option<Millis>> {
        Ok(object::load::<State>(self.0)?
            .and_then(|state| state.keys.iter().map(|kept| kept.until).min()))
    }

    pub fn holder(&self) -> Result<Option<ActionId>> {
        Ok(object::load::<State>(self.0)?.and_then(|state| state.holder))
    }
}

impl State {
    fn release(&mut self, release: &Release, now: Millis) {
        if self.holder.take_if(|holder| *holder == release.action).is_none() {
            return;
        }
        if release.key != KeyFate::Unused {
            self.keys.retain(|kept| kept.fingerprint != release.fingerprint);
        }
        if let KeyFate::Reuse(key) = &release.key {
            self.keys.push(KeptKey {
                fingerprint: release.fingerprint.clone(),
                key: key.clone(),
                until: now + KEY_MS,
            });
            self.keys.drain(..self.keys.len().saturating_sub(KEYS));
        }
    }
}
