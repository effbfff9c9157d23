//! No folder in `src` imports one above it, and the engine names no protocol and no runtime.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// The order within a folder, lowest first. Names with a space between them share a layer, and
/// import none of each other.
const ORDERS: [(&str, &[&str]); 4] = [
    (
        "",
        &[
            "text",
            "json",
            "limits",
            "domain",
            "engine",
            "store",
            "directory",
            "model",
            "protocol",
            "hooks",
            "service",
            "host",
            "agent",
            "bin",
        ],
    ),
    ("engine", &["error", "policy", "state", "context", "read", "commit", "command", "rules"]),
    ("protocol", &["rest", "a2a chat mcp", "openapi"]),
    ("service", &["session", "handlers", "gateway"]),
];
/// The folders whose loose files are shared, and have no place in the order.
const WITH_SHARED_FILES: [&str; 2] = ["protocol", "service"];
const RUNTIMES: [&str; 5] = ["wasm_bindgen", "wasm_bindgen_futures", "js_sys", "web_sys", "worker"];
const PROTOCOLS: [&str; 3] = ["a2a", "mcp", "chat"];

/// The text of each file, by its path within `src`.
type Sources = BTreeMap<String, String>;
/// A module or an item, from the crate's root.
type Item<'a> = Vec<&'a str>;

fn read(folder: &Path, prefix: &str, sources: &mut Sources) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            read(&entry.path(), &format!("{name}/"), sources);
        } else if name.ends_with(".rs") {
            sources.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
}

/// The words, `::` and single marks of `code`, without its comments and literals.
fn tokens(mut code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = code.chars().next() {
        let past = |from: usize, end: &str| {
            code[from..].find(end).map_or(code.len(), |at| from + at + end.len())
        };
        let word = code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(code.len());
        let hashes = code[word..].bytes().take_while(|byte| *byte == b'#').count();
        let is_raw = matches!(&code[..word], "r" | "br") && code[word + hashes..].starts_with('"');
        let (length, is_token) = match first {
            _ if is_raw => (past(word + hashes + 1, &format!("\"{}", "#".repeat(hashes))), false),
            _ if word > 0 => (word, true),
            _ if code.starts_with("//") => (past(2, "\n"), false),
            _ if code.starts_with("/*") => (past(2, "*/"), false),
            _ if code.starts_with("::") => (2, true),
            '"' => (string_length(code), false),
            _ if code.starts_with("'\\") => (past(3, "'"), false),
            '\'' if code.chars().nth(2) == Some('\'') => (past(1, "'"), false),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        tokens.extend(is_token.then(|| &code[..length]));
        code = &code[length..];
    }
    tokens
}

fn string_length(code: &str) -> usize {
    let mut end = 1;
    while code.as_bytes()[end] != b'"' {
        end += if code.as_bytes()[end] == b'\\' { 2 } else { 1 };
    }
    end + 1
}

fn module_of(file: &str) -> Item<'_> {
    file.trim_end_matches(".rs").split('/').filter(|it| !matches!(*it, "mod" | "lib")).collect()
}

/// What each `crate::`, `super::` and `self::` path in a file leads to, and the name it goes by.
fn paths<'a>(file: &'a str, code: &'a str) -> Vec<(&'a str, Item<'a>)> {
    let (tokens, mut module, mut found) = (tokens(code), module_of(file), Vec::new());
    // For each open brace, whether it is an inline module's.
    let (mut rest, mut braces) = (&tokens[..], Vec::new());
    loop {
        rest = match rest {
            [] => return found,
            // A visibility imports nothing.
            ["(", "in", _, rest @ ..] => rest,
            ["crate" | "super" | "self", "::", ..] => follow(rest, module.clone(), &mut found),
            ["mod", name, "{", rest @ ..] => {
                module.push(name);
                braces.push(true);
                rest
            }
            [token, rest @ ..] => {
                if *token == "{" {
                    braces.push(false);
                } else if *token == "}" && braces.pop().unwrap() {
                    module.pop();
                }
                rest
            }
        };
    }
}

/// Follows from `item` the path that begins `tokens`, through any braces. Gives what comes after.
fn follow<'a, 't>(
    tokens: &'t [&'a str],
    mut item: Item<'a>,
    found: &mut Vec<(&'a str, Item<'a>)>,
) -> &'t [&'a str] {
    let (&first, mut rest) = tokens.split_first().unwrap();
    match first {
        "{" => {
            while rest[0] != "}" {
                rest = if rest[0] == "," { &rest[1..] } else { follow(rest, item.clone(), found) };
            }
            return &rest[1..];
        }
        "crate" => item.clear(),
        "super" => drop(item.pop()),
        "self" => {}
        name => item.push(name),
    }
    let (name, rest) = match rest {
        ["::", rest @ ..] if rest[0] != "<" => return follow(rest, item, found),
        ["as", name, rest @ ..] => (*name, rest),
        _ => (item.last().copied().unwrap_or_default(), rest),
    };
    found.push((name, item));
    rest
}

/// The names that `lib.rs` and each top folder's `mod.rs` only pass on, and the items they are.
fn aliases(sources: &Sources) -> Vec<(Item<'_>, Item<'_>)> {
    let mut aliases = Vec::new();
    for (file, code) in sources {
        let module = module_of(file);
        if module.is_empty() || module.len() == 1 && file.ends_with("/mod.rs") {
            let named = paths(file, code).into_iter();
            aliases.extend(named.map(|(name, item)| ([&module[..], &[name]].concat(), item)));
        }
    }
    aliases.retain(|(alias, item)| !item.starts_with(alias));
    aliases
}

/// The name that `item` has directly within `folder`, if it is in there.
fn name_in<'a>(folder: &str, item: &[&'a str]) -> Option<&'a str> {
    match item {
        [name, ..] if folder.is_empty() => Some(name),
        [parent, name, ..] if *parent == folder => Some(name),
        _ => None,
    }
}

fn layer(order: &[&str], name: &str) -> Option<usize> {
    order.iter().position(|names| names.split(' ').any(|it| it == name))
}

fn violations<'a>(sources: &'a Sources) -> Vec<String> {
    let (aliases, mut violations) = (aliases(sources), Vec::new());
    for (file, code) in sources {
        let mut fail = |why: String| violations.push(format!("{file} {why}"));
        let module = module_of(file);
        let resolve = |(_, item): (_, Item<'a>)| {
            let alias = aliases.iter().find(|(alias, _)| item.starts_with(alias));
            alias.map_or(item, |(_, item)| item.clone())
        };
        let imports = Vec::from_iter(paths(file, code).into_iter().map(resolve));
        for (folder, order) in ORDERS {
            let Some(own) = name_in(folder, &module) else { continue };
            let shares = WITH_SHARED_FILES.contains(&folder);
            let Some(own_layer) = layer(order, own) else {
                if !shares || *file != format!("{folder}/{own}.rs") {
                    fail(format!("is in no layer: add {own} to ORDERS"));
                }
                continue;
            };
            for item in &imports {
                // What a folder's own `mod.rs` defines is above all that is in it.
                let is_above = |name| layer(order, name).map_or(!shares, |it| it >= own_layer);
                if name_in(folder, item).is_some_and(|name| name != own && is_above(name)) {
                    fail(format!("imports {}", item.join("::")));
                }
            }
        }
        if !matches!(module[..], [] | ["host" | "agent", ..]) {
            let tokens = tokens(code);
            let used = RUNTIMES.iter().filter(|runtime| tokens.contains(runtime));
            used.for_each(|runtime| fail(format!("uses {runtime}")));
        }
        if module.starts_with(&["engine"]) {
            let text = format!("{file} {code}").to_lowercase();
            let named = PROTOCOLS.iter().filter(|protocol| text.contains(*protocol));
            named.for_each(|protocol| fail(format!("names {protocol}")));
        }
    }
    violations
}

#[test]
fn src_keeps_to_its_layers() {
    let mut sources = Sources::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "", &mut sources);
    assert!(sources.contains_key("engine/rules/mod.rs"));
    let violations = violations(&sources);
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}

#[test]
fn no_type_relies_on_what_our_json_reader_ignores() {
    let mut sources = Sources::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "", &mut sources);
    // The OpenAPI document's own shapes are never read.
    for (file, code) in sources.iter().filter(|(file, _)| !file.contains("openapi")) {
        for attribute in code.split("#[serde(").skip(1).filter_map(|it| it.split(")]").next()) {
            let is_ignored = attribute.contains("alias") || attribute.contains("deny_unknown");
            assert!(!is_ignored, "{file} has {attribute}: see src/json/fields.rs");
        }
    }
}

/// What is wrong with one file, in a crate that passes some names on.
fn judge(file: &str, code: &str) -> String {
    let files = [
        ("lib.rs", "pub use self::{agent::Agent, domain::Caller};"),
        ("service/mod.rs", "pub use self::handlers::Object as SessionObject;"),
        (file, code),
    ];
    let sources = files.into_iter().map(|(file, code)| (file.into(), code.into())).collect();
    violations(&sources).join(", ").replace(&format!("{file} "), "")
}

#[test]
fn each_kind_of_violation_is_found() {
    for (file, code, found) in [
        ("domain/a.rs", "use crate::engine::Task;", "imports engine::Task"),
        ("domain/a.rs", "use crate::{json::{self, A}, store::{self}};", "imports store"),
        ("domain/a.rs", "fn f() { g('\"', crate::host::h::<u8>()) }", "imports host::h"),
        ("domain/a.rs", "fn f<'a>(_: &'a super::super::model::M) {}", "imports model::M"),
        ("domain/mod.rs", "mod a {} use self::super::hooks::*;", "imports hooks::*"),
        ("text.rs", "macro_rules! m { () => { $crate::json::f() } }", "imports json::f"),
        ("json/a.rs", "mod b { use super::super::super::limits; }", "imports limits"),
        ("host/a.rs", "use crate::Agent;", "imports agent::Agent"),
        ("engine/read/mod.rs", "use super::commit::A;", "imports engine::commit::A"),
        ("engine/rules/a.rs", "use crate::engine::Engine;", "imports engine::Engine"),
        ("protocol/a2a/mod.rs", "use super::mcp::A;", "imports protocol::mcp::A"),
        ("protocol/mcp/mod.rs", "use super::a2a::A;", "imports protocol::a2a::A"),
        ("protocol/rest/a.rs", "use crate::protocol::chat;", "imports protocol::chat"),
        ("service/handlers/mod.rs", "use super::gateway;", "imports service::gateway"),
        (
            "service/session/mod.rs",
            "use super::SessionObject;",
            "imports service::handlers::Object",
        ),
        ("extra/mod.rs", "", "is in no layer: add extra to ORDERS"),
        ("engine/extra.rs", "", "is in no layer: add extra to ORDERS"),
        ("protocol/extra/mod.rs", "", "is in no layer: add extra to ORDERS"),
        ("service/a.rs", "#[wasm_bindgen] fn f(_: js_sys::A) {}", "uses wasm_bindgen, uses js_sys"),
        ("store/a.rs", "use {web_sys::A, worker::B};", "uses web_sys, uses worker"),
        ("engine/error.rs", "// For useChat, A2A and MCP.", "names a2a, names mcp, names chat"),
    ] {
        assert_eq!(judge(file, code), found, "{file}: {code}");
    }
}

#[test]
fn imports_from_below_and_mere_words_are_allowed() {
    for (file, code) in [
        ("engine/rules/a.rs", "use super::{b, super::state::Task}; use crate::Caller;"),
        ("engine/state/a.rs", "pub(in crate::engine) struct A; pub(super) struct B;"),
        ("engine/mod.rs", "use self::rules::A;"),
        ("text.rs", "mod tests { use super::*; }"),
        ("protocol/routes.rs", "use super::{chat, rest};"),
        ("protocol/chat/mod.rs", "use super::{http, rest};"),
        ("domain/a.rs", "// crate::host\n/* worker */ f(\"\\\" crate::host\", r#\"\" worker\"#);"),
        ("host/a.rs", "use worker::Delay;"),
    ] {
        assert_eq!(judge(file, code), "", "{file}: {code}");
    }
}
