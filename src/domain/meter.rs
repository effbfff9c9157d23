//! Quotas and budgets. Each is a meter: the sum of a key's reservations over a rolling window.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ids::Millis;
use super::usage::{Usage, is_default};
use crate::limits::LONGEST_WAIT;

/// The largest amount or maximum. Sums of these stay exact in JavaScript.
const MOST_AMOUNT: u64 = 1_000_000_000_000_000;
const MOST_METERS: usize = 16;
const KEY_BYTES: usize = 4096;

/// A bound on what a tenant's writes may add up to under one key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Quota {
    /// Writes of any tool share a quota if they give the same key and window.
    pub key: String,
    /// What this write adds.
    pub amount: u64,
    /// The most that the amounts may add up to.
    pub max: u64,
    /// How long each amount counts.
    pub window_ms: u64,
    /// The role that may approve a write past `max`. Without one, the write is rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over: Option<String>,
}

/// A bound on what a tenant's model calls may spend under one key.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Budget {
    /// Calls share a budget if they give the same key and window.
    pub key: String,
    /// Input and output together.
    pub max_tokens: Option<u64>,
    /// It needs a model with a price.
    pub max_dollars: Option<f64>,
    /// How long each call counts.
    pub window_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub enum Unit {
    /// A quota's own.
    Amount,
    Tokens,
    Microdollars,
}

/// An amount on one meter, which its unit, key and window name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub unit: Unit,
    pub key: String,
    pub window_ms: u64,
    pub max: u64,
    pub amount: u64,
    /// Someone has approved it past `max`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_forced: bool,
}

/// Charges that are taken all or none. The same with a higher version corrects their amounts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub holder: String,
    /// Nothing is spent under it after this, and its windows run from then.
    pub ends_at: Millis,
    pub version: u64,
    pub charges: Vec<Charge>,
}

/// An idempotent request for a reservation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeterClaim {
    pub reservation: Reservation,
    pub mode: ClaimMode,
    /// The session's undelivered corrections, applied first.
    pub after: Vec<Reservation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClaimMode {
    /// Only says whether there is room.
    Peek,
    Exact,
    /// Takes more than is asked, where there is plenty.
    Slice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reserved {
    /// With the amount of each charge.
    Granted(Vec<u64>),
    /// With the place of each charge that does not fit, and what its meter has used.
    Over(Vec<(usize, u64)>),
    /// The claim came too late, or the directory could not be reached.
    Undecided,
}

/// A quota that a write would pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Excess {
    pub quota: Quota,
    /// By other writes.
    pub used: u64,
}

/// A slice of a session's budgets, which it spends without asking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub reservation: Reservation,
    pub spent: Usage,
    /// Little is left for others, so the rest goes back when the turn ends.
    pub is_brief: bool,
    /// The call in flight.
    #[serde(skip)]
    pub call: Option<LeasedCall>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeasedCall {
    /// The most that its input can come to, with its cost.
    pub input: Usage,
    /// The size of its request, if the next one will begin with the same.
    pub bytes: Option<u64>,
}

impl Unit {
    pub fn of(self, usage: Usage) -> u64 {
        let amount = match self {
            Self::Microdollars => usage.microdollars.unwrap_or(0),
            Self::Tokens | Self::Amount => usage.total(),
        };
        amount.min(MOST_AMOUNT)
    }
}

impl Charge {
    pub fn is_on_meter_of(&self, other: &Self) -> bool {
        (self.unit, &self.key, self.window_ms) == (other.unit, &other.key, other.window_ms)
    }
}

impl From<&Quota> for Charge {
    fn from(&Quota { ref key, amount, max, window_ms, .. }: &Quota) -> Self {
        Self { unit: Unit::Amount, key: key.clone(), window_ms, max, amount, is_forced: false }
    }
}

impl Quota {
    /// A quota past which a write is rejected.
    pub fn new(key: impl Into<String>, amount: u64, max: u64, window: Duration) -> Self {
        let window_ms = window.as_millis().try_into().unwrap_or(u64::MAX);
        Self { key: key.into(), amount, max, window_ms, over: None }
    }

    pub(super) fn check_all(quotas: &[Self]) -> Result<(), String> {
        if quotas.iter().any(|quota| quota.over.as_deref() == Some("")) {
            return Err("a quota's over has an empty role".into());
        }
        check_charges("quota", &Vec::from_iter(quotas.iter().map(Charge::from)))
    }
}

impl Budget {
    /// A charge of nothing on each meter of `budgets`, or what is wrong with them.
    pub(crate) fn meters(budgets: &[Self]) -> Result<Vec<Charge>, String> {
        let mut charges = Vec::new();
        for &Self { ref key, max_tokens, max_dollars, window_ms } in budgets {
            if max_dollars.map_or(max_tokens.is_none(), |it| !(0.0..).contains(&it)) {
                return Err("a budget needs maxTokens, or a maxDollars that is not negative".into());
            }
            let dollars = max_dollars.map(|dollars| (dollars * 1e6).round() as u64);
            for (unit, max) in [(Unit::Tokens, max_tokens), (Unit::Microdollars, dollars)] {
                let charge = |max| Charge {
                    unit,
                    key: key.clone(),
                    window_ms,
                    max,
                    amount: 0,
                    is_forced: false,
                };
                charges.extend(max.map(charge));
            }
        }
        check_charges("budget", &charges).map(|()| charges)
    }
}

fn check_charges(kind: &str, charges: &[Charge]) -> Result<(), String> {
    for (place, charge @ Charge { key, window_ms, max, amount, .. }) in charges.iter().enumerate() {
        let problem = match () {
            () if place >= MOST_METERS => "there may be at most 16",
            () if !(1..=KEY_BYTES).contains(&key.len()) => "its key must be from 1 to 4096 bytes",
            () if !(1..=LONGEST_WAIT).contains(window_ms) => {
                "its windowMs must be from 1 ms to 366 days"
            }
            () if *max.max(amount) > MOST_AMOUNT => "its numbers must be at most 10^15",
            () if charges.iter().take(place).any(|it| it.is_on_meter_of(charge)) => {
                "another has the same key and windowMs"
            }
            () => continue,
        };
        return Err(format!("a {kind} is invalid: {problem}"));
    }
    Ok(())
}

impl Reservation {
    /// A correction, in which each charge has the amount that `amount` gives.
    pub fn corrected(&self, version: u64, amount: &dyn Fn(&Charge) -> u64) -> Self {
        let mut corrected = Self { version, ..self.clone() };
        corrected.charges.iter_mut().for_each(|charge| charge.amount = amount(charge));
        corrected
    }
}

impl Lease {
    /// Counts the call in flight. Returns how many fewer tokens than bytes its request had, if the
    /// provider said.
    pub fn charge(&mut self, mut usage: Usage, is_whole: bool) -> Option<u64> {
        let LeasedCall { input, bytes } = self.call.take()?;
        // The provider gave no count for a call that broke off, so its input counts at the most.
        if usage.estimated && !is_whole {
            let more = input.input.saturating_sub(usage.input);
            let cost = |most: u64| most.saturating_mul(more).div_ceil(input.input.max(1));
            let microdollars = input.microdollars.map(cost);
            usage += Usage { input: more, microdollars, ..Usage::default() };
            usage.microdollars = usage.microdollars.max(input.microdollars);
        }
        self.spent += usage;
        bytes
            .filter(|_| !usage.estimated && usage.input > 0)
            .map(|it| it.saturating_sub(usage.input))
    }

    /// The correction that gives back what is not spent.
    pub fn closed(&self) -> Reservation {
        self.reservation.corrected(1, &|charge| charge.unit.of(self.spent))
    }
}
