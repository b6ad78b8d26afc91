//! Byte offsets as the lines and UTF-16 columns that the compiler reports.

use super::is_line_break;

/// Moves forward only, so that all positions in a file cost one pass.
pub struct Positions<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
    column: u32,
}

impl<'a> Positions<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, line: 1, column: 1 }
    }

    /// The line and column of an offset that is not before the previous one.
    pub fn advance_to(&mut self, offset: usize) -> (u32, u32) {
        let offset = self.text.floor_char_boundary(offset).max(self.offset);
        let mut chars = self.text[self.offset..offset].chars().peekable();
        while let Some(c) = chars.next() {
            if !is_line_break(c) {
                self.column += c.len_utf16() as u32;
            } else if (c, chars.peek()) != ('\r', Some(&'\n')) {
                (self.line, self.column) = (self.line + 1, 1);
            }
        }
        self.offset = offset;
        (self.line, self.column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_every_kind_of_line_break_and_utf16_units() {
        let text = "x\r\n\tx\rx\u{2028}é🥖x";
        let mut positions = Positions::new(text);
        let found: Vec<_> =
            text.match_indices('x').map(|(offset, _)| positions.advance_to(offset)).collect();
        assert_eq!(found, [(1, 1), (2, 2), (3, 1), (4, 4)]);
    }
}
