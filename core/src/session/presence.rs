//! Applies the rules to a session's stale chunks, which tells what stays, what leaves and what waits to enter.

use std::cell::RefCell;

use bumpalo::Bump;
use purview_soa::{ones, prefetch};

use super::context::Context;
use super::detached::Leaver;
use super::grades::{self, BEYOND_SENSES, Grader, Regraded};
use super::ledger::{Ledger, Regrade, Removals};
use super::rows::{Flags, Rows};
use crate::access::Access;
use crate::chunks::{ANCHORS, Address, Chunk, Member, is, word_and_bit};
use crate::ids::NONE;
use crate::interest::{
    Advance, Departed, Filter, Interest, PageSet, Perception, Pinned, Row, SubscribedPage,
};
use crate::workers::List;

/// What the rules have decided for a session in one tick, besides the bits that they have set.
pub(super) struct Decisions<'a> {
    pub removals: Removals<'a>,
    /// The entities that enter whatever the budgets, with their ancestors, unless they are present.
    pub free: List<'a, u32>,
    /// Those of the despawned to which it had a restricted access.
    pub restricted: List<'a, (u32, Access)>,
    /// They are listed only while there are rates.
    pub crossers: List<'a, Crosser>,
}

/// An entity that was present, and has crossed into another of the session's chunks or been edited.
#[derive(Clone, Copy)]
pub(super) struct Crosser {
    pub index: u32,
    pub row: Row,
    /// The chunk that it was in.
    pub from: u32,
    pub is_edited: bool,
}

/// Brings a session's subscriptions up to date, and takes the present bits from what is no longer wanted.
pub(super) fn decide<'a>(
    context: &Context<'_>,
    interest: &mut Interest,
    ledger: &mut Ledger,
    has_rates: bool,
    arena: &'a Bump,
) -> Decisions<'a> {
    let Context { scene, groups, hooks, .. } = *context;
    ledger.rows.reserve_planes(grades::planes(&scene.world.classes));
    let mut departed = ledger.rows.take_departures(scene.chunks, arena);
    let advance = interest.advance(scene, groups, hooks, &mut ledger.rows, arena);

    let removals = Removals {
        leavers: List::with_capacity_in(64 + departed.len(), arena),
        despawned: List::with_capacity_in(departed.len(), arena),
        regraded: List::new_in(arena),
        relinked: List::new_in(arena),
    };
    let decisions = Decisions {
        removals,
        free: List::new_in(arena),
        restricted: List::new_in(arena),
        crossers: List::new_in(arena),
    };
    let (edited, changes) = (List::new_in(arena), List::with_capacity_in(64, arena));
    let mut pass = Pass { context, interest, ledger, decisions, edited, changes };
    let pins =
        List::from_iter_in(advance.pins.iter().map(|&index| (index, interest.pinned(scene, index))), arena);
    if advance.is_fresh {
        pass.ledger.rows.extra.iter_mut().for_each(|flags| (flags.pinned, flags.checked) = (0, 0));
    }
    for departed in departed.iter_mut().filter(|departed| departed.has_extra()) {
        let mut flags: Flags = departed.extra();
        flags.pinned &= u64::from(!advance.is_fresh);
        flags.checked &= u64::from(!advance.is_fresh && !departed.departure.edited);
        departed.set_extra(flags);
    }
    let has_resubscribed = pass.subscribe(&advance, &departed, &pins);
    departed.iter().for_each(|departed| pass.put_back(departed, has_rates));
    pins.iter().for_each(|&(index, rule)| pass.pin(index, rule));

    let vetoes = RefCell::new(List::new_in(arena));
    let allows = |sensing| {
        hooks.allows(sensing) || {
            vetoes.borrow_mut().push(sensing);
            false
        }
    };
    pass.judge_stale_chunks(hooks.filters().then_some(&allows), has_resubscribed);
    pass.list_leavers();
    pass.free_parts();
    pass.check_stayers(advance.is_fresh);
    let decisions = { pass }.decisions;
    interest.set_vetoes(&vetoes.borrow());
    decisions
}

/// Of 64 slots, those that have lost their present bit, with the access that they had, and those that have begun to wait.
#[derive(Clone, Copy)]
struct Change<'a> {
    members: &'a [Member],
    leaving: u64,
    arriving: u64,
    /// Those of the arriving that may be parts.
    parts: u64,
    owner: u64,
    team: u64,
    /// Those that had a class or a restriction.
    graded: u64,
}

impl<'a> Change<'a> {
    /// It starts loading the first and the last of them, which are usually all.
    #[inline]
    fn new(chunk: &'a Chunk, word: usize, [leaving, arriving]: [u64; 2], flags: &Flags, graded: u64) -> Self {
        let (members, all) = (&chunk.members[word * 64..], leaving | arriving);
        [all.trailing_zeros(), all.ilog2()].into_iter().for_each(|bit| prefetch(&members[bit as usize]));
        let parts = if chunk.may_have(is::PART) { arriving } else { 0 };
        Self { members, leaving, arriving, parts, owner: flags.owner, team: flags.team, graded }
    }
}

/// An entity whose pin rule may have changed, and that rule.
type Pin = (u32, Option<Pinned>);

struct Pass<'a, 'b> {
    context: &'b Context<'b>,
    interest: &'b Interest,
    ledger: &'b mut Ledger,
    decisions: Decisions<'a>,
    /// The present entities that have been edited.
    edited: List<'a, (u32, Row)>,
    changes: List<'b, Change<'b>>,
}

impl<'a> Pass<'a, '_> {
    /// Subscribes to the chunks that the viewers need, those with a pinned entity, and that of the anchors. Tells whether
    /// that was a change.
    fn subscribe(&mut self, advance: &Advance<'_>, departed: &[Departed], pins: &[Pin]) -> bool {
        let (Context { scene, groups, .. }, rows) = (*self.context, &mut self.ledger.rows);
        let chunks = scene.chunks;
        let carried = departed
            .iter()
            .filter(|departed| departed.has_extra() && departed.extra::<Flags>().pinned != 0)
            .filter_map(|departed| departed.departure.to);
        let pinned =
            pins.iter().filter(|(_, rule)| rule.is_some()).map(|&(index, _)| chunks.derived(index).address);
        let pinned = carried.chain(pinned);
        let is_missing = |address: Address| rows.find(address).is_none();
        if !(advance.has_moved || chunks.changes.lattice || rows.outgrown || pinned.clone().any(is_missing)) {
            return false;
        }

        let mut wanted = List::with_capacity_in(16, self.edited.bump());
        self.interest.list_chunks(scene, groups, &mut wanted);
        let with_pins = rows.pages.iter().filter(|page| page.pinned != 0);
        wanted.extend(with_pins.map(|page| PageSet { chunks: page.pinned, ..page.set }));
        let places = pinned.map(|address| address.place).chain([chunks.get(ANCHORS).site.place]);
        wanted.extend(places.map(|place| PageSet::of(chunks.lattice.page(place), place.bit())));
        rows.change(chunks, &mut wanted, |chunk, present, flags, planes| {
            for (at, &bits) in present.iter().enumerate().filter(|&(_, &bits)| bits != 0) {
                let flags = flags.get(at).unwrap_or(&Flags::NONE);
                let count = planes.len() / present.len();
                let graded =
                    grades::with_any(&scene.world.classes, &planes[at * count..][..count], BEYOND_SENSES);
                self.changes.push(Change::new(chunks.get(chunk), at, [bits, 0], flags, graded));
            }
        })
    }

    /// Follows an entity to its new row. If it is present and has none, it has despawned or it leaves.
    #[inline]
    fn put_back(&mut self, departed: &Departed, has_rates: bool) {
        let index = departed.departure.index;
        let (row, removals) = (self.ledger.rows.put_back(departed), &mut self.decisions.removals);
        let graded = || grades::access(&self.context.scene.world.classes, departed.planes);
        match row {
            _ if !departed.held => {}
            Some(row) => {
                let (from, is_edited) = (departed.from, departed.departure.edited);
                self.edited.extend(is_edited.then_some((index, row)));
                self.decisions.crossers.extend(has_rates.then_some(Crosser { index, row, from, is_edited }));
            }
            None if departed.departure.to.is_none() => {
                removals.despawned.push(index);
                self.decisions.restricted.extend(graded().is_restricted().then(|| (index, graded())));
            }
            None => {
                let (ordinal, access) =
                    (departed.departure.ordinal, departed.extra::<Flags>().access(1) | graded());
                removals.leavers.push(Leaver {
                    index,
                    ordinal,
                    access,
                    baseline: self.ledger.least_baseline,
                });
            }
        }
    }

    fn pin(&mut self, index: u32, rule: Option<Pinned>) {
        let rows = &mut self.ledger.rows;
        let Some(row) = rows.of(self.context.scene.chunks, index) else { return };
        if (rows.flags(row).pinned & row.bit() != 0) != rule.is_some() {
            rows.extra_mut(row).pinned ^= row.bit();
            rows.make_row_stale(row);
        } else if rule.is_some() && rows.planes.count() != 0 {
            // Its override may have become a limited one, or have another list.
            rows.make_row_stale(row);
        }
        if rule == Some(Pinned::Forced) {
            self.decisions.free.push(index);
        }
    }

    fn judge_stale_chunks(&mut self, filter: Filter<'_>, has_resubscribed: bool) {
        let (Context { scene, .. }, arena) = (*self.context, self.edited.bump());
        let (mut wanted, mut seen) = (List::new_in(arena), List::new_in(arena));
        let stale = self.ledger.rows.take_stale(scene.chunks, arena);
        if !scene.world.classes.grades.is_empty() {
            stale.iter().for_each(|&at| prefetch(&scene.chunks.get(self.ledger.rows.list[at].chunk).graded));
        }
        for &at in &stale {
            let subscription = self.ledger.rows.list[at];
            if subscription.chunk != ANCHORS || scene.config.force_grids {
                let count = subscription.words().len();
                if count > wanted.len() {
                    wanted.resize(count, 0);
                    seen.resize(count, 0);
                }
                let (wanted, seen) = (&mut wanted[..count], &mut seen[..count]);
                let beyond_grades = self.beyond_grades(at);
                if beyond_grades > 0.0 {
                    self.in_view(at, filter, beyond_grades, wanted, seen);
                    self.apply_audiences(at, wanted);
                    self.judge(at, wanted);
                } else {
                    let mut perception = self.perceive(at, filter);
                    perception.copy_in_view(wanted);
                    self.apply_audiences(at, wanted);
                    perception.keep(wanted);
                    self.judge(at, wanted);
                    self.regrade(at, wanted, &perception);
                }
            }
        }
        let has_lost =
            |page: &SubscribedPage| scene.chunks.lattice.pages[page.set.number as usize].departed != 0;
        if !scene.config.force_grids
            && (has_resubscribed || !stale.is_empty() || self.ledger.rows.pages.iter().any(has_lost))
        {
            self.judge_anchors(&mut wanted);
        }
    }

    /// How far a chunk is from having any entity that is more than merely seen. At 0 or less it may have one.
    #[inline(always)]
    fn beyond_grades(&self, subscription: usize) -> f32 {
        let (Context { scene, groups, .. }, rows) = (*self.context, &self.ledger.rows);
        if rows.planes.count() == 0 {
            return f32::INFINITY;
        }
        let (chunk, is_graded) =
            (scene.chunks.get(rows.list[subscription].chunk), scene.world.classes.are_graded());
        let is_shared = |&group: &_| is_graded && groups.get(group).in_chunk(chunk).is_some();
        let (each, page) = (rows.list[subscription], &rows.pages[rows.list[subscription].page()]);
        if (page.flagged | page.graded) & each.bit() != 0
            || self.interest.identity.groups.iter().any(is_shared)
        {
            return 0.0;
        }
        let views = self.interest.views(scene, None).filter(|_| is_graded);
        views.fold(f32::INFINITY, |least, view| least.min(view.beyond_grades(chunk)))
    }

    /// Rule 3: sets `wanted` to what the session's viewers and groups have in view of a chunk, which is so far beyond all grades.
    #[inline(always)]
    fn in_view(
        &mut self,
        subscription: usize,
        filter: Filter<'_>,
        mut clearance: f32,
        wanted: &mut [u64],
        seen: &mut [u64],
    ) {
        let (Context { scene, groups, .. }, Rows { list, held, clearances, .. }) =
            (*self.context, &mut self.ledger.rows);
        let (chunk, words, identity) =
            (scene.chunks.get(list[subscription].chunk), list[subscription].words(), &self.interest.identity);
        let mut any = false;
        for view in self.interest.views(scene, filter) {
            let Some(own) = view.test_exactly(chunk, &held[words.clone()], if any { seen } else { wanted })
            else {
                continue;
            };
            if any {
                add(wanted, seen);
            }
            (any, clearance) = (true, clearance.min(own));
        }
        clearances[subscription] = clearance;
        if !any {
            wanted.fill(0);
        }
        for seen in identity.groups.iter().filter_map(|&group| groups.get(group).in_chunk(chunk)) {
            add(wanted, seen);
        }
    }

    /// Rule 3 for any other chunk.
    #[inline(never)]
    fn perceive(&mut self, subscription: usize, filter: Filter<'_>) -> Perception<'a> {
        let (Context { scene, groups, .. }, rows, arena) =
            (*self.context, &mut self.ledger.rows, self.edited.bump());
        let (classes, each) = (&scene.world.classes, rows.list[subscription]);
        let (chunk, words) = (scene.chunks.get(each.chunk), each.words());
        let before = rows.perceived(classes, each);
        let own =
            self.interest.views(scene, filter).filter_map(|view| Perception::of(&view, chunk, before, arena));
        let shared = self.interest.identity.groups.iter().map(|&group| groups.get(group));
        let all = own.chain(shared.filter_map(|group| group.perception(classes, chunk, arena))).reduce(
            |mut all, more| {
                all.add(&more);
                all
            },
        );
        let all = all.unwrap_or_else(|| Perception::none(classes, words.len(), arena));
        rows.clearances[subscription] = all.clearance;
        all
    }

    /// Gives the entities of a chunk that has just been judged their access.
    #[inline(never)]
    fn regrade(&mut self, subscription: usize, in_view: &[u64], perception: &Perception<'_>) {
        let (Removals { regraded, relinked, .. }, baseline) =
            (&mut self.decisions.removals, self.ledger.least_baseline);
        let grader = Grader { scene: self.context.scene, interest: self.interest };
        grader.update(&mut self.ledger.rows, subscription, (in_view, perception), |index, how| match how {
            Regraded::Components(had) => regraded.push(Regrade { index, had, baseline }),
            Regraded::Links => relinked.push(index),
        });
    }

    /// Takes out of `wanted` what the audiences keep from the session.
    #[inline(always)]
    fn apply_audiences(&mut self, subscription: usize, wanted: &mut [u64]) {
        let (scene, Rows { pages, list, extra, .. }) = (self.context.scene, &mut self.ledger.rows);
        let (chunk, words, identity) =
            (scene.chunks.get(list[subscription].chunk), list[subscription].words(), &self.interest.identity);
        if chunk.may_have(is::LIMITED) {
            pages[list[subscription].page()].flagged |= list[subscription].bit();
            for (at, ((word, flags), wanted)) in
                chunk.words.iter().zip(&mut extra[words]).zip(wanted).enumerate()
            {
                for bit in ones(*wanted & word.limited & !flags.checked) {
                    let is_admitted = identity.is_admitted(scene, chunk.members[at * 64 + bit].index());
                    flags.admitted = flags.admitted & !(1 << bit) | u64::from(is_admitted) << bit;
                    flags.checked |= 1 << bit;
                }
                *wanted &= !word.limited | flags.admitted;
            }
        }
    }

    /// While anchors are not forced, one is in view if anything on it, or on one of its grids, is wanted.
    fn judge_anchors(&mut self, wanted: &mut List<'_, u64>) {
        let (chunks, rows) = (self.context.scene.chunks, &self.ledger.rows);
        wanted.clear();
        wanted.resize(chunks.get(ANCHORS).words.len(), 0);
        for on_anchor in rows.pages.chunk_by(|a, b| a.set.key.anchor == b.set.key.anchor) {
            let mut words = on_anchor.iter().flat_map(|page| page.all()).flat_map(|at| rows.list[at].words());
            let anchor = on_anchor[0].set.key.anchor;
            if anchor != NONE && words.any(|word| rows.held[word] | rows.waiting[word] != 0) {
                for (at, bit) in chunks.lineage(anchor).map(|(_, above)| word_and_bit(above.address.slot)) {
                    wanted[at] |= bit;
                }
            }
        }
        if let Some(row) = rows.find(Address { place: chunks.get(ANCHORS).site.place, slot: 0 }) {
            self.judge(row.subscription as usize, wanted);
            if self.ledger.rows.planes.count() != 0 {
                let nothing =
                    Perception::none(&self.context.scene.world.classes, wanted.len(), wanted.bump());
                self.regrade(row.subscription as usize, wanted, &nothing);
            }
        }
    }

    /// Compares what is in view of a chunk or pinned in it with what is present.
    #[inline(always)]
    fn judge(&mut self, subscription: usize, in_view: &[u64]) {
        let rows = &mut self.ledger.rows;
        let (is_flagged, subscription) = (rows.is_flagged(subscription), rows.list[subscription]);
        let chunk = self.context.scene.chunks.get(subscription.chunk);
        for (at, (word, in_view)) in subscription.words().zip(in_view).enumerate() {
            let flags = if is_flagged { &rows.extra[word] } else { &Flags::NONE };
            let (present, wanted) = (rows.held[word], in_view | flags.pinned);
            let (leaving, waiting) = (present & !wanted, wanted & !present);
            let arriving = waiting & !rows.waiting[word];
            if leaving | arriving != 0 {
                let planes = if rows.is_graded(subscription) { rows.planes.word(word) } else { &[] };
                let graded = grades::with_any(&self.context.scene.world.classes, planes, BEYOND_SENSES);
                self.changes.push(Change::new(chunk, at, [leaving, arriving], flags, graded));
            }
            (rows.held[word], rows.waiting[word]) = (present & wanted, waiting);
            if is_flagged {
                let flags = &mut rows.extra[word];
                flags.set_access(leaving, Access::PUBLIC);
                (flags.new, flags.noted, flags.owed) =
                    (flags.new & waiting, flags.noted & waiting, flags.owed & wanted);
            }
        }
        rows.summarise(subscription, chunk);
    }

    /// Also starts loading a few of the entities that have come into view, which will enter in this tick.
    fn list_leavers(&mut self) {
        let (Ledger { detached, least_baseline, .. }, leavers) =
            (&*self.ledger, &mut self.decisions.removals.leavers);
        for &Change { members, leaving, arriving, owner, team, graded, .. } in &self.changes {
            for bit in ones(leaving) {
                let (member, access) =
                    (members[bit], Access::new(owner >> bit & 1 != 0, team >> bit & 1 != 0));
                // All that matters of its classes is that it had some.
                let access = access | Access(if graded >> bit & 1 == 0 { 0 } else { Access::CLASSES });
                detached.prefetch(member.ordinal);
                let (index, ordinal) = (member.index(), member.ordinal);
                leavers.push(Leaver { index, ordinal, access, baseline: *least_baseline });
            }
            for member in ones(arriving).take(4).map(|bit| members[bit]) {
                self.context.encoder.prefetch(member.index());
                detached.prefetch(member.ordinal);
            }
        }
    }

    /// A part never waits while its parent is present.
    fn free_parts(&mut self) {
        let chunks = self.context.scene.chunks;
        if chunks.flags & is::PART != 0 {
            let parts = self
                .changes
                .iter()
                .flat_map(|change| ones(change.parts).map(|bit| change.members[bit].index()));
            self.decisions.free.extend(parts.filter(|&index| {
                let derived = chunks.derived(index);
                derived.is(is::PART) && self.ledger.rows.is_present(chunks, derived.parent)
            }));
        }
    }

    /// An entity that stays after an edit never waits for its new ancestors, and has an entry if its audiences have changed.
    /// `is_fresh` says that the session's groups or loans may have changed too, which bears on every entity with an owner or a team.
    fn check_stayers(&mut self, is_fresh: bool) {
        let (Context { scene, .. }, rows) = (*self.context, &self.ledger.rows);
        self.edited.retain(|(_, row)| row.is_in(&rows.held));
        self.decisions.free.extend(self.edited.iter().map(|&(index, _)| index));
        let (classes, regraded) = (&scene.world.classes, &mut self.decisions.removals.regraded);
        if classes.audiences == Access::PUBLIC {
            self.edited.clear();
        }
        let is_fresh = is_fresh && classes.audiences != Access::PUBLIC;
        for (at, subscription) in rows.list.iter().enumerate().take(if is_fresh { usize::MAX } else { 0 }) {
            let chunk = scene.chunks.get(subscription.chunk);
            for (word, (bits, present)) in
                chunk.words.iter().zip(&rows.held[subscription.words()]).enumerate()
            {
                let slots = ones(bits.claimed & present).map(|bit| word * 64 + bit);
                self.edited
                    .extend(slots.map(|slot| (chunk.members[slot].index(), rows.row(at, slot as u32))));
            }
        }
        for &(index, row) in &self.edited {
            if rows.flags(row).access(row.bit()) != self.interest.identity.access(scene, index) {
                regraded.push(Regrade {
                    index,
                    had: rows.access(classes, row),
                    baseline: self.ledger.least_baseline,
                });
            }
        }
        // Only an entity's first mention has all of the access that it had.
        let mut order = List::from_iter_in(regraded.iter().copied().enumerate(), regraded.bump());
        regraded.clear();
        order.sort_unstable_by_key(|&(at, regrade)| (regrade.index, at));
        regraded.extend(order.chunk_by(|a, b| a.1.index == b.1.index).map(|same| same[0].1));
    }
}

#[inline]
fn add(set: &mut [u64], other: &[u64]) {
    set.iter_mut().zip(other).for_each(|(bits, more)| *bits |= more);
}
