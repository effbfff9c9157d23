//! What goes wrong in one run.

use std::cell::{Cell, RefCell};

use fastrand::Rng;

const STORMS: u32 = 100;
const CALMS: u32 = 50;
const CRASH_LOOPS: u32 = 4;

/// In a storm, one in this many fails.
const STORM_WRITES: u32 = 20;
const STORM_STATEMENTS: u32 = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Faults {
    None,
    /// One write fails. Until then, the run is the same as the clean one.
    AtWrite(u64, WriteFault),
    /// Reads and writes fail at random, the process is killed, and alarms are late and repeated.
    Storm {
        variant: u32,
    },
    /// Storage and processes are well. Only people, tools, the model and the network are not.
    Calm {
        variant: u32,
    },
    /// The process dies each time that it makes this kind of call.
    CrashLoop {
        variant: u32,
        poison: Poison,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteFault {
    /// The process dies before the write lands.
    CrashBefore,
    /// The process dies after the write lands, and before anyone is told.
    CrashAfter,
    /// The write is lost, and the process lives.
    Lost,
    /// The write lands, yet reports failure.
    InDoubt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Poison {
    Model,
    Tool,
}

/// Decides when storage fails. Every disk shares it, so that writes are numbered across objects.
pub struct Hazard {
    pub faults: Cell<Faults>,
    /// How many writes were tried.
    pub writes: Cell<u64>,
    rng: RefCell<Rng>,
    struck: RefCell<Vec<WriteFault>>,
}

impl WriteFault {
    pub const ALL: [Self; 4] = [Self::CrashBefore, Self::CrashAfter, Self::Lost, Self::InDoubt];
}

impl Faults {
    /// The runs that follow a clean one which made this many writes. Every `stride`th write fails
    /// in one way, and the ways take turns.
    pub fn all(writes: u64, stride: usize) -> impl Iterator<Item = Self> {
        let single = (0..writes).zip(WriteFault::ALL.into_iter().cycle()).step_by(stride);
        let single = single.map(|(at, how)| Self::AtWrite(at, how));
        let calms = (STORMS + 1..=STORMS + CALMS).map(|variant| Self::Calm { variant });
        let storms = (1..=STORMS).map(|variant| Self::Storm { variant });
        let loops = (1..=CRASH_LOOPS).flat_map(|variant| {
            [Poison::Model, Poison::Tool].map(|poison| Self::CrashLoop { variant, poison })
        });
        calms.chain(single).chain(storms).chain(loops)
    }

    /// Runs that need not follow the clean one each get a workload of their own.
    pub fn variant(self) -> u32 {
        match self {
            Self::None | Self::AtWrite(..) => 0,
            Self::Storm { variant } | Self::Calm { variant } | Self::CrashLoop { variant, .. } => {
                variant
            }
        }
    }

    pub fn is_storm(self) -> bool {
        matches!(self, Self::Storm { .. })
    }
}

impl Hazard {
    pub fn new(faults: Faults, rng: Rng) -> Self {
        let (writes, struck) = Default::default();
        Self { faults: Cell::new(faults), writes, rng: RefCell::new(rng), struck }
    }

    pub fn next_write(&self) -> Option<WriteFault> {
        let write = self.writes.replace(self.writes.get() + 1);
        let fault = match self.faults.get() {
            Faults::AtWrite(at, fault) if at == write => Some(fault),
            _ if self.storm_hits(STORM_WRITES) => self.rng.borrow_mut().choice(WriteFault::ALL),
            _ => None,
        };
        self.struck.borrow_mut().extend(fault);
        fault
    }

    pub fn fails_statement(&self) -> bool {
        self.storm_hits(STORM_STATEMENTS)
    }

    /// The faults that struck since this was last asked.
    pub fn take_struck(&self) -> Vec<WriteFault> {
        self.struck.take()
    }

    fn storm_hits(&self, one_in: u32) -> bool {
        self.faults.get().is_storm() && self.rng.borrow_mut().u32(..one_in) == 0
    }
}
