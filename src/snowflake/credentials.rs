//! Who signs in, and what each method sends in the handshake.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::header::ACCEPT;
use jsonwebtoken::{Algorithm, Header};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use url::Url;
use url::form_urlencoded::Serializer;

use super::address::{is_secure, signing_name};
use super::key::PrivateKey;
use super::profile::{Profile, TOKEN, TOKEN_FILE};
use super::token_file::TokenFile;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::Fault;
use crate::core::secret::is_secret;
use crate::net::request::Request;

/// Under the service's limit of an hour, with room for a clock that runs ahead.
const JWT_LIFETIME_SECS: u64 = 50 * 60;

#[derive(Clone)]
pub struct Credentials {
    role: Option<String>,
    method: Method,
    /// A property that messages would show, and that seems to hold a secret.
    misused_key: Option<&'static str>,
}

#[derive(Clone)]
enum Method {
    KeyPair {
        account: String,
        user: String,
        key: PrivateKey,
    },
    Pat(TokenSource),
    /// An OAuth access token that something else got.
    AccessToken(TokenSource),
    OAuth(Arc<OAuthClient>),
    Spcs {
        token: Arc<TokenFile>,
        service_token: Arc<TokenFile>,
    },
}

#[derive(Clone)]
enum TokenSource {
    Given(String),
    File(Arc<TokenFile>),
}

pub struct OAuthClient {
    pub id: String,
    pub secret: String,
    /// If this is absent, it is Snowflake's own.
    pub endpoint: Option<Url>,
    scope: Option<String>,
    given_refresh_token: Option<String>,
    /// A server with single-use refresh tokens hands out the next with each answer.
    refresh_token: Arc<Mutex<Option<String>>>,
}

impl OAuthClient {
    fn from_profile(profile: &Profile, role_scope: Option<String>, earlier: Option<&Method>) -> Result<Self, Error> {
        let endpoint = profile.get("oauth_token_endpoint").map(|text| {
            Url::parse(text)
                .ok()
                .filter(is_secure)
                .ok_or_else(|| Error::config("oauth_token_endpoint must be an https URL."))
        });
        let scope = match (profile.choice("oauth_include_scope", &["true", "false"])?, profile.get("oauth_scope")) {
            ("true", own) => own.map(str::to_owned).or(role_scope),
            (_, None) => None,
            (_, Some(_)) => return Err(Error::config("oauth_scope cannot be set while oauth_include_scope is false.")),
        };
        let given_refresh_token = profile.get("oauth_refresh_token").map(str::to_owned);
        let refresh_token = match earlier {
            // The client in use may hold a newer refresh token than the profile does.
            Some(Method::OAuth(earlier)) if earlier.given_refresh_token == given_refresh_token => {
                earlier.refresh_token.clone()
            }
            _ => Arc::new(Mutex::new(given_refresh_token.clone())),
        };
        Ok(Self {
            id: profile.require("oauth_client_id")?.to_owned(),
            secret: profile.require("oauth_client_secret")?.to_owned(),
            endpoint: endpoint.transpose()?,
            scope,
            given_refresh_token,
            refresh_token,
        })
    }

    pub fn has_refresh_token(&self) -> bool {
        self.given_refresh_token.is_some()
    }

    pub fn rotate(&self, next: &str) {
        let Some(current) = &mut *self.refresh_token.lock() else { return };
        if self.given_refresh_token.as_ref() == Some(current) && current != next {
            tracing::warn!(
                "The identity provider rotated the refresh token. The new one lives only in this process, so a \
                 restart may need a new oauth_refresh_token. A key pair or client credentials have no such limit."
            );
        }
        next.clone_into(current);
    }
}

/// Who signs in. Nothing in it is secret.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Identity {
    #[cfg_attr(test, ts(type = "'JWT' | 'PAT' | 'OAUTH' | 'SPCS'"))]
    method: &'static str,
    role: Option<String>,
    /// These two come with a key pair.
    user: Option<String>,
    fingerprint: Option<String>,
}

/// A bearer, or the client and the form that will get one.
pub enum Authorization {
    Bearer(Bearer),
    OAuth(Arc<OAuthClient>, String),
}

/// What authenticates a request.
pub struct Bearer {
    token: String,
    token_type: &'static str,
    /// A container's second token, which only some services are given.
    spcs_service_token: Option<String>,
}

impl Bearer {
    pub fn new(token: String, token_type: &'static str) -> Self {
        Self { token, token_type, spcs_service_token: None }
    }

    /// `path` is percent-encoded, and may have a query.
    pub fn request(&self, method: http::Method, host: &Url, path: &str) -> Request {
        let url = Url::parse(&format!("{}{path}", host.origin().ascii_serialization())).expect("a valid path");
        let mut request = Request::new(method, url);
        if let Some(token) = &self.spcs_service_token {
            request = request.header("X-Snowflake-Spcs-Token", token);
        }
        request
            .header(ACCEPT, "application/json")
            .header("X-Snowflake-Authorization-Token-Type", self.token_type)
            .bearer_auth(&self.token)
    }
}

impl Credentials {
    pub fn from_profile(profile: &Profile, earlier: Option<&Self>) -> Result<Self, Error> {
        let (secrets, earlier) = (profile.secrets(), earlier.map(|earlier| &earlier.method));
        let is_pasted = |key| profile.get(key).is_some_and(|value| is_secret(value) || secrets.contains(&value));
        let misused_key = ["account", "user", "role"].into_iter().find(|key| is_pasted(key));
        let kind = profile.choice("authorization_type", &["JWT", "PAT", "OAUTH", "SPCS"])?;
        // Snowflake's SDK asks for no role with an SPCS token.
        let role = profile.get("role").filter(|_| kind != "SPCS").map(str::to_owned);
        // A file that was in use already may be a pipe, which would not give its token again.
        let file = |key, path: &str| {
            let in_use = earlier.into_iter().flat_map(Method::token_files).find(|file| file.path == path).cloned();
            in_use.unwrap_or_else(|| Arc::new(TokenFile::new(path, profile.shown_path(path), profile.spell(key))))
        };
        let file_or = |key, default| file(key, profile.get(key).unwrap_or(default));
        let token = profile.get(TOKEN).map(|token| TokenSource::Given(token.into()));
        let token = token.or_else(|| profile.get(TOKEN_FILE).map(|path| TokenSource::File(file(TOKEN_FILE, path))));
        let method = match (kind, token) {
            ("OAUTH", Some(token)) if profile.get("oauth_client_id").is_none() => Method::AccessToken(token),
            ("OAUTH", _) => Method::OAuth(Arc::new(OAuthClient::from_profile(profile, role_scope(&role), earlier)?)),
            ("SPCS", _) => Method::Spcs {
                token: file_or("spcs_token_path", "/snowflake/session/token"),
                service_token: file_or("spcs_service_token_path", "/snowflake/session/spcs_token"),
            },
            ("PAT", Some(token)) if profile.get("personal_access_token").is_none() => Method::Pat(token),
            ("PAT", _) => Method::Pat(TokenSource::Given(profile.require("personal_access_token")?.into())),
            _ => Method::KeyPair {
                account: signing_name(profile.require("account")?)?,
                user: profile.require("user")?.to_uppercase(),
                key: load_key(profile)?,
            },
        };
        Ok(Self { role, method, misused_key })
    }

    /// `timeout` bounds the wait for a token's file.
    pub async fn authorization(&self, timeout: Duration) -> Result<Authorization, Fault> {
        let bearer = |token, token_type| Ok(Authorization::Bearer(Bearer::new(token, token_type)));
        match &self.method {
            Method::Pat(source) => bearer(source.read(timeout).await?, "PROGRAMMATIC_ACCESS_TOKEN"),
            Method::AccessToken(source) => bearer(source.read(timeout).await?, "OAUTH"),
            Method::Spcs { token, service_token } => {
                let bearer = Bearer::new(token.read(timeout).await?, "OAUTH");
                Ok(Authorization::Bearer(Bearer {
                    spcs_service_token: service_token.read(timeout).await.ok(),
                    ..bearer
                }))
            }
            Method::OAuth(client) => {
                let mut form = Serializer::new(String::new());
                match &*client.refresh_token.lock() {
                    Some(token) => form.append_pair("grant_type", "refresh_token").append_pair("refresh_token", token),
                    None => form
                        .append_pair("grant_type", "client_credentials")
                        .append_pair("client_id", &client.id)
                        .append_pair("client_secret", &client.secret),
                };
                Ok(Authorization::OAuth(
                    client.clone(),
                    form.extend_pairs(client.scope.iter().map(|scope| ("scope", scope))).finish(),
                ))
            }
            Method::KeyPair { account, user, key } => {
                let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                let subject = format!("{account}.{user}");
                let issuer = format!("{subject}.{}", key.fingerprint);
                let mut claims = json!({ "iss": issuer, "sub": subject, "iat": now, "exp": now + JWT_LIFETIME_SECS });
                if let Some(scope) = role_scope(&self.role) {
                    claims["scp"] = scope.into();
                }
                let token = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key.signer)
                    .map_err(|cause| Error::new(ErrorCode::AuthTokenError, format!("Cannot sign a JWT: {cause}.")))
                    .map_err(|error| Fault { cause: "auth", ..Fault::blocked(error) })?;
                bearer(token, "KEYPAIR_JWT")
            }
        }
    }

    /// The form that trades the bearer for a token scoped to `ingest_host`.
    pub fn exchange_form(&self, ingest_host: &str, bearer: &Bearer) -> String {
        let mut form = Serializer::new(String::new());
        let subject_token_type = match &self.method {
            Method::KeyPair { .. } => {
                let grant_type = "urn:ietf:params:oauth:grant-type:jwt-bearer";
                return form.append_pair("grant_type", grant_type).append_pair("scope", ingest_host).finish();
            }
            Method::Pat(_) => "programmatic_access_token",
            Method::AccessToken(_) | Method::OAuth(_) | Method::Spcs { .. } => {
                "urn:ietf:params:oauth:token-type:access_token"
            }
        };
        form.append_pair("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
            .append_pair(
                "scope",
                &role_scope(&self.role).map_or(ingest_host.into(), |role| format!("{ingest_host} {role}")),
            )
            .append_pair("subject_token_type", subject_token_type)
            .extend_pairs(matches!(self.method, Method::Pat(_)).then_some(("subject_token", &bearer.token)))
            .finish()
    }

    pub fn identity(&self) -> Identity {
        let (method, user, fingerprint) = match &self.method {
            Method::KeyPair { user, key, .. } => ("JWT", Some(user.clone()), Some(key.fingerprint.clone())),
            Method::Pat(_) => ("PAT", None, None),
            Method::AccessToken(_) | Method::OAuth(_) => ("OAUTH", None, None),
            Method::Spcs { .. } => ("SPCS", None, None),
        };
        let shown = |name: Option<String>| name.filter(|_| self.misused_key.is_none());
        Identity { method, role: shown(self.role.clone()), user: shown(user), fingerprint }
    }

    /// For a refusal: what was used, and what to compare it with.
    pub fn advice(&self) -> String {
        if let Some(key) = self.misused_key {
            return format!("The property {key} must be a name, and holds what looks like a secret.");
        }
        let role = self.role.as_ref().map_or("the default role".into(), |role| format!("role {role}"));
        match &self.method {
            Method::KeyPair { account, user, key } => format!(
                "Used account {account}, user {user}, {role} and the key with fingerprint {}. Compare that with \
                 RSA_PUBLIC_KEY_FP in DESCRIBE USER, and check the role's grants, network policies and this \
                 machine's clock. An account is written ORGANIZATION-ACCOUNT, or as its locator.",
                key.fingerprint
            ),
            Method::OAuth(_) => format!(
                "Used OAuth with {role}. Check oauth_client_id and oauth_client_secret, that oauth_refresh_token has \
                 not expired, and that the security integration allows the role."
            ),
            Method::AccessToken(_) => format!("Used an OAuth access token with {role}. Check that it has not expired."),
            Method::Spcs { token, .. } => format!(
                "Used the token in {} with {role}. Check the role's grants, and that the service's specification \
                 sets enableCustomCredentials.",
                token.shown
            ),
            Method::Pat(_) => format!(
                "Used a programmatic access token with {role}. Check that it has not expired, that it allows the \
                 role, and that a network policy admits this machine."
            ),
        }
    }
}

fn role_scope(role: &Option<String>) -> Option<String> {
    role.as_ref().map(|role| format!("session:role:{role}"))
}

impl Method {
    fn token_files(&self) -> Vec<&Arc<TokenFile>> {
        match self {
            Self::Pat(TokenSource::File(file)) | Self::AccessToken(TokenSource::File(file)) => vec![file],
            Self::Spcs { token, service_token } => vec![token, service_token],
            _ => Vec::new(),
        }
    }
}

impl TokenSource {
    async fn read(&self, timeout: Duration) -> Result<String, Fault> {
        match self {
            Self::Given(token) => Ok(token.clone()),
            Self::File(file) => file.read(timeout).await,
        }
    }
}

fn load_key(profile: &Profile) -> Result<PrivateKey, Error> {
    let source = match (profile.get("private_key"), &profile.key_file) {
        (Some(text), _) => text.as_bytes().to_vec(),
        (None, Some(file)) => file.clone().map_err(Error::config)?,
        (None, None) => {
            let [text, file, method] =
                ["private_key", "private_key_file", "authorization_type"].map(|key| profile.spell(key));
            return Err(Error::config(format!("No key was given. Set {text} or {file}, or choose another {method}.")));
        }
    };
    PrivateKey::load(&source, profile.verbatim("private_key_passphrase"))
}
