//! The calls that move and turn entities.

use super::Server;
use super::entities::MOVABLE;
use crate::error::{in_range, same_length};
use crate::pose::normalised;
use crate::{Entity, Error, Result};

/// Moving and turning.
impl Server {
    /// Moves an entity within its parent.
    #[inline]
    pub fn set_position<const N: usize>(&mut self, entity: Entity, position: [f32; N]) -> Result<()> {
        let (index, position) = (self.row(entity, MOVABLE)?, self.checked(self.config.up.point(position))?);
        self.world.set_position(index, position);
        Ok(())
    }

    /// Moves many entities, or on an error none.
    #[inline]
    pub fn set_positions<const N: usize>(
        &mut self,
        entities: &[Entity],
        positions: &[[f32; N]],
    ) -> Result<()> {
        self.check_movable(entities, positions.len())?;
        self.check_coordinates(positions.as_flattened())?;
        self.world.set_positions(entities, positions);
        Ok(())
    }

    /// Says that an entity's move in this tick is a jump, so that an [`Interpolator`](crate::Interpolator) snaps it there.
    ///
    /// It emits the schema's [`teleport_event`](crate::Schema::teleport_event), and reaches whom that does. Without one, it gives
    /// [`Error::UnknownKind`].
    pub fn mark_teleport(&mut self, entity: Entity) -> Result<()> {
        self.emit(entity, self.schema.teleports().ok_or(Error::UnknownKind)?, &[])
    }

    /// Turns an entity about the up axis, to an angle in radians. That replaces any orientation.
    pub fn set_rotation(&mut self, entity: Entity, rotation: f32) -> Result<()> {
        let index = self.row(entity, MOVABLE)?;
        check_rotation(rotation)?;
        self.world.set_rotation(index, rotation);
        Ok(())
    }

    /// Turns many entities about the up axis, or on an error none.
    pub fn set_rotations(&mut self, entities: &[Entity], rotations: &[f32]) -> Result<()> {
        self.check_movable(entities, rotations.len())?;
        rotations.iter().copied().try_for_each(check_rotation)?;
        entities
            .iter()
            .zip(rotations)
            .for_each(|(entity, &angle)| self.world.set_rotation(entity.index(), angle));
        Ok(())
    }

    /// Turns an entity or a grid by a quaternion, `[x, y, z, w]`, in place of any rotation. Its children follow, with their
    /// viewers, signals and events. The length must be within 1% of 1, and is made 1. It needs protocol 2.
    ///
    /// ```
    /// # use purview::*;
    /// # let mut server = Server::new(Config::open_world(), Schema::new())?;
    /// # let map = server.spawn_map()?;
    /// let aircraft = server.spawn_grid(map, [0.0, 0.0, 200.0])?;
    /// let passenger = server.spawn(aircraft, [20.0, 0.0, 0.0])?;
    ///
    /// // Its nose, along x, goes up by 30 degrees.
    /// let (sin, cos) = (30f32.to_radians() / 2.0).sin_cos();
    /// server.set_orientation(aircraft, [0.0, -sin, 0.0, cos])?;
    ///
    /// let (_, seat) = server.entity(passenger)?.map_position().unwrap();
    /// assert_eq!(seat.map(f32::round), [17.0, 0.0, 210.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_orientation(&mut self, entity: Entity, orientation: [f32; 4]) -> Result<()> {
        let index = self.row(entity, MOVABLE)?;
        self.config.needs_protocol_2("an orientation", true)?;
        self.world.set_orientation(index, normalised(orientation)?);
        Ok(())
    }

    /// Gives many entities a position and an [orientation](Self::set_orientation), or on an error none.
    pub fn set_poses(
        &mut self,
        entities: &[Entity],
        positions: &[[f32; 3]],
        orientations: &[[f32; 4]],
    ) -> Result<()> {
        self.config.needs_protocol_2("an orientation", true)?;
        same_length(entities.len(), orientations.len())?;
        orientations.iter().try_for_each(|&orientation| normalised(orientation).map(drop))?;
        self.set_positions(entities, positions)?;
        for (entity, &orientation) in entities.iter().zip(orientations) {
            self.world.set_orientation(entity.index(), normalised(orientation)?);
        }
        Ok(())
    }

    /// Checks some entities, for which there are so many values.
    #[inline]
    fn check_movable(&self, entities: &[Entity], values: usize) -> Result<()> {
        same_length(entities.len(), values)?;
        entities.iter().try_for_each(|&entity| self.row(entity, MOVABLE).map(drop))
    }
}

#[inline]
fn check_rotation(rotation: f32) -> Result<()> {
    in_range("a rotation", rotation, f32::MIN, f32::MAX)
}
