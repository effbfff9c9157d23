//! What the model's provider bills for one call, by its own count.

use std::cell::Cell;

use stayline::domain::{Budget, Millis, TaskId, Usage};

use crate::controls::PRICE;

/// The limit that each request sets on its reply.
pub const MOST_OUTPUT: u64 = 100;

#[derive(Debug)]
pub struct Bill {
    pub task: TaskId,
    /// Those that the agent gave for the call.
    pub budgets: Vec<Budget>,
    /// The size of the request.
    bytes: u64,
    input: u64,
    output: Cell<u64>,
    /// When it last grew.
    grew_at: Cell<Millis>,
    /// The session was given this count.
    is_reported: Cell<bool>,
}

impl Bill {
    pub fn new(task: TaskId, budgets: Vec<Budget>, bytes: u64, input: u64) -> Self {
        let (output, grew_at, is_reported) = Default::default();
        Self { task, budgets, bytes, input, output, grew_at, is_reported }
    }

    pub fn add_output(&self, tokens: u64, now: Millis) {
        self.output.update(|output| output + tokens);
        self.grew_at.set(now);
    }

    pub fn report(&self) -> Usage {
        self.is_reported.set(true);
        Usage { input: self.input, output: self.output.get(), ..Usage::default() }
    }

    pub fn ended_by(&self, at: Millis) -> bool {
        self.grew_at.get() < at
    }

    pub fn tokens(&self) -> u64 {
        self.input + self.output.get()
    }

    pub fn microdollars(&self) -> u64 {
        self.input * PRICE.input as u64 + self.output.get() * PRICE.output as u64
    }

    /// The most that a session has cause to count for it.
    pub fn most_tokens(&self) -> u64 {
        if self.is_reported.get() { self.tokens() } else { self.bytes + MOST_OUTPUT }
    }
}
