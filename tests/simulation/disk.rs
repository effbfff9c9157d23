//! SQLite that fails when the run says so.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use fastrand::Rng;
use stayline::engine::{Entry, Log, LogError, Seq};
use stayline::store::{Row, Sql, SqlLog, Value};

use crate::faults::{Faults, WriteFault};
use crate::sqlite::Sqlite;

/// In a storm, one in this many fails.
const STORM_WRITES: u32 = 12;
const STORM_STATEMENTS: u32 = 200;

pub struct Disk {
    sqlite: Sqlite,
    faults: Cell<Faults>,
    rng: RefCell<Rng>,
    writes: Cell<u64>,
    stored: Cell<Seq>,
    struck: RefCell<Vec<WriteFault>>,
}

/// An engine's way to the disk.
pub struct Connection(pub Rc<Disk>);

impl Disk {
    pub fn new(faults: Faults, rng: Rng) -> Self {
        Self {
            sqlite: Sqlite::new(),
            faults: Cell::new(faults),
            rng: RefCell::new(rng),
            writes: Cell::new(0),
            stored: Cell::new(0),
            struck: RefCell::default(),
        }
    }

    pub fn heal(&self) {
        self.faults.set(Faults::None);
    }

    /// How many writes were tried.
    pub fn writes(&self) -> u64 {
        self.writes.get()
    }

    /// The last entry that has landed.
    pub fn stored(&self) -> Seq {
        self.stored.get()
    }

    /// The faults that struck since this was last asked.
    pub fn take_struck(&self) -> Vec<WriteFault> {
        self.struck.take()
    }

    /// The whole log, read without waking the session.
    pub fn entries(&self) -> Vec<Entry> {
        match self.stored() {
            0 => Vec::new(),
            last => SqlLog(self.sqlite.clone()).read(1..last + 1, None).unwrap(),
        }
    }

    fn next_write_fault(&self) -> Option<WriteFault> {
        let write = self.writes.replace(self.writes() + 1);
        match self.faults.get() {
            Faults::AtWrite(at, fault) if at == write => Some(fault),
            _ if self.storm_hits(STORM_WRITES) => self.rng.borrow_mut().choice(WriteFault::ALL),
            _ => None,
        }
    }

    fn storm_hits(&self, one_in: u32) -> bool {
        self.faults.get().is_storm() && self.rng.borrow_mut().u32(..one_in) == 0
    }
}

impl Sql for Connection {
    fn run(&self, statement: &'static str, parameters: &[Value]) -> Result<Vec<Row>, LogError> {
        if self.0.storm_hits(STORM_STATEMENTS) {
            return Err(failure());
        }
        self.0.sqlite.run(statement, parameters)
    }

    fn transaction(&self, body: &mut dyn FnMut() -> Result<(), LogError>) -> Result<(), LogError> {
        let Self(disk) = self;
        let fault = disk.next_write_fault();
        disk.struck.borrow_mut().extend(fault);
        let lands = !matches!(fault, Some(WriteFault::CrashBefore | WriteFault::Lost));
        disk.sqlite.transaction(&mut || body().and(if lands { Ok(()) } else { Err(failure()) }))?;
        let head = SqlLog(disk.sqlite.clone()).open().unwrap().unwrap().head;
        disk.stored.set(head.last);
        if fault == Some(WriteFault::InDoubt) { Err(failure()) } else { Ok(()) }
    }

    fn erase(&self) -> Result<(), LogError> {
        self.0.sqlite.erase()
    }
}

fn failure() -> LogError {
    LogError::Storage("the simulated disk failed".into())
}
