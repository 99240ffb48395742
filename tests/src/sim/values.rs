//! Random arguments. Each kind is now and then a bad one, so every call is also tried with what it must refuse.

use purview::{
    Budget, Config, Entity, EntityKind, Group, Mask, Sense, Session, Signal, Target, Wall, limits,
};

use super::director::Director;
use super::profile::Theme;
use super::{Lane, Weather};
use crate::call::{EmissionSpec, Made, Payload, Position, ViewerSpec};

/// A live handle of one type or, seldom or when there is none, any that was ever made or a forged one.
macro_rules! handle {
    ($director:ident, $handle:ident, $live:expr) => {{
        let live = $director.dice.choose($live).copied();
        live.filter(|_| !$director.slips()).unwrap_or_else(|| {
            let made = $director.run.made.iter().filter_map(|made| match made {
                Made::$handle(handle) => Some(*handle),
                _ => None,
            });
            let forged = [0, u64::MAX, 1 << 40 | 1 << 20].map($handle::from_bits);
            $director.dice.choose(made.chain(forged)).expect("there are forged ones")
        })
    }};
}

impl Director<'_> {
    /// Whether the next argument is a bad one.
    pub fn slips(&mut self) -> bool {
        self.dice.one_in(100)
    }

    /// Often the one that was last used, so that calls pile up on one entity within a tick.
    pub fn entity(&mut self) -> Entity {
        if !(self.dice.one_in(3) && self.run.model.nodes.contains_key(&self.focus)) {
            self.focus = handle!(self, Entity, self.run.model.nodes.keys());
        }
        self.focus
    }

    pub fn entity_of(&mut self, kinds: &[EntityKind]) -> Entity {
        let nodes = self.run.model.nodes.iter().filter(|(_, node)| kinds.contains(&node.kind));
        let entity = self.dice.choose(nodes).map(|(&entity, _)| entity);
        entity.filter(|_| !self.slips()).unwrap_or_else(|| self.entity())
    }

    pub fn anchor(&mut self) -> Entity {
        self.entity_of(&[EntityKind::Map, EntityKind::Grid])
    }

    /// Mostly an entity that is not an anchor.
    pub fn plain(&mut self) -> Entity {
        let entity = self.entity();
        if self.run.model.nodes.get(&entity).is_some_and(|node| node.kind != EntityKind::Plain)
            && !self.dice.one_in(16)
        {
            self.focus = self.entity_of(&[EntityKind::Plain]);
        }
        self.focus
    }

    pub fn session(&mut self) -> Session {
        handle!(self, Session, self.run.model.sessions.keys())
    }

    pub fn group(&mut self) -> Group {
        handle!(self, Group, self.run.model.groups.keys())
    }

    pub fn wall(&mut self) -> Wall {
        handle!(self, Wall, self.run.model.boxes.keys())
    }

    pub fn target(&mut self) -> Target {
        match self.dice.below(4) {
            0 => Target::Everyone,
            1 => Target::Group(self.group()),
            _ => Target::Session(self.session()),
        }
    }

    /// One of the options, or a number that no length may be.
    pub fn length(&mut self, options: &[f32]) -> f32 {
        let bad = self.slips() && self.dice.one_in(2);
        self.dice.pick(if bad { &[-1.0, f32::NAN, f32::INFINITY, 1e30] } else { options })
    }

    /// Round numbers land exactly on the edges of chunks and senses. They would land on those of tiles too, where
    /// rounding decides, so games with walls have none.
    pub fn coordinate(&mut self, span: f32) -> f32 {
        let value = self.dice.real(-span..span);
        let has_walls = self.profile.stresses(Theme::Walls) || self.profile.stresses(Theme::Boxes);
        if has_walls || self.dice.one_in(4) { value } else { value.round() }
    }

    pub fn point(&mut self) -> [f32; 3] {
        let height = match self.dice.one_in(5) {
            _ if self.profile.stresses(Theme::Tilts) && !self.dice.one_in(4) => {
                self.coordinate(self.profile.span)
            }
            true => self.coordinate(4.0),
            false => 0.0,
        };
        let mut point = [self.coordinate(self.profile.span), self.coordinate(self.profile.span), height];
        if self.slips() {
            point[self.dice.below(3)] =
                self.dice.pick(&[f32::NAN, f32::NEG_INFINITY, 2.0 * limits::COORDINATE]);
        }
        self.run.model.swap_axes(point)
    }

    pub fn position_on(&mut self, parent: Option<Entity>) -> Position {
        let (point, model) = (self.point(), &self.run.model);
        let is_on_a_map = parent.is_some_and(|parent| model.is(parent, EntityKind::Map));
        let centre = if is_on_a_map { self.profile.centre } else { 0.0 };
        match model.swap_axes(point) {
            [x, y, 0.0] => Position::Ground([x + centre, y - centre]),
            [x, y, height] => Position::Full(model.swap_axes([x + centre, y - centre, height])),
        }
    }

    /// A step away from where the entity is.
    pub fn near(&mut self, entity: Entity, stride: f32) -> [f32; 3] {
        let Some(node) = self.run.model.nodes.get(&entity) else { return self.point() };
        let [x, y, height] = self.run.model.swap_axes(node.position);
        let [dx, dy, dh] = [(); 3].map(|()| match stride < 1.0 {
            true => self.dice.real(-stride..stride),
            false => self.coordinate(stride),
        });
        let point = [x + dx, y + dy, if self.profile.stresses(Theme::Tilts) { height + dh } else { height }];
        self.run.model.swap_axes(point)
    }

    /// Some have two parts of one size, or lay a grid on its side. Games with walls have none of those, which put a line of
    /// sight along an edge.
    pub fn orientation(&mut self) -> [f32; 4] {
        if self.slips() {
            return self.dice.pick(&[
                [0.0; 4],
                [0.0, 0.0, 0.0, 1.02],
                [f32::NAN, 0.0, 0.0, 1.0],
                [f32::MAX; 4],
            ]);
        }
        let parts = [(); 4].map(|()| self.coordinate(1.4));
        let length =
            parts.iter().map(|part| part * part).sum::<f32>().sqrt() * self.dice.pick(&[1.0, 1.0, 1.005]);
        if length == 0.0 { [0.0, 0.0, 0.0, 1.0] } else { parts.map(|part| part / length) }
    }

    pub fn mask(&mut self) -> Mask {
        Mask(self.dice.pick(&[1, 1, 1, 1, 0, 2, 3, 4, 1 << 31]))
    }

    pub fn viewer_mask(&mut self) -> Mask {
        Mask(self.dice.pick(&[1, 1, 1, 1, 3, 3, 5, u32::MAX, 2]))
    }

    fn sense(&mut self) -> Sense {
        Sense::new(self.dice.pick(&[0, 0, 1, 7])).expect("there are eight senses")
    }

    fn radius(&mut self) -> f32 {
        self.length(&[1.0, 0.5, 0.25, 2.0, 3.0, 1.0, 2.0, 0.0]) * self.profile.span
    }

    pub fn signal(&mut self) -> Signal {
        let signal = Signal::sight(self.radius());
        if self.profile.stresses(Theme::Grades) && !self.dice.one_in(3) {
            let loud = Signal::sight(signal.radius(Sense::SIGHT) / 6.0).with(Sense::HEARING, self.radius());
            return loud.with(self.sense(), self.radius());
        }
        if self.dice.one_in(3) { signal.with(self.sense(), self.radius()) } else { signal }
    }

    pub fn viewer(&mut self) -> ViewerSpec {
        let mut viewer = ViewerSpec { mask: self.viewer_mask(), ..ViewerSpec::default() };
        if self.dice.one_in(5) {
            viewer.offset = self.point();
        }
        if self.dice.one_in(3) {
            viewer.scale = self.length(&[0.5, 2.0, 1.3, 40.0]);
        }
        if self.dice.one_in(if self.profile.stresses(Theme::Tilts) { 2 } else { 12 }) {
            viewer.vertical_range = Some([(); 2].map(|()| self.length(&[3.0, 1.0, 0.0, 6.0, 100.0])));
        }
        if self.dice.one_in(2) {
            viewer.radii.push((self.sense(), self.radius()));
        }
        if self.profile.stresses(Theme::Grades)
            && viewer.radii.iter().all(|&(sense, _)| sense != Sense::HEARING)
        {
            viewer.radii.push((Sense::HEARING, self.radius()));
        }
        if self.dice.one_in(4) {
            viewer.strengths.push((self.sense(), self.length(&[0.5, 3.0, 0.0])));
        }
        viewer
    }

    /// Few seeds, so that values come back.
    pub fn payload(&mut self, lengths: &[usize], limit: usize) -> Payload {
        let length = if self.slips() && self.dice.one_in(2) { limit + 1 } else { self.dice.pick(lengths) };
        Payload { seed: self.dice.below(4) as u32, length }
    }

    pub fn emission(&mut self) -> EmissionSpec {
        let kind = self.dice.pick(&self.run.model.kit.events).kind;
        let target = if self.dice.one_in(4) { self.target() } else { Target::Everyone };
        let except = self.dice.one_in(5).then(|| self.session());
        let payload = self.payload(&[4, 4, 0, 9, 150], limits::EVENT_BYTES);
        EmissionSpec {
            kind,
            target,
            except,
            payload: Payload { seed: self.dice.below(1 << 16) as u32, ..payload },
        }
    }

    pub fn budget(&mut self, frame_bytes: &[u32]) -> Budget {
        let mut budget = Budget::default();
        (budget.enter, budget.new) = (self.dice.pick(&[1, 2, 3, 200]), self.dice.pick(&[1, 2, 50]));
        budget.frame_bytes = self.dice.pick(frame_bytes);
        match self.dice.below(60) {
            57 => budget.enter = 0,
            58 => budget.new = 0,
            59 => budget.frame_bytes = 127,
            _ => {}
        }
        budget
    }

    pub fn config(&mut self) -> Box<Config> {
        let mut config = Box::new(self.run.model.config.clone());
        self.profile.change(&mut config, &mut self.dice);
        match self.dice.below(80) {
            68 => config.report_senses ^= true,
            69 => config.protocol = 3 - config.protocol,
            70 => config.angle_step += 0.1,
            71 => config.rates.push((0.0, 1)),
            72 => config.rates.push((1e4, self.dice.pick(&[0, limits::PERIOD + 1]))),
            73 => config.chunk_size += 1.0,
            74 => config.position_step += 0.5,
            75 => config.tier_ranges[2] = config.priority_range + 1.0,
            76 => config.margin = f32::NAN,
            77 => config.tile_size = 0.0,
            78 => config.enter_budget = 0,
            79 => config.silence_limit = 0,
            _ => {}
        }
        config
    }

    /// A loss of 100 is a burst or a silence, by how soon the weather changes again.
    pub fn weather(&mut self, delays: &[usize]) -> Weather {
        let [frames, acks] = [(); 2].map(|()| Lane {
            loss: self.dice.pick(&[0, 0, 10, 30, 60, 100]),
            delay: self.dice.pick(delays),
            jitter: self.dice.pick(&[0, 1, 4]),
        });
        Weather { frames, acks, inbox: self.dice.one_in(3) }
    }
}
