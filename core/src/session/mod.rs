//! What each client is owed, and the frame that carries it. A session reads the world and writes only to itself.

mod admission;
mod dispatch;
mod entries;
mod holding;
mod leaves;
mod ledger;
mod link;
mod loose;
mod outbox;
mod presence;
mod queue;
mod ration;
mod retire;
mod runway;
mod scan;
mod sessions;
mod updates;

use bumpalo::Bump;
use purview_soa::AHEAD;
use smallvec::SmallVec;

pub(crate) use dispatch::Dispatch;
pub use link::Inbox;
pub(crate) use link::Link;
pub(crate) use sessions::Sessions;

use self::admission::Waiting;
use self::ledger::{Edits, Ledger};
use self::outbox::Outbox;
use self::presence::{Roll, prefetch_suspect};
use self::ration::Ration;
use self::runway::Runway;
use self::updates::{Entering, Updates};
use crate::changes::{Access, Changes, Encoder};
use crate::ids::Stamp;
use crate::visibility::{Findings, Guarded, Outlook, Scene, SharedSight};
use crate::wire::{self, Basis, Envelope, Hello, Preamble, write};
use crate::workers::{List, Scratch};
use crate::{Budget, Entity, Session, Tick};

/// One session's counts for the last tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionStats {
    /// Entities present after it.
    pub present: usize,
    /// Entities detached after it.
    pub detached: usize,
    /// Entities that entered or re-entered.
    pub entered: usize,
    /// Entities that left.
    pub left: usize,
    /// Detached entities that were forgotten.
    pub forgotten: usize,
    /// Events that were newly sent.
    pub events: usize,
    /// Unacknowledged reliable events that a new epoch dropped.
    pub events_dropped: usize,
    /// The length of the frame.
    pub bytes: usize,
    /// Its length before compression.
    pub raw_bytes: usize,
    /// Entities whose updates the byte budget kept out of it.
    pub held_back: usize,
    /// The most frames in a row that any of their changes has been kept out of.
    pub longest_wait: u32,
    /// Whether it opened an epoch.
    pub restarted: bool,
    /// Acks from the [`Inbox`] that were refused.
    pub bad_acks: usize,
}

/// What every session reads in a tick.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub scene: Scene<'a>,
    pub shared: &'a SharedSight,
    pub changes: &'a Changes,
    pub encoder: Encoder<'a>,
    pub hooks: &'a Guarded<'a>,
    /// The audiences that the schema's components have.
    pub audiences: Access,
    pub fingerprint: u32,
    pub tick: Tick,
}

impl Context<'_> {
    /// Starts loading what an entity's entry needs.
    #[inline(always)]
    fn prefetch_entry(&self, index: u32) {
        if !self.changes.prefetch_brief(self.scene.world, index) {
            purview_soa::prefetch(self.scene.chunks.standing(index));
            self.encoder.prefetch(index);
        }
    }

    /// Writes an entry for a client that has the entity as of `baseline` or later, or that may have nothing of it.
    #[inline(never)]
    fn entry(&self, out: &mut Vec<u8>, index: u32, baseline: Option<Stamp>, access: Access) {
        if !self.changes.write_brief(out, &self.encoder, index, baseline) {
            self.encoder.entry(out, index, baseline, access);
        }
    }
}

/// All that the server keeps for one session.
#[derive(Debug)]
pub(crate) struct Client {
    pub outlook: Outlook,
    pub ledger: Ledger,
    waiting: Waiting,
    ration: Ration,
    outbox: Outbox,
    pub budget: Option<Budget>,
    pub note: SmallVec<[u8; 16]>,
    /// The entities that were its own when they despawned, since the last tick. Their last events are still the session's.
    pub lost_own: Vec<Entity>,
    pub stats: SessionStats,
}

impl Client {
    fn new(session: Session) -> Self {
        let (ledger, waiting, ration, outbox, note, stats) = Default::default();
        Self {
            outlook: Outlook::new(session),
            ledger,
            waiting,
            ration,
            outbox,
            budget: None,
            note,
            lost_own: Vec::new(),
            stats,
        }
    }

    /// Starts from nothing, and gives the number of reliable events that drops.
    fn restart(&mut self, acked: Stamp) -> usize {
        (self.ledger, self.waiting, self.ration) = Default::default();
        self.outlook.stale = true;
        self.outbox.retire(acked);
        self.outbox.retire(Stamp::MAX)
    }

    /// Starts loading what its tick will read first.
    #[inline]
    fn prefetch(&self, scene: Scene<'_>) {
        self.ledger.prefetch();
        for &index in scene.chunks.stirred.despawned.iter().take(AHEAD) {
            self.ledger.table.prefetch(index);
        }
        purview_soa::prefetch_slice(&self.waiting.cursors);
        self.outlook.eyes.iter().for_each(|eye| eye.prefetch(scene));
    }

    /// Starts loading what judging them will read first.
    #[inline]
    fn prefetch_findings(&self, found: &Findings<'_>, Scene { world, chunks, config }: Scene<'_>) {
        found.stirred.iter().take(AHEAD).for_each(|&index| prefetch_suspect(&self.ledger, chunks, index));
        self.ledger.prefetch_oldest(found.stirred.len(), config.detached_cap as usize, world);
        found.closed.iter().chain(&found.opened).for_each(|tiers| chunks.prefetch_span(tiers.chunk));
    }

    /// Whether, with no suspect and the same settings, nothing can enter or go in this tick, and no entry is in flight.
    #[inline]
    fn is_settled(&self, scene: Scene<'_>) -> bool {
        self.ledger.entries.is_empty() && self.waiting.is_empty() && scene.chunks.stirred.despawned.is_empty()
    }

    /// Makes this tick's frame, at the end of a bundle.
    fn tick(&mut self, link: &Link, context: &Context<'_>, scratch: &mut Scratch, frame: &mut Vec<u8>) {
        let (Scratch { arena, marks, compressor, staging }, start) = (scratch, frame.len());
        let (arena, scene): (&Bump, _) = (arena, context.scene);
        let budget = self.budget.unwrap_or_else(|| scene.config.budget());
        let bounds = (budget.frame_bytes != 0).then(|| start..start + budget.frame_bytes as usize);
        let mut runway = Runway::new(start, self.stats.raw_bytes);
        runway.load_more(frame);

        let mut found = Findings::new(arena, context.changes.has_shared_ops());
        let afresh = self.outlook.survey(
            scene,
            context.shared,
            context.hooks,
            self.waiting.backlog(),
            marks,
            &mut found,
        );
        // What the findings lead to is loaded while the journal is brought up to date.
        self.prefetch_findings(&found, scene);
        let body = self.begin_frame(link, context, frame);
        self.ledger.loose.follow(&context.changes.recent, arena);

        let is_settled = !afresh && found.is_empty() && self.is_settled(scene);
        let Self { outlook, ledger, waiting, ration, outbox, stats, .. } = self;
        let (died_present, entering) = if is_settled {
            (List::new_in(arena), Entering { changing: List::new_in(arena), walked_in: List::new_in(arena) })
        } else {
            let mut roll =
                Roll::new(context, outlook, ledger, ration, Edits::new(&mut marks.superseded, arena), arena);
            runway.load_more(frame);
            roll.bury_despawned();
            roll.reconsider(waiting, &mut found, afresh);
            runway.load_more(frame);
            roll.write_entries(budget.frame_bytes != 0, frame);
            runway.load_more(frame);
            roll.admit(waiting, &found.opened, budget, start, outbox.pending_bytes(), frame);
            runway.load_more(frame);
            roll.finish(stats)
        };
        (stats.present, stats.detached) = (ledger.present, ledger.detached());

        runway.load_more(frame);
        frame.extend_from_slice(ledger.leaves.bytes());
        write::despawns(frame, &ledger.despawns);
        write::forgets(frame, &ledger.forgets);
        stats.events = outbox.deliver(context, outlook, ledger, &self.lost_own, &died_present, frame);
        self.lost_own.clear();
        let updates = Updates::new(context, outlook, ledger, &found.covered, waiting, marks, &entering);
        runway.load_more(frame);
        let mut copied = List::with_capacity_in(16, arena);
        ration.write(&updates, bounds, frame, &mut copied, staging, stats);
        updates.finish();

        if stats.held_back > 0 {
            wire::mark_partial(&mut frame[start..]);
        }
        stats.raw_bytes = frame.len() - start + wire::CHECKSUM;
        if (1..stats.raw_bytes).contains(&(scene.config.compress_above as usize)) {
            debug_assert!(copied.is_empty(), "stretches are summed only while compression is off");
            compressor.compress(frame, start, body);
        }
        wire::seal(frame, start, &copied);
        stats.bytes = frame.len() - start;
    }

    /// Takes in the link's news and writes the frame up to its ops. Gives the place where its body starts.
    #[inline]
    fn begin_frame(&mut self, link: &Link, context: &Context<'_>, frame: &mut Vec<u8>) -> usize {
        let (world, restarted) = (context.scene.world, link.opened == context.tick);
        let events_dropped = if restarted { link.events_dropped } else { 0 };
        self.stats =
            SessionStats { restarted, events_dropped, bad_acks: link.bad_acks, ..SessionStats::default() };
        self.ledger.begin_tick(world.now, link.acked_stamp(context.tick, world.now));
        self.ration.begin_tick(self.ledger.now, self.ledger.acked);
        self.outbox.retire(self.ledger.acked);

        let (step, age) = (context.encoder.step, link.acked.map(|_| self.ledger.now - self.ledger.acked));
        let hello = Hello { schema: context.fingerprint, step, up: world.up, first_event: self.outbox.first };
        Envelope::begin(frame, link.epoch, context.tick, step);
        let body = frame.len();
        Preamble { basis: age.map_or(Basis::Nothing(hello), Basis::Acknowledged), note: &self.note }
            .write(frame);
        body
    }
}
