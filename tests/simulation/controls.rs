//! The agent's money controls: approvals in steps, previews, edits, quotas and budgets.
//!
//! A third of the seeds have some. They are drawn apart from a seed's other choices.

use fastrand::Rng;
use stayline::domain::{
    Approver, Budget, Caller, Escalation, Millis, Preview, Price, Quota, Step, ToolEffect,
};
use stayline::json::Json;
use stayline::limits::DAY;

use crate::agent::Tool;
use crate::tools;

/// The one argument that an approver may change. The model leaves it out.
pub const SUM: &str = "sum";
/// From this sum up, the rule adds a step. At the next, it refuses.
pub const LARGE_SUM: u64 = 6;
pub const REFUSED_SUM: u64 = 8;

pub const PRICE: Price = Price { input: 2.0, output: 8.0, cache_read: None, cache_write: None };

const WINDOWS: [Millis; 3] = [5000, 30_000, 10 * DAY];

#[derive(Clone, Debug, Default)]
pub struct Controls {
    pub are_on: bool,
    /// How often the facts of a preview change between acts, in percent. At 100, each reading does.
    pub churn: u32,
    /// For each caller, and for all of a tenant's.
    budgets: Option<[Budget; 2]>,
    has_quotas: bool,
}

/// One tool's part in them.
#[derive(Clone, Debug, Default)]
pub struct Guards {
    pub has_preview: bool,
    pub is_editable: bool,
    /// For each caller, and for all of a tenant's.
    quotas: Option<[Quota; 2]>,
}

impl Controls {
    /// Also puts them on `writes`.
    pub fn new<'a>(seed: u64, writes: impl Iterator<Item = &'a mut Tool>) -> Self {
        let rng = &mut Rng::with_seed(seed.rotate_left(32) ^ 1);
        if rng.u32(..3) > 0 {
            return Self::default();
        }
        let [has_steps, has_preview, is_editable, has_quotas, has_budgets] =
            [65, 50, 50, 60, 40].map(|percent| rng.u32(..100) < percent);
        let quotas = has_quotas.then(|| [quota(rng, "own", 2, 85), quota(rng, "all", 6, 50)]);
        for tool in writes {
            tool.guards = Guards { has_preview, is_editable, quotas: quotas.clone() };
            if has_steps && tool.approver != Approver::Nobody {
                tool.approver = Approver::Steps(steps(rng));
            }
        }
        let (churn, budgets) = (rng.choice([0, 10, 30, 100]).unwrap(), budgets(rng));
        Self { are_on: true, churn, budgets: has_budgets.then_some(budgets), has_quotas }
    }

    pub fn has_budgets(&self) -> bool {
        self.budgets.is_some()
    }

    pub fn has_meters(&self) -> bool {
        self.has_quotas || self.has_budgets()
    }

    pub fn budgets_of(&self, caller: &Caller) -> Vec<Budget> {
        let Some([own, all]) = self.budgets.clone() else { return Vec::new() };
        vec![Budget { key: format!("own:{}", caller.actor_id), ..own }, all]
    }

    /// So that no turn is stopped from now on.
    pub fn raise_budgets(&mut self) {
        for budget in self.budgets.iter_mut().flatten() {
            budget.max_tokens = budget.max_tokens.map(|most| most * 10_000);
            budget.max_dollars = budget.max_dollars.map(|most| most * 10_000.0);
        }
    }
}

impl Tool {
    /// What its approval rule says of these arguments.
    pub fn rule(&self, input: &Json) -> Approver {
        match (tools::sum_in(input), &self.approver) {
            (REFUSED_SUM, _) => Approver::Refused("That is too much.".into()),
            (LARGE_SUM.., Approver::Steps(steps)) => {
                Approver::Steps([&steps[..], &[Step::role("manager")]].concat())
            }
            _ => self.approver.clone(),
        }
    }

    pub fn quotas(&self, input: &Json, actor_id: &str) -> Vec<Quota> {
        let quotas = self.guards.quotas.clone().filter(|_| self.effect == ToolEffect::Write);
        let Some([own, all]) = quotas else { return Vec::new() };
        let amount = tools::sum_in(input);
        vec![Quota { key: format!("own:{actor_id}"), amount, ..own }, Quota { amount, ..all }]
    }
}

/// Its title follows from the arguments, and its facts only from the vendor's books.
pub fn preview(input: &Json, (card, paid): (u32, usize)) -> Preview {
    Preview::new(format!("Pay {}", input.text())).fact("Card", card).fact("Paid so far", paid)
}

fn steps(rng: &mut Rng) -> Vec<Step> {
    let escalate = rng.choice([None, Some(300), Some(2500)]).unwrap();
    let staff = Step {
        expires_ms: rng.choice([None, None, Some(6000), Some(20_000)]).unwrap(),
        escalate: escalate.map(|after_ms| Escalation { after_ms, role: "manager".into() }),
        ..Step::role("staff")
    };
    let caller = Step { expires_ms: rng.bool().then_some(10_000), ..Step::caller() };
    let two = Step { count: 2, ..staff.clone() };
    match rng.u32(..6) {
        0 => vec![caller, staff],
        1 => vec![caller, two],
        2 => vec![two],
        3 => vec![staff, Step::role("finance")],
        4 => vec![staff.clone(), staff],
        _ => vec![staff, caller],
    }
}

fn quota(rng: &mut Rng, key: &str, max: u64, over_percent: u32) -> Quota {
    let role = rng.choice(["staff", "staff", "finance", "manager"]).unwrap();
    Quota {
        key: key.into(),
        amount: 0,
        max: max + rng.u64(..5),
        window_ms: rng.choice(WINDOWS).unwrap(),
        over: (rng.u32(..100) < over_percent).then(|| role.into()),
    }
}

fn budgets(rng: &mut Rng) -> [Budget; 2] {
    let mut budget = |key: &str| Budget {
        key: key.into(),
        window_ms: rng.choice(WINDOWS).unwrap(),
        ..Budget::default()
    };
    let (own, all) = (budget("own"), budget("all"));
    [
        Budget { max_tokens: rng.choice([1500, 5000, 40_000]), ..own },
        Budget { max_dollars: rng.choice([0.006, 0.02, 0.2]), ..all },
    ]
}
