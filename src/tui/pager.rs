//! A window on a document. Only what is on the screen is ever wrapped, so its length costs nothing.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets;
use ratatui::widgets::{Widget, Wrap};

use super::document::{Document, Link, Paragraph};
use super::theme;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Back,
}

#[derive(Default)]
pub struct Pager {
    pub document: Document,
    /// The first paragraph on the screen, and how many of its rows are above it.
    top: (usize, usize),
    /// The first paragraph that was not wholly on the screen when it was last drawn.
    bottom: usize,
    /// An index into the document's links.
    link: Option<usize>,
    pub query: String,
    /// Where it was last drawn.
    pub area: Rect,
}

impl Pager {
    pub fn of(document: Document) -> Self {
        let mut pager = Self::default();
        pager.open(document);
        pager
    }

    /// Shows another document, from its start.
    pub fn open(&mut self, document: Document) {
        self.go_to(0);
        self.replace(document);
    }

    /// Shows a newer version of the document, from the same place.
    pub fn replace(&mut self, document: Document) {
        self.top.0 = self.top.0.min(document.paragraphs.len().saturating_sub(1));
        if let Some(paragraph) = document.opens_at {
            self.go_to(paragraph);
        }
        self.document = document;
    }

    pub fn top(&self) -> usize {
        self.top.0
    }

    pub fn go_to(&mut self, paragraph: usize) {
        self.top = (paragraph, 0);
        self.link = None;
    }

    pub fn link(&self) -> Option<&Link> {
        self.document.links.get(self.link?).map(|(_, link)| link)
    }

    /// Moves to the next link on the screen. Where there is none, scrolls by a row.
    pub fn step(&mut self, direction: Direction) {
        let on_screen = self.top.0..self.bottom;
        let links = self
            .document
            .links
            .iter()
            .enumerate()
            .filter(|(_, (at, _))| on_screen.contains(at));
        let mut links = links.map(|(index, _)| index);
        let next = match direction {
            Direction::Forward => links.find(|index| self.link.is_none_or(|link| *index > link)),
            Direction::Back => links.rfind(|index| self.link.is_none_or(|link| *index < link)),
        };
        match next {
            Some(index) => self.link = Some(index),
            None => self.scroll(if direction == Direction::Forward {
                1
            } else {
                -1
            }),
        }
    }

    pub fn leave_links(&mut self) {
        self.link = None;
    }

    fn text_area(&self, paragraph: &Paragraph) -> Rect {
        let gutter = (paragraph.gutter.width() as u16).min(self.area.width / 2);
        Rect {
            x: self.area.x + gutter,
            width: self.area.width - gutter,
            ..self.area
        }
    }

    fn rows(&self, at: usize) -> usize {
        let Some(paragraph) = self.document.paragraphs.get(at) else {
            return 1;
        };
        wrapped(paragraph.text.clone())
            .line_count(self.text_area(paragraph).width)
            .max(1)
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
            self.top = if by > 0 {
                self.row_below().min(last)
            } else {
                self.row_above()
            };
        }
    }

    /// Scrolls by so many screens, less a row to keep one's place by.
    pub fn turn(&mut self, screens: isize) {
        self.scroll(screens * (self.area.height as isize - 1).max(1));
    }

    fn row_below(&self) -> (usize, usize) {
        let (at, row) = self.top;
        if row + 1 < self.rows(at) {
            (at, row + 1)
        } else {
            (at + 1, 0)
        }
    }

    fn row_above(&self) -> (usize, usize) {
        match self.top {
            (0, 0) => (0, 0),
            (at, 0) => (at - 1, self.rows(at - 1) - 1),
            (at, row) => (at, row - 1),
        }
    }

    /// Goes to the next of `stops`, or the previous. False if there is none.
    pub fn jump(&mut self, stops: Vec<usize>, direction: Direction) -> bool {
        let mut stops = stops.into_iter().map(|stop| (stop, 0));
        let stop = match direction {
            Direction::Forward => stops.find(|stop| *stop > self.top),
            Direction::Back => stops.rfind(|stop| *stop < self.top),
        };
        stop.inspect(|stop| self.top = *stop).is_some()
    }

    /// Goes to the first match from the top of the screen on, round the end. False if there is none.
    pub fn find_from_here(&mut self) -> bool {
        let (top, count) = (self.top.0, self.document.paragraphs.len());
        self.find_among((top..count).chain(0..top))
    }

    /// Goes to the next match, or the previous.
    pub fn find_again(&mut self, direction: Direction) -> bool {
        let (top, count) = (self.top.0, self.document.paragraphs.len());
        match direction {
            Direction::Forward => self.find_among((top + 1..count).chain(0..count.min(top + 1))),
            Direction::Back => self.find_among((0..top).rev().chain((top..count).rev())),
        }
    }

    fn find_among(&mut self, mut places: impl Iterator<Item = usize>) -> bool {
        let query = self.query.to_ascii_lowercase();
        let found = places.find(|at| self.document.paragraphs[*at].folded.contains(&query));
        found.inspect(|at| self.go_to(*at)).is_some()
    }

    /// Whether the document goes on below.
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) -> bool {
        self.area = area;
        let chosen = self
            .link
            .and_then(|link| self.document.links.get(link))
            .map(|(at, _)| *at);
        let mut y = area.y;
        let mut rows_above = self.top.1.min(self.rows(self.top.0) - 1);
        for (at, paragraph) in self.document.paragraphs.iter().enumerate().skip(self.top.0) {
            let rows = self.rows(at) - rows_above;
            let room = area.bottom() - y;
            let place = Rect {
                y,
                height: room.min(rows as u16),
                ..self.text_area(paragraph)
            };
            if rows_above == 0 && room > 0 {
                buffer.set_span(area.x, y, &paragraph.gutter, place.x - area.x);
            }
            wrapped(self.marked(paragraph))
                .scroll((rows_above as u16, 0))
                .render(place, buffer);
            if chosen == Some(at) {
                buffer.set_style(
                    Rect {
                        x: area.x,
                        width: area.width,
                        ..place
                    },
                    theme::SELECTED,
                );
            }
            if rows > usize::from(room) {
                self.bottom = at;
                return true;
            }
            y = place.bottom();
            rows_above = 0;
        }
        self.bottom = self.document.paragraphs.len();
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
        let mut edges = edges.peekable();
        let mut line = Line::default();
        let mut offset = 0;
        let mut is_in_a_match = false;
        for piece in &paragraph.text.spans {
            let mut rest = &*piece.content;
            while !rest.is_empty() {
                let edge = edges.next_if(|edge| *edge < offset + rest.len());
                let (part, more) = rest.split_at(edge.map_or(rest.len(), |edge| edge - offset));
                line.push_span(Span::styled(
                    part.to_owned(),
                    if is_in_a_match {
                        theme::MATCH
                    } else {
                        piece.style
                    },
                ));
                rest = more;
                offset += part.len();
                is_in_a_match ^= edge.is_some();
            }
        }
        line
    }
}

fn wrapped(text: Line<'_>) -> widgets::Paragraph<'_> {
    widgets::Paragraph::new(text).wrap(Wrap { trim: false })
}
