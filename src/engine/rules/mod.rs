//! The lifecycle rules.
//!
//! A command is handled in two halves. The first may refuse, but has only a [`SessionView`] and so
//! cannot write. It returns the second, a [`Change`], which writes but has no way to refuse.

pub mod amend;
pub mod answer;
mod approval;
mod attempt;
mod budget;
mod capacity;
mod change;
pub mod check;
mod compaction;
mod decide;
pub mod dedupe;
mod edit;
mod erasure;
mod files;
mod handoff;
mod hold;
mod index;
mod outcome;
mod post;
mod prompt;
mod quota;
mod reconcile;
mod refusal;
mod report;
mod retention;
mod retry;
pub mod rounds;
pub mod schedule;
mod scrub;
mod settings;
mod siblings;
mod submit;
mod turn;

use self::change::{Change, change};
use super::command::{CallerCommand, Command, Handled};
use super::commit::{Report, SessionWriter, delivery};
use super::error::{LogResult, Result};
use super::read::SessionView;
use super::state::EffectId;
use crate::domain::{Ack, Caller};

pub fn validate<'a>(view: SessionView, command: Command<'a>) -> Result<Change<'a>> {
    match command {
        Command::Caller(caller, command) => validate_for(view, caller, command),
        Command::Report(effect, report) => Ok(Box::new(move |it| take_report(it, effect, report))),
        Command::Uploaded(blob, file) => files::finish(view, blob, file),
        Command::Tick => change(|_| Ok(())),
    }
}

fn validate_for<'a>(
    view: SessionView,
    caller: &'a Caller,
    command: CallerCommand,
) -> Result<Change<'a>> {
    use CallerCommand::*;
    if command.is_for_owner() {
        view.check_owner(caller)?;
    }
    match command {
        Submit(origin, it) => submit::submit(view, caller, origin, *it),
        Upload(origin, upload) => files::begin(view, caller, origin, upload),
        Append(origin, posts, key) => post::append(view, caller, origin, posts, key),
        Rename(title) => settings::rename(view, title),
        Revoke(tool) => settings::revoke(tool),
        Handoff(id, command) => handoff::handle(view, caller, id, command),
        Answer(answers) => answer::answer(view, caller, answers),
        Cancel(target) => {
            let tasks = view.targeted(&target);
            change(move |session| turn::cancel_all(session, &tasks))
        }
        Clear(origin) => submit::clear(view, caller, origin),
        Compact(origin) => submit::compact(view, caller, origin),
        Decide(id, decision) => decide::decide(view, caller, id, decision),
        Amend(id, decision, it) => amend::amend(view, caller, id, decision, *it),
        Settle(id, result) => decide::settle_job(view, caller, id, result),
        Subscribe(task, webhook) => {
            index::check_webhook(view, task, &webhook)?;
            change(move |session| index::subscribe(session, task, webhook))
        }
        Unsubscribe(task, id) => index::unsubscribe(view, task, id),
        UpdateRoles => change(|session| {
            submit::update_roles(session, caller);
            Ok(())
        }),
        Delete(depth) => change(move |session| erasure::delete(session, depth)),
    }
}

fn take_report(
    session: &mut SessionWriter,
    effect: EffectId,
    report: Report,
) -> LogResult<Handled> {
    match report {
        Report::ModelReady(budget) => {
            let request = attempt::request(session, effect, budget)?;
            return Ok(request.map_or(Handled::Done, Handled::ModelRequest));
        }
        Report::Quoted(quote) => return Ok(budget::quoted(session, effect, &quote)),
        Report::Leased(quote, claim, answer) => {
            return budget::leased(session, effect, &quote, claim, answer);
        }
        Report::Replied(result) => attempt::replied(session, effect, result)?,
        Report::Ran(id, outcome) => outcome::ran(session, effect, id, outcome)?,
        // A stale report: the action no longer waits for this effect.
        Report::Checked(id, _)
        | Report::Claimed(id, _)
        | Report::Reserved(id, ..)
        | Report::Reconciled(id, _)
            if !session.end_effect(effect, id) => {}
        Report::Checked(id, result) => check::checked(session, id, result)?,
        Report::Claimed(id, hold) => approval::claimed(session, id, hold)?,
        Report::Reserved(id, claim, answer) => quota::reserved(session, id, &claim, answer)?,
        Report::Reconciled(id, result) => reconcile::reconciled(session, id, result)?,
        Report::Delivered(ack) => {
            if let Ack::Erased { epoch, depth } = ack {
                erasure::erase_generation(session, epoch, depth)?;
            }
            delivery::acknowledge(&mut session.tx, effect, ack);
        }
    }
    Ok(Handled::Done)
}
