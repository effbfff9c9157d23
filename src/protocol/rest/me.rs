//! What a client needs at start-up: who the caller is, and which protocols are served.

use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Me<'a> {
    pub tenant_id: &'a str,
    pub actor_id: &'a str,
    pub roles: &'a [String],
    /// Whether the caller may settle unknown outcomes and read the audit. A single user may.
    pub is_operator: bool,
    /// Whether the caller has one of the agent's `supportRoles`.
    pub is_support: bool,
    pub serves_mcp: bool,
    pub serves_a2a: bool,
    /// Whether `/usage` has totals.
    pub has_usage: bool,
}
