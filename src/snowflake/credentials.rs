//! Who signs in, and what each method sends in the handshake.

use std::time::{SystemTime, UNIX_EPOCH};

use jsonwebtoken::{Algorithm, Header};
use serde_json::json;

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
    KeyPair { account: String, user: String, key: PrivateKey },
    Pat(String),
}

/// What authenticates a request to the account URL.
#[derive(Clone, PartialEq, Eq)]
pub struct Bearer {
    pub token: String,
    pub token_type: &'static str,
}

impl Credentials {
    pub fn from_profile(profile: &Profile) -> Result<Self, Error> {
        let method = match profile.choice("authorization_type", &["JWT", "PAT"])? {
            "PAT" => Method::Pat(profile.require("personal_access_token")?.to_owned()),
            _ => Method::KeyPair {
                // A locator's region and cloud are not part of the name that signs.
                account: profile.require("account")?.split('.').next().unwrap_or_default().to_uppercase(),
                user: profile.require("user")?.to_uppercase(),
                key: load_key(profile)?,
            },
        };
        Ok(Self { role: profile.get("role").map(str::to_owned), method })
    }

    pub fn same_secret(&self, other: &Self) -> bool {
        match (&self.method, &other.method) {
            (Method::KeyPair { key, .. }, Method::KeyPair { key: other, .. }) => key.fingerprint == other.fingerprint,
            (Method::Pat(token), Method::Pat(other)) => token == other,
            _ => false,
        }
    }

    fn role_scope(&self) -> Option<String> {
        self.role.as_ref().map(|role| format!("session:role:{role}"))
    }

    pub fn bearer(&self) -> Result<Bearer, Error> {
        match &self.method {
            Method::Pat(token) => Ok(Bearer { token: token.clone(), token_type: "PROGRAMMATIC_ACCESS_TOKEN" }),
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
                Ok(Bearer { token, token_type: "KEYPAIR_JWT" })
            }
        }
    }

    /// The form that trades the bearer for a token scoped to `ingest_host`.
    pub fn exchange_form(&self, ingest_host: &str) -> String {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        match &self.method {
            Method::KeyPair { .. } => form
                .append_pair("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
                .append_pair("scope", ingest_host),
            Method::Pat(token) => form
                .append_pair("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
                .append_pair("scope", &self.role_scope().map_or(ingest_host.into(), |r| format!("{ingest_host} {r}")))
                .append_pair("subject_token_type", "programmatic_access_token")
                .append_pair("subject_token", token),
        }
        .finish()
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
            Method::Pat(_) => format!(
                "Used personal_access_token with {role}. Check that the token has not expired, that it allows the \
                 role, and that a network policy admits this machine."
            ),
        }
    }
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
