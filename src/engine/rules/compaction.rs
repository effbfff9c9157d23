//! Keeping the model's view inside its window. The log itself never loses anything.

use std::ops::Range;
use std::rc::Rc;

use super::{refusal, turn};
use crate::domain::{Cause, Checkpoint, Ending, Fact, Finish, Message, Seq, Work};
use crate::engine::commit::{LogRecord, TokenBudget, Transaction};
use crate::engine::context::summary::ModelRequest;
use crate::engine::context::{
    ModelView, checkpoint, checkpoint::shorten, percent, summary, summary::transcript,
};
use crate::engine::error::LogResult;
use crate::engine::state::Task;
use crate::text;

/// Shares of the window, in percent: when to compact, what to keep word for word, what a summary
/// may read, and how long it may be.
const COMPACT_AT: u64 = 80;

const KEEP: u64 = 30;

const SUMMARY_INPUT: u64 = 70;

const SUMMARY: u64 = 12;

/// The request for the current attempt, unless room has to be made first.
pub fn fit_request(
    tx: &mut Transaction,
    task: &mut Task,
    budget: TokenBudget,
) -> LogResult<Option<ModelRequest>> {
    tx.head.context.window = budget.window;
    let mut view = view(tx, task)?;
    view.space = budget.window.saturating_sub(budget.overhead);
    if let Some(entries) = &task.compacting {
        let tokens = summary_budget(task, &view, entries, budget.window);
        let lines = transcript(tx.log(), &view, entries)?;
        drop(view);
        return Ok(Some(summary::request(lines, tokens)));
    }
    let start = turn_start(task);
    let media_tokens = view.show_media(&budget.media, start);
    // The provider's count beats our estimate, unless the provider silently truncates.
    let used = tx.head.context.used.max(view.tokens() + budget.overhead);
    tx.head.context.used = used;
    let own = view.items.iter().find(|item| item.seq == start).map_or(0, |item| item.tokens);
    let overflows = view.tokens() + budget.overhead > budget.window;
    let is_due = overflows || used > percent(budget.window, COMPACT_AT) && !task.spares_summaries;
    let cut = is_due.then(|| choose_cut(tx, task, &view, overflows)).flatten();
    let old_media = if is_due { view.media_in(1..start) } else { Vec::new() };
    match (cut, task.tries.summary_failure) {
        // No message could fit, so this one is not at fault.
        _ if budget.overhead >= budget.window => {
            turn::end(tx, task, Ending::Failed(Cause::Context))
        }
        _ if own + budget.overhead > budget.window => abandon(tx, task)?,
        // Old media leaves before any text does, half at a time.
        _ if let Some(middle) = old_media.get(old_media.len().saturating_sub(1) / 2) => {
            try_without_media(tx, task, 1..middle + 1)?
        }
        (Some(entries), None) => tx.record(task, Fact::Compacting(entries)),
        (Some(entries), Some(cause)) => {
            refusal::do_without_summary(tx, task, view, entries, cause)?
        }
        (None, _) if overflows => abandon(tx, task)?,
        (None, _) => {
            let messages = view.into_messages();
            let tokens = media_tokens + messages.iter().map(Message::tokens).sum::<u64>();
            return Ok(Some(ModelRequest { instructions: None, messages, tokens }));
        }
    }
    Ok(None)
}

/// What the model would be sent now.
pub fn view(tx: &Transaction, task: &Task) -> LogResult<ModelView> {
    task.trial.clone().map_or_else(
        || ModelView::read(tx.log()),
        |checkpoint| ModelView::through(tx.log(), checkpoint),
    )
}

/// How many tokens a summary may read. The real window may be far smaller than configured, so one
/// refusal cuts the budget to a half, and a second to an eighth.
pub fn summary_budget(task: &Task, view: &ModelView, entries: &Range<Seq>, window: u64) -> u64 {
    let budget = percent(window, SUMMARY_INPUT);
    let items = view.items.iter().filter(|item| entries.contains(&item.seq));
    match task.tries.summary_refusals {
        0 => budget,
        refusals => budget.min(items.map(|it| it.tokens).sum()) >> (2 * refusals.min(16) - 1),
    }
}

/// The entry that holds the message which began this turn.
pub fn turn_start(task: &Task) -> Seq {
    let start = task
        .journal
        .iter()
        .rfind(|record| matches!(record.fact, Fact::UserMessage(_) | Fact::Resumed(_)));
    start.map_or(task.id().seq, |record| record.seq)
}

/// What to hide: the oldest whole turns or, with none left, this turn's own steps. The newest
/// step goes only when nothing else will do, since the model has not yet read its results.
pub fn choose_cut(
    tx: &Transaction,
    task: &Task,
    view: &ModelView,
    overflows: bool,
) -> Option<Range<Seq>> {
    let start = turn_start(task);
    let (earlier, own) =
        view.items.split_at_checked(view.items.partition_point(|item| item.seq < start))?;
    if let Some((_oldest, newer)) = earlier.split_first() {
        let context = tx.head.context;
        let fits =
            view.tokens().saturating_mul(context.window.min(context.used)) / context.used.max(1);
        let mut kept: u64 = own.iter().map(|item| item.tokens).sum();
        // If one summary was not enough, the next keeps nothing.
        let share = if task.tries.summaries == 0 { KEEP } else { 0 };
        let affordable = newer.iter().rev().take_while(|item| {
            kept += item.tokens;
            kept <= percent(fits, share)
        });
        let first_kept = affordable.filter(|item| matches!(item.message, Message::User(_))).last();
        return Some(1..first_kept.map_or(start, |item| item.seq));
    }
    let mut steps = own.iter().filter(|item| matches!(item.message, Message::Assistant(_)));
    match (steps.next_back(), steps.next()) {
        (Some(newest), Some(_)) => Some(start + 1..newest.seq),
        // Even before the first step, an earlier task's late result may follow the message.
        _ => (overflows && own.len() > 1).then(|| start + 1..tx.log().stored().end),
    }
}

/// Fails a turn that can never fit, and hides it so that it does not fail the next one too.
fn abandon(tx: &mut Transaction, task: &mut Task) -> LogResult {
    refusal::omit(tx, task, ModelView::read(tx.log())?, turn_start(task)..tx.log().stored().end)?;
    turn::end(tx, task, Ending::Failed(Cause::Context));
    Ok(())
}

/// Replaces the entries being compacted with `summary`.
pub fn finish(tx: &mut Transaction, task: &mut Task, summary: &str, finish: Finish) -> LogResult {
    let (mut view, entries) = (view(tx, task)?, task.compacting.clone().unwrap_or_default());
    let window = tx.head.context.window;
    let whole: u64 =
        transcript(tx.log(), &view, &entries)?.iter().map(|line| text::tokens(line)).sum();
    let kept = shorten(summary, percent(window, SUMMARY));
    let is_cut = finish == Finish::Length || kept != summary;
    if is_cut || whole > summary_budget(task, &view, &entries, window) {
        Rc::make_mut(&mut view.checkpoint).count_omission();
    }
    view.hide(tx.log(), entries, Some(kept))?;
    try_view(tx, task, view);
    if task.accepted.work == Work::Compact { keep_trial(tx, task) } else { Ok(()) }
}

/// Tries `view` for this turn. It is kept only if the model answers.
pub fn try_view(tx: &mut Transaction, task: &mut Task, view: ModelView) {
    tx.head.context.used = view.tokens();
    tx.record(task, Fact::Trying(view.checkpoint));
}

/// Tries the view without the files of `entries`. The model is still told of them.
pub fn try_without_media(tx: &mut Transaction, task: &mut Task, entries: Range<Seq>) -> LogResult {
    let mut view = view(tx, task)?;
    checkpoint::insert(&mut Rc::make_mut(&mut view.checkpoint).hidden_media, entries);
    try_view(tx, task, view);
    Ok(())
}

/// The model has answered, so the trial checkpoint becomes permanent.
pub fn keep_trial(tx: &mut Transaction, task: &mut Task) -> LogResult {
    let Some(checkpoint) = task.trial.clone() else { return Ok(()) };
    if checkpoint.omissions > checkpoint::current(tx.log())?.omissions {
        tx.records.push(LogRecord::omission(task));
    }
    set_checkpoint(tx, task, checkpoint);
    Ok(())
}

/// Hides everything before this task, with no summary or restated writes.
pub fn forget_earlier(tx: &mut Transaction, task: &mut Task) {
    let checkpoint = Rc::new(Checkpoint {
        hidden: std::iter::once(tx.log().stored()).collect(),
        ..Checkpoint::default()
    });
    tx.head.context.used = 0;
    set_checkpoint(tx, task, checkpoint);
}

/// Makes `view` what the model sees, for good.
pub fn set_view(tx: &mut Transaction, task: &mut Task, view: ModelView) {
    tx.head.context.used = view.tokens();
    set_checkpoint(tx, task, view.checkpoint);
}

fn set_checkpoint(tx: &mut Transaction, task: &mut Task, mut checkpoint: Rc<Checkpoint>) {
    Rc::make_mut(&mut checkpoint).previous = tx.head.checkpoint;
    tx.record(task, Fact::Checkpointed { checkpoint, usage: None });
    (tx.head.checkpoint, tx.head.spare_bytes) = (Some(tx.head.last), 0);
}
