//! The contract as JSON Schema, from which `scripts/generate` makes `js/ffi/contract.ts`.

use std::borrow::Cow;
use std::pin::Pin;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{Bucket, Config, Effect, Hook, Hooks, ResolvedModel, Result, Signal, ToolRuntime};
use crate::domain::{Caller, TaskState, ToolEffect};
use crate::engine::ToolPolicy;
use crate::limits::Limits;
use crate::model::Model;

type Call<'a, Answer> = Pin<Box<dyn Future<Output = Result<Answer>> + 'a>>;

struct Contract {
    /// The types that Rust writes.
    messages: SchemaGenerator,
    /// The types that Rust reads.
    answers: SchemaGenerator,
    hooks: Vec<Value>,
}

impl Contract {
    /// `object` is the TypeScript type of what crosses beside the message. The closure is never
    /// run: it has the compiler take both types from the trait's own method.
    fn add<'a, Message: JsonSchema, Answer: JsonSchema>(
        &mut self,
        hook: Hook,
        object: &str,
        _: impl Fn(&'a dyn Hooks, Message, &'a dyn Signal) -> Call<'a, Answer>,
    ) {
        self.hooks.push(json!({
            "name": hook.name(),
            "message": self.messages.subschema_for::<Message>(),
            "object": object,
            "answer": self.answers.subschema_for::<Answer>(),
        }));
    }
}

pub fn generate() -> Value {
    let settings = SchemaSettings::draft2020_12;
    let mut all = Contract {
        messages: settings().for_serialize().into_generator(),
        answers: settings().for_deserialize().into_generator(),
        hooks: Vec::new(),
    };
    all.add(Hook::Admission, "undefined", |hooks, (), _| hooks.admission());
    all.add(Hook::Authenticate, "Request", |hooks, (), _| hooks.authenticate(&()));
    all.add(Hook::Limit, "Request", |hooks, it, _| hooks.limit(it, &()));
    all.add(Hook::Context, "Request", |hooks, it, _| hooks.context(it, &()));
    all.add(Hook::Resource, "undefined", |hooks, (), _| hooks.resource());
    all.add(Hook::Secret, "undefined", |hooks, (), _| hooks.secret());
    all.add(Hook::ExtendedCard, "undefined", |hooks, it, _| hooks.extended_card(it));
    all.add(Hook::Authorize, "undefined", |hooks, it, _| hooks.authorize(it));
    all.add(Hook::Command, "undefined", |hooks, it, _| hooks.command(it));
    all.add(Hook::Model, "AbortSignal | undefined", |hooks, it, _| hooks.model(it, None));
    all.add(Hook::System, "AbortSignal", |hooks, it, signal| hooks.system(it, signal));
    all.add(Hook::Hidden, "AbortSignal", |hooks, it, signal| hooks.hidden(it, signal));
    all.add(Hook::BeforeModel, "ToolRuntime", |hooks, it, signal| {
        hooks.before_model(it, bare(signal))
    });
    all.add(Hook::Output, "undefined", |hooks, it, _| hooks.output(it));
    all.add(Hook::Redact, "undefined", |hooks, it, _| hooks.redact(it));
    all.add(Hook::Trace, "undefined", |hooks, it, _| hooks.trace(it));
    all.add(Hook::Budgets, "AbortSignal", |hooks, it, signal| hooks.budgets(it, signal));
    all.add(Hook::Bucket, "undefined", |hooks, (), _| hooks.bucket());
    all.add(Hook::Event, "AbortSignal", |hooks, it, signal| hooks.event(it, signal));
    all.add(Hook::Check, "ToolRuntime", |hooks, it, signal| hooks.check(it, bare(signal)));
    all.add(Hook::Run, "ToolRuntime", |hooks, it, signal| hooks.run(it, bare(signal)));
    all.add(Hook::Reconcile, "ToolRuntime", |hooks, it, signal| hooks.reconcile(it, bare(signal)));
    all.answers.subschema_for::<Config>();
    all.messages.subschema_for::<Limits>();
    json!({
        "hooks": all.hooks,
        "messages": all.messages.take_definitions(true),
        "answers": all.answers.take_definitions(true),
    })
}

fn bare(signal: &dyn Signal) -> ToolRuntime<'_> {
    ToolRuntime { signal, progress: None, messages: None, files: None }
}

pub fn state_or_deleted(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [generator.subschema_for::<TaskState>(), { "const": "deleted" }] })
}

macro_rules! described_inline {
    ($($type:ty = |$generator:pat_param| $schema:expr;)*) => {$(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

described_inline! {
    Caller = |_| json_schema!({ "tsType": "Required<Caller>" });
    ToolEffect = |generator| generator.subschema_for::<Effect>();
    ResolvedModel = |generator| json_schema!({
        "allOf": [generator.subschema_for::<Model>(), { "tsType": "{ handle?: object }" }],
    });
    Box<dyn Bucket> = |_| json_schema!({ "tsType": "object" });
    ToolPolicy = |_| json_schema!({
        "tsType": "{ name: string; version?: string; hasSubject: boolean; hasPreview: boolean; reconciles: boolean }",
    });
}
