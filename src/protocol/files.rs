//! Files on the wire: how a request names one, how a response links to one, and downloads.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::http::{Body, Lazy, Refusal, Request, Response};
use crate::domain::{Address, Entry, Fact, File, FileId, MOST_FILES, Media, Millis, markup};
use crate::json;
use crate::limits::Limits;

const NAME_BYTES: usize = 255;

/// A file of a new message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FileRef {
    Stored(FileId),
    /// Its bytes came in the request, where [`Lifter`](super::inline::Lifter) left `marker` for
    /// them. The gateway stores them before the session sees the message.
    Inline {
        marker: String,
        name: String,
    },
}

/// A stored file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Upload {
    id: FileId,
    name: String,
    /// What its bytes show it to be.
    media_type: String,
    bytes: u64,
}

/// A stored file, and a link to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct FileLink {
    #[serde(flatten)]
    file: Upload,
    /// Needs no credentials, and works for at most `linkMs`.
    url: String,
}

/// Makes links for one response. A page cannot put its token on an `<img>`, so each is signed.
#[derive(Clone, Debug, Default)]
pub struct Links {
    /// The URL that the agent's routes follow.
    pub site: Rc<str>,
    tenant_id: Rc<str>,
    expires_at: Millis,
}

/// What a link says, before its session has verified it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub id: FileId,
    pub tenant_id: String,
    pub address: Address,
    expires_at: Millis,
    signature: String,
}

impl FileRef {
    /// One of our own links or download routes. No URL is ever fetched.
    pub fn of_url(url: &str) -> Option<Self> {
        let (_, id) = url.split(['?', '#']).next()?.rsplit_once("/files/")?;
        id.parse().ok().map(Self::Stored)
    }

    pub fn inline(marker: &str, name: Option<&str>) -> Self {
        Self::Inline { marker: marker.into(), name: clean_name(name.unwrap_or_default()) }
    }

    pub fn stored(&self) -> Option<FileId> {
        if let Self::Stored(id) = self { Some(*id) } else { None }
    }
}

pub fn check_count(files: usize) -> Result<(), Refusal> {
    let problem = || Refusal::invalid(format!("a message takes at most {MOST_FILES} files"));
    (files <= MOST_FILES).then_some(()).ok_or_else(problem)
}

/// A name without its folders or any character that could disguise it. A long one keeps its end,
/// where the extension is.
pub fn clean_name(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.get(name.ceil_char_boundary(name.len().saturating_sub(NAME_BYTES))..);
    let seen: String =
        name.unwrap_or_default().chars().filter(|c| !markup::is_unseen(*c)).collect();
    markup::one_line(&seen).trim().into()
}

impl From<&File> for Upload {
    fn from(File { id, name, media_type, bytes, .. }: &File) -> Self {
        Self { id: *id, name: name.clone(), media_type: media_type.clone(), bytes: *bytes }
    }
}

impl Links {
    pub fn new(site: Rc<str>, tenant_id: &str, now: Millis, limits: &Limits) -> Self {
        // Rounded, so that a page which reads its history again keeps its pictures.
        let expires_at = now - now % (limits.link_ms / 4).max(1) + limits.link_ms;
        Self { site, tenant_id: tenant_id.into(), expires_at }
    }

    pub fn url(&self, file: &File) -> String {
        let (Self { site, expires_at, .. }, File { id, blob, .. }) = (self, file);
        let signature = mac(file, *expires_at).map(|mac| mac.finalize().into_bytes());
        let signature = URL_SAFE_NO_PAD.encode(signature.unwrap_or_default());
        let tenant = URL_SAFE_NO_PAD.encode(&*self.tenant_id);
        format!("{site}/files/{id}?ticket={tenant}.{}.{expires_at}.{signature}", blob.address)
    }

    /// An entry's JSON, with a link in place of each file's secret, which could sign any link.
    pub fn exported(&self, entry: &Entry) -> String {
        entry.facts.iter().flat_map(Fact::files).fold(json::encode(entry), |text, file| {
            let link = format!(r#""url":{}"#, json::encode(&self.url(file)));
            text.replace(&format!(r#""secret":"{}""#, file.secret), &link)
        })
    }

    pub fn all(&self, files: &[Rc<File>]) -> Vec<FileLink> {
        files.iter().map(|file| FileLink { file: (&**file).into(), url: self.url(file) }).collect()
    }
}

fn mac(file: &File, expires_at: Millis) -> Option<Hmac<Sha256>> {
    let mac = Hmac::new_from_slice(file.secret.as_bytes()).ok()?;
    Some(Mac::chain_update(mac, expires_at.to_string()))
}

impl Ticket {
    /// None unless the request follows a link.
    pub fn parse(path: &[&str], request: &Request) -> Option<Result<Self, Refusal>> {
        let ["files", id] = path else { return None };
        let ticket = request.parameter("ticket")?;
        let mut fields = ticket.splitn(4, '.');
        let mut read = || {
            let tenant_id = String::from_utf8(URL_SAFE_NO_PAD.decode(fields.next()?).ok()?).ok();
            Some(Self {
                id: id.parse().ok()?,
                tenant_id: tenant_id.filter(|it| it.len() <= request.limits.id_bytes)?,
                address: fields.next()?.parse().ok()?,
                expires_at: fields.next()?.parse().ok()?,
                signature: fields.next()?.into(),
            })
        };
        Some(request.expect("GET").and_then(|()| read().ok_or_else(Refusal::not_found)))
    }

    pub fn opens(&self, file: &File, now: Millis) -> bool {
        let signed = mac(file, self.expires_at).zip(URL_SAFE_NO_PAD.decode(&self.signature).ok());
        now < self.expires_at && signed.is_some_and(|(mac, it)| mac.verify_slice(&it).is_ok())
    }
}

/// A download that cannot run as a page, whatever it holds. An `<img>` still shows it.
pub fn download(file: &File, bytes: Lazy<Vec<u8>>) -> Response {
    let content_type = match file.media {
        Media::Text(encoding, _) => format!("{}; charset={}", file.media_type, encoding.label()),
        _ => file.media_type.clone(),
    };
    let headers = vec![
        ("content-type", content_type),
        ("content-length", file.bytes.to_string()),
        ("content-disposition", format!("attachment; filename*=UTF-8''{}", encoded(&file.name))),
        ("content-security-policy", "sandbox; default-src 'none'".into()),
        ("x-content-type-options", "nosniff".into()),
    ];
    Response { headers, ..Response::new(200, Body::Pieces(bytes)) }
}

/// Text that is safe in a URL or a header.
pub fn encoded(text: &str) -> String {
    const UNSAFE: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(text, UNSAFE).to_string()
}
