//! What lines of one pattern have in common: their words, without the values between them.

/// Stands for a value in a template.
pub const VALUE: &str = "#";

/// A line that is alike this far is alike.
const MAX_BYTES: usize = 400;

/// Writes the template of `message` over `template`, each word followed by a space.
pub fn write_template(message: &str, template: &mut String) {
    template.clear();
    let message = &message[..message.floor_char_boundary(MAX_BYTES)];
    let is_separator = |c| {
        matches!(c, ' ' | '\t' | '=' | ',' | ';' | ':' | '|' | '"' | '\'')
            || matches!(c, '(' | ')' | '[' | ']' | '{' | '}' | '<' | '>')
    };
    let mut previous = "";
    for word in message.split(is_separator).filter(|word| !word.is_empty()) {
        // A status of 500 is not another value of a status of 200.
        let is_status = word.len() <= 3
            && (previous.starts_with("HTTP/") || matches!(previous, "status" | "code"));
        let constant = if is_status { word } else { constant_part(word) };
        previous = word;
        if !constant.is_empty() {
            template.extend([constant, " "]);
        }
        if constant.len() < word.len() && !template.ends_with("# ") {
            template.extend([VALUE, " "]);
        }
    }
}

/// All of a word, nothing of a value, and the label of a labelled value such as `core.1234`.
fn constant_part(word: &str) -> &str {
    let (mut slashes, mut dots, mut has_digit, mut has_capital) = (0, 0, false, false);
    for byte in word.trim_end_matches('.').bytes() {
        slashes += usize::from(matches!(byte, b'/' | b'\\'));
        dots += usize::from(byte == b'.');
        has_digit |= byte.is_ascii_digit();
        has_capital |= byte.is_ascii_uppercase();
    }
    let is_path = slashes > 1 || word.starts_with('/');
    let is_host = dots > 1 && !has_capital && !word.contains("..");
    if is_path || is_host || is_calendar_word(word) {
        return "";
    }
    if !has_digit {
        return word;
    }
    let letters = word.bytes().take_while(u8::is_ascii_alphabetic).count();
    let is_label = letters >= 3
        && !word.as_bytes()[letters].is_ascii_digit()
        && !word.bytes().take(letters).all(|byte| byte.is_ascii_hexdigit());
    if is_label { &word[..letters] } else { "" }
}

pub fn is_calendar_word(word: &str) -> bool {
    const NAMES: &[u8] = b"JanFebMarAprMayJunJulAugSepOctNovDecMonTueWedThuFriSatSun";
    word.len() == 3 && NAMES.chunks(3).any(|name| name == word.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(message: &str) -> String {
        let mut template = String::new();
        write_template(message, &mut template);
        template
    }

    #[test]
    fn values_go_and_words_stay() {
        assert_eq!(template("sent 12 kB to a.example.org:80 (/v1/x)"), "sent # kB to # ");
        assert_eq!(template("job_17 dead4e2f-1 on Mon"), "job # on # ");
        assert_ne!(template("GET / HTTP/1.1\" 200"), template("GET / HTTP/1.1\" 502"));
        assert_ne!(template("VM Started"), template("VM Paused"));
    }
}
