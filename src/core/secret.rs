//! Keeps a secret out of messages even when it was pasted into an option that is not meant for one.

const HIDDEN: &str = "(not shown, as it may be a secret)";
const SHORTEST_TOKEN: usize = 24;

pub fn is_secret(text: &str) -> bool {
    // Random text changes between capitals, small letters and digits at most steps, and a name at few.
    let is_token = |word: &str| {
        let kinds: Vec<_> = word.bytes().map(|byte| (byte.is_ascii_uppercase(), byte.is_ascii_digit())).collect();
        let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let has_both_cases = word.bytes().any(|byte| byte.is_ascii_lowercase()) && kinds.contains(&(true, false));
        word.len() >= SHORTEST_TOKEN && has_both_cases && changes * 20 >= word.len() * 9
    };
    let is_document = text.contains(['{', '\n']) || text.contains("-----") || text.len() > 1000;
    let has_token = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+=_-".contains(c)).any(is_token);
    is_document || has_token
}

/// Text that the user gave as a name, as a message may quote it.
pub fn shown(text: &str) -> &str {
    if is_secret(text) { HIDDEN } else { text }
}

/// The name of a file that could not be read. A bare word is more likely a password than a path.
pub fn shown_path(path: &str) -> &str {
    let has_extension = path.rsplit_once('.').is_some_and(|(_, extension)| extension.len() <= 5);
    if has_extension || path.contains(['/', '\\']) { shown(path) } else { HIDDEN }
}
