//! A request as its caller describes it.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, HeaderName, HeaderValue, USER_AGENT};
use http::{Method, request};
use http_body_util::Full;
use percent_encoding::percent_decode_str;
use url::Url;

/// Acknowledgements, tokens and errors are far smaller than this.
const ANSWER_BYTES: usize = 128 << 10;

pub struct Request {
    head: request::Builder,
    body: Bytes,
    max_answer_bytes: usize,
}

impl Request {
    pub fn new(method: Method, mut url: Url) -> Self {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = (!url.username().is_empty() || url.password().is_some())
            .then(|| (decode(url.username()), decode(url.password().unwrap_or_default())));
        if user.is_some() {
            let _ = (url.set_username(""), url.set_password(None));
        }
        let head = request::Builder::new().method(method).uri(String::from(url));
        let request = Self { head, body: Bytes::new(), max_answer_bytes: ANSWER_BYTES };
        match user {
            Some((name, password)) => request.basic_auth(&name, &password),
            None => request,
        }
    }

    pub fn header<N, V>(self, name: N, value: V) -> Self
    where
        N: TryInto<HeaderName, Error: Into<http::Error>>,
        V: TryInto<HeaderValue, Error: Into<http::Error>>,
    {
        Self { head: self.head.header(name, value), ..self }
    }

    pub fn bearer_auth(self, token: &str) -> Self {
        self.authorization(format!("Bearer {token}"))
    }

    pub fn basic_auth(self, name: &str, password: &str) -> Self {
        self.authorization(format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))))
    }

    fn authorization(mut self, value: String) -> Self {
        if let Some(headers) = self.head.headers_mut() {
            headers.remove(AUTHORIZATION);
        }
        self.header(AUTHORIZATION, value)
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Lets a success be longer than usual by this much.
    pub fn expecting(self, answer_bytes: usize) -> Self {
        Self { max_answer_bytes: ANSWER_BYTES + answer_bytes, ..self }
    }

    pub(super) fn body_bytes(&self) -> usize {
        self.body.len()
    }

    /// How much of an answer is read, by whether it is a success.
    pub(super) fn answer_limit(&self) -> impl Fn(bool) -> usize + use<> {
        let most = self.max_answer_bytes;
        move |is_success| if is_success { most } else { ANSWER_BYTES }
    }

    pub(super) fn build(self, user_agent: &str) -> Result<http::Request<Full<Bytes>>, http::Error> {
        let mut request = self.head.header(USER_AGENT, user_agent).body(Full::new(self.body))?;
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        Ok(request)
    }
}
