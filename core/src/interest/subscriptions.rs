//! The chunks that an observer follows, with a bit for each of their slots.
//!
//! Every entity that an observer has is a bit in one of its subscriptions, whichever rule shows it. When an entity crosses a
//! border its bits go with it.

use std::ops::Range;

use bumpalo::Bump;
use bytemuck::Pod;
use purview_soa::{ones, prefetch, prefetch_slice};

use crate::chunks::{Address, Chunks, Departure, Page, PageKey};
use crate::workers::List;

/// Some of a page's chunks.
#[derive(Clone, Copy, Debug, PartialEq)]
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

    /// Sorts some sets by page, and joins those of one page. Gives how many are left at the front.
    #[inline]
    pub fn merge(sets: &mut [Self]) -> usize {
        sets.sort_unstable_by_key(|set| set.key);
        let mut count = 0;
        for at in 0..sets.len() {
            if count > 0 && sets[count - 1].key == sets[at].key {
                sets[count - 1].chunks |= sets[at].chunks;
            } else {
                (sets[count], count) = (sets[at], count + 1);
            }
        }
        count
    }
}

/// The subscriptions in one page. Each `u64` is a set of its chunks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SubscribedPage {
    pub set: PageSet,
    /// Its first subscription.
    first: u32,
    /// Those for which the rules must be applied again. This may name too many, and never too few.
    pub stale: u64,
    /// Those whose `extra` words may have any bit. The others' are not read, and so need not be in the cache.
    pub flagged: u64,
    /// For a session: those with a pinned entity, those in which one may be waiting, and those that may have an absent one.
    pub pinned: u64,
    pub waiting: u64,
    pub partial: u64,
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
    pub held: bool,
    /// A bit for each of the `extra` sets.
    extra: u8,
}

impl Departed {
    /// Its `extra` bits, each in the lowest bit of its set.
    #[inline]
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
    /// By key. The subscriptions and their words are in the same order, and by position within a page.
    pub pages: Vec<SubscribedPage>,
    pub list: Vec<Subscription>,
    /// The entities that it has: those present for a session, and those in view for any other observer.
    pub held: Vec<u64>,
    /// For a session, the entities that it wants and does not have. These bits do not follow an entity.
    pub waiting: Vec<u64>,
    pub extra: Vec<W>,
    /// By subscription, what a viewer last sensed there. See [`radar`](super::radar).
    pub(super) sensed: Vec<u64>,
    /// Whether some chunk has more words than its subscription.
    pub outgrown: bool,
}

impl<W: Pod> Subscriptions<W> {
    #[inline]
    pub fn prefetch(&self) {
        prefetch_slice(&self.pages);
        prefetch_slice(&self.list);
        prefetch_slice(&self.held);
        prefetch_slice(&self.waiting);
    }

    #[inline]
    pub fn row(&self, subscription: usize, slot: u32) -> Row {
        Row { subscription: subscription as u32, slot, word: self.list[subscription].words[0] + slot / 64 }
    }

    #[inline]
    pub fn page(&self, key: PageKey) -> Option<usize> {
        self.pages.binary_search_by_key(&key, |page| page.set.key).ok()
    }

    /// The row at an address, if its chunk is subscribed to.
    #[inline]
    pub fn find(&self, chunks: &Chunks, Address { place, slot }: Address) -> Option<Row> {
        let page = match &self.pages[..] {
            few if few.len() <= 8 => few.iter().find(|page| page.set.number == place.page())?,
            many => &many[self.page(chunks.lattice.page(place).key)?],
        };
        (page.set.chunks & place.bit() != 0).then(|| self.row(page.subscription(place.bit()), slot))
    }

    pub fn make_all_stale(&mut self) {
        self.pages.iter_mut().for_each(|page| page.stale = u64::MAX);
    }

    #[inline]
    pub fn make_stale(&mut self, sets: &[PageSet]) {
        for set in sets {
            self.page(set.key).inspect(|&at| self.pages[at].stale |= set.chunks);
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

    /// Makes this tick's edited chunks stale, and takes out the bits of the entities that have departed from them.
    #[inline]
    pub fn take_departures<'a>(&mut self, chunks: &Chunks, arena: &'a Bump) -> List<'a, Departed> {
        let (mut lists, mut count) = (List::with_capacity_in(self.list.len(), arena), 0);
        for page in &mut self.pages {
            let Page { edited, grown, .. } = chunks.lattice.pages[page.set.number as usize];
            page.stale |= edited;
            self.outgrown |= grown & page.set.chunks != 0;
            for subscription in page.subscriptions(edited).map(|at| self.list[at]) {
                let departures = chunks.changes.departures.get(subscription.chunk);
                departures.first().into_iter().for_each(prefetch);
                lists.push((departures, subscription.words().start, page.flagged & subscription.bit() != 0));
                count += departures.len();
            }
        }
        let mut departed = List::with_capacity_in(count, arena);
        for &(departures, first_word, is_flagged) in &lists {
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
                if held || extra != 0 {
                    departed.push(Departed { departure, held, extra });
                }
            }
        }
        departed
    }

    /// Puts an entity's bits into its new row. Gives `None` if that is not subscribed to, or it has despawned.
    #[inline]
    pub fn put_back(&mut self, chunks: &Chunks, departed: &Departed) -> Option<Row> {
        let row = self.find(chunks, departed.departure.to?)?;
        self.held[row.word as usize] |= if departed.held { row.bit() } else { 0 };
        if departed.has_extra() {
            let all = sets(self.extra_mut(row));
            ones(departed.extra).for_each(|at| all[at] |= row.bit());
        }
        Some(row)
    }

    /// Subscribes to exactly the `wanted` chunks, and tells whether that moved any row. New subscriptions are stale.
    /// `dropped` is given each one that ends, with its words. Its extra words may be missing if they are all zero.
    pub fn change(
        &mut self,
        chunks: &Chunks,
        wanted: &mut List<'_, PageSet>,
        mut dropped: impl FnMut(u32, &[u64], &[W]),
    ) -> bool {
        let (count, arena): (_, &Bump) = (PageSet::merge(wanted), wanted.bump());
        if !std::mem::take(&mut self.outgrown) && self.pages.iter().map(|page| &page.set).eq(&wanted[..count])
        {
            return false;
        }
        let (pages, list, sensed) = (
            take_all(&mut self.pages, arena),
            take_all(&mut self.list, arena),
            take_all(&mut self.sensed, arena),
        );
        let (held, waiting) = (take_all(&mut self.held, arena), take_all(&mut self.waiting, arena));
        // Few subscriptions have extra bits. Those are set aside and cleared, so that the others' words are never touched.
        let mut flagged = List::new_in(arena);
        for page in pages {
            for old in page.subscriptions(page.flagged).map(|at| list[at]) {
                flagged.push((old.chunk, &*arena.alloc_slice_copy(&self.extra[old.words()])));
                self.extra[old.words()].fill(W::zeroed());
            }
        }
        flagged.sort_unstable_by_key(|&(chunk, _)| chunk);
        let extra_of = |chunk: u32| {
            flagged.binary_search_by_key(&chunk, |&(chunk, _)| chunk).map_or(&[][..], |at| flagged[at].1)
        };
        let mut drop_all = |page: &SubscribedPage, chunks: u64| {
            page.subscriptions(chunks)
                .map(|at| list[at])
                .for_each(|old| dropped(old.chunk, &held[old.words()], extra_of(old.chunk)));
        };

        let mut pages = pages.iter().peekable();
        for &set in &wanted[..count] {
            while let Some(page) = pages.next_if(|page| page.set.key < set.key) {
                drop_all(page, u64::MAX);
            }
            let none = SubscribedPage {
                set: PageSet { chunks: 0, ..set },
                first: 0,
                stale: 0,
                flagged: 0,
                pinned: 0,
                waiting: 0,
                partial: 0,
            };
            let (old, page) = (
                *pages.next_if(|page| page.set.key == set.key).unwrap_or(&none),
                &chunks.lattice.pages[set.number as usize],
            );
            drop_all(&old, !set.chunks);
            let first = self.list.len() as u32;
            for position in ones(set.chunks) {
                let (chunk, start, bit) = (page.chunk(position), self.held.len(), 1 << position);
                let before = (old.set.chunks & bit != 0).then(|| old.subscription(bit));
                for word in before.map_or(0..0, |at| list[at].words()) {
                    self.held.push(held[word]);
                    self.waiting.push(waiting[word]);
                }
                if before.is_none() || page.grown & bit != 0 {
                    self.held.resize(start + chunks.get(chunk).words.len(), 0);
                    self.waiting.resize(self.held.len(), 0);
                }
                if self.extra.len() < self.held.len() {
                    self.extra.resize(self.held.len(), W::zeroed());
                }
                if old.flagged & old.set.chunks & bit != 0 {
                    self.extra[start..][..extra_of(chunk).len()].copy_from_slice(extra_of(chunk));
                }
                self.sensed.push(before.map_or(u64::MAX, |at| sensed[at]));
                let place = (self.pages.len() * 64 + position) as u32;
                self.list.push(Subscription { chunk, place, words: [start as u32, self.held.len() as u32] });
            }
            self.pages.push(SubscribedPage { set, first, stale: old.stale | !old.set.chunks, ..old });
        }
        pages.for_each(|page| drop_all(page, u64::MAX));
        true
    }

    /// Lists the stale subscriptions, which then no longer are, and starts loading what the rules read of their chunks.
    #[inline]
    pub fn take_stale<'a>(&mut self, chunks: &Chunks, arena: &'a Bump) -> List<'a, usize> {
        let mut stale = List::with_capacity_in(self.list.len().min(64), arena);
        for page in &mut self.pages {
            let all = std::mem::take(&mut page.stale);
            page.subscriptions(all).for_each(|at| {
                chunks.get(self.list[at].chunk).prefetch_header();
                stale.push(at);
            });
        }
        stale.iter().for_each(|&at| chunks.get(self.list[at].chunk).words.iter().take(4).for_each(prefetch));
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
