//! Records, by column. Only the cells that hold something are kept, for JSON is sparse.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::profile::Profile;

#[derive(Default)]
pub struct Table<'a> {
    pub rows: usize,
    pub columns: Vec<Column<'a>>,
    /// Lines that are no rows: a title, a total.
    pub notes: Vec<Cow<'a, str>>,
}

pub struct Column<'a> {
    /// In JSON, a path such as `user.login`.
    pub name: String,
    /// How deeply it is nested.
    pub depth: usize,
    /// By row, in order.
    pub cells: Vec<(usize, Cow<'a, str>)>,
    profile: OnceCell<Profile>,
}

impl<'a> Table<'a> {
    pub fn with_header(names: impl IntoIterator<Item: Into<String>>) -> Self {
        let columns = names.into_iter().map(|name| Column::new(name.into(), 0)).collect();
        Self { columns, ..Self::default() }
    }

    pub fn push_row<Cell: Into<Cow<'a, str>>>(&mut self, cells: impl IntoIterator<Item = Cell>) {
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            column.push(self.rows, cell.into());
        }
        self.rows += 1;
    }

    /// The places of the columns that pass `test`.
    pub fn columns_where(&self, test: impl Fn(&Column) -> bool) -> Vec<usize> {
        (0..self.columns.len()).filter(|&place| test(&self.columns[place])).collect()
    }

    /// The rows that are not among `rows`, which are in order.
    pub fn other_rows(&self, rows: &[usize]) -> Vec<usize> {
        (0..self.rows).filter(|row| rows.binary_search(row).is_err()).collect()
    }
}

impl<'a> Column<'a> {
    pub fn new(name: String, depth: usize) -> Self {
        Self { name, depth, cells: Vec::new(), profile: OnceCell::new() }
    }

    pub fn push(&mut self, row: usize, value: Cow<'a, str>) {
        if !value.is_empty() && self.cells.last().is_none_or(|(last, _)| *last < row) {
            self.cells.push((row, value));
        }
    }

    /// Empty where the row has no value.
    pub fn get(&self, row: usize) -> &str {
        match self.cells.get(row) {
            Some((at, value)) if *at == row => value,
            _ => {
                let place = self.cells.binary_search_by_key(&row, |(at, _)| *at);
                place.map_or("", |place| &self.cells[place].1)
            }
        }
    }

    pub fn rows_where(&self, test: impl Fn(&str) -> bool) -> Vec<usize> {
        self.cells.iter().filter(|(_, value)| test(value)).map(|(row, _)| *row).collect()
    }

    /// The last step of a path.
    pub fn leaf(&self) -> &str {
        if self.depth == 0 { &self.name } else { self.name.rsplit('.').next().unwrap_or_default() }
    }

    pub fn profile(&self) -> &Profile {
        self.profile.get_or_init(|| Profile::of(self))
    }
}
