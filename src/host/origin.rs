//! Which web pages may call us. Without this, any page could make requests with a user's cookies.

use wasm_bindgen::JsValue;
use web_sys::{Headers, Response, ResponseInit, Url};

use crate::protocol::http::Refusal;

pub struct Origins {
    public: Option<String>,
    allowed: Vec<String>,
}

impl Origins {
    pub fn new(public_url: Option<&str>, allowed: &[String]) -> Result<Self, String> {
        Ok(Self {
            public: public_url.map(|url| origin_of("publicUrl", url)).transpose()?,
            allowed: allowed
                .iter()
                .map(|url| origin_of("allowedOrigins", url))
                .collect::<Result<_, _>>()?,
        })
    }

    /// Our origin as clients see it.
    pub fn own<'a>(&'a self, served_at: &'a str) -> &'a str {
        self.public.as_deref().unwrap_or(served_at)
    }

    /// Guards against DNS rebinding, in which another site's name resolves to a server on this
    /// machine. TLS rules that out, since the server has no certificate for that name.
    pub fn check_host(&self, served_at: &str) -> Result<(), Refusal> {
        let Some(host) = served_at.strip_prefix("http://") else { return Ok(()) };
        let name = host
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains(']'))
            .map_or(host, |(name, _)| name);
        let is_public = self
            .public
            .as_ref()
            .is_some_and(|public| public.split_once("://").is_some_and(|(_, it)| it == host));
        if is_public || ["localhost", "127.0.0.1", "[::1]"].contains(&name) {
            return Ok(());
        }
        Err(Refusal::new(
            403,
            "host_not_allowed",
            "over plain HTTP, the host must be a loopback name or that of publicUrl",
        ))
    }

    /// The origin to name in CORS headers, for a request from another site that we allow.
    pub fn check(
        &self,
        origin: Option<String>,
        served_at: &str,
    ) -> Result<Option<String>, Refusal> {
        match origin {
            Some(origin) if self.allowed.contains(&origin) => Ok(Some(origin)),
            Some(origin) if origin != served_at && self.public.as_ref() != Some(&origin) => {
                Err(Refusal::new(403, "origin_not_allowed", "this origin is not in allowedOrigins"))
            }
            _ => Ok(None),
        }
    }
}

/// Whether `url` is at one of `origins`, and has no user or password.
pub fn is_among(url: &str, origins: &[String]) -> bool {
    // A `blob:` URL has the origin of the URL inside it, but does not begin with it.
    Url::new(url).is_ok_and(|url| {
        origins.contains(&url.origin()) && url.href().starts_with(&format!("{}/", url.origin()))
    })
}

pub fn origin_of(option: &str, url: &str) -> Result<String, String> {
    let origin =
        Url::new(url).ok().filter(|url| !url.host().is_empty() && !url.host().contains('*'));
    let origin = origin.map(|url| format!("{}//{}", url.protocol(), url.host()));
    origin.ok_or_else(|| {
        format!("{option} takes whole origins, such as https://example.com, and not {url:?}")
    })
}

/// The headers that answer a preflight.
pub fn preflight(asked: Option<String>) -> Vec<(&'static str, String)> {
    let mut headers = vec![
        ("access-control-allow-methods", "GET, POST, DELETE".to_owned()),
        ("access-control-max-age", "7200".to_owned()),
    ];
    headers.extend(asked.map(|asked| ("access-control-allow-headers", asked)));
    headers
}

/// Copies `response` with CORS headers for `origin`, since an object's response is immutable.
pub fn share(response: &Response, origin: &str) -> Result<Response, JsValue> {
    let headers = Headers::new_with_headers(&response.headers())?;
    headers.set("access-control-allow-origin", origin)?;
    headers.set("access-control-allow-credentials", "true")?;
    let exposed = "x-task-id, www-authenticate, a2a-extensions, retry-after, content-disposition";
    headers.set("access-control-expose-headers", exposed)?;
    headers.append("vary", "origin")?;
    let init = ResponseInit::new();
    init.set_status(response.status());
    init.set_headers(&headers);
    Response::new_with_opt_readable_stream_and_init(response.body().as_ref(), &init)
}
