//! The one token cache of a connection. A sign-in is a task of its own, so every request that needs it shares it, and
//! none waits for it while the old token lasts.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use futures_util::future::Shared;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::address::IngestHost;
use super::credentials::Credentials;
pub use super::handshake::{Audience, DNS_HINT, Token};
use super::handshake::{Handshake, Login};
use super::host_lookups::HostLookups;
use super::profile::{Profile, ProfileSource};
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault, Origin, Reaction};
use crate::core::retry::backoff;
use crate::core::runtime;
use crate::core::tasks::Tasks;
use crate::net::http::Http;
use crate::telemetry::Telemetry;
use crate::telemetry::health::Topic;

/// A refusal backs off as if this many failures had come before, because a run of refusals can lock the user out.
const EXTRA_BACKOFF_STEPS: u32 = 3;
/// A refusal may be about one table, so it must not make the whole connection sign in again and again.
const FORCED_REFRESH_GAP: Duration = Duration::from_secs(5);
/// With no request to prompt it, a failed sign-in is tried again, so that `health()` recovers. The wait is a quarter
/// of the time that sign-ins have been failing, within these limits.
const UNPROMPTED_RETRY: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(600)];
/// A failed request waits at most this long for a sign-in that would help its retry.
const LONGEST_WAIT_FOR_SIGN_IN: Duration = Duration::from_secs(2);

type SignIn = Shared<oneshot::Receiver<Result<Arc<Token>, Fault>>>;

pub struct Session {
    pub http: Http,
    source: ProfileSource,
    tasks: Tasks,
    telemetry: Arc<Telemetry>,
    state: Mutex<State>,
}

struct State {
    login: Arc<Login>,
    /// A request was blocked, so the profile is read again before the next one.
    should_reload_profile: bool,
    ingest_host: Option<IngestHost>,
    host_lookups: HostLookups,
    /// By audience.
    caches: [Cache; 2],
}

#[derive(Default)]
struct Cache {
    token: Option<Arc<Token>>,
    sign_in: Option<SignIn>,
    /// That sign-in only asks whether the ingest host has moved.
    is_lookup: bool,
    not_before: Option<Instant>,
    /// The end of the pause that the last sign-in's Retry-After asked for, with that sign-in's fault.
    retry_after: Option<(Instant, Fault)>,
    failed_sign_ins: u32,
    failing_since: Option<Instant>,
    /// How many tokens in a row were dropped without one request having succeeded.
    dropped_tokens: u32,
    forced_refresh_at: Option<Instant>,
}

impl Cache {
    fn valid_token(&self) -> Option<Arc<Token>> {
        self.token.clone().filter(|token| SystemTime::now() < token.expires_at)
    }

    /// While a Retry-After lasts, this is the fault that brought it, with the time that is left.
    fn pause(&self) -> Option<Fault> {
        let (until, fault) = self.retry_after.as_ref()?;
        Some(Fault { retry_after: Some(until.checked_duration_since(Instant::now())?), ..fault.clone() })
    }

    fn back_off(&mut self, earlier_failures: u32) {
        self.not_before = Some(Instant::now() + backoff(earlier_failures, &mut fastrand::Rng::new()));
    }
}

impl Session {
    pub fn new(
        http: Http,
        source: ProfileSource,
        profile: Profile,
        tasks: Tasks,
        telemetry: Arc<Telemetry>,
    ) -> Result<Arc<Self>, Error> {
        let login = Arc::new(Login::new(profile, None)?);
        let (should_reload_profile, ingest_host, host_lookups, caches) = Default::default();
        let state = Mutex::new(State { login, should_reload_profile, ingest_host, host_lookups, caches });
        Ok(Arc::new(Self { http, source, tasks, telemetry, state }))
    }

    pub fn url(&self) -> url::Url {
        self.state.lock().login.url.clone()
    }

    pub fn credentials(&self) -> Credentials {
        self.state.lock().login.credentials.clone()
    }

    /// It refreshes only on demand, so that an idle connection makes no requests.
    pub async fn token(self: &Arc<Self>, audience: Audience, id: AttemptId) -> Result<Arc<Token>, Fault> {
        if std::mem::take(&mut self.state.lock().should_reload_profile) {
            self.read_profile().await;
        }
        let sign_in = {
            let cache = &mut self.state.lock().caches[audience as usize];
            if let Some(token) = cache.valid_token() {
                if token.refresh_at <= SystemTime::now() {
                    drop(self.sign_in(cache, audience, id));
                }
                return Ok(token);
            }
            // The caller waits, and not the sign-in, so that the caller's own time limit holds.
            if let Some(fault) = cache.pause() {
                self.telemetry.health.raise(Topic::SignIn, None, &fault, SystemTime::now());
                return Err(fault);
            }
            self.sign_in(cache, audience, id)
        };
        sign_in.await.unwrap_or_else(|_| Err(Fault::blocked(Error::closed())))
    }

    /// Says that a request with `token` succeeded.
    pub fn accepted(&self, token: &Token) {
        self.state.lock().caches[token.audience as usize].dropped_tokens = 0;
    }

    pub fn ingest_host_answered(&self) {
        self.state.lock().host_lookups.on_answer(Instant::now());
    }

    /// A host that has gone cannot answer 410, so a run of network faults starts a sign-in that asks for the host again.
    /// The token stays in use meanwhile.
    pub async fn ingest_host_failed(self: &Arc<Self>, began: Instant) {
        let lookup = {
            let state = &mut *self.state.lock();
            let cache = &mut state.caches[Audience::Ingest as usize];
            if cache.sign_in.is_none() && state.host_lookups.on_fault(began, Instant::now()) {
                state.ingest_host = None;
                cache.is_lookup = true;
                drop(self.sign_in(cache, Audience::Ingest, AttemptId::first()));
            }
            cache.sign_in.clone().filter(|_| cache.is_lookup)
        };
        if let Some(lookup) = lookup {
            // A retry to the old host would hang as long again, so a shorter wait for the new one is worth it.
            let _ = tokio::time::timeout((began.elapsed() / 2).min(LONGEST_WAIT_FOR_SIGN_IN), lookup).await;
        }
    }

    /// Replaces `token` if `fault` calls for that. Of many requests that fail together, only the first counts.
    /// `is_repeat` says that the caller's last request was refused too.
    pub async fn refused(self: &Arc<Self>, token: &Arc<Token>, mut fault: Fault, is_repeat: bool) -> Fault {
        let refresh = {
            let state = &mut *self.state.lock();
            state.should_reload_profile |= matches!(fault.reaction, Reaction::Blocked | Reaction::Reauthenticate);
            let cache = &mut state.caches[token.audience as usize];
            let is_current = cache.token.as_ref().is_some_and(|current| Arc::ptr_eq(current, token));
            match fault.reaction {
                // A 403 may mean that one table lacks a grant, and so may a 401 that repeats while other tables succeed.
                // The others still need the token, so it stays in use while a new one is fetched.
                Reaction::Reauthenticate if fault.status == Some(403) || (is_repeat && cache.dropped_tokens == 0) => {
                    if is_current
                        && cache.forced_refresh_at.is_none_or(|at| at.elapsed() >= FORCED_REFRESH_GAP)
                        && cache.failed_sign_ins == 0
                    {
                        cache.forced_refresh_at = Some(Instant::now());
                        Some(self.sign_in(cache, token.audience, AttemptId::first()))
                    } else {
                        None
                    }
                }
                Reaction::Reauthenticate | Reaction::Failover if is_current => {
                    if cache.dropped_tokens > 0 {
                        // The account URL takes the credentials themselves, so a second refusal there is of them.
                        let is_final =
                            token.audience == Audience::Account && fault.reaction == Reaction::Reauthenticate;
                        fault.reaction = if is_final { Reaction::Blocked } else { fault.reaction };
                        cache.back_off(cache.dropped_tokens - 1);
                    }
                    cache.token = None;
                    cache.dropped_tokens += 1;
                    state.ingest_host.take_if(|_| fault.reaction == Reaction::Failover);
                    None
                }
                _ => None,
            }
        };
        if let Some(refresh) = refresh {
            // The retry should have the new token, but not at the price of waiting for a sign-in that hangs.
            let _ = tokio::time::timeout(LONGEST_WAIT_FOR_SIGN_IN, refresh).await;
        }
        fault
    }

    /// Gives the sign-in that is under way, starting one if need be.
    fn sign_in(self: &Arc<Self>, cache: &mut Cache, audience: Audience, id: AttemptId) -> SignIn {
        let not_before = cache.not_before.max(cache.retry_after.as_ref().map(|(until, _)| *until));
        let session = self.clone();
        let start = || {
            let (sender, result) = oneshot::channel();
            let (task_session, since) = (session.clone(), SystemTime::now());
            let task = async move {
                if let Some(at) = not_before {
                    tokio::time::sleep_until(at.into()).await;
                }
                task_session.run_handshake(audience, id).await
            };
            self.tasks.spawn(task, move |result| {
                let result = result.unwrap_or_else(|panic| Err(Fault::blocked(panic)));
                let result = result.map_err(|fault| Fault { origin: Origin::SignIn, maybe_stored: false, ..fault });
                session.record(audience, &result, since);
                let _ = sender.send(result);
            });
            result.shared()
        };
        cache.sign_in.get_or_insert_with(start).clone()
    }

    async fn run_handshake(&self, audience: Audience, id: AttemptId) -> Result<Arc<Token>, Fault> {
        self.read_profile().await;
        let (login, known_host) = {
            let state = self.state.lock();
            (state.login.clone(), state.ingest_host.clone())
        };
        let (token, host) = Handshake { http: &self.http, login: &login, id }.run(audience, known_host).await?;
        let (token, state) = (Arc::new(token), &mut *self.state.lock());
        // A token of a profile that was replaced meanwhile serves only those who waited for it.
        if Arc::ptr_eq(&state.login, &login) {
            if audience == Audience::Ingest {
                state.ingest_host = host;
            }
            state.caches[audience as usize].token = Some(token.clone());
        }
        Ok(token)
    }

    fn record(self: &Arc<Self>, audience: Audience, result: &Result<Arc<Token>, Fault>, since: SystemTime) {
        let cache = &mut self.state.lock().caches[audience as usize];
        cache.sign_in = None;
        let is_lookup = std::mem::take(&mut cache.is_lookup);
        let Err(fault) = result else {
            (cache.failed_sign_ins, cache.failing_since) = (0, None);
            return self.telemetry.health.clear(Topic::SignIn, None);
        };
        let pause = fault.retry_after.filter(|_| fault.is_outage());
        cache.retry_after = pause.map(|pause| (Instant::now() + pause, fault.clone()));
        // The token is not due for renewal, so an outage of this sign-in needs no warning and no retry.
        let is_fresh = cache.token.as_ref().is_some_and(|token| SystemTime::now() < token.refresh_at);
        if fault.is_outage() && is_fresh && pause.is_none() && cache.failed_sign_ins == 0 {
            return;
        }
        // Rows need no lookup while the known host works, and their own faults show in `health()` when it does not.
        if is_lookup && is_fresh && !fault.is_outage() {
            cache.back_off(cache.failed_sign_ins + EXTRA_BACKOFF_STEPS);
            if self.telemetry.should_log(fault.error.message.clone()) {
                tracing::warn!("Cannot ask whether the ingest host has moved. {}", fault.error);
            }
            return;
        }
        if !fault.is_outage() || cache.valid_token().is_none() {
            self.telemetry.health.raise(Topic::SignIn, None, fault, since);
        }
        cache.back_off(cache.failed_sign_ins + if fault.is_outage() { 0 } else { EXTRA_BACKOFF_STEPS });
        cache.failed_sign_ins += 1;
        if cache.valid_token().is_some() && self.telemetry.should_log(fault.error.message.clone()) {
            tracing::warn!("Cannot renew the token, which is still valid for now. {}", fault.error);
        }
        let (session, failures) = (self.clone(), cache.failed_sign_ins);
        let failing_for = cache.failing_since.get_or_insert_with(Instant::now).elapsed();
        let pause = (failing_for / 4).clamp(UNPROMPTED_RETRY[0], UNPROMPTED_RETRY[1]);
        self.tasks.spawn(async move { tokio::time::sleep(pause).await }, move |_| {
            let cache = &mut session.state.lock().caches[audience as usize];
            if cache.failed_sign_ins == failures {
                drop(session.sign_in(cache, audience, AttemptId::first()));
            }
        });
    }

    /// A change to the profile or to its key file takes effect, and drops the tokens that the old one got. Rows were
    /// appended for one account, so a profile that names another URL is not taken.
    async fn read_profile(&self) {
        let (source, old) = (self.source.clone(), self.state.lock().login.clone());
        if old.profile.came_from_pipe {
            return;
        }
        let read = move || {
            let profile = source.load()?;
            match (profile != old.profile).then(|| Login::new(profile, Some(&old))).transpose()? {
                Some(login) if login.url != old.url => {
                    Err(Error::config("They are for another account URL. Connect again to use that one."))
                }
                login => Ok(login),
            }
        };
        match runtime::on_disk_thread(read).await {
            Ok(None) => {}
            Ok(Some(login)) => {
                let mut state = self.state.lock();
                state.login = Arc::new(login);
                state.ingest_host = None;
                for cache in &mut state.caches {
                    *cache = Cache { sign_in: cache.sign_in.take(), ..Cache::default() };
                }
            }
            Err(error) if self.telemetry.should_log(error.message.clone()) => {
                tracing::warn!("Keeping the credentials in use, and not the ones that were read again. {error}");
            }
            Err(_) => {}
        }
    }

    /// The first step of a sign-in by itself, for `snowfeed doctor`.
    pub async fn find_ingest_host(&self, id: AttemptId) -> Result<IngestHost, Fault> {
        let login = self.state.lock().login.clone();
        let handshake = Handshake { http: &self.http, login: &login, id };
        handshake.find_ingest_host(&handshake.bearer().await?).await
    }
}
