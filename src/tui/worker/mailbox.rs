//! Sends messages from the worker's threads to the UI.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::sync::mpsc::Sender;

use crate::git::{Event, Observer};
use crate::model::RepoId;
use crate::tui::message::Message;

pub struct Mailbox {
    sender: Sender<Message>,
    /// Off until the user asks for a fetch, so that merely opening the tree never prompts.
    may_prompt: AtomicBool,
}

impl Mailbox {
    pub fn new(sender: Sender<Message>) -> Self {
        Self {
            sender,
            may_prompt: AtomicBool::new(false),
        }
    }

    pub fn send(&self, message: Message) {
        // Once the screen has closed, nobody waits for it.
        self.sender.send(message).ok();
    }

    pub fn allow_prompts(&self) {
        self.may_prompt.store(true, Ordering::SeqCst);
    }
}

impl Observer for Mailbox {
    fn event(&self, event: Event) {
        if let Event::Output(line) = event {
            self.send(Message::Output(line));
        }
    }

    fn may_prompt(&self) -> bool {
        self.may_prompt.load(Ordering::SeqCst)
    }

    fn lend_terminal(&self, repo: &RepoId, ask: &mut dyn FnMut()) {
        if !self.may_prompt() {
            return;
        }
        let (ready, terminal_is_free) = mpsc::channel();
        // Dropping this sender, on return, tells the UI to take the terminal back.
        let (_until_done, done) = mpsc::channel();
        self.send(Message::LendTerminal {
            repo: repo.clone(),
            ready,
            done,
        });
        if terminal_is_free.recv().is_ok() {
            ask();
        }
    }
}
