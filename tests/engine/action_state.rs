//! An action's whole lifecycle: every transition, from every state.

use crate::harness::*;

const AT: Millis = 50;
const UNKNOWN: ActionState = ActionState::Unknown { since: 5, deadline: 10, reconciled: None };
const OUTCOMES: [Outcome; 8] = {
    use Outcome::*;
    [Confirmed, Failed, Unknown, Invalid, Rejected, Canceled, Absent, Waiting]
};

/// Each state has a letter: checking, awaiting an answer, blocked, dispatched, pending, unknown,
/// absent (`n`, for not found) and otherwise settled.
fn states() -> Vec<(char, ActionState)> {
    use ActionState::*;
    let mut states = vec![
        ('c', Checking),
        ('a', AwaitingAnswer),
        ('b', Blocked { behind: 0 }),
        ('d', Dispatched { deadline: 10 }),
        ('p', Pending { deadline: 10 }),
        ('u', UNKNOWN),
        ('u', Unknown { since: 5, deadline: 10, reconciled: Some((6, None)) }),
    ];
    states.extend(OUTCOMES.map(|it| (if it == Outcome::Absent { 'n' } else { 's' }, Settled(it))));
    states
}

/// `allowed` lists the states that allow `transition`, before a write is dispatched and after.
#[track_caller]
fn row(transition: Transition, allowed: [&str; 2], next: impl Fn(ActionState) -> ActionState) {
    for (letter, state) in states() {
        for has_written in [false, true] {
            let expected = (next(state), allowed[usize::from(has_written)].contains(letter));
            let actual = state.after(transition, AT, has_written);
            assert_eq!(actual, expected, "{transition:?} from {state:?}, written: {has_written}");
        }
    }
}

fn result(outcome: Outcome) -> std::rc::Rc<ToolResult> {
    let (call_id, tool, parts, wrote, edited) = Default::default();
    ToolResult { call_id, tool, outcome, parts, wrote, edited }.into()
}

#[test]
fn an_answer_an_unblocking_or_a_restart_leads_back_to_the_check() {
    row(Transition::Answered, ["a", "a"], |_| ActionState::Checking);
    row(Transition::Unblocked, ["b", "b"], |_| ActionState::Checking);
    row(Transition::Restarted, ["cd", "c"], |_| ActionState::Checking);
}

#[test]
fn each_fact_before_the_end_is_allowed_only_in_its_own_states() {
    use ActionState::*;
    let (action, kind, question) = (0, HoldKind::Subject, Question::Permission.into());
    let result = result(Outcome::Waiting);
    for (fact, allowed, next) in [
        (Fact::Prepared { action, terms: write().into(), hash: "".into() }, ["c", "c"], None),
        (Fact::Claiming { action, kind, subject: "".into(), not_after: 0 }, ["c", "c"], None),
        (Fact::Claimed { action, inherited_key: None }, ["c", "c"], None),
        (Fact::Blocked { action, behind: 3 }, ["c", "c"], Some(Blocked { behind: 3 })),
        (
            Fact::Prompted { action, question, expires_at: 0, step: 0 },
            ["ca", "ca"],
            Some(AwaitingAnswer),
        ),
        // The central promise: no state allows a write a second dispatch.
        (Fact::Dispatched { action, deadline: 70 }, ["c", ""], Some(Dispatched { deadline: 70 })),
        (Fact::Paused { action, state: None, unanswerable: vec![] }, ["d", ""], Some(Checking)),
        (Fact::Pending { action, deadline: 80 }, ["d", "d"], Some(Pending { deadline: 80 })),
        (Fact::Deferred { action, result, role: None, expires_at: 0 }, ["abp", "abp"], None),
        (Fact::Reported { action }, ["cabdpuns", "cabdpuns"], None),
    ] {
        row(Transition::Fact(&fact), allowed, |state| next.unwrap_or(state));
    }
}

#[test]
fn only_an_unknown_outcome_is_reconciled() {
    let fact = Fact::Reconciling { action: 0, next_at: Some(90) };
    let looked = ActionState::Unknown { since: 5, deadline: 10, reconciled: Some((AT, Some(90))) };
    row(Transition::Fact(&fact), ["u", "u"], |state| match state {
        ActionState::Unknown { .. } => looked,
        _ => state,
    });
}

#[test]
fn each_outcome_is_allowed_only_in_its_own_states() {
    for outcome in OUTCOMES {
        let allowed = match outcome {
            Outcome::Confirmed | Outcome::Failed => ["cabdpun", "cabdpun"],
            // These say that it never ran, so no dispatched write comes to them but from absent.
            Outcome::Invalid | Outcome::Rejected | Outcome::Canceled => ["cabdpun", "n"],
            Outcome::Unknown => ["", "dp"],
            Outcome::Absent => ["u", "u"],
            Outcome::Waiting => ["", ""],
        };
        let next = |state| match (outcome, state) {
            (
                Outcome::Unknown,
                ActionState::Dispatched { deadline } | ActionState::Pending { deadline },
            ) => ActionState::Unknown { since: AT, deadline, reconciled: None },
            (Outcome::Unknown, _) => {
                ActionState::Unknown { since: AT, deadline: AT, reconciled: None }
            }
            _ => ActionState::Settled(outcome),
        };
        let (action, by) = (0, Settler::Tool);
        let in_time = Fact::Settled { action, result: result(outcome), by: by.clone() };
        let late = Fact::SettledLate { action, result: result(outcome), by };
        row(Transition::Fact(&in_time), allowed, next);
        row(Transition::Fact(&late), allowed, next);
    }
}
