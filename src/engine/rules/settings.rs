//! What an owner sets for a whole session. It is kept in the log's head.

use super::change::{Change, change};
use crate::engine::error::{Error, Result};
use crate::engine::read::SessionView;

pub fn rename<'a>(view: SessionView, title: Option<String>) -> Result<Change<'a>> {
    view.owner.and_then(|owner| owner.name.as_ref()).ok_or(Error::NotFound)?;
    change(move |session| {
        let tx = &mut session.tx;
        if tx.head.title != title {
            tx.head.title = title;
            tx.store_head();
            tx.relist();
        }
        Ok(())
    })
}

pub fn revoke<'a>(tool: String) -> Result<Change<'a>> {
    change(move |session| {
        if session.tx.head.grants.extract_if(.., |grant| grant.tool == tool).count() > 0 {
            session.tx.store_head();
        }
        Ok(())
    })
}
