//! The built-in commands, and the agent's own.

use crate::domain::{ContextState, Ending};
use crate::engine::{Admitted, CallerCommand};
use crate::hooks::{CommandCall, Context};
use crate::json::{self, Json};
use crate::protocol::http::Refusal;
use crate::protocol::rest::sessions::{CommandResult, WireContext};
use crate::service::agent::{Agent, BUILT_IN_COMMANDS};
use crate::service::session::CallerSession;

const BUSY: &str = "A turn is running. Wait for it, or abort it.";

/// Runs `command` in the session called `name`. None if there is no such command.
pub async fn run(
    session: &CallerSession,
    name: &str,
    command: &str,
    args: &str,
) -> Result<Option<CommandResult>, Refusal> {
    let (service, is_executing) = (session.service(), session.is_executing()?);
    let done = match command {
        "help" => Ok(help(&service.agent)),
        "clear" | "compact" if is_executing => Ok(result(false, BUSY)),
        "clear" => clear(session, name).await,
        "compact" => compact(session, name).await,
        "context" => context(session).await,
        _ if service.agent.commands.contains_key(command) => {
            let context = Context { session: Some(name.into()), ..session.caller().into() };
            let call = CommandCall { name: command, args, context };
            Ok(service.hooks.command(&call).await.unwrap_or_else(|error| {
                service.report("command.threw", error);
                result(false, "The command failed.")
            }))
        }
        _ => return Ok(None),
    };
    match done {
        // A turn may have begun while `authorize` ran.
        Err(refusal) if refusal.code == "busy" => Ok(Some(result(false, BUSY))),
        done => done.map(Some),
    }
}

fn result(success: bool, message: impl Into<String>) -> CommandResult {
    CommandResult { message: message.into(), success, data: None }
}

fn help(agent: &Agent) -> CommandResult {
    let own = agent.commands.iter().map(|(name, about)| (name.as_str(), about.as_str()));
    let (mut lines, mut commands) = (Vec::new(), Vec::new());
    for (name, description) in BUILT_IN_COMMANDS.into_iter().chain(own) {
        lines.push(format!("/{name}: {description}"));
        commands.push(json::object().with("name", name).with("description", description).done());
    }
    let data = Some(json::object().with("commands", &commands).done());
    CommandResult { data, ..result(true, lines.join("\n")) }
}

async fn clear(session: &CallerSession, name: &str) -> Result<CommandResult, Refusal> {
    session.handle(CallerCommand::Clear(session.origin(name)?)).await?;
    Ok(result(true, "The model no longer sees earlier messages. They stay in the history."))
}

async fn compact(session: &CallerSession, name: &str) -> Result<CommandResult, Refusal> {
    let Some(Admitted { task, .. }) =
        session.handle(CallerCommand::Compact(session.origin(name)?)).await?
    else {
        return Ok(result(true, "There is nothing to compact."));
    };
    session.wait(task, None, &|task| task.ending().is_some()).await?;
    let ending = session.read_task(task, |_, task| Ok(task.ending())).await?;
    Ok(match ending.ok_or_else(Refusal::unavailable)? {
        Ending::Completed => result(true, "The model now sees a summary of earlier messages."),
        Ending::Canceled => result(false, "Nothing was compacted: it was aborted."),
        Ending::Failed(cause) => result(false, format!("Nothing was compacted: {cause}.")),
        Ending::Stopped(budget) => result(false, format!("Nothing was compacted: {budget}.")),
    })
}

async fn context(session: &CallerSession) -> Result<CommandResult, Refusal> {
    let state = WireContext::from(context_state(session).await?);
    let message = format!("{} of {} tokens are in use.", state.used_tokens, state.max_tokens);
    Ok(CommandResult { data: Some(Json::of(&state)), ..result(true, message) })
}

/// The context state, with the window of the model that the caller would get now.
pub async fn context_state(session: &CallerSession) -> Result<ContextState, Refusal> {
    let service = session.service();
    let model = service.hooks.model(&service.in_session(session.caller().into()), None).await;
    let window = model.map_err(|error| service.failed("model.failed", error))?.model.window();
    Ok(ContextState { window, ..session.context()? })
}
