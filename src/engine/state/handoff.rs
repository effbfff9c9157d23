//! A handoff, as its steps add up.

use std::rc::Rc;

use crate::domain::{Author, HandOff, HandoffStep, Millis};

#[derive(Debug)]
pub struct Handoff {
    pub request: Rc<HandOff>,
    pub opened_at: Millis,
    /// When it lapses: back to the inbox if it has a holder, or else to the agent.
    pub deadline: Millis,
    pub holder: Option<Rc<Author>>,
    /// The owner's messages since staff last wrote.
    pub unanswered: u32,
    has_answer: bool,
}

impl Handoff {
    pub(super) fn apply(slot: &mut Option<Self>, step: &HandoffStep, at: Millis, deadline: Millis) {
        if let HandoffStep::Opened(request) = step {
            let (request, (holder, unanswered, has_answer)) = (request.clone(), Default::default());
            *slot = Some(Self { request, opened_at: at, deadline, holder, unanswered, has_answer });
        }
        let Some(it) = slot else { return };
        it.deadline = deadline;
        match step {
            HandoffStep::Opened(_) => {}
            HandoffStep::Claimed(author) => it.holder = Some(author.clone()),
            HandoffStep::Returned => it.holder = None,
            HandoffStep::Heard => it.unanswered += 1,
            HandoffStep::Answered => (it.unanswered, it.has_answer) = (0, true),
        }
    }

    /// Whether staff have had the last word.
    pub fn is_answered(&self) -> bool {
        self.has_answer && self.unanswered == 0
    }

    pub fn is_held_by_other(&self, actor_id: &str) -> bool {
        self.holder.as_ref().is_some_and(|holder| !holder.is(actor_id))
    }
}
