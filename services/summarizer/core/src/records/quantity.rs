//! Reads numbers as people and programs write them, so that they can be compared.

/// `1,234.5`, `1.234,5`, `$12`, `80%`, `1.5G`, `100Mi`, `250ms`, `3d4h` or `7:53.61`.
/// `decimal_comma` settles what `1,234` means.
pub fn number(text: &str, decimal_comma: bool) -> Option<f64> {
    let text = text.trim_start_matches(['$', '€', '£', '¥', ' ']);
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '+' | '.')) {
        return None;
    }
    if !decimal_comma && let Ok(plain) = text.parse::<f64>() {
        return plain.is_finite().then_some(plain);
    }
    if text.len() > 32 {
        return None;
    }
    if text.contains(':') {
        return text
            .split(':')
            .try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?));
    }
    let is_digit = |c: char| c.is_ascii_digit() || "+-.,' \u{a0}\u{202f}".contains(c);
    let (digits, rest) = text.split_at(text.find(|c| !is_digit(c)).unwrap_or(text.len()));
    let (unit, rest) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
    let point = if decimal_comma { ',' } else { '.' };
    let digits = digits.chars().filter(|&c| c.is_ascii_digit() || c == '-' || c == point);
    let value: f64 =
        digits.map(|c| if c == ',' { '.' } else { c }).collect::<String>().parse().ok()?;
    let smaller = match (unit, rest) {
        (_, "") => 0.0,
        ("y" | "d" | "h" | "m", _) => number(rest, decimal_comma)?,
        _ => return None,
    };
    Some(value * scale(unit.trim())? + smaller)
}

fn scale(unit: &str) -> Option<f64> {
    let power = match unit {
        "" | "%" | "B" | "s" | "€" | "$" => 0,
        "ms" => return Some(0.001),
        "m" | "min" => return Some(60.0),
        "h" => return Some(3600.0),
        "d" => return Some(86_400.0),
        "y" => return Some(365.0 * 86_400.0),
        _ => {
            let prefix = unit.trim_end_matches(['B', 'b']).trim_end_matches('i');
            ["K", "M", "G", "T", "P"].iter().position(|known| known.eq_ignore_ascii_case(prefix))?
                + 1
        }
    };
    Some(1024_f64.powi(power as i32))
}

/// Whether a comma in `text` can only be a decimal one.
pub fn has_decimal_comma(text: &str) -> bool {
    text.rsplit_once(',').is_some_and(|(whole, fraction)| {
        let digits = fraction.bytes().take_while(u8::is_ascii_digit).count();
        !fraction.contains('.') && (digits != 3 || whole.contains('.') || whole == "0")
    })
}

/// A date, with or without a time, as a number that sorts like it: 20310102030405.
/// `day_first` settles what `01/02/2031` means.
pub fn date(text: &str, day_first: bool) -> Option<f64> {
    let mut parts = text.splitn(7, |c: char| !c.is_ascii_digit());
    let [first, second, third] = [parts.next()?, parts.next()?, parts.next()?];
    let separator = *text.as_bytes().get(first.len()).filter(|byte| b"-/.".contains(byte))?;
    let [year, month, day] = match (first.len(), third.len()) {
        (4, _) => [first, second, third],
        (_, 4) if day_first || separator == b'.' => [third, second, first],
        (_, 4) => [third, first, second],
        _ => return None,
    };
    let [year, month, day] = [year, month, day].map(|part| part.parse::<u16>().ok().map(f64::from));
    let day = year? * 1e4
        + month.filter(|&month| month <= 12.0)? * 100.0
        + day.filter(|&day| day <= 31.0)?;
    let time = parts.map(|part| part.parse::<u8>().map_or(0.0, f64::from)).chain([0.0; 3]).take(3);
    Some(time.fold(day, |sum, part| sum * 100.0 + part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_in_their_usual_spellings() {
        for (text, value) in [("-2.5", -2.5), ("$1,234.5", 1234.5), ("80%", 80.0), ("2Ki", 2048.0)]
        {
            assert_eq!(number(text, false), Some(value), "{text}");
        }
        assert_eq!(number("1.234,5", true), Some(1234.5));
        assert_eq!(number("1:30", false), number("1m30s", false));
        for text in ["-inf", "1.2.3", "5e3f", "2031-01-02", "v2"] {
            assert_eq!(number(text, false), None, "{text}");
        }
    }

    #[test]
    fn reads_dates_in_their_usual_spellings() {
        let day = Some(20_310_102_000_000.0);
        for text in ["2031-01-02", "2031/1/2", "1/2/2031", "02.01.2031"] {
            assert_eq!(date(text, false), day, "{text}");
        }
        assert_eq!(date("02/01/2031", true), day);
        assert_eq!(date("2031-01-02T03:04:05Z", false), Some(20_310_102_030_405.0));
    }
}
