//! Wire formats only. Lifecycle rules are in `engine`, and access checks in `service`.

pub mod a2a;
pub mod admission;
pub mod chat;
mod exact;
pub mod files;
pub mod http;
pub mod inline;
pub mod mcp;
pub mod openapi;
pub mod pages;
mod refusal;
pub mod rest;
pub mod routes;
pub mod rpc;
mod source;
pub mod stream;
pub mod task;
