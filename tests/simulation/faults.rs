//! What goes wrong in one run.

const STORMS: u32 = 150;
const CRASH_LOOPS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Faults {
    None,
    /// One write fails. Until then, the run is the same as the clean one.
    AtWrite(u64, WriteFault),
    /// Reads and writes fail at random, the process is killed, and alarms are late and repeated.
    Storm {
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

impl WriteFault {
    pub const ALL: [Self; 4] = [Self::CrashBefore, Self::CrashAfter, Self::Lost, Self::InDoubt];
}

impl Faults {
    /// The runs that follow a clean one which made this many writes.
    pub fn all(writes: u64) -> impl Iterator<Item = Self> {
        let single = (0..writes).flat_map(|at| WriteFault::ALL.map(|how| Self::AtWrite(at, how)));
        let storms = (1..=STORMS).map(|variant| Self::Storm { variant });
        let loops = (1..=CRASH_LOOPS).flat_map(|variant| {
            [Poison::Model, Poison::Tool].map(|poison| Self::CrashLoop { variant, poison })
        });
        single.chain(storms).chain(loops)
    }

    /// Runs that need not follow the clean one each get a workload of their own.
    pub fn variant(self) -> u32 {
        match self {
            Self::None | Self::AtWrite(..) => 0,
            Self::Storm { variant } | Self::CrashLoop { variant, .. } => variant,
        }
    }

    pub fn is_storm(self) -> bool {
        matches!(self, Self::Storm { .. })
    }
}
