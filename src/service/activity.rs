//! A list of sessions by activity, which a caller's directory gathers from those that may have moved.

use super::directory_object::DirectoryObject;
use super::remote;
use crate::directory::{CallerDirectory, Listed, Overview, Paging, Recent};
use crate::domain::Caller;
use crate::json::Json;
use crate::protocol::http::Refusal;

/// How far past the first page to look for a session that has been active since it was last listed.
const LOOKAHEAD: usize = 50;

impl DirectoryObject {
    /// Each item is an [`Overview`].
    pub(super) async fn activity(
        &self,
        owner: &Caller,
        paging: &Paging,
    ) -> Result<Listed, Refusal> {
        let (directory, is_first) = (CallerDirectory(&*self.object), paging.cursor.is_none());
        let count = paging.limit + if is_first { LOOKAHEAD } else { 1 };
        let mut known = self.migrated(|| directory.recent(paging, count))?;
        let has_more = known.len() > paging.limit;
        known.truncate(if is_first { count } else { paging.limit });
        let mut next = known.last().map(|last| last.active.clone());
        let answers =
            remote::all(known.iter().map(async |it| Ok(self.ask(owner, it).await))).await?;
        let mut sessions = Vec::<Recent>::new();
        for (mut session, answer) in known.into_iter().zip(answers) {
            let Some(overview) = answer else { continue };
            directory.refresh(&mut session, overview)?;
            sessions.insert(sessions.partition_point(|it| it.active > session.active), session);
        }
        // A later page ends where it did before its sessions moved up, so that none is skipped.
        if let Some(last) = sessions.get(paging.limit - 1).filter(|_| is_first) {
            next = Some(last.active.clone());
        }
        let items = sessions.iter().take(paging.limit).map(|it| Json::of(&it.overview)).collect();
        Ok(Listed { items, next: next.filter(|_| has_more) })
    }

    /// None for a session that is gone. One that cannot answer is listed as it was last known.
    async fn ask(
        &self,
        owner: &Caller,
        Recent { address, overview, .. }: &Recent,
    ) -> Option<Overview> {
        // A session that slept while `sessionMs` was unset has no alarm for it.
        let kept_ms = self.service.limits().session_ms;
        if overview.is_idle && (kept_ms == 0 || self.service.now() < overview.active_at + kept_ms) {
            return Some(overview.clone());
        }
        let answer = super::gateway::overview(&self.service, owner, *address).await;
        answer
            .inspect_err(|it| self.service.note("request.failed", it))
            .unwrap_or(Some(overview.clone()))
    }
}
