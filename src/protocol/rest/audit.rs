//! The query of `GET /audit`, and its rows as CSV.

use chrono::DateTime;

use super::usage::{LAST_DAY, start_of};
use crate::directory::AuditFilter;
use crate::domain::{AuditRow, Millis};
use crate::limits::DAY;
use crate::protocol::http::{Body, Lazy, Refusal, Request, Response, timestamp};

const OUTCOMES: [&str; 10] = [
    "prepared",
    "awaiting_approval",
    "executing",
    "confirmed",
    "failed",
    "unknown",
    "absent",
    "rejected",
    "canceled",
    "invalid",
];

/// Begins with a byte order mark, without which Excel does not read UTF-8.
pub const CSV_HEADER: &str = "\u{feff}requestedAt,toolName,outcome,requestedBy,approvedBy,decidedBy,\
    decidedAt,reason,subject,toolArgs,result,idempotencyKey,id\r\n";

pub fn filter(request: &Request) -> Result<AuditFilter, Refusal> {
    let text =
        |name| request.parameter(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    let span = |name| text(name).map(|value| time(name, &value)).transpose();
    let outcome = text("outcome").map(|it| it.to_ascii_lowercase());
    if outcome.as_deref().is_some_and(|it| !OUTCOMES.contains(&it)) {
        return Err(Refusal::invalid(format!("outcome must be one of {}", OUTCOMES.join(", "))));
    }
    Ok(AuditFilter {
        subject: text("subject"),
        requested_by: text("requestedBy"),
        approver: text("approver"),
        tool: text("tool"),
        outcome,
        search: text("search"),
        from: span("from")?.map(|(start, _)| start),
        to: span("to")?.map(|(_, end)| end),
    })
}

/// The first and last millisecond of a day in UTC, or of an instant.
pub fn time(name: &str, text: &str) -> Result<(Millis, Millis), Refusal> {
    // A `+` that was typed into a query arrives as a space.
    let zoned = |text: &str| DateTime::parse_from_rfc3339(text).ok();
    let zoned = zoned(text).or_else(|| zoned(&text.replace(' ', "+")));
    let instant = text.parse().ok().or(zoned.and_then(|it| it.timestamp_millis().try_into().ok()));
    let span = instant.map(|at| (at, at)).or(start_of(text).map(|start| (start, start + DAY - 1)));
    span.filter(|(start, _)| *start <= LAST_DAY).ok_or_else(|| {
        let forms =
            "a day such as 2027-01-31, a time such as 2027-01-31T09:00:00Z, or epoch milliseconds";
        Refusal::invalid(format!("{name} must be {forms}"))
    })
}

pub fn wants_csv(request: &Request) -> Result<bool, Refusal> {
    match request.parameter("format").map(|it| it.to_ascii_lowercase()).as_deref() {
        None | Some("json") => Ok(false),
        Some("csv") => Ok(true),
        Some(_) => Err(Refusal::invalid("format must be json or csv")),
    }
}

pub fn csv(lines: Lazy<Vec<u8>>) -> Response {
    let headers = vec![
        ("content-type", "text/csv; charset=utf-8".into()),
        ("content-disposition", r#"attachment; filename="audit.csv""#.into()),
    ];
    Response { headers, ..Response::new(200, Body::Pieces(lines)) }
}

pub fn csv_line(row: &AuditRow, out: &mut String) {
    let approvals = row.steps.iter().filter(|step| matches!(&*step.kind, "approved" | "edited"));
    let approvers = Vec::from_iter(approvals.filter_map(|step| step.by.as_deref())).join(", ");
    let (requested_at, decided_at) = (timestamp(row.requested_at), row.decided_at.map(timestamp));
    let id = row.id.to_string();
    let cells = [
        Some(&*requested_at),
        Some(&row.tool_name),
        Some(&row.outcome),
        Some(&row.requested_by),
        Some(&approvers),
        row.decided_by.as_deref(),
        decided_at.as_deref(),
        row.reason.as_deref(),
        row.subject.as_deref(),
        row.tool_args.as_ref().map(|it| it.text()),
        row.result.as_deref(),
        row.idempotency_key.as_deref(),
        Some(&id),
    ];
    for (index, cell) in cells.into_iter().enumerate() {
        let separator = if index == 0 { "\"" } else { ",\"" };
        out.extend([separator, &inert(cell.unwrap_or_default()).replace('"', "\"\""), "\""]);
    }
    out.push_str("\r\n");
}

/// Puts `'` wherever a spreadsheet could begin a formula. One that splits on `;` or tabs ignores our
/// quotes, so a cell may also begin after any of those, or on a new line.
fn inert(text: &str) -> String {
    let (mut safe, mut may_begin) = (String::new(), true);
    for c in text.chars() {
        if may_begin && "=+-@＝＋－＠".contains(c) {
            safe.push('\'');
        }
        may_begin = ";\t\r\n".contains(c) || may_begin && (c.is_whitespace() || c == '"');
        safe.push(c);
    }
    safe
}
