//! JSON arrays that may be too large to hold, written a few elements at a time.

use crate::domain::TaskId;
use crate::engine::{self, SessionView};

pub trait Pager {
    /// The next few pieces, or None at the end.
    fn next(&mut self, view: SessionView) -> engine::Result<Option<Vec<Piece>>>;
}

pub enum Piece {
    /// An element or its start. If it is about a task, it is only for those who may read that.
    Element(Option<TaskId>, String),
    /// More of the last element.
    More(String),
}

impl Piece {
    pub fn bytes(&self) -> usize {
        let (Self::Element(_, text) | Self::More(text)) = self;
        text.len()
    }
}

impl<F: FnMut(SessionView) -> engine::Result<Option<Vec<Piece>>>> Pager for F {
    fn next(&mut self, view: SessionView) -> engine::Result<Option<Vec<Piece>>> {
        self(view)
    }
}

/// An array, and the text before and after its elements.
pub struct Pages {
    pub start: String,
    pub pager: Box<dyn Pager>,
    pub end: &'static str,
}

impl Pages {
    pub fn array(pager: impl Pager + 'static) -> Self {
        Self { start: "[".into(), pager: Box::new(pager), end: "]" }
    }
}
