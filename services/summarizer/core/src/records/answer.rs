//! The rows that a question asks for, grouped by the criteria that they meet.

use std::collections::BTreeMap;

use super::criteria::{Criterion, Strength, criteria};
use super::layout::{Layout, Section, without_repeats};
use super::question::Ranking;
use super::statistics::describe;
use super::trouble::varied_first;
use crate::page::{Page, counted, price};

const MAX_GROUPS: usize = 5;
/// A ranking shows at least so many rows, so that ties and near misses are seen.
const RUNNERS_UP: usize = 5;

struct Group<'a> {
    criteria: Vec<&'a Criterion>,
    rows: Vec<usize>,
}

impl Group<'_> {
    fn weight(&self) -> f32 {
        self.criteria.iter().map(|criterion| criterion.weight).sum()
    }

    fn is_certain(&self) -> bool {
        self.criteria.iter().any(|criterion| criterion.strength > Strength::Hint)
    }
}

/// Returns whether the question has been answered for certain.
pub fn write(layout: &Layout, page: &mut Page) -> bool {
    let criteria = criteria(layout);
    let (unmet, criteria): (Vec<_>, Vec<_>) =
        criteria.iter().partition(|found| found.rows.is_empty());
    for criterion in unmet {
        page.push_leaving(&format!("[No row where {}]", criterion.description), page.left() / 2);
    }
    let mut groups = groups(&criteria, layout.table.rows);
    let is_certain = groups.first().is_some_and(Group::is_certain);
    if layout.question.ranking.is_some() {
        groups.retain(|group| group.is_certain() || group.weight() > 1.5);
        groups.truncate(2);
        let everything = Group { criteria: Vec::new(), rows: (0..layout.table.rows).collect() };
        groups.insert(if is_certain { groups.len() } else { 0 }, everything);
    }
    let is_answered = is_certain || layout.question.ranking.is_some();
    let mut own =
        Page::new(if is_answered { page.left() } else { page.left() * 2 / 3 }.saturating_sub(1));

    let totals = groups
        .first()
        .filter(|group| group.rows.len() > 3)
        .map(|group| totals(layout, group, own.left() / 6));
    let totals = totals.unwrap_or_default();
    let sections: Vec<Section> = groups
        .into_iter()
        .enumerate()
        .map(|(place, group)| section(layout, group, place))
        .collect();
    let prices: Vec<usize> = sections
        .iter()
        .map(|section| layout.price(section, own.left()).unwrap_or(own.left()))
        .collect();
    for (place, section) in sections.iter().enumerate() {
        let left = own.left().saturating_sub(if place == 0 { price(&totals) + 1 } else { 1 });
        let for_later: usize = prices[place + 1..].iter().sum();
        let room = prices[place].max(left.saturating_sub(for_later)).max(left * 2 / 5).min(left);
        own.push(&layout.show(section, room));
        if place == 0 {
            own.push(&totals);
        }
    }
    page.push(&own.finish());
    is_answered
}

/// The best groups first. Each row is in one at most.
fn groups<'a>(criteria: &[&'a Criterion], rows: usize) -> Vec<Group<'a>> {
    let looked_up: Vec<usize> = criteria
        .iter()
        .filter(|found| found.strength == Strength::LookUp)
        .map(|found| found.word)
        .collect();
    let heaviest = criteria.iter().map(|found| found.weight).fold(0.0, f32::max);
    let counts = |found: &&Criterion| {
        let is_minor = found.strength == Strength::Hint && found.weight < (0.3 * heaviest).max(0.3);
        (found.rows.len() < rows || criteria.len() == 1)
            && (!is_minor || looked_up.contains(&found.word))
    };
    let criteria: Vec<&Criterion> = criteria.iter().copied().filter(counts).take(64).collect();

    let mut met = vec![0_u64; rows];
    for (bit, criterion) in criteria.iter().enumerate() {
        criterion.rows.iter().for_each(|&row| met[row] |= 1 << bit);
    }
    let mut rows_by_met = BTreeMap::<u64, Vec<usize>>::new();
    for (row, met) in met.into_iter().enumerate().filter(|(_, met)| *met != 0) {
        rows_by_met.entry(met).or_default().push(row);
    }
    let group = |(met, rows): (u64, Vec<usize>)| {
        let own = criteria.iter().enumerate().filter(|(bit, _)| met >> bit & 1 == 1);
        Group { criteria: own.map(|(_, criterion)| *criterion).collect(), rows }
    };
    let mut groups: Vec<Group> = rows_by_met.into_iter().map(group).collect();
    if !looked_up.is_empty() {
        groups.retain(|group| group.criteria.iter().any(|found| looked_up.contains(&found.word)));
    }
    groups.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    let least = if looked_up.is_empty() {
        groups.first().map_or(0.0, |best| 0.4 * best.weight())
    } else {
        0.0
    };
    groups.retain(|group| group.weight() >= least);
    groups.truncate(MAX_GROUPS);
    groups
}

fn section(layout: &Layout, Group { criteria, mut rows }: Group, place: usize) -> Section {
    let descriptions: Vec<&str> = criteria.iter().map(|found| found.description.as_str()).collect();
    let noun = if place == 0 || criteria.is_empty() { "row" } else { "other row" };
    let mut title = counted(rows.len(), noun);
    if !criteria.is_empty() {
        title += &format!(" where {}", descriptions.join(" and "));
    }
    let evidence = criteria.iter().flat_map(|found| found.columns.iter().copied());
    let ranked = layout.question.ranking.as_ref().map(|ranking| ranking.column);
    let mut columns = without_repeats(
        layout
            .identity
            .iter()
            .copied()
            .chain(ranked)
            .chain(layout.question.columns(1))
            .chain(evidence),
    );
    // What the title says of every row need not be repeated in each.
    columns.retain(|&place| {
        let is_stated =
            |found: &&Criterion| found.columns == [place] && found.description.contains(" = ");
        layout.identity.contains(&place) || !criteria.iter().any(is_stated)
    });

    if let Some(ranking) = &layout.question.ranking {
        rank(layout, ranking, &mut rows);
        let end = if ranking.descending { "highest" } else { "lowest" };
        title += &format!(
            "; the {} with the {end} {}",
            rows.len(),
            layout.table.columns[ranking.column].name
        );
    } else if layout.question.query.asks_for_trouble {
        varied_first(layout.table, &mut rows, &columns);
    }
    Section { title: format!("[{title}]"), rows, columns }
}

fn rank(layout: &Layout, ranking: &Ranking, rows: &mut Vec<usize>) {
    let column = &layout.table.columns[ranking.column];
    let sign = if ranking.descending { -1.0 } else { 1.0 };
    let quantity = |&row: &usize| Some((sign * column.profile().quantity(column.get(row))?, row));
    let mut ranked: Vec<(f64, usize)> = rows.iter().filter_map(quantity).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let last = ranked
        .get(ranking.wanted.saturating_sub(1))
        .map_or(f64::INFINITY, |(quantity, _)| *quantity);
    let with_ties = ranked.partition_point(|(quantity, _)| *quantity <= last);
    *rows = ranked.into_iter().take(with_ties.max(RUNNERS_UP)).map(|(_, row)| row).collect();
}

/// Of the named columns, over the whole group.
fn totals(layout: &Layout, group: &Group, budget: usize) -> String {
    let mut page = Page::new(budget);
    for place in without_repeats(layout.question.columns(1)) {
        let is_measure = layout.table.columns[place].profile().is_measure();
        if is_measure || !group.criteria.iter().any(|found| found.columns.contains(&place)) {
            page.push(&describe(layout, place, &group.rows).unwrap_or_default());
        }
    }
    page.finish()
}
