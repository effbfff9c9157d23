//! The query of `GET /usage`.

use chrono::{NaiveDate, NaiveTime};

use crate::directory::UsageFilter;
use crate::domain::Millis;
use crate::protocol::http::{Refusal, Request};

/// The start of 9999-12-31.
pub(super) const LAST_DAY: Millis = 253_402_214_400_000;

pub fn filter(request: &Request) -> Result<UsageFilter, Refusal> {
    let by_caller = match request.parameter("by").as_deref() {
        None | Some("model") => false,
        Some("caller") => true,
        Some(_) => return Err(Refusal::invalid("by must be model or caller")),
    };
    let day = |name, default| {
        let day = request.parameter(name).map_or(Some(default), |day| start_of(day.trim()));
        day.ok_or_else(|| Refusal::invalid(format!("{name} must be a day, such as 2027-01-31")))
    };
    Ok(UsageFilter { by_caller, days: (day("from", 0)?, day("to", LAST_DAY)?) })
}

pub(super) fn start_of(day: &str) -> Option<Millis> {
    let mut numbers = day.splitn(3, '-').map(|number| number.parse::<u32>().ok());
    let day = NaiveDate::from_ymd_opt(
        numbers.next()??.cast_signed(),
        numbers.next()??,
        numbers.next()??,
    )?;
    let start = day.and_time(NaiveTime::MIN).and_utc().timestamp_millis();
    Millis::try_from(start).ok().filter(|start| *start <= LAST_DAY)
}
