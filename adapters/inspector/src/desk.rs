//! Where connections meet the game's thread.
//!
//! A connection leaves a question and waits. The game's thread runs the question against the server between two
//! ticks and leaves the answer, and it waits for nothing. Encoding and sending are the connection's work.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use crate::source::Source;

/// No further question is begun once one call has taken this long.
const TURN: Duration = Duration::from_millis(2);
/// After a turn the desk is shut for this many times as long, so pages get at most a tenth of the game's time.
const REST: u32 = 9;

type Question = Box<dyn FnOnce(&mut dyn Source) + Send>;

/// The game's side.
pub(crate) struct Desk {
    questions: Receiver<Question>,
    shut_until: Instant,
}

/// The connections' side.
#[derive(Clone)]
pub(crate) struct Caller(SyncSender<Question>);

impl Desk {
    pub(crate) fn open(capacity: usize) -> (Self, Caller) {
        let (sender, questions) = mpsc::sync_channel(capacity);
        (Self { questions, shut_until: Instant::now() }, Caller(sender))
    }

    pub(crate) fn answer(&mut self, source: &mut dyn Source) {
        let start = Instant::now();
        if start < self.shut_until {
            return;
        }
        for question in self.questions.try_iter() {
            question(source);
            let spent = start.elapsed();
            self.shut_until = start + spent * (REST + 1);
            if spent >= TURN {
                break;
            }
        }
    }

    /// Waits for questions, and takes no rest, since no game needs the thread.
    pub(crate) fn answer_for(&mut self, time: Duration, source: &mut dyn Source) {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed())
            && let Ok(question) = self.questions.recv_timeout(left)
        {
            question(source);
        }
    }
}

impl Caller {
    /// Where the answer will arrive. It is disconnected if the desk is full or gone.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut dyn Source) -> T + Send + 'static,
    ) -> Receiver<T> {
        let (sender, answer) = mpsc::sync_channel(1);
        // A failure of either send drops one end of the channel, which is all that the other end needs to know.
        let _ = self.0.try_send(Box::new(move |source| drop(sender.try_send(question(source)))));
        answer
    }
}
