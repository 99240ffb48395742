//! The replica and its interpolation as one JavaScript class. Entities are `bigint`s, and kinds go by their names.

mod values;

use std::time::Duration;

use purview::{Applied, ComponentKind, Entity, FrameError, Interpolation, Interpolator};
use wasm_bindgen::prelude::*;

use crate::values::{Changes, EntityState, Kind, Pose, to_js};

type Result<T> = std::result::Result<T, JsError>;

/// A client's copy of what its session may know. It takes its kinds from the server, which needs protocol 2.
///
/// Times are in milliseconds on the page's own clock, such as `performance.now()`.
#[wasm_bindgen]
pub struct Replica {
    copy: purview::Replica,
    interpolator: Interpolator,
}

fn to_time(milliseconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(milliseconds / 1e3)
        .map_err(|_| JsError::new(&format!("{milliseconds} is not a time in milliseconds")))
}

#[wasm_bindgen]
impl Replica {
    /// `tickRate` is the server's ticks in a second. When frames stop, what was moving goes on for `extrapolation`, by default 200 ms.
    /// The picture trails the frames by at most `longestDelay`, by default 500 ms.
    #[wasm_bindgen(constructor)]
    pub fn new(
        #[wasm_bindgen(js_name = tickRate)] tick_rate: f64,
        extrapolation: Option<f64>,
        #[wasm_bindgen(js_name = longestDelay)] longest_delay: Option<f64>,
    ) -> Result<Self> {
        let mut settings = Interpolation::at_rate(tick_rate);
        settings.extrapolation = extrapolation.map_or(Ok(settings.extrapolation), to_time)?;
        settings.longest_delay = longest_delay.map_or(Ok(settings.longest_delay), to_time)?;
        Ok(Self { copy: purview::Replica::without_schema(), interpolator: Interpolator::new(settings)? })
    }

    /// Applies a frame that arrived at `now`. One that is old, repeated or early gives nothing, and one that is damaged throws.
    #[wasm_bindgen(unchecked_return_type = "Applied | undefined")]
    pub fn apply(&mut self, frame: &[u8], now: f64) -> Result<JsValue> {
        self.take(now, |copy| copy.apply(frame).map(Some))
    }

    /// Applies the next frame that came early, if it now can. Call it after `apply` until it gives nothing.
    #[wasm_bindgen(js_name = catchUp, unchecked_return_type = "Applied | undefined")]
    pub fn catch_up(&mut self, now: f64) -> Result<JsValue> {
        self.take(now, purview::Replica::catch_up)
    }

    /// What to send to the server, once a tick.
    pub fn ack(&self) -> Vec<u8> {
        self.copy.ack().to_vec()
    }

    /// Asks in its acks to be sent everything afresh.
    #[wasm_bindgen(js_name = requestRestart)]
    pub fn request_restart(&mut self) {
        self.copy.request_restart();
    }

    /// The tick of the newest frame applied.
    #[wasm_bindgen(getter)]
    pub fn tick(&self) -> Option<f64> {
        self.copy.tick().map(|tick| tick.0 as f64)
    }

    /// The session's note, as of that frame.
    #[wasm_bindgen(getter)]
    pub fn note(&self) -> Vec<u8> {
        self.copy.note().to_vec()
    }

    /// The server's kinds of component, with which a page can check that it is as new as the server.
    #[wasm_bindgen(unchecked_return_type = "Kind[]")]
    pub fn kinds(&self) -> Result<JsValue> {
        let schema = self.copy.schema();
        to_js(&Vec::from_iter(
            schema.components().flat_map(|(kind, _)| schema.component_info(kind)).map(Kind::from),
        ))
    }

    /// The present entities, in no set order.
    pub fn present(&self) -> Vec<u64> {
        self.copy.present().map(|entity| entity.id().to_bits()).collect()
    }

    /// An entity that is present or detached.
    #[wasm_bindgen(unchecked_return_type = "EntityState | undefined")]
    pub fn get(&self, entity: u64) -> Result<JsValue> {
        to_js(&self.copy.get(Entity::from_bits(entity)).map(EntityState::from))
    }

    /// A copy of a component's bytes. It throws if the server has no such kind.
    pub fn component(&self, entity: u64, kind: &str) -> Result<Option<Vec<u8>>> {
        let Some(entity) = self.copy.get(Entity::from_bits(entity)) else { return Ok(None) };
        Ok(entity.bytes(self.kind(kind)?).map(Vec::from))
    }

    /// An entity's links of one kind.
    pub fn links(&self, entity: u64, kind: &str) -> Result<Vec<u64>> {
        let Some(entity) = self.copy.get(Entity::from_bits(entity)) else { return Ok(Vec::new()) };
        Ok(entity.links(self.kind(kind)?).iter().map(|target| target.to_bits()).collect())
    }

    /// Moves the clock on, once for each picture. It gives the entities that have entered or may have moved since the last.
    #[wasm_bindgen(unchecked_return_type = "Pose[]")]
    pub fn advance(&mut self, now: f64) -> Result<JsValue> {
        self.interpolator.advance(to_time(now)?);
        to_js(&Vec::from_iter(
            self.interpolator.moving().map(|(entity, pose)| Pose::new(entity.to_bits(), pose)),
        ))
    }

    /// The time that the picture shows on the server's clock, in ticks.
    #[wasm_bindgen(getter, js_name = renderTime)]
    pub fn render_time(&self) -> Option<f64> {
        self.interpolator.render_time().map(|time| time.tick.0 as f64 + f64::from(time.fraction))
    }

    /// Where to draw a present entity, within its parent.
    #[wasm_bindgen(unchecked_return_type = "Pose | undefined")]
    pub fn pose(&self, entity: u64) -> Result<JsValue> {
        to_js(&self.interpolator.pose(Entity::from_bits(entity)).map(|pose| Pose::new(entity, pose)))
    }

    /// The same on its map, for a game without a scene tree.
    #[wasm_bindgen(js_name = mapPose, unchecked_return_type = "Pose | undefined")]
    pub fn map_pose(&self, entity: u64) -> Result<JsValue> {
        to_js(&self.interpolator.map_pose(Entity::from_bits(entity)).map(|pose| Pose::new(entity, pose)))
    }
}

impl Replica {
    fn take(
        &mut self,
        now: f64,
        apply: impl FnOnce(&mut purview::Replica) -> std::result::Result<Option<Applied>, FrameError>,
    ) -> Result<JsValue> {
        let (now, applied) = (to_time(now)?, apply(&mut self.copy)?.filter(|applied| !applied.is_stale()));
        applied.inspect(|&applied| self.interpolator.record(applied, now));
        to_js(&applied.map(Changes::from))
    }

    fn kind(&self, name: &str) -> Result<ComponentKind> {
        let found = self.copy.schema().find_component(name);
        found.ok_or_else(|| JsError::new(&format!("the server has no kind of component called {name:?}")))
    }
}
