//! The calls that build walls.

use super::Server;
use super::entities::ANCHOR;
use crate::error::in_range;
use crate::{Entity, Result, Wall, limits};

/// Walls. They block the senses in [`Config::walls_block`](crate::Config::walls_block), and so hide only entities and events
/// that have a signal.
impl Server {
    /// Makes a tile of a map or a grid a wall of any height, or clears it. Tile `[x, y]` starts at `[x, y] × tile_size`.
    pub fn set_opaque(&mut self, anchor: Entity, tile: [i32; 2], opaque: bool) -> Result<()> {
        let (index, limit) = (self.row(anchor, ANCHOR)?, limits::COORDINATE as i32);
        tile.into_iter().try_for_each(|value| in_range("a tile's coordinate", value, -limit, limit))?;
        self.world.set_opaque(index, tile, opaque);
        Ok(())
    }

    /// Puts a wall with a bottom and a top on a map or a grid: the box between two corners, along that anchor's axes. A box
    /// that is flat or nearly so is a floor. It lasts until it is removed or its anchor despawns.
    ///
    /// ```
    /// # use purview::*;
    /// # let mut server = Server::new(Config::open_world(), Schema::new())?;
    /// # let (map, alice) = (server.spawn_map()?, server.connect()?);
    /// let hero = server.spawn(map, [0.0, 0.0, 1.7])?;
    /// server.possess(alice, hero, Viewer::default().with_sense(Sense::SIGHT, 500.0))?;
    /// server.add_wall(map, [5.0, -50.0, 0.0], [5.3, 50.0, 3.0])?;
    ///
    /// let gardener = server.spawn(map, [9.0, 0.0, 1.7])?;
    /// let aircraft = server.spawn(map, [90.0, 0.0, 200.0])?;
    /// for entity in [gardener, aircraft] {
    ///     server.set_signal(entity, Some(Signal::sight(500.0)))?;
    /// }
    /// server.tick();
    ///
    /// assert_eq!(server.session(alice)?.presence(gardener), Presence::Unknown);
    /// assert_eq!(server.session(alice)?.presence(aircraft), Presence::Present);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn add_wall(&mut self, anchor: Entity, min: [f32; 3], max: [f32; 3]) -> Result<Wall> {
        let (index, up) = (self.row(anchor, ANCHOR)?, self.config.up);
        let (min, max) = (self.checked(up.swap_axes(min))?, self.checked(up.swap_axes(max))?);
        for (axis, what) in ["a wall's far side", "a wall's far side", "a wall's top"].into_iter().enumerate()
        {
            in_range(what, max[axis], min[axis], self.config.coordinate_limit())?;
        }
        self.world.add_wall(index, [min, max])
    }

    /// Removes a wall, as when a door opens.
    pub fn remove_wall(&mut self, wall: Wall) -> Result<()> {
        self.world.remove_wall(wall)
    }
}
