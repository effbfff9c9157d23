//! Every bound that an agent enforces, with its default.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;
const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
pub const DAY: u64 = 24 * 60 * MINUTE;

/// Timers count milliseconds in 31 bits.
const LONGEST_TIMER: u64 = 24 * DAY;

/// The longest wait that may be left to the alarm.
pub const LONGEST_WAIT: u64 = 366 * DAY;

/// The maximum for `idBytes`.
pub const LONGEST_ID: usize = 2 * KIB;

/// The least and the most that a limit may be, and how to set it.
type Setter = (u64, u64, fn(&mut Limits, u64));

macro_rules! limits {
    ($($(#[$doc:meta])* $name:literal => $field:ident: $type:ty = $default:expr, $range:expr;)*) => {
        /// The bounds of an agent, with times in ms. `docs/limits.md` says what happens at each.
        #[derive(Clone, Debug)]
        #[cfg_attr(feature = "agent", derive(serde::Serialize))]
        #[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(rename_all = "camelCase"))]
        pub struct Limits {
            $($(#[$doc])* #[cfg_attr(feature = "agent", serde(rename = $name))] pub $field: $type,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl Limits {
            /// Sets the limit that TypeScript calls `name`.
            #[doc(hidden)]
            pub fn set(&mut self, name: &str, value: Option<u64>) -> Result<(), String> {
                const NAMES: &[&str] = &[$($name),*];
                const SETTERS: &[Setter] = &[$({
                    let range: std::ops::RangeInclusive<$type> = $range;
                    (*range.start() as u64, *range.end() as u64, |it, value| it.$field = value as $type)
                }),*];
                let (_, (min, max, set)) = (NAMES.iter().zip(SETTERS).find(|it| *it.0 == name))
                    .ok_or_else(|| format!("limits.{name} is not a limit; the limits are {}", NAMES.join(", ")))?;
                let value = value.filter(|value| (min..=max).contains(&value));
                set(self, value.ok_or_else(|| format!("limits.{name} must be a whole number from {min} to {max}"))?);
                Ok(())
            }

            /// Checks that each limit is within its range.
            #[doc(hidden)]
            pub fn check_ranges(&self) -> Result<(), String> {
                let mut copy = Self::default();
                $(copy.set($name, Some(self.$field as u64))?;)*
                Ok(())
            }
        }
    };
}

impl Limits {
    /// Checks that the limits are consistent with each other.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), String> {
        if self.retention_ms < self.repeat_ms {
            return Err(format!(
                "limits.retentionMs must be at least limits.repeatMs, which is {}: a task that is erased cannot catch a repeat",
                self.repeat_ms
            ));
        }
        Ok(())
    }
}

limits! {
    /// A request body. 1 MiB.
    "bodyBytes" => body_bytes: usize = MIB, 1..=16 * MIB;
    /// A request body on `/chat`, where a client may send its whole history. 8 MiB.
    "chatBytes" => chat_bytes: usize = 8 * MIB, 1..=32 * MIB;
    /// One file. 20 MiB.
    "fileBytes" => file_bytes: u64 = 20 << 20, 1..=512 << 20;
    /// All the files of one session. 1 GiB.
    "sessionFileBytes" => session_file_bytes: u64 = 1 << 30, 1..=1 << 40;
    /// How long an upload that no message uses is kept. 24 h.
    "uploadMs" => upload_ms: u64 = DAY, 1..=LONGEST_WAIT;
    /// How long a link to a file works. 1 h.
    "linkMs" => link_ms: u64 = 60 * MINUTE, 4..=LONGEST_WAIT;
    /// What all the requests and sessions of one isolate or process may hold at once. 40 MiB.
    "memoryBytes" => memory_bytes: usize = 40 * MIB, 5 * MIB..=2048 * MIB;
    /// Nesting in a request body or a tool's arguments. 64.
    "jsonDepth" => json_depth: usize = 64, 2..=100;
    /// A session name, a request key or a caller's id. 512.
    "idBytes" => id_bytes: usize = 512, 128..=LONGEST_ID;
    /// What is stored of a tool's result. 1 MiB.
    "toolResultBytes" => tool_result_bytes: usize = MIB, 64..=16 * MIB;
    /// What the model sees of a tool's result. 64 KiB.
    "toolResultViewBytes" => tool_result_view_bytes: usize = 64 * KIB, 64..=16 * MIB;
    /// One message from the model: text, reasoning and tool arguments together. 1 MiB.
    "replyBytes" => reply_bytes: usize = MIB, 1..=16 * MIB;
    /// Tool calls in one message from the model. 128.
    "toolCalls" => tool_calls: usize = 128, 1..=1024;
    /// Tool calls that one session checks or runs at once. 6, since a Worker has six connections.
    "parallelCalls" => parallel_calls: usize = 6, 1..=1024;
    /// Model calls in one task. 25.
    "modelCalls" => model_calls: u32 = 25, 1..=10_000;
    /// Attempts at one model call, or at one read that restarts keep interrupting. 4.
    "attempts" => attempts: u32 = 4, 1..=100;
    /// Tokens in one task, input and output together. 2 million.
    "taskTokens" => task_tokens: u64 = 2_000_000, 1..=1 << 40;
    /// Rounds of questions from one tool call. 16.
    "askRounds" => ask_rounds: u32 = 16, 1..=1000;
    /// How long a model may produce nothing. 120 s.
    "silenceMs" => silence_ms: u64 = 120 * SECOND, 1..=DAY;
    /// How long a model may produce nothing while its provider says that it is reasoning. 15 min.
    "thinkingMs" => thinking_ms: u64 = 15 * MINUTE, 1..=DAY;
    /// The longest `Retry-After` that a turn waits out. 10 min.
    "retryAfterMs" => retry_after_ms: u64 = 10 * MINUTE, 0..=DAY;
    /// How long a tool may run, unless it names its own time-out. 60 s.
    "toolTimeoutMs" => tool_timeout_ms: u64 = 60 * SECOND, 1..=DAY;
    /// How long after a write's time-out before it may be declared absent. 60 s.
    "graceMs" => grace_ms: u64 = 60 * SECOND, 0..=DAY;
    /// Deferred or unknown actions per session, and approvals waiting on staff per caller. 100.
    "waitingActions" => waiting_actions: usize = 100, 1..=10_000;
    /// How long a prompt stays open. 24 h.
    "promptMs" => prompt_ms: u64 = DAY, 1..=LONGEST_WAIT;
    /// How soon work that a restart cut off is picked up when no client asks. 30 s.
    "watchdogMs" => watchdog_ms: u64 = 30 * SECOND, 10..=DAY;
    /// How long an identical write over MCP counts as a repeat of one that has ended. 10 min.
    "repeatMs" => repeat_ms: u64 = 10 * MINUTE, 0..=LONGEST_WAIT;
    /// How long a task that was begun over MCP is kept, which is at least `repeatMs`. 30 days.
    "retentionMs" => retention_ms: u64 = 30 * DAY, 1..=LONGEST_WAIT;
    /// How long an MCP client without Tasks waits for a result before it gets a handle. 20 s.
    "blockingMs" => blocking_ms: u64 = 20 * SECOND, 1..=LONGEST_TIMER;
    /// How long a handoff waits in the inbox before it returns to the agent. 30 min.
    "claimMs" => claim_ms: u64 = 30 * MINUTE, 1..=LONGEST_WAIT;
    /// How long a handoff's holder may be quiet before it returns to the inbox. 15 min.
    "quietMs" => quiet_ms: u64 = 15 * MINUTE, 1..=LONGEST_WAIT;
    /// How long an idle conversation is kept. 0, which is for ever.
    "sessionMs" => session_ms: u64 = 0, 0..=100 * LONGEST_WAIT;
    /// How long a settled audit row is kept. 0, which is for ever.
    "auditMs" => audit_ms: u64 = 0, 0..=100 * LONGEST_WAIT;
    /// Messages waiting behind the running turn. 10.
    "queue" => queue: usize = 10, 0..=100;
    /// The same, for a message from `agent.as`. 100.
    "hostQueue" => host_queue: usize = 100, 0..=500;
    /// Further answers that are asked for when one does not fit `output`. 2.
    "repairs" => repairs: u32 = 2, 0..=10;
    /// Open event streams on one session, and on one caller's inbox. 32.
    "readers" => readers: usize = 32, 1..=1024;
    /// The interval between heartbeats on an idle stream. 15 s.
    "heartbeatMs" => heartbeat_ms: u64 = 15 * SECOND, 10..=LONGEST_TIMER;
    /// How long one stream lasts before its client must resume. 15 min.
    "streamMs" => stream_ms: u64 = 15 * MINUTE, 10..=LONGEST_TIMER;
}
