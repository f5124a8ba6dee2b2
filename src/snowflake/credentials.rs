//! Who signs in, and what each method sends in the handshake.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use jsonwebtoken::{Algorithm, Header};
use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::Serializer;

use super::address::is_private;
use super::key::PrivateKey;
use super::profile::Profile;
use crate::error::{Error, ErrorCode};

/// Under the service's limit of an hour, with room for a clock that runs ahead.
const JWT_LIFETIME_SECS: u64 = 50 * 60;

#[derive(Clone)]
pub struct Credentials {
    role: Option<String>,
    method: Method,
}

#[derive(Clone)]
enum Method {
    KeyPair {
        account: String,
        user: String,
        key: PrivateKey,
    },
    Pat(String),
    OAuth(Arc<OAuthClient>),
    /// The platform rotates this file, so it is read for every handshake.
    Spcs(PathBuf),
}

pub struct OAuthClient {
    pub id: String,
    pub secret: String,
    /// Snowflake's own if absent.
    pub endpoint: Option<Url>,
    given_refresh_token: Option<String>,
    /// A server with single-use refresh tokens hands out the next with each answer.
    pub refresh_token: Mutex<Option<String>>,
}

impl OAuthClient {
    fn from_profile(profile: &Profile) -> Result<Self, Error> {
        let endpoint = profile.get("oauth_token_endpoint").map(|text| {
            Url::parse(text)
                .ok()
                .filter(is_private)
                .ok_or_else(|| Error::config("oauth_token_endpoint must be an https URL."))
        });
        let given_refresh_token = profile.get("oauth_refresh_token").map(str::to_owned);
        Ok(Self {
            id: profile.require("oauth_client_id")?.to_owned(),
            secret: profile.require("oauth_client_secret")?.to_owned(),
            endpoint: endpoint.transpose()?,
            refresh_token: Mutex::new(given_refresh_token.clone()),
            given_refresh_token,
        })
    }
}

/// A bearer, or the client and the form that will get one.
pub enum Proof {
    Bearer(Bearer),
    OAuth(Arc<OAuthClient>, String),
}

/// What authenticates a request to the account URL.
#[derive(Clone, PartialEq, Eq)]
pub struct Bearer {
    pub token: String,
    pub token_type: &'static str,
    /// A container's second token, which only some services are given.
    pub spcs_service_token: Option<String>,
}

impl Bearer {
    pub fn new(token: String, token_type: &'static str) -> Self {
        Self { token, token_type, spcs_service_token: None }
    }
}

impl Credentials {
    pub fn from_profile(profile: &Profile) -> Result<Self, Error> {
        let method = match profile.choice("authorization_type", &["JWT", "PAT", "OAUTH", "SPCS"])? {
            "OAUTH" => Method::OAuth(Arc::new(OAuthClient::from_profile(profile)?)),
            "SPCS" => Method::Spcs(profile.get("spcs_token_path").unwrap_or("/snowflake/session/token").into()),
            "PAT" => Method::Pat(profile.require("personal_access_token")?.to_owned()),
            _ => Method::KeyPair {
                // A locator's region and cloud are not part of the name that signs.
                account: profile.require("account")?.split('.').next().unwrap_or_default().to_uppercase(),
                user: profile.require("user")?.to_uppercase(),
                key: load_key(profile)?,
            },
        };
        // Snowflake's SDK asks for no role with an SPCS token.
        let role = profile.get("role").filter(|_| !matches!(method, Method::Spcs(_)));
        Ok(Self { role: role.map(str::to_owned), method })
    }

    pub fn same_secret(&self, other: &Self) -> bool {
        match (&self.method, &other.method) {
            (Method::KeyPair { key, .. }, Method::KeyPair { key: other, .. }) => key.fingerprint == other.fingerprint,
            (Method::Pat(token), Method::Pat(other)) => token == other,
            (Method::OAuth(client), Method::OAuth(other)) => {
                (&client.id, &client.secret, &client.given_refresh_token)
                    == (&other.id, &other.secret, &other.given_refresh_token)
            }
            (Method::Spcs(path), Method::Spcs(other)) => path == other,
            _ => false,
        }
    }

    fn role_scope(&self) -> Option<String> {
        self.role.as_ref().map(|role| format!("session:role:{role}"))
    }

    pub fn proof(&self) -> Result<Proof, Error> {
        let bearer = |token, token_type| Ok(Proof::Bearer(Bearer::new(token, token_type)));
        match &self.method {
            Method::Pat(token) => bearer(token.clone(), "PROGRAMMATIC_ACCESS_TOKEN"),
            Method::Spcs(path) => {
                let second = std::env::var("SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH")
                    .unwrap_or("/snowflake/session/spcs_token".into());
                let spcs_service_token = read_spcs_token(Path::new(&second)).ok();
                Ok(Proof::Bearer(Bearer { spcs_service_token, ..Bearer::new(read_spcs_token(path)?, "OAUTH") }))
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
                Ok(Proof::OAuth(
                    client.clone(),
                    form.extend_pairs(self.role_scope().map(|scope| ("scope", scope))).finish(),
                ))
            }
            Method::KeyPair { account, user, key } => {
                let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                let subject = format!("{account}.{user}");
                let issuer = format!("{subject}.{}", key.fingerprint);
                let mut claims = json!({ "iss": issuer, "sub": subject, "iat": now, "exp": now + JWT_LIFETIME_SECS });
                if let Some(scope) = self.role_scope() {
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
            Method::OAuth(_) | Method::Spcs(_) => "urn:ietf:params:oauth:token-type:access_token",
        };
        form.append_pair("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
            .append_pair("scope", &self.role_scope().map_or(ingest_host.into(), |role| format!("{ingest_host} {role}")))
            .append_pair("subject_token_type", subject_token_type)
            .extend_pairs(matches!(self.method, Method::Pat(_)).then_some(("subject_token", &bearer.token)))
            .finish()
    }

    /// Nothing in it is secret.
    pub fn identity(&self) -> Value {
        match &self.method {
            Method::KeyPair { account, user, key } => {
                json!({ "method": "JWT", "role": self.role, "account": account, "user": user, "fingerprint": key.fingerprint })
            }
            Method::Pat(_) => json!({ "method": "PAT", "role": self.role }),
            Method::OAuth(_) => json!({ "method": "OAUTH", "role": self.role }),
            Method::Spcs(_) => json!({ "method": "SPCS", "role": self.role }),
        }
    }

    /// For a refusal: what was used, and what to compare it with.
    pub fn advice(&self) -> String {
        let role = self.role.as_ref().map_or("the default role".into(), |role| format!("role {role}"));
        match &self.method {
            Method::KeyPair { account, user, key } => format!(
                "Used account {account}, user {user}, {role} and the key with fingerprint {}. Compare that with \
                 RSA_PUBLIC_KEY_FP in DESCRIBE USER, and check the role's grants, network policies and this \
                 machine's clock.",
                key.fingerprint
            ),
            Method::OAuth(_) => format!(
                "Used OAuth with {role}. Check oauth_client_id and oauth_client_secret, that oauth_refresh_token has \
                 not expired, and that the security integration allows the role."
            ),
            Method::Spcs(path) => format!(
                "Used the token in {} with {role}. Check the role's grants, and that the service's specification \
                 sets enableCustomCredentials.",
                path.display()
            ),
            Method::Pat(_) => format!(
                "Used personal_access_token with {role}. Check that the token has not expired, that it allows the \
                 role, and that a network policy admits this machine."
            ),
        }
    }
}

fn read_spcs_token(path: &Path) -> Result<String, Error> {
    let problem = match std::fs::read_to_string(path) {
        Ok(token) if !token.trim().is_empty() => return Ok(token.trim().to_owned()),
        Ok(_) => "it is empty".to_owned(),
        Err(cause) => cause.to_string(),
    };
    let message = format!("Cannot read the SPCS token in {}: {problem}. Check spcs_token_path.", path.display());
    Err(Error::new(ErrorCode::AuthTokenError, message))
}

fn load_key(profile: &Profile) -> Result<PrivateKey, Error> {
    let source = match (profile.get("private_key"), profile.get("private_key_file")) {
        (Some(text), _) => text.as_bytes().to_vec(),
        (None, Some(_)) => profile.read_file("private_key_file")?,
        (None, None) => {
            return Err(Error::config(
                "No key was given. Set private_key or private_key_file, or choose another authorization_type.",
            ));
        }
    };
    PrivateKey::load(&source, profile.verbatim("private_key_passphrase"))
}
