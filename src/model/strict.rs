//! A strict tool's schema, in the subset that a provider can enforce.
//!
//! Arguments are still validated against the tool's own schema, so a constraint that the provider
//! would refuse need only be described to the model.

use std::borrow::Cow;

use super::ToolSpec;
use crate::json::{self, Entries, Json, Object};

const MAX_DEPTH: usize = 32;
const FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
/// Zod gives every integer this bound, which tells a model nothing.
const SAFE_INTEGER: &str = "9007199254740991";

#[derive(Clone, Copy, PartialEq)]
pub enum Subset {
    /// No bounds, patterns or recursion.
    Anthropic,
    /// Every property is required, so `null` stands for one that is left out.
    OpenAi,
}

impl Subset {
    /// A tool whose schema the subset cannot express, such as a record, is not sent as strict.
    pub fn fit(self, tools: &[ToolSpec]) -> Cow<'_, [ToolSpec]> {
        let mut fitted = Cow::Borrowed(tools);
        for (place, tool) in tools.iter().enumerate().filter(|it| it.1.strict == Some(true)) {
            let Some(sent) = fitted.to_mut().get_mut(place) else { continue };
            match self.schema(tool.parameters.text(), 0) {
                Some(schema) => sent.parameters = schema,
                None => sent.strict = None,
            }
        }
        fitted
    }

    /// None if the subset cannot express it.
    pub fn schema(self, text: &str, depth: usize) -> Option<Json> {
        let node = json::entries(text).filter(|_| depth < MAX_DEPTH)?;
        let has = |keyword: &&str| get(&node, keyword).is_some();
        let is = |kind| get(&node, "type").is_some_and(|kinds| kinds.contains(kind));
        let (is_object, is_reference) = (is("object") || has(&"properties"), has(&"$ref"));
        let is_union = ["anyOf", "oneOf"].iter().any(has);
        let is_typed = is_object || is_union || ["type", "enum", "const", "$ref"].iter().any(has);
        if !is_typed || is("array") && !has(&"items") || is_object && (is_union || is_reference) {
            return None;
        }
        let is_formatted = get(&node, "format").is_some_and(|it| self.enforces("format", it));
        let (mut fitted, mut notes) = (json::object(), Vec::<String>::new());
        notes.extend(get(&node, "description").and_then(|text| json::parse(text).ok()));
        for (keyword, raw) in &node {
            let value = raw.get();
            fitted = match &**keyword {
                "allOf" | "prefixItems" | "patternProperties" => return None,
                "$ref" if self == Subset::Anthropic && value == r##""#""## => return None,
                "$defs" | "definitions" => fitted.with(keyword, &self.definitions(value, depth)?),
                "$ref" => fitted.with(keyword, raw),
                // `$ref` may have no sibling keywords.
                _ if is_reference => fitted,
                "items" => fitted.with(keyword, &self.schema(value, depth + 1)?),
                "anyOf" | "oneOf" => {
                    let branches = json::parse::<Vec<Json>>(value).ok()?;
                    let branches = branches.iter().map(|it| self.schema(it.text(), depth + 1));
                    fitted.with("anyOf", &branches.collect::<Option<Vec<_>>>()?)
                }
                "properties" | "required" | "additionalProperties" | "description" | "$schema" => {
                    fitted
                }
                // Zod spells each format out as a long pattern too.
                "pattern" if is_formatted => fitted,
                _ if self.enforces(keyword, value) => fitted.with(keyword, raw),
                _ if value.trim_start_matches('-') == SAFE_INTEGER => fitted,
                _ => {
                    notes.push(format!("({keyword}: {value})"));
                    fitted
                }
            };
        }
        if is_object {
            fitted = self.close(fitted, &node, depth)?;
        }
        let is_described = !notes.is_empty() && !is_reference;
        Some(fitted.maybe("description", is_described.then_some(&notes.join(" "))).done())
    }

    fn enforces(self, keyword: &str, value: &str) -> bool {
        let is_openai = self == Subset::OpenAi;
        match keyword {
            "type" | "enum" | "const" | "title" => true,
            "format" => {
                FORMATS.contains(&value.trim_matches('"')) || !is_openai && value == r#""uri""#
            }
            "minItems" => is_openai || matches!(value, "0" | "1"),
            "pattern" => is_openai && !["(?=", "(?!", "(?<"].iter().any(|it| value.contains(it)),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf"
            | "minLength" | "maxLength" | "maxItems" => is_openai,
            _ => false,
        }
    }

    fn definitions(self, text: &str, depth: usize) -> Option<Object> {
        // Only a definition that refers to another can be recursive.
        if self == Subset::Anthropic && text.contains(r#""$ref""#) {
            return None;
        }
        json::entries(text)?.iter().try_fold(json::object(), |all, (name, schema)| {
            Some(all.with(name, &self.schema(schema.get(), depth + 1)?))
        })
    }

    /// Adds an object's properties, and forbids any other.
    fn close(self, fitted: Object, node: &Entries, depth: usize) -> Option<Object> {
        let properties = match (get(node, "properties"), get(node, "additionalProperties")) {
            (Some(properties), None | Some("false")) => json::entries(properties)?,
            (None, Some("false")) => Entries::new(),
            _ => return None,
        };
        let mut required: Vec<String> = json::parse(get(node, "required").unwrap_or("[]")).ok()?;
        if required.iter().any(|name| get(&properties, name).is_none()) {
            return None;
        }
        let mut all = json::object();
        for (name, raw) in &properties {
            let mut schema = self.schema(raw.get(), depth + 1)?;
            if self == Subset::OpenAi && !required.iter().any(|it| it == name) {
                // The tool would take "left out" for a real `null`, which may mean "clear it".
                if may_be_null(&schema) {
                    return None;
                }
                let null = json::object().with("type", "null").done();
                schema = json::object().with("anyOf", &vec![schema, null]).done();
                required.push(name.to_string());
            }
            all = all.with(name, &schema);
        }
        let fitted = fitted.with("properties", &all).with("required", &required);
        Some(fitted.with("additionalProperties", &false))
    }
}

fn may_be_null(schema: &Json) -> bool {
    let node = json::entries(schema.text()).unwrap_or_default();
    let branches = get(&node, "anyOf").and_then(|list| json::parse::<Vec<Json>>(list).ok());
    let mut kinds = ["type", "enum", "const"].iter().filter_map(|keyword| get(&node, keyword));
    kinds.any(|kind| kind.contains("null")) || branches.iter().flatten().any(may_be_null)
}

fn get<'a>(node: &Entries<'a>, keyword: &str) -> Option<&'a str> {
    node.iter().find(|(name, _)| name == keyword).map(|(_, value)| value.get())
}
