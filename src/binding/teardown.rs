//! Releases a thread's connections before its JavaScript environment goes away.
//! Node 20 and 22 can crash if a threadsafe function is used while it is being torn down.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::{Arc, Weak};

use napi::{Env, Result, check_status, sys};

use crate::connection::Connection;

thread_local! {
    static CONNECTIONS: RefCell<Vec<Weak<Connection>>> = const { RefCell::new(Vec::new()) };
}

/// Hooks run newest first, so the one hook is renewed after each threadsafe function, to run before its teardown.
pub fn release_with_environment(env: &Env, connection: &Arc<Connection>) -> Result<()> {
    CONNECTIONS.with_borrow_mut(|connections| {
        connections.retain(|connection| connection.strong_count() > 0);
        connections.push(Arc::downgrade(connection));
    });
    // SAFETY: `env` is live during this call, and the hook ignores its argument. napi's safe wrapper leaks on removal.
    unsafe {
        check_status!(sys::napi_remove_env_cleanup_hook(env.raw(), Some(release_all), std::ptr::null_mut()))?;
        check_status!(sys::napi_add_env_cleanup_hook(env.raw(), Some(release_all), std::ptr::null_mut()))
    }
}

unsafe extern "C" fn release_all(_: *mut c_void) {
    let connections = CONNECTIONS.try_with(RefCell::take).unwrap_or_default();
    connections.iter().filter_map(Weak::upgrade).for_each(|connection| connection.release());
}
