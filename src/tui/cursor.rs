//! A place in a list, and the part of the list that is on the screen.

use ratatui::layout::Rect;

#[derive(Default)]
pub struct Cursor {
    pub at: usize,
    offset: usize,
    /// Where the list was last drawn.
    pub area: Rect,
}

impl Cursor {
    pub fn at(at: usize) -> Self {
        Self {
            at,
            ..Self::default()
        }
    }

    pub fn step(&mut self, by: isize, count: usize) {
        self.at = self
            .at
            .saturating_add_signed(by)
            .min(count.saturating_sub(1));
    }

    pub fn click(&mut self, row: u16, count: usize) {
        let clicked = self.offset + usize::from(row - self.area.y);
        if clicked < count {
            self.at = clicked;
        }
    }

    /// Scrolls just enough to keep the cursor in `area`. Returns each visible index with its line
    /// of the screen.
    pub fn window(
        &mut self,
        area: Rect,
        count: usize,
    ) -> impl Iterator<Item = (usize, Rect)> + use<> {
        let height = usize::from(area.height);
        let min_offset = (self.at + 1).saturating_sub(height);
        let max_offset = count.saturating_sub(height).min(self.at);
        self.area = area;
        self.offset = self.offset.min(max_offset).max(min_offset);
        (self.offset..count).zip(area.rows())
    }
}
