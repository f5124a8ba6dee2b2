//! Keeps a secret out of messages even when it was pasted into an option that is not meant for one.

const HIDDEN: &str = "(not shown, as it may be a secret)";
const SHORTEST_TOKEN: usize = 24;

pub fn is_secret(text: &str) -> bool {
    let is_document = text.contains(['{', '\n']) || text.contains("-----") || text.len() > 1000;
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+=_-".contains(c));
    is_document || is_base64(text) || words.any(|word| is_random(word, 45))
}

/// Base64's slashes cut it into words that are too short to judge, so it is judged as a whole.
fn is_base64(text: &str) -> bool {
    let is_in_alphabet = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let is_padded = text.len() >= SHORTEST_TOKEN && text.ends_with('=');
    is_in_alphabet && (is_padded || (text.contains(['+', '/']) && is_random(text, 35)))
}

/// Random text changes between capitals, small letters and digits at about 60% of its steps, and a name at few.
fn is_random(text: &str, least_percent: usize) -> bool {
    let kinds: Vec<_> = text.bytes().map(|byte| (byte.is_ascii_uppercase(), byte.is_ascii_digit())).collect();
    let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let has_both_cases = text.bytes().any(|byte| byte.is_ascii_lowercase()) && kinds.contains(&(true, false));
    text.len() >= SHORTEST_TOKEN && has_both_cases && changes * 100 >= text.len() * least_percent
}

/// Text that the user gave as a name, as a message may quote it.
pub fn shown(text: &str) -> &str {
    if is_secret(text) { HIDDEN } else { text }
}

/// The name of a file that could not be read. A bare word is more likely a password than a path.
pub fn shown_path<'a>(path: &'a str, known_secrets: &[&str]) -> &'a str {
    let has_extension = path.rsplit_once('.').is_some_and(|(_, extension)| extension.len() <= 5);
    let is_path = (has_extension || path.contains(['/', '\\'])) && !known_secrets.contains(&path.trim());
    // A `${VARIABLE}` that nothing expanded is no document, and is what the reader needs to see.
    if is_path && !is_secret(&path.replace("${", "$")) { path } else { HIDDEN }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn random_base64_does_not_pass_for_a_path() {
        let mut rng = fastrand::Rng::with_seed(1);
        // 30 bytes need no padding, so only their randomness gives them away.
        for (bytes, most_shown) in [(16, 0), (32, 0), (64, 0), (30, 10)] {
            let secret = || BASE64_STANDARD.encode((0..bytes).map(|_| rng.u8(..)).collect::<Vec<_>>());
            let secrets = std::iter::repeat_with(secret).take(10_000);
            let shown = secrets.filter(|secret| shown_path(secret, &[]) == secret).count();
            assert!(shown <= most_shown, "{shown} secrets of {bytes} bytes are shown");
        }
    }

    #[test]
    fn ordinary_paths_are_shown() {
        for path in ["/run/secrets/SnowflakeToken", "/Users/Alice/Library/Keys/prod2", "${HOME}/rsa_key.p8"] {
            assert_eq!(shown_path(path, &[]), path);
        }
    }
}
