//! Which memories a search may return.

use std::ops::RangeInclusive;

use super::list;

#[derive(Clone, Debug)]
pub struct Filter {
    /// When it happened, in Unix microseconds.
    pub period: RangeInclusive<i64>,
    /// It must have a label from each of these.
    pub labels: Vec<Vec<i64>>,
}

impl Filter {
    /// Conditions, each after an `AND`, on a row `c` that has `memory` and `happened_at`.
    pub(super) fn conditions(&self) -> String {
        self.sql(|labels| format!("EXISTS ({labels})"))
    }

    /// The same, to be tested row by row. Postgres would else read all of a label's memories.
    pub(super) fn conditions_on_few_rows(&self) -> String {
        self.sql(|labels| format!("({labels} LIMIT 1) IS NOT NULL"))
    }

    fn sql(&self, has_rows: fn(String) -> String) -> String {
        let mut sql = String::new();
        if self.period != (i64::MIN..=i64::MAX) {
            let (first, last) = (self.period.start(), self.period.end());
            sql += &format!(" AND c.happened_at BETWEEN {first} AND {last}");
        }
        for labels in &self.labels {
            let select = format!(
                "SELECT 1 FROM memory_labels l WHERE l.memory = c.memory AND l.label IN ({})",
                list(labels.iter().copied())
            );
            sql += &format!(" AND {}", has_rows(select));
        }
        sql
    }
}
