//! I/O errors that name their file, which the system's own do not.

use std::io;

#[derive(Debug, thiserror::Error)]
#[error("{name}: {cause}")]
struct FileError {
    name: String,
    cause: io::Error,
}

/// The error keeps its kind, and names a file only once.
pub fn in_file(name: &str) -> impl Fn(io::Error) -> io::Error {
    move |cause| match cause.get_ref().is_some_and(|inner| inner.is::<FileError>()) {
        true => cause,
        false => io::Error::new(cause.kind(), FileError { name: name.escape_debug().to_string(), cause }),
    }
}

/// Gives the error as it was before `in_file`, with the system's code.
pub fn without_file(error: &io::Error) -> &io::Error {
    error.get_ref().and_then(|inner| inner.downcast_ref::<FileError>()).map_or(error, |named| &named.cause)
}
