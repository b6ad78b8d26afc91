//! Totals: one line about a column, over all the rows or some.

use foldhash::{HashMap, HashMapExt};

use super::layout::{Layout, one_line};
use super::profile::Form;
use crate::shorten::clip;

const MOST_VALUES: usize = 10;

/// The commonest first, and among equals the earliest.
pub fn value_counts<'a>(values: impl Iterator<Item = &'a str>) -> Vec<(&'a str, usize)> {
    let (mut counts, mut places) = (Vec::new(), HashMap::new());
    for value in values {
        let place = *places.entry(value).or_insert(counts.len());
        if place == counts.len() {
            counts.push((value, 0));
        }
        counts[place].1 += 1;
    }
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

/// `None` for a column of which nothing short can be said, such as one of names.
pub fn describe(layout: &Layout, place: usize, rows: &[usize]) -> Option<String> {
    let column = &layout.table.columns[place];
    let profile = column.profile();
    let cells =
        rows.iter().map(|&row| (row, column.get(row))).filter(|(_, value)| !value.is_empty());
    let is_range = profile.is_measure() || matches!(profile.form, Form::Date { .. });
    let mut facts = if is_range && profile.distinct > 2 {
        range(layout, place, cells.clone())?
    } else if profile.variety <= 0.6 && profile.form != Form::Opaque && profile.mean_bytes <= 60 {
        categories(cells.clone().map(|(_, value)| value))?
    } else {
        return None;
    };
    if let empty @ 1.. = rows.len() - cells.count() {
        facts += &format!("; {empty} empty");
    }
    Some(format!("[{}: {facts}]", column.name))
}

fn range<'a>(
    layout: &Layout,
    place: usize,
    cells: impl Iterator<Item = (usize, &'a str)>,
) -> Option<String> {
    let column = &layout.table.columns[place];
    let profile = column.profile();
    let quantities: Vec<(usize, f64)> =
        cells.filter_map(|(row, value)| Some((row, profile.quantity(value)?))).collect();
    let (least, _) = quantities.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
    let (most, _) = quantities.iter().min_by(|a, b| b.1.total_cmp(&a.1))?;
    let end = |row: usize| {
        let label =
            layout.identity.first().filter(|&&label| label != place && profile.is_measure());
        let label = label.map(|&label| one_line(&clip(layout.table.columns[label].get(row), 40)));
        column.get(row).to_owned() + &label.map(|label| format!(" ({label})")).unwrap_or_default()
    };
    let mut facts = format!("{} to {}", end(*least), end(*most));
    // A sum of values with units would be in no unit that the reader knows.
    let has_unit = column.get(*most).contains(|c: char| c.is_alphabetic() || c == ':');
    if profile.is_measure() && !has_unit {
        let sum: f64 = quantities.iter().map(|(_, quantity)| quantity).sum();
        facts +=
            &format!(", sum {}, mean {}", rounded(sum), rounded(sum / quantities.len() as f64));
    }
    Some(facts)
}

fn rounded(number: f64) -> String {
    if number.abs() < 0.1 && number != 0.0 {
        return format!("{number:.2e}");
    }
    format!("{number:.2}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn categories<'a>(values: impl Iterator<Item = &'a str>) -> Option<String> {
    let counts = value_counts(values);
    let shown = if counts.len() > 2 * MOST_VALUES { MOST_VALUES / 2 } else { 2 * MOST_VALUES };
    let listed = counts.iter().take(shown);
    let mut listed: Vec<String> =
        listed.map(|(value, count)| format!("{count}× {}", one_line(&clip(value, 60)))).collect();
    if counts.len() > shown {
        listed.push(format!("… {} more values", counts.len() - shown));
    }
    (!listed.is_empty()).then(|| listed.join(", "))
}
