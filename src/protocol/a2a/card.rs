//! The agent card.

use serde::Deserialize;

use super::error::{Error, Kind};
use crate::json::{self, Json};
use crate::protocol::http::{Body, Request, Response};

/// Supplied tasks take only the first two.
const INPUT_MODES: [&str; 7] = [
    "text/plain",
    "application/json",
    "image/jpeg",
    "image/png",
    "image/gif",
    "image/webp",
    "application/pdf",
];

/// The `a2a` option.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Card {
    /// The fields that are the agent's own to write: its name, description, version and skills.
    about: Json,
    extensions: Vec<Extension>,
    pub has_extended: bool,
    /// The application stores the tasks, so nothing streams and each context has one task.
    #[serde(default)]
    pub supplied: bool,
    /// Where webhooks may point. With none, push is off.
    pub push_origins: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema), schemars(inline))]
struct Extension {
    uri: String,
    required: bool,
    declaration: Json,
}

impl Card {
    pub fn is_sought(path: &[&str]) -> bool {
        path == [".well-known", "agent-card.json"]
    }

    /// `url` is that of the A2A endpoint.
    pub fn public(&self, url: &str, if_none_match: Option<String>) -> Response {
        let card = self.build(url, json::object());
        let tag = format!("\"{}\"", json::digest(card.text()));
        let matches = |header: String| {
            header.split(',').any(|it| ["*", &tag].contains(&it.trim().trim_start_matches("W/")))
        };
        let response = if if_none_match.is_some_and(matches) {
            Response::new(304, Body::Empty)
        } else {
            Response::json(&card)
        };
        Response {
            headers: vec![("cache-control", "public, max-age=300".into()), ("etag", tag)],
            ..response
        }
    }

    /// The card with `changes`, which are what the agent's `extendedCard` gave for a caller.
    pub fn extended(&self, url: &str, changes: Option<Json>) -> Result<Json, Error> {
        match changes {
            None => Err(Kind::ExtendedCardNotConfigured
                .because("there is no extended card for this caller")),
            Some(changes) if changes.is_object() => {
                Ok(self.build(url, json::object().merge(&changes)))
            }
            Some(_) => {
                Err(Kind::InvalidAgentResponse
                    .because("the agent's extended card is not an object"))
            }
        }
    }

    fn build(&self, url: &str, first: json::Object) -> Json {
        let interface = |binding: &str| {
            json::object()
                .with("url", url)
                .with("protocolBinding", binding)
                .with("protocolVersion", "1.0")
                .done()
        };
        let extensions: Vec<_> =
            self.extensions.iter().map(|extension| &extension.declaration).collect();
        let capabilities = json::object()
            .with("streaming", &!self.supplied)
            .with("pushNotifications", &!self.push_origins.is_empty())
            .with("extendedAgentCard", &self.has_extended)
            .maybe("extensions", Some(&extensions).filter(|all| !all.is_empty()));
        let ours = json::object()
            .with("supportedInterfaces", &[interface("JSONRPC"), interface("HTTP+JSON")])
            .with("capabilities", &capabilities)
            .with(
                "defaultInputModes",
                INPUT_MODES.get(..if self.supplied { 2 } else { 7 }).unwrap_or_default(),
            )
            .with("defaultOutputModes", &["text/plain"])
            .maybe(
                "securitySchemes",
                Json::parse(r#"{"bearer":{"httpAuthSecurityScheme":{"scheme":"Bearer"}}}"#)
                    .ok()
                    .as_ref(),
            )
            .maybe(
                "securityRequirements",
                Json::parse(r#"[{"schemes":{"bearer":{"list":[]}}}]"#).ok().as_ref(),
            );
        first.merge(&self.about).merge(&ours.done()).done()
    }

    pub(super) fn activated(&self, request: &Request) -> Vec<String> {
        let asked = request.header("a2a-extensions").unwrap_or_default();
        let uris = self.extensions.iter().map(|extension| &extension.uri);
        uris.filter(|uri| asked.split(',').any(|it| it.trim() == *uri)).cloned().collect()
    }

    pub(super) fn check_required(&self, activated: &[String]) -> Result<(), Error> {
        match self.extensions.iter().find(|it| it.required && !activated.contains(&it.uri)) {
            Some(lacking) => Err(Kind::ExtensionRequired
                .because(format!("name {} in the A2A-Extensions header", lacking.uri))),
            None => Ok(()),
        }
    }
}
