//! Every way to change a session.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::commit::Report;
use super::context::summary::ModelRequest;
use super::read::Target;
use super::state::EffectId;
use crate::domain::{
    ActionId, Answer, Blob, Caller, Decision, Depth, DirectCall, File, FileId, Input, ItemId,
    MeterClaim, Nonce, PromptId, RequestKey, Signature, TaskId, TaskOptions, Terms, Webhook,
};
use crate::json::Json;

#[derive(Clone, Debug)]
pub enum Command<'a> {
    /// What a verified caller asks for.
    Caller(&'a Caller, CallerCommand),
    /// The result of an effect.
    Report(EffectId, Report),
    /// Ends an upload: with its file, or with none if it failed.
    Uploaded(Blob, Option<Rc<File>>),
    /// Only runs what is due.
    Tick,
}

#[derive(Clone, Debug)]
pub enum CallerCommand {
    /// Starts a task, or finds the task that this request repeats.
    Submit(Origin, Box<Submit>),
    /// Begins an upload, and creates the session if need be.
    Upload(Origin, NewUpload),
    /// Stores posts, each as a task, and creates the session if need be.
    Append(Origin, Vec<NewPost>, Option<RequestKey>),
    /// Sets the title. Without one, the first message is the title again.
    Rename(Option<String>),
    /// Drops this session's grant for a tool.
    Revoke(String),
    /// What one of the staff does with the handoff that this action opened.
    Handoff(ActionId, HandoffCommand),
    /// Answers the owner's prompts, atomically.
    Answer(Answers),
    Cancel(Target),
    /// Hides the whole conversation from the model.
    Clear(Origin),
    /// Starts a task that summarises the whole conversation, unless it is empty.
    Compact(Origin),
    /// Decides an inbox item. Repeating the same decision is not an error.
    Decide(ItemId, Decision),
    /// A decision that changes its call's arguments, with what the tool makes of them.
    Amend(ItemId, Decision, Box<Amendment>),
    /// The result or the error of an outside job. It may arrive more than once, and even before the
    /// tool has returned `Pending`.
    Settle(ActionId, std::result::Result<String, String>),
    /// Adds a webhook to a task, or replaces the one with its id.
    Subscribe(TaskId, Webhook),
    Unsubscribe(TaskId, String),
    /// Updates the caller's roles in their open tasks.
    UpdateRoles,
    /// Ends this generation of the session, and frees its name at once.
    Delete(Depth),
}

#[derive(Clone, Debug)]
pub enum Handled {
    Done,
    Task(Admitted),
    /// The request to send the model. The reply is `Done` instead if the call was abandoned, or if
    /// the conversation must be compacted first.
    ModelRequest(ModelRequest),
    /// The budgets cover the model call.
    Cleared,
    /// The model call needs a new lease. Send this claim, and report `Leased`.
    Claim(MeterClaim),
    /// Where to write an upload's bytes.
    Upload(Blob),
    /// What an upload became. The reply is `Done` instead if it failed, or came too late.
    File(Rc<File>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum HandoffCommand {
    /// Takes the conversation, under the name that its owner is to see.
    Claim(Option<String>),
    Say(NewPost, Option<RequestKey>),
    Upload(NewUpload),
    Release,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewPost {
    pub input: Input,
    pub files: Vec<FileId>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NewUpload {
    pub bytes: u64,
    pub in_bucket: bool,
}

/// A tool's terms for a call's arguments as they stand, read just now, and as they were edited.
#[derive(Clone, Debug)]
pub struct Amendment {
    pub before: Terms,
    pub after: Terms,
}

/// Where a new task begins.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The session's name, in case this command creates it.
    pub session: String,
    /// Fresh random bytes for the task's id.
    pub nonce: Nonce,
    /// If false, the command may only find a task that it repeats.
    pub may_start: bool,
}

#[derive(Clone, Debug)]
pub struct Submit {
    pub work: NewWork,
    /// The uploads that go with a message, ahead of its other parts.
    pub files: Vec<FileId>,
    pub dedupe: Dedupe,
    /// Wait behind a running turn instead of being refused.
    pub queue: bool,
    /// The application sent it, so it may join a longer queue.
    pub is_from_host: bool,
    /// Whether anyone will see the task's prompts.
    pub attended: bool,
    /// Answers sent along with the message. An answer to a closed prompt is skipped.
    pub answers: Vec<GivenAnswer>,
    /// Refuse the prompts of earlier tasks that are waiting on the owner, now and later.
    pub dismisses_prompts: bool,
    pub webhook: Option<Webhook>,
    pub options: TaskOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NewWork {
    Message(Input),
    Call(DirectCall),
}

/// How to tell that a request repeats an earlier one.
#[derive(Clone, Debug)]
pub enum Dedupe {
    Never,
    /// The same key must come with the same request.
    Key(RequestKey),
    /// The same id with other content is an edit, which replaces that message and all after it.
    MessageId {
        id: MessageRef,
        /// The message that the client says it edited, which may have had another id.
        edits: Option<MessageRef>,
        /// Answer the message again, even if nothing changed.
        regenerate: bool,
    },
    /// For a standalone task. With a key, the session has one task, which all requests repeat.
    Signature {
        signature: Signature,
        has_key: bool,
    },
}

/// Identifies a message by its request key, or else by its task.
#[derive(Clone, Debug)]
pub struct MessageRef {
    pub key: RequestKey,
    pub task: Option<TaskId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admitted {
    pub task: TaskId,
    pub queued: bool,
    /// The request repeats an earlier one, which began the task.
    pub repeated: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Answers {
    /// The task that all the answers are for, if the client named one.
    pub task: Option<TaskId>,
    pub answers: Vec<GivenAnswer>,
    /// Skip an answer whose prompt has closed, instead of refusing them all.
    pub skip_closed: bool,
    /// The message that carried the answers.
    pub follow_up: Option<Box<FollowUp>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GivenAnswer {
    pub prompt: PromptId,
    pub answer: Answer,
    /// The prepared hash that the client was shown.
    pub hash: Option<String>,
    /// The arguments that the client says it approves.
    pub input: Option<Json>,
    pub reason: Option<String>,
    /// Where it came from. The session fills this in.
    #[serde(skip)]
    pub surface: Option<String>,
}

/// A message that answers prompts. It is kept in its task's history, unless an answer is masked.
#[derive(Clone, Debug)]
pub struct FollowUp {
    pub message_id: String,
    pub input: Input,
    /// Makes the message idempotent.
    pub key: RequestKey,
    pub webhook: Option<Webhook>,
}

impl CallerCommand {
    /// Whether only the session's owner may send this command. The others check access themselves.
    pub fn is_for_owner(&self) -> bool {
        !matches!(
            self,
            Self::Decide(..)
                | Self::Amend(..)
                | Self::Settle(..)
                | Self::Handoff(..)
                | Self::UpdateRoles
        )
    }

    /// Says where its answers or its decision come from.
    pub fn set_surface(&mut self, surface: &str) {
        let answers = match self {
            Self::Submit(_, submit) => &mut submit.answers,
            Self::Answer(Answers { answers, .. }) => answers,
            Self::Decide(_, decision) | Self::Amend(_, decision, _) => {
                return decision.surface = Some(surface.into());
            }
            _ => return,
        };
        answers.iter_mut().for_each(|given| given.surface = Some(surface.into()));
    }
}

impl Submit {
    /// A submission with no dedupe and no queueing.
    pub fn new(work: NewWork) -> Self {
        Self {
            work,
            files: Vec::new(),
            dedupe: Dedupe::Never,
            queue: false,
            is_from_host: false,
            attended: true,
            answers: Vec::new(),
            dismisses_prompts: false,
            webhook: None,
            options: TaskOptions::default(),
        }
    }
}

impl GivenAnswer {
    pub fn new(prompt: PromptId, answer: Answer) -> Self {
        Self { prompt, answer, hash: None, input: None, reason: None, surface: None }
    }
}
