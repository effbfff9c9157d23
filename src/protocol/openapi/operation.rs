//! One operation of the document, built a clause at a time.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

pub struct Paths<'a> {
    pub generator: &'a mut SchemaGenerator,
    pub described: Value,
}

pub struct Operation<'a> {
    generator: &'a mut SchemaGenerator,
    described: &'a mut Value,
}

// Indexing a `Value` to assign makes the entry, and this code never runs in a server.
#[expect(clippy::indexing_slicing)]
impl Paths<'_> {
    /// `route` is a method and a path, such as `get /tasks/{id}`.
    pub fn add(&mut self, route: &str, id: &str, summary: &str) -> Operation<'_> {
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let described = &mut self.described[path][method];
        *described = json!({
            "operationId": id,
            "summary": summary,
            "responses": { "default": { "$ref": "#/components/responses/Refusal" } },
        });
        let names = path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
        names.fold(Operation { generator: self.generator, described }, |operation, name| {
            let schema = json!({ "type": "string" });
            operation
                .push(json!({ "in": "path", "name": name, "required": true, "schema": schema }))
        })
    }
}

#[expect(clippy::indexing_slicing)]
impl Operation<'_> {
    pub fn public(self) -> Self {
        self.described["security"] = json!([]);
        self
    }

    pub fn query(self, name: &str, kind: &str, about: &str) -> Self {
        self.optional("query", name, kind, about)
    }

    pub fn header(self, name: &str, about: &str) -> Self {
        self.optional("header", name, "string", about)
    }

    pub fn paged(self) -> Self {
        self.query("limit", "integer", "From 1 to 200, and 50 unless you say").query(
            "cursor",
            "string",
            "The last page's next",
        )
    }

    pub fn historied(self) -> Self {
        let operation = self.query("limit", "integer", "Only the newest this many messages");
        operation.query("before", "string", "Only those before the message with this id")
    }

    pub fn resumable(self, about: &str) -> Self {
        self.header("Last-Event-ID", about).query("after", "string", "The same, if that is absent")
    }

    pub fn takes<T: JsonSchema>(mut self) -> Self {
        let content = self.content::<T>("application/json");
        self.described["requestBody"] = json!({ "required": true, "content": content });
        self
    }

    pub fn takes_bytes(self) -> Self {
        self.described["requestBody"] = json!({ "required": true, "content": { "*/*": {} } });
        self
    }

    pub fn gives_bytes(self) -> Self {
        self.respond("200", json!({ "description": "OK", "content": { "*/*": {} } }))
    }

    pub fn gives<T: JsonSchema>(self) -> Self {
        self.answers::<T>("200", "OK")
    }

    pub fn answers<T: JsonSchema>(mut self, status: &str, about: &str) -> Self {
        let content = self.content::<T>("application/json");
        self.respond(status, json!({ "description": about, "content": content }))
    }

    pub fn streams<T: JsonSchema>(mut self) -> Self {
        let about = "Server-sent events. The schema is that of each, with its data parsed as JSON.";
        let content = self.content::<T>("text/event-stream");
        self.respond("200", json!({ "description": about, "content": content }))
    }

    pub fn or_csv(self) -> Self {
        self.described["responses"]["200"]["content"]["text/csv"] = json!({});
        self
    }

    pub fn or_nothing(self, about: &str) -> Self {
        self.respond("204", json!({ "description": about }))
    }

    pub fn with_header(self, status: &str, name: &str) -> Self {
        self.described["responses"][status]["headers"][name] =
            json!({ "required": true, "schema": { "type": "string" } });
        self
    }

    fn respond(self, status: &str, response: Value) -> Self {
        self.described["responses"][status] = response;
        self
    }

    fn content<T: JsonSchema>(&mut self, media_type: &str) -> Map<String, Value> {
        let media = json!({ "schema": self.generator.subschema_for::<T>() });
        Map::from_iter([(media_type.into(), media)])
    }

    fn optional(self, place: &str, name: &str, kind: &str, about: &str) -> Self {
        let schema = json!({ "type": kind });
        self.push(json!({ "in": place, "name": name, "description": about, "schema": schema }))
    }

    fn push(self, parameter: Value) -> Self {
        match &mut self.described["parameters"] {
            Value::Array(parameters) => parameters.push(parameter),
            none => *none = json!([parameter]),
        }
        self
    }
}
