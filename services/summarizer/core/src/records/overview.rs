//! Without a question to answer: the rows in trouble, the totals, and every row's name. Where
//! the names are too many, the rows that stand out and the first ones.

use super::layout::{Layout, Section, without_repeats};
use super::statistics::describe;
use super::trouble::{Outliers, varied_first};
use crate::page::{Page, counted};

/// So many columns are totalled, and make a row of a sample.
const TELLING_COLUMNS: usize = 12;

pub fn write(layout: &Layout, page: &mut Page) {
    let table = layout.table;
    let columns =
        without_repeats(layout.identity.iter().copied().take(1).chain(layout.question.columns(1)));
    let title = "[Rows from the first on]".to_owned();
    let mut all = Section { title, rows: (0..table.rows).collect(), columns };
    let reserved = layout.price(&all, page.left()).unwrap_or(0);

    let room = (page.left().saturating_sub(reserved) * 3 / 5).max(page.left() * 3 / 10);
    let trouble = Outliers::in_trouble(table);
    let troubled = trouble.rows.clone();
    let trouble = outliers(layout, trouble, "with a bad status");
    page.push(&trouble.map(|section| layout.show(&section, room)).unwrap_or_default());

    let mut totals = Page::new(page.left().saturating_sub(reserved) * 2 / 5);
    let telling = layout.by_usefulness.iter().copied().take(TELLING_COLUMNS);
    let telling = without_repeats(layout.question.columns(2).chain(telling));
    for &place in telling.iter().filter(|_| table.rows > 10) {
        totals.push(&describe(layout, place, &all.rows).unwrap_or_default());
    }
    page.push(&totals.finish());

    if reserved == 0 {
        let mut rare = Outliers::with_rare_values(table);
        rare.rows.retain(|row| troubled.binary_search(row).is_err());
        let rare = outliers(layout, rare, "with a rare value");
        page.push(&rare.map(|section| layout.show(&section, page.left() / 3)).unwrap_or_default());
        // Nearly all the names say more than a few whole rows, but a small part of them does not.
        if layout.price(&all, 2 * page.left()).is_none() {
            let more = telling.into_iter().take(if table.columns.len() <= TELLING_COLUMNS {
                usize::MAX
            } else {
                5
            });
            all.columns = without_repeats(
                all.columns.into_iter().chain(layout.identity.iter().copied()).chain(more),
            );
        }
    }
    page.push(&layout.show(&all, page.left().saturating_sub(1)));
}

fn outliers(
    layout: &Layout,
    Outliers { mut rows, columns }: Outliers,
    what: &str,
) -> Option<Section> {
    let columns = without_repeats(layout.identity.iter().copied().take(1).chain(columns));
    varied_first(layout.table, &mut rows, &columns);
    let title = format!("[{} {what}]", counted(rows.len(), "row"));
    (!rows.is_empty()).then_some(Section { title, rows, columns })
}
