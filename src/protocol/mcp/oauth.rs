//! How a client finds out where to get a token (RFC 9728).

use serde::Deserialize;

use crate::json;
use crate::protocol::http::Response;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// Who issues tokens for this agent.
#[derive(Debug, Deserialize)]
pub struct Resource {
    issuers: Vec<String>,
    scopes: Option<Vec<String>>,
}

impl Resource {
    /// Whether `path` asks for the metadata of the endpoint at `endpoint`.
    pub fn is_sought(path: &[&str], endpoint: &[&str]) -> bool {
        matches!(path, [".well-known", "oauth-protected-resource", rest @ ..] if rest.is_empty() || rest == endpoint)
    }

    pub fn metadata(&self, origin: &str, endpoint: &[&str]) -> Response {
        let metadata = json::object()
            .with("resource", &format!("{origin}/{}", endpoint.join("/")))
            .with("authorization_servers", &self.issuers)
            .maybe("scopes_supported", self.scopes.as_ref())
            .with("bearer_methods_supported", &["header"]);
        Response::json(&metadata.done())
    }
}

/// The `WWW-Authenticate` value of a refusal.
pub fn challenge(
    resource: &Resource,
    origin: &str,
    endpoint: &[&str],
    error: Option<&str>,
) -> String {
    let scope = resource.scopes.as_ref().map(|scopes| format!(r#", scope="{}""#, scopes.join(" ")));
    let error = error.map(|error| format!(r#", error="{error}""#));
    let url = format!("{origin}{WELL_KNOWN}/{}", endpoint.join("/"));
    format!(
        r#"Bearer resource_metadata="{url}"{}{}"#,
        error.unwrap_or_default(),
        scope.unwrap_or_default()
    )
}
