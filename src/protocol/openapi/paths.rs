//! Each of our own routes, with the types that it takes and gives.

use schemars::SchemaGenerator;
use serde_json::Value;

use super::operation::Paths;
use super::shapes::{
    Answered, CallerItem, Claim, Command, Decision, Done, Executing, InboxEvent, Meter, Page,
    Pending, PromptAnswer, Prompts, Queued, Rename, StaffMessage, Submission, TaskEventFrame,
    UsageTotal,
};
use crate::directory::{Grant, Reading};
use crate::domain::{AuditRow, InboxItem};
use crate::protocol::files::Upload;
use crate::protocol::rest::inbox::{Decided, Detail, WireSequel};
use crate::protocol::rest::me::Me;
use crate::protocol::rest::sessions::schema::SessionEvent;
use crate::protocol::rest::sessions::{
    CommandResult, SessionGrant, SessionItem, WireContext, WireMessage,
};
use crate::protocol::rest::tasks::{Gap, WireStatus};

pub fn paths(generator: &mut SchemaGenerator) -> Value {
    let mut paths = Paths { generator, described: Value::Null };
    paths.add("get /health", "health", "Check liveness").public().gives::<Done>();
    paths.add("get /me", "getMe", "See who the caller is, and what is served").gives::<Me>();
    sessions(&mut paths);
    tasks(&mut paths);
    inbox(&mut paths);
    audit(&mut paths);
    support(&mut paths);
    spending(&mut paths);
    paths.described
}

fn sessions(paths: &mut Paths) {
    paths
        .add("get /sessions", "listSessions", "List the caller's sessions, the last active first")
        .paged()
        .gives::<Page<SessionItem>>();
    paths
        .add("get /sessions/{name}", "getSession", "Read a session's listing")
        .gives::<SessionItem>();
    paths
        .add("post /sessions/{name}/rename", "renameSession", "Set a session's title")
        .takes::<Rename>()
        .gives::<Done>();
    paths
        .add(
            "get /sessions/{name}/grants",
            "listSessionGrants",
            "List the tools allowed for a session",
        )
        .gives::<Page<SessionGrant>>();
    paths
        .add("delete /sessions/{name}/grants/{tool}", "revokeSessionGrant", "Revoke one")
        .gives::<Done>();
    paths.add("delete /sessions/{name}", "deleteSession", "Delete a session").gives::<Done>();
    paths
        .add("post /sessions/{name}/submit", "submit", "Send a message, and stream its turn")
        .header("Idempotency-Key", "A repeat streams the first turn again, and starts nothing")
        .takes::<Submission>()
        .streams::<SessionEvent>()
        .answers::<Queued>("202", "The message is queued")
        .with_header("200", "X-Task-Id");
    paths
        .add("post /sessions/{name}/files", "upload", "Store a file, for a message to name")
        .query("name", "string", "The file's name")
        .takes_bytes()
        .gives::<Upload>();
    paths.add("get /sessions/{name}/files/{id}", "download", "Read a file's bytes").gives_bytes();
    paths
        .add("get /sessions/{name}/events", "resume", "Stream events until no turn is running")
        .resumable("The id of the last event that was seen, or of a task to read from its start")
        .query("follow", "boolean", "Stays open between turns")
        .query("deltas", "boolean", "With follow, false leaves out text_delta")
        .streams::<SessionEvent>()
        .or_nothing("There is nothing to send");
    paths.add("post /sessions/{name}/abort", "abort", "Stop the running turn").gives::<Done>();
    paths
        .add("post /sessions/{name}/cancel-queue", "cancelQueue", "Cancel the queued messages")
        .gives::<Done>();
    paths
        .add("get /sessions/{name}/prompts", "listPrompts", "List the open prompts, oldest first")
        .gives::<Prompts>();
    paths
        .add("post /sessions/{name}/prompts/{id}", "answer", "Answer a prompt")
        .takes::<PromptAnswer>()
        .gives::<Answered>();
    paths
        .add("get /sessions/{name}/messages", "listMessages", "Read the history, oldest first")
        .historied()
        .gives::<Vec<WireMessage>>();
    paths
        .add("get /sessions/{name}/context", "getContext", "See how full the context window is")
        .gives::<WireContext>();
    paths
        .add("get /sessions/{name}/executing", "isExecuting", "See whether a turn is running")
        .gives::<Executing>();
    paths
        .add("get /sessions/{name}/pending", "getPending", "Read the next queued message")
        .gives::<Pending>();
    paths
        .add("post /sessions/{name}/command", "runCommand", "Run a command")
        .takes::<Command>()
        .gives::<CommandResult>();
}

fn tasks(paths: &mut Paths) {
    paths.add("get /tasks/{id}", "getTask", "Read a task's status").gives::<WireStatus>();
    paths
        .add("post /tasks/{id}/cancel", "cancelTask", "Cancel a task")
        .answers::<WireStatus>("202", "The cancel is stored");
    paths
        .add("get /tasks/{id}/events", "replayTask", "Read up to 256 events of a task's timeline")
        .resumable("The sequence of the last event that was seen")
        .query("follow", "boolean", "Stays open until the task ends")
        .streams::<TaskEventFrame>()
        .or_nothing("With follow, the task has ended and there is nothing to send")
        .answers::<Gap>("409", "The cursor is past the end");
}

fn inbox(paths: &mut Paths) {
    paths
        .add("get /inbox", "listInbox", "List what the caller may decide, oldest first")
        .paged()
        .gives::<Page<InboxItem>>();
    paths
        .add("get /inbox/events", "followInbox", "Stream an event now, and at each change")
        .streams::<InboxEvent>();
    paths
        .add("get /inbox/{id}", "getInboxItem", "Read an item, with 50 messages unless you say")
        .historied()
        .gives::<Detail>();
    paths
        .add("post /inbox/{id}", "decide", "Decide an item")
        .takes::<Decision>()
        .gives::<Decided>();
    paths
        .add("get /inbox/{id}/outcome", "getOutcome", "See what followed one's decision")
        .gives::<WireSequel>();
    paths.add("post /inbox/{id}/claim", "claim", "Take a handoff").takes::<Claim>().gives::<Done>();
    paths
        .add("post /inbox/{id}/files", "uploadAsStaff", "Store a file, as its holder")
        .query("name", "string", "The file's name")
        .takes_bytes()
        .gives::<Upload>();
    paths
        .add("post /inbox/{id}/messages", "say", "Write to the owner, as its holder")
        .header("Idempotency-Key", "A repeat stores nothing")
        .takes::<StaffMessage>()
        .gives::<Done>();
    paths
        .add("post /inbox/{id}/release", "release", "Give a handoff back to the agent")
        .gives::<Done>();
    paths.add("get /grants", "listGrants", "List the caller's grants").gives::<Page<Grant>>();
    paths.add("delete /grants/{tool}", "revokeGrant", "Revoke a grant").gives::<Done>();
}

fn audit(paths: &mut Paths) {
    paths
        .add("get /audit", "listAudit", "List the writes, newest first, as an operator")
        .query("tool", "string", "Only this tool")
        .query("requestedBy", "string", "Only this requester")
        .query("approver", "string", "Only what this person approved, edited or denied")
        .query("subject", "string", "Only this subject")
        .query("outcome", "string", "Only this outcome")
        .query("search", "string", "Text in an argument")
        .query("from", "string", "A day in UTC, an RFC 3339 time or epoch milliseconds")
        .query("to", "string", "The last day or time")
        .query("format", "string", "csv gives every page, as text/csv")
        .paged()
        .gives::<Page<AuditRow>>()
        .or_csv();
    paths
        .add("get /audit/readings", "listReadings", "List what support has read, as an operator")
        .paged()
        .gives::<Page<Reading>>();
}

fn support(paths: &mut Paths) {
    paths
        .add("get /callers", "listCallers", "Find callers, as support")
        .query("search", "string", "The start of an id")
        .paged()
        .gives::<Page<CallerItem>>();
    paths
        .add("get /callers/{actor}/sessions", "listCallerSessions", "List their sessions")
        .paged()
        .gives::<Page<SessionItem>>();
    paths
        .add("get /callers/{actor}/sessions/{name}/messages", "listCallerMessages", "Read one")
        .historied()
        .gives::<Vec<WireMessage>>();
    paths
        .add("get /callers/{actor}/tasks/{id}", "getCallerTask", "Read their task's status")
        .gives::<WireStatus>();
    paths
        .add("get /callers/{actor}/tasks/{id}/events", "replayCallerTask", "Read its timeline")
        .resumable("The sequence of the last event that was seen")
        .streams::<TaskEventFrame>()
        .answers::<Gap>("409", "The cursor is past the end");
}

fn spending(paths: &mut Paths) {
    paths
        .add("get /meters", "listMeters", "List the 100 fullest quotas and budgets, as an operator")
        .gives::<Page<Meter>>();
    paths
        .add("get /usage", "listUsage", "List daily totals, newest first, as an operator")
        .query("by", "string", "model, unless you say caller")
        .query("from", "string", "The first day, in UTC, such as 2027-01-31")
        .query("to", "string", "The last day")
        .paged()
        .gives::<Page<UsageTotal>>();
}
