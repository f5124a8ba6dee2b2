//! Stops a thread's clients before its JavaScript environment goes away.
//! Node 20 and 22 can crash if a threadsafe function is used while it is being torn down.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::{Arc, Weak};

use napi::{Env, Result, check_status, sys};

use crate::client::Tasks;

thread_local! {
    static CLIENTS: RefCell<Vec<Weak<Tasks>>> = const { RefCell::new(Vec::new()) };
}

/// Hooks run newest first, so the one hook is renewed after each threadsafe function, to run before its teardown.
pub fn stop_with_environment(env: &Env, tasks: &Arc<Tasks>) -> Result<()> {
    CLIENTS.with_borrow_mut(|clients| {
        clients.retain(|client| client.strong_count() > 0);
        clients.push(Arc::downgrade(tasks));
    });
    // SAFETY: `env` is live during this call, and the hook ignores its argument. napi's safe wrapper leaks on removal.
    unsafe {
        check_status!(sys::napi_remove_env_cleanup_hook(env.raw(), Some(stop_all), std::ptr::null_mut()))?;
        check_status!(sys::napi_add_env_cleanup_hook(env.raw(), Some(stop_all), std::ptr::null_mut()))
    }
}

unsafe extern "C" fn stop_all(_: *mut c_void) {
    let clients = CLIENTS.try_with(RefCell::take).unwrap_or_default();
    clients.iter().filter_map(Weak::upgrade).for_each(|tasks| tasks.shut_down());
}
