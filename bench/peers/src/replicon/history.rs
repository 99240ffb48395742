//! Keeps a client from losing changes that it has acknowledged.
//!
//! While an update is being resent, a client acknowledges later mutations and holds them. It then applies the
//! newest for each entity and skips the rest, though the newest lacks whatever was acknowledged. A receive marker
//! that asks for history gets the older ones too, and costs no bytes.

use std::marker::PhantomData;

use bevy::{ecs::component::Mutable, prelude::*};
use bevy_replicon::{
    bytes::Bytes,
    prelude::*,
    shared::replication::{
        deferred_entity::DeferredEntity,
        receive_markers::MarkerConfig,
        registry::{ctx::WriteCtx, receive_fns::default_remove},
    },
};
use serde::{Serialize, de::DeserializeOwned};

/// Every copy has it.
#[derive(Component, Default)]
struct WantsHistory;

/// The tick of a copy's value of `C`.
struct WrittenAt<C>(RepliconTick, PhantomData<C>);

pub fn register_marker(app: &mut App) {
    app.register_marker_with::<WantsHistory>(MarkerConfig { need_history: true, ..default() })
        .register_required_components::<Remote, WantsHistory>();
}

/// Replicates a component that changes.
pub fn replicate<C: Component<Mutability = Mutable> + Serialize + DeserializeOwned>(app: &mut App) {
    app.replicate::<C>()
        // The first value arrives before the marker is there.
        .set_receive_fns::<C>(write_if_newer, default_remove::<C>)
        .set_marker_fns::<WantsHistory, C>(write_if_newer, default_remove::<C>);
}

fn write_if_newer<C: Component<Mutability = Mutable>>(
    context: &mut WriteCtx,
    rule: &RuleFns<C>,
    entity: &mut DeferredEntity,
    message: &mut Bytes,
) -> Result<()> {
    let (value, tick) = (rule.deserialize(context, message)?, context.message_tick);
    if context.get::<WrittenAt<C>>().is_none_or(|written| tick.is_newer(written.0)) {
        context.insert(WrittenAt::<C>(tick, PhantomData));
        match entity.get_mut::<C>() {
            Some(mut component) => *component = value,
            None => _ = entity.insert(value),
        }
    }
    Ok(())
}
