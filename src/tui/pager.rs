//! A window on a document. Only what is on the screen is ever wrapped, so its length costs nothing.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    text::{Line, Span},
    widgets::{self, Widget, Wrap},
};

use super::{
    document::{Document, Paragraph},
    view::theme,
};

#[derive(Default)]
pub struct Pager {
    pub document: Document,
    /// The first paragraph on the screen, and how many of its rows are above it.
    top: (usize, usize),
    pub query: String,
    /// Where it was last drawn.
    pub area: Rect,
}

impl Pager {
    pub fn show(&mut self, document: Document, from_the_top: bool) {
        self.top = if from_the_top {
            (0, 0)
        } else {
            (self.top.0.min(document.paragraphs.len().saturating_sub(1)), self.top.1)
        };
        self.document = document;
    }

    pub fn top(&self) -> usize {
        self.top.0
    }

    pub fn go_to(&mut self, paragraph: usize) {
        self.top = (paragraph, 0);
    }

    fn text_area(&self, paragraph: &Paragraph) -> Rect {
        let gutter = (paragraph.gutter.width() as u16).min(self.area.width / 2);
        Rect { x: self.area.x + gutter, width: self.area.width - gutter, ..self.area }
    }

    fn rows(&self, at: usize) -> usize {
        let Some(paragraph) = self.document.paragraphs.get(at) else { return 1 };
        wrapped(paragraph.text.clone()).line_count(self.text_area(paragraph).width).max(1)
    }

    /// The position that puts the document's end on the last row.
    fn last_top(&self) -> (usize, usize) {
        let mut room = usize::from(self.area.height).max(1);
        for at in (0..self.document.paragraphs.len()).rev() {
            match self.rows(at) {
                rows if rows >= room => return (at, rows - room),
                rows => room -= rows,
            }
        }
        (0, 0)
    }

    pub fn scroll(&mut self, by: isize) {
        let last = self.last_top().max(self.top);
        if by.unsigned_abs() > usize::from(u16::MAX) {
            self.top = if by > 0 { self.last_top() } else { (0, 0) };
            return;
        }
        for _ in 0..by.abs() {
            self.top = match self.top {
                (at, row) if by > 0 => if row + 1 < self.rows(at) { (at, row + 1) } else { (at + 1, 0) }.min(last),
                (0, 0) => break,
                (at, 0) => (at - 1, self.rows(at - 1) - 1),
                (at, row) => (at, row - 1),
            };
        }
    }

    /// Goes to the next of `stops`, or the previous. False if there is none.
    pub fn jump(&mut self, stops: Vec<usize>, direction: isize) -> bool {
        let mut stops = stops.into_iter().map(|stop| (stop, 0));
        let stop =
            if direction > 0 { stops.find(|stop| *stop > self.top) } else { stops.rfind(|stop| *stop < self.top) };
        stop.inspect(|stop| self.top = *stop).is_some()
    }

    /// Goes to the next match, round the end; with 0, the top paragraph counts too. False if there is none.
    pub fn find(&mut self, direction: isize) -> bool {
        let (query, count) = (self.query.to_ascii_lowercase(), self.document.paragraphs.len());
        let place = |step: usize| if direction < 0 { self.top.0 + count - 1 - step } else { self.top.0 + step + direction as usize } % count;
        let found =
            (0..count).map(place).find(|at| !query.is_empty() && self.document.paragraphs[*at].folded.contains(&query));
        found.inspect(|at| self.go_to(*at)).is_some()
    }

    /// Whether the document goes on below.
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) -> bool {
        self.area = area;
        let (mut y, mut above) = (area.y, self.top.1.min(self.rows(self.top.0) - 1));
        for (at, paragraph) in self.document.paragraphs.iter().enumerate().skip(self.top.0) {
            let (rows, room) = (self.rows(at) - above, area.bottom() - y);
            let place = Rect { y, height: room.min(rows as u16), ..self.text_area(paragraph) };
            if above == 0 && room > 0 {
                buffer.set_span(area.x, y, &paragraph.gutter, place.x - area.x);
            }
            wrapped(self.marked(paragraph)).scroll((above as u16, 0)).render(place, buffer);
            if rows > usize::from(room) {
                return true;
            }
            (y, above) = (place.bottom(), 0);
        }
        false
    }

    /// The paragraph with the query's matches marked.
    fn marked(&self, paragraph: &Paragraph) -> Line<'static> {
        let query = self.query.to_ascii_lowercase();
        let edges = paragraph
            .folded
            .match_indices(&query)
            .filter(|_| !query.is_empty())
            .flat_map(|(at, found)| [at, at + found.len()]);
        let (mut edges, mut line, mut offset, mut inside) = (edges.peekable(), Line::default(), 0, false);
        for piece in &paragraph.text.spans {
            let mut rest = &*piece.content;
            while !rest.is_empty() {
                let edge = edges.next_if(|edge| *edge < offset + rest.len());
                let (part, more) = rest.split_at(edge.map_or(rest.len(), |edge| edge - offset));
                line.push_span(Span::styled(part.to_owned(), if inside { theme::MATCH } else { piece.style }));
                (rest, offset, inside) = (more, offset + part.len(), inside ^ edge.is_some());
            }
        }
        line
    }
}

fn wrapped(text: Line<'_>) -> widgets::Paragraph<'_> {
    widgets::Paragraph::new(text).wrap(Wrap { trim: false })
}
