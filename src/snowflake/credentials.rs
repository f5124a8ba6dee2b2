//! Who signs in, and what each method sends in the handshake.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use http::header::ACCEPT;
use jsonwebtoken::{Algorithm, Header};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use url::Url;
use url::form_urlencoded::Serializer;

use super::address::{is_secure, read_account};
use super::key::PrivateKey;
use super::profile::{Profile, TOKEN, TOKEN_FILE};
use crate::core::error::{Error, ErrorCode};
use crate::core::secret::{is_secret, shown_path};
use crate::net::request::Request;

/// Under the service's limit of an hour, with room for a clock that runs ahead.
const JWT_LIFETIME_SECS: u64 = 50 * 60;
const SECRET_KEYS: [&str; 5] =
    ["personal_access_token", "private_key_passphrase", "oauth_client_secret", "oauth_refresh_token", TOKEN];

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
    Spcs(String),
}

#[derive(Clone)]
enum TokenSource {
    Given(String),
    /// Its owner rotates the file, so it is read for every sign-in.
    File(String),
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
        let secrets = SECRET_KEYS.map(|key| profile.get(key));
        let is_pasted = |key| profile.get(key).is_some_and(|value| is_secret(value) || secrets.contains(&Some(value)));
        let misused_key = ["account", "user", "role"].into_iter().find(|key| is_pasted(key));
        let kind = profile.choice("authorization_type", &["JWT", "PAT", "OAUTH", "SPCS"])?;
        // Snowflake's SDK asks for no role with an SPCS token.
        let role = profile.get("role").filter(|_| kind != "SPCS").map(str::to_owned);
        let token = profile.get(TOKEN).map(|token| TokenSource::Given(token.into()));
        let token = token.or_else(|| profile.get(TOKEN_FILE).map(|path| TokenSource::File(path.into())));
        let method = match (kind, token) {
            ("OAUTH", Some(token)) if profile.get("oauth_client_id").is_none() => Method::AccessToken(token),
            ("OAUTH", _) => {
                let earlier = earlier.map(|earlier| &earlier.method);
                Method::OAuth(Arc::new(OAuthClient::from_profile(profile, role_scope(&role), earlier)?))
            }
            ("SPCS", _) => Method::Spcs(profile.get("spcs_token_path").unwrap_or("/snowflake/session/token").into()),
            ("PAT", Some(token)) if profile.get("personal_access_token").is_none() => Method::Pat(token),
            ("PAT", _) => Method::Pat(TokenSource::Given(profile.require("personal_access_token")?.into())),
            _ => Method::KeyPair {
                account: read_account(profile.require("account")?).1,
                user: profile.require("user")?.to_uppercase(),
                key: load_key(profile)?,
            },
        };
        Ok(Self { role, method, misused_key })
    }

    pub fn authorization(&self) -> Result<Authorization, Error> {
        let bearer = |token, token_type| Ok(Authorization::Bearer(Bearer::new(token, token_type)));
        match &self.method {
            Method::Pat(source) => bearer(source.read()?, "PROGRAMMATIC_ACCESS_TOKEN"),
            Method::AccessToken(source) => bearer(source.read()?, "OAUTH"),
            Method::Spcs(path) => {
                let second = std::env::var("SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH")
                    .unwrap_or("/snowflake/session/spcs_token".into());
                let spcs_service_token = read_token(&second, "spcs_token_path").ok();
                Ok(Authorization::Bearer(Bearer {
                    spcs_service_token,
                    ..Bearer::new(read_token(path, "spcs_token_path")?, "OAUTH")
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
                    .map_err(|cause| Error::new(ErrorCode::AuthTokenError, format!("Cannot sign a JWT: {cause}.")))?;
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
            Method::AccessToken(_) | Method::OAuth(_) | Method::Spcs(_) => {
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
            Method::Spcs(_) => ("SPCS", None, None),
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
            Method::Spcs(path) => format!(
                "Used the token in {} with {role}. Check the role's grants, and that the service's specification \
                 sets enableCustomCredentials.",
                shown_path(path)
            ),
            Method::Pat(_) => format!(
                "Used personal_access_token with {role}. Check that the token has not expired, that it allows the \
                 role, and that a network policy admits this machine."
            ),
        }
    }
}

fn role_scope(role: &Option<String>) -> Option<String> {
    role.as_ref().map(|role| format!("session:role:{role}"))
}

impl TokenSource {
    fn read(&self) -> Result<String, Error> {
        match self {
            Self::Given(token) => Ok(token.clone()),
            Self::File(path) => read_token(path, "token_file_path"),
        }
    }
}

fn read_token(path: &str, property: &str) -> Result<String, Error> {
    let problem = match std::fs::read_to_string(path) {
        Ok(token) if !token.trim().is_empty() => return Ok(token.trim().to_owned()),
        Ok(_) => "it is empty".to_owned(),
        Err(cause) => cause.to_string(),
    };
    let message = format!("Cannot read the token in {}: {problem}. Check {property}.", shown_path(path));
    Err(Error::new(ErrorCode::AuthTokenError, message))
}

fn load_key(profile: &Profile) -> Result<PrivateKey, Error> {
    let source = match (profile.get("private_key"), &profile.key_file) {
        (Some(text), _) => text.as_bytes().to_vec(),
        (None, Some(file)) => file.clone().map_err(Error::config)?,
        (None, None) => {
            return Err(Error::config(
                "No key was given. Set private_key or private_key_file, or choose another authorization_type.",
            ));
        }
    };
    PrivateKey::load(&source, profile.verbatim("private_key_passphrase"))
}
