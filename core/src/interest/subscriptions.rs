//! The chunks that an observer follows, with a bit for each of their slots.
//!
//! Every entity that an observer has is a bit in one of its subscriptions, whichever rule shows it. When an entity crosses a
//! border its bits go with it.

use std::ops::Range;

use ahash::AHashMap;
use bumpalo::Bump;
use bytemuck::Pod;
use purview_soa::{ones, prefetch, prefetch_slice, runs};

use super::perception::Perceived;
use super::planes::Planes;
use crate::access::Classes;
use crate::chunks::{Address, Chunks, Departure, Page, PageKey};
use crate::workers::List;

/// Up to so many pages are searched one by one.
const FEW_PAGES: usize = 8;

/// Some of a page's chunks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct PageSet {
    pub key: PageKey,
    pub number: u32,
    pub chunks: u64,
}

impl PageSet {
    #[inline]
    pub fn of(page: &Page, chunks: u64) -> Self {
        Self { key: page.key, number: page.number, chunks }
    }

    /// Sorts some sets by page, joins those of one page and drops the empty. Gives how many are left at the front. It is
    /// quickest if they start with most of the pages, in order.
    pub fn merge(sets: &mut [Self]) -> usize {
        let ordered = sets.chunk_by(|a, b| a.key < b.key).next().map_or(0, <[_]>::len);
        let mut end = ordered;
        for at in ordered..sets.len() {
            match sets[..ordered].binary_search_by_key(&sets[at].key, |set| set.key) {
                Ok(same) => sets[same].chunks |= sets[at].chunks,
                Err(_) => (sets[end], end) = (sets[at], end + 1),
            }
        }
        sets[..end].sort_unstable_by_key(|set| set.key);
        let mut count = 0;
        for at in 0..end {
            if count > 0 && sets[count - 1].key == sets[at].key {
                sets[count - 1].chunks |= sets[at].chunks;
            } else if sets[at].chunks != 0 {
                (sets[count], count) = (sets[at], count + 1);
            }
        }
        count
    }
}

/// The subscriptions in one page. Each `u64` is a set of its chunks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SubscribedPage {
    pub set: PageSet,
    /// Its first subscription.
    first: u32,
    /// Those for which the rules must be applied again. This may name too many, and never too few.
    pub stale: u64,
    /// Those whose `extra` words may have any bit. The others' are not read, and so need not be in the cache.
    pub flagged: u64,
    /// Likewise those whose planes may have any.
    pub graded: u64,
    /// For a session: those with a pinned entity, those in which one may be waiting, and those that may have an absent one or one with a restricted access.
    pub pinned: u64,
    pub waiting: u64,
    pub partial: u64,
    pub restricted: u64,
}

impl SubscribedPage {
    /// The subscription of the chunk with this bit.
    #[inline]
    pub fn subscription(&self, bit: u64) -> usize {
        (self.first + (self.set.chunks & (bit - 1)).count_ones()) as usize
    }

    /// The subscriptions of some of its chunks.
    #[inline]
    pub fn subscriptions(&self, chunks: u64) -> impl Iterator<Item = usize> + use<> {
        let page = *self;
        ones(chunks & page.set.chunks).map(move |position| page.subscription(1 << position))
    }

    /// All its subscriptions.
    #[inline]
    pub fn all(&self) -> Range<usize> {
        self.first as usize..(self.first + self.set.chunks.count_ones()) as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Subscription {
    pub chunk: u32,
    /// Which of the observer's pages it is in, above six bits for its position there.
    place: u32,
    words: [u32; 2],
}

impl Subscription {
    #[inline]
    pub fn page(self) -> usize {
        self.place as usize / 64
    }

    #[inline]
    pub fn position(self) -> usize {
        self.place as usize % 64
    }

    /// Its bit in a set of its page's chunks.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.place % 64)
    }

    /// Where its words are.
    #[inline]
    pub fn words(self) -> Range<usize> {
        self.words[0] as usize..self.words[1] as usize
    }
}

/// One slot of a subscribed chunk. It holds until the subscriptions [change](Subscriptions::change).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub subscription: u32,
    pub slot: u32,
    pub word: u32,
}

impl Row {
    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.slot % 64)
    }

    /// Whether it is in a set that has a word for each of the observer's.
    #[inline]
    pub fn is_in(self, words: &[u64]) -> bool {
        words[self.word as usize] & self.bit() != 0
    }
}

/// The bits that a departed entity had.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Departed {
    pub departure: Departure,
    /// The chunk that it has left.
    pub from: u32,
    pub held: bool,
    /// A bit for each of the `extra` sets, and for each plane if it was held.
    extra: u8,
    pub planes: u64,
}

impl Departed {
    /// Its `extra` bits, each in the lowest bit of its set.
    pub fn extra<W: Pod>(&self) -> W {
        let mut extra = W::zeroed();
        sets(&mut extra)
            .iter_mut()
            .enumerate()
            .for_each(|(at, bits)| *bits = u64::from(self.extra >> at & 1));
        extra
    }

    #[inline]
    pub fn set_extra<W: Pod>(&mut self, mut extra: W) {
        self.extra = sets(&mut extra).iter().rev().fold(0, |all, &bits| all << 1 | bits as u8 & 1);
    }

    #[inline]
    pub fn has_extra(&self) -> bool {
        self.extra != 0
    }
}

/// `W` is a struct of up to eight `u64`s: further sets of slots that the observer keeps.
#[derive(Debug, Default)]
pub(crate) struct Subscriptions<W> {
    /// By key. The subscriptions are in the same order, and by position within a page.
    pub pages: Vec<SubscribedPage>,
    pub list: Vec<Subscription>,
    /// Where each page is, if there are more than a few.
    by_number: AHashMap<u32, u32>,
    /// The entities that it has: those present for a session, and those in view for any other observer.
    pub held: Vec<u64>,
    /// For a session, the entities that it wants and does not have. These bits do not follow an entity.
    pub waiting: Vec<u64>,
    pub extra: Vec<W>,
    pub planes: Planes,
    /// By subscription, how far viewers and signals may move before it is stale. See [`radar`](super::radar).
    pub clearances: Vec<f32>,
    /// How many words belong to no subscription. They are left in place, so that a change does not move the others.
    released: usize,
    /// Whether some chunk has more words than its subscription.
    pub outgrown: bool,
}

impl<W: Pod> Subscriptions<W> {
    pub fn prefetch(&self) {
        prefetch_slice(&self.pages);
        prefetch_slice(&self.list);
        prefetch_slice(&self.held);
        prefetch_slice(&self.waiting);
        prefetch_slice(&self.clearances);
    }

    #[inline]
    pub fn row(&self, subscription: usize, slot: u32) -> Row {
        Row { subscription: subscription as u32, slot, word: self.list[subscription].words[0] + slot / 64 }
    }

    /// Where the page with this number is among its own.
    #[inline]
    pub fn page(&self, number: u32) -> Option<usize> {
        if self.pages.len() <= FEW_PAGES {
            return self.pages.iter().position(|page| page.set.number == number);
        }
        self.by_number.get(&number).map(|&at| at as usize)
    }

    /// The row at an address, if its chunk is subscribed to.
    #[inline]
    pub fn find(&self, Address { place, slot }: Address) -> Option<Row> {
        let page = &self.pages[self.page(place.page())?];
        (page.set.chunks & place.bit() != 0).then(|| self.row(page.subscription(place.bit()), slot))
    }

    pub fn make_all_stale(&mut self) {
        self.pages.iter_mut().for_each(|page| page.stale = u64::MAX);
    }

    #[inline]
    pub fn make_stale(&mut self, sets: &[PageSet]) {
        for set in sets {
            self.page(set.number).inspect(|&at| self.pages[at].stale |= set.chunks);
        }
    }

    #[inline]
    pub fn make_row_stale(&mut self, row: Row) {
        let subscription = self.list[row.subscription as usize];
        self.pages[subscription.page()].stale |= subscription.bit();
    }

    /// The `extra` word of a row, to set bits in.
    #[inline]
    pub fn extra_mut(&mut self, row: Row) -> &mut W {
        let subscription = self.list[row.subscription as usize];
        self.pages[subscription.page()].flagged |= subscription.bit();
        &mut self.extra[row.word as usize]
    }

    /// Has it keep at least so many planes.
    #[inline]
    pub fn reserve_planes(&mut self, count: usize) {
        if count > self.planes.count() {
            self.planes.grow(count, self.held.len());
        }
    }

    /// How it had the entities of a subscription when the rules last ran.
    #[inline]
    pub fn perceived<'a>(&'a self, classes: &'a Classes, subscription: Subscription) -> Perceived<'a> {
        Perceived {
            held: &self.held[subscription.words()],
            planes: Some((classes, &self.planes, subscription.words().start)),
        }
    }

    #[inline]
    pub fn is_graded(&self, subscription: Subscription) -> bool {
        self.pages[subscription.page()].graded & subscription.bit() != 0
    }

    /// Notes whether a subscription's planes have any bit.
    #[inline]
    pub fn set_graded(&mut self, subscription: Subscription, is_graded: bool) {
        let (page, bit) = (&mut self.pages[subscription.page()], subscription.bit());
        page.graded = page.graded & !bit | if is_graded { bit } else { 0 };
    }

    /// Makes this tick's edited chunks stale, and takes out the bits of the entities that have departed.
    pub fn take_departures<'a>(&mut self, chunks: &Chunks, arena: &'a Bump) -> List<'a, Departed> {
        let (mut lists, mut count) = (List::with_capacity_in(self.list.len(), arena), 0);
        for page in &mut self.pages {
            let Page { departed, edited, grown, .. } = chunks.lattice.pages[page.set.number as usize];
            // A departure changes nothing for the others, but may take away the pin that holds a subscription.
            page.stale |= edited | departed & page.flagged;
            self.outgrown |= grown & page.set.chunks != 0;
            page.subscriptions(page.graded)
                .for_each(|at| prefetch_slice(self.planes.of(self.list[at].words())));
            for subscription in page.subscriptions(departed).map(|at| self.list[at]) {
                let departures = chunks.changes.departures.get(subscription.chunk);
                departures.first().into_iter().for_each(prefetch);
                lists.push((departures, subscription, page.flagged & subscription.bit() != 0));
                count += departures.len();
            }
        }
        let mut departed = List::with_capacity_in(count, arena);
        for &(departures, subscription, is_flagged) in &lists {
            let first_word = subscription.words().start;
            let is_graded = self.is_graded(subscription);
            for &departure in departures {
                let (at, bit) = (first_word + departure.slot as usize / 64, 1 << (departure.slot % 64));
                let take = |word: &mut u64| std::mem::replace(word, *word & !bit) & bit != 0;
                take(&mut self.waiting[at]);
                let held = take(&mut self.held[at]);
                let all = if is_flagged { sets(&mut self.extra[at]) } else { &mut [] };
                let has_any = all.iter().fold(0, |any, bits| any | bits) & bit != 0;
                let extra = if has_any {
                    all.iter_mut().rev().fold(0, |extra, bits| extra << 1 | u8::from(take(bits)))
                } else {
                    0
                };
                let mut planes = 0;
                if is_graded {
                    planes = self.planes.get(at, bit);
                    self.planes.flip(at, bit, planes);
                    planes = if held { planes } else { 0 };
                }
                if held || extra != 0 {
                    departed.push(Departed { departure, from: subscription.chunk, held, extra, planes });
                }
            }
        }
        departed
    }

    /// Puts an entity's bits into its new row. Gives `None` if that is not subscribed to, or it has despawned.
    #[inline]
    pub fn put_back(&mut self, departed: &Departed) -> Option<Row> {
        let row = self.find(departed.departure.to?)?;
        self.held[row.word as usize] |= if departed.held { row.bit() } else { 0 };
        if departed.has_extra() {
            let all = sets(self.extra_mut(row));
            ones(departed.extra).for_each(|at| all[at] |= row.bit());
        }
        if departed.planes != 0 {
            self.planes.flip(row.word as usize, row.bit(), departed.planes);
            self.set_graded(self.list[row.subscription as usize], true);
        }
        Some(row)
    }

    /// Subscribes to exactly the `wanted` chunks, and tells whether that was a change. New subscriptions are stale.
    /// `dropped` is given each one that ends, with its words and planes. All but the held words may be missing if they are zero.
    pub fn change(
        &mut self,
        chunks: &Chunks,
        wanted: &mut List<'_, PageSet>,
        mut dropped: impl FnMut(u32, &[u64], &[W], &[u64]),
    ) -> bool {
        let (count, arena): (_, &Bump) = (PageSet::merge(wanted), wanted.bump());
        if !std::mem::take(&mut self.outgrown) && self.pages.iter().map(|page| &page.set).eq(&wanted[..count])
        {
            return false;
        }
        let (pages, list) = (take_all(&mut self.pages, arena), take_all(&mut self.list, arena));
        let clearances = take_all(&mut self.clearances, arena);
        let mut end = |this: &mut Self, page: &SubscribedPage, chunks: u64| {
            for old in page.subscriptions(chunks).map(|at| list[at]) {
                let is_flagged = page.flagged & old.bit() != 0;
                let extra = if is_flagged { &this.extra[old.words()] } else { &[] };
                let planes = if page.graded & old.bit() != 0 { this.planes.of(old.words()) } else { &[] };
                dropped(old.chunk, &this.held[old.words()], extra, planes);
                this.release(old.words(), is_flagged);
            }
        };
        let has_same_pages =
            pages.iter().map(|page| page.set.number).eq(wanted[..count].iter().map(|set| set.number));
        if !has_same_pages && count > FEW_PAGES {
            self.by_number.clear();
            self.by_number.extend(wanted[..count].iter().map(|set| set.number).zip(0..));
        }
        let mut pages = pages.iter().peekable();
        for &set in &wanted[..count] {
            while let Some(page) = pages.next_if(|page| page.set.key < set.key) {
                end(self, page, u64::MAX);
            }
            let none = SubscribedPage { set: PageSet { chunks: 0, ..set }, ..SubscribedPage::default() };
            let old = *pages.next_if(|page| page.set.key == set.key).unwrap_or(&none);
            let page = &chunks.lattice.pages[set.number as usize];
            end(self, &old, !set.chunks);
            let (first, place) = (self.list.len() as u32, self.pages.len() as u32 * 64);
            for run in runs(set.chunks, old.set.chunks ^ set.chunks) {
                if old.set.chunks & run == 0 {
                    let (chunk, place) = (page.chunk(run.ilog2() as usize), place + run.ilog2());
                    let words = self.allocate(chunks.get(chunk).words.len());
                    self.list.push(Subscription { chunk, place, words });
                    self.clearances.push(0.0);
                } else {
                    let kept =
                        old.subscription(1 << run.trailing_zeros())..old.subscription(1 << run.ilog2()) + 1;
                    let moved = |&old: &Subscription| Subscription { place: place + old.place % 64, ..old };
                    self.list.extend(list[kept.clone()].iter().map(moved));
                    self.clearances.extend_from_slice(&clearances[kept]);
                }
            }
            let new = SubscribedPage { set, first, stale: old.stale | !old.set.chunks, ..old };
            new.subscriptions(page.grown & old.set.chunks)
                .for_each(|at| self.widen(at, chunks.get(self.list[at].chunk).words.len()));
            self.pages.push(new);
        }
        pages.for_each(|page| end(self, page, u64::MAX));
        if self.released > self.held.len() / 4 {
            self.compact(arena);
        }
        true
    }

    /// Adds some words, which are zero.
    fn allocate(&mut self, count: usize) -> [u32; 2] {
        let (start, end) = (self.held.len(), self.held.len() + count);
        self.held.resize(end, 0);
        self.waiting.resize(end, 0);
        self.planes.resize(end);
        self.extra.resize(end.max(self.extra.len()), W::zeroed());
        [start as u32, end as u32]
    }

    #[inline]
    fn release(&mut self, words: Range<usize>, is_flagged: bool) {
        self.released += words.len();
        if is_flagged {
            self.extra[words].fill(W::zeroed());
        }
    }

    /// Moves a subscription's bits to `count` new words.
    fn widen(&mut self, subscription: usize, count: usize) {
        let (old, new) = (self.list[subscription].words(), self.allocate(count));
        self.held.copy_within(old.clone(), new[0] as usize);
        self.waiting.copy_within(old.clone(), new[0] as usize);
        self.extra.copy_within(old.clone(), new[0] as usize);
        self.planes.copy_within(old.clone(), new[0] as usize);
        self.release(old, true);
        self.list[subscription].words = new;
    }

    /// Puts the words in the order of their subscriptions, with none between.
    fn compact(&mut self, arena: &Bump) {
        self.planes.compact(&self.list, arena);
        let (held, waiting, mut flagged) =
            (take_all(&mut self.held, arena), take_all(&mut self.waiting, arena), List::new_in(arena));
        for at in self.pages.iter().flat_map(|page| page.subscriptions(page.flagged)) {
            let extra = &mut self.extra[self.list[at].words()];
            flagged.push((at, &*arena.alloc_slice_copy(extra)));
            extra.fill(W::zeroed());
        }
        for subscription in &mut self.list {
            let start = self.held.len() as u32;
            for word in subscription.words() {
                self.held.push(held[word]);
                self.waiting.push(waiting[word]);
            }
            subscription.words = [start, self.held.len() as u32];
        }
        flagged.iter().for_each(|&(at, extra)| self.extra[self.list[at].words()].copy_from_slice(extra));
        self.released = 0;
    }

    /// Lists the stale subscriptions, which then no longer are, and starts loading what the rules read of their chunks.
    pub fn take_stale<'a>(&mut self, chunks: &Chunks, arena: &'a Bump) -> List<'a, usize> {
        let mut stale = List::with_capacity_in(self.list.len().min(64), arena);
        for page in &mut self.pages {
            let all = std::mem::take(&mut page.stale);
            page.subscriptions(all).for_each(|at| {
                chunks.get(self.list[at].chunk).prefetch_header();
                stale.push(at);
            });
        }
        stale.iter().for_each(|&at| chunks.get(self.list[at].chunk).prefetch_tested());
        stale
    }
}

#[inline(always)]
fn sets<W: Pod>(extra: &mut W) -> &mut [u64] {
    bytemuck::try_cast_slice_mut(std::slice::from_mut(extra)).unwrap_or_default()
}

/// Empties a vector into an arena. It keeps its memory.
fn take_all<'a, T: Copy>(items: &mut Vec<T>, arena: &'a Bump) -> &'a [T] {
    let copy = arena.alloc_slice_copy(items);
    items.clear();
    copy
}
