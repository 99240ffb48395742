//! Plays a scripted game, and prints its frames and what a replica makes of them. `game.c` and the C# tests' `Game.cs` play the same.

use std::time::Duration;

use purview::*;

const THINGS: usize = 300;
const MOVERS: usize = 40;

struct Dice(u32);

impl Dice {
    fn roll(&mut self, sides: u32) -> u32 {
        self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (self.0 >> 8) % sides
    }

    fn place(&mut self) -> [f32; 3] {
        [self.roll(640) as f32 / 16.0 - 20.0, self.roll(640) as f32 / 16.0 - 20.0, 0.0]
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut schema = Schema::new();
    let health = schema.component::<u32>("health", Audience::Everyone)?;
    let secret = schema.component::<u32>("secret", Audience::Owner)?;
    let orders = schema.component::<u32>("orders", Audience::Team)?;
    let name = schema.bytes_component("name", Audience::Everyone)?;
    let target = schema.link_component("target", Audience::Everyone)?;
    let bark = schema.event("bark", Delivery::Unreliable, 0.5)?;
    let chat = schema.event("chat", Delivery::Reliable, 1.0)?;
    schema.teleport_event()?;
    let ghosts = schema.layer("ghosts")?;
    schema.set_component_weight(name, 0.5, Sense::SIGHT)?;
    schema.set_component_version(health, 2)?;
    schema.set_event_version(chat, 3)?;

    let mut config = Config::station();
    (config.run, config.first_tick, config.margin) = (7, 100, 1.0);
    (config.vague_senses, config.rates) = (vec![(Sense::HEARING, 4.0)], vec![(10.0, 2)]);
    let mut server = Server::new(config, schema.clone())?;
    let (mut dice, mut replica) = (Dice(1), Replica::new(schema));
    let mut interpolator = Interpolator::new(Interpolation::at_rate(32.0))?;

    let map = server.spawn_map()?;
    let ship = server.spawn_grid(map, [4.0, 0.0, 0.0])?;
    let mut things = Vec::new();
    for index in 0..THINGS {
        let thing = server.spawn(if index % 3 == 0 { ship } else { map }, dice.place())?;
        server.set_bytes(thing, name, &b"abcdefgh"[..index % 8])?;
        match index % 10 {
            1 => server.set_signal(thing, Some(Signal::sight(6.0).with(Sense::HEARING, 18.0)))?,
            2 => server.set_mask(thing, ghosts)?,
            3 => server.set_priority(thing, true)?,
            4 => server.set_anchored(thing, true)?,
            5 => server.set_extent(thing, 9.0)?,
            6 => server.set_importance(thing, 4.0)?,
            _ => {}
        }
        things.push(thing);
    }
    server.set_opaque(map, [2, 1], true)?;
    let wall = server.add_wall(map, [-3.0, -9.0, -1.0], [-2.0, 9.0, 3.0])?;
    let [alice, bob, carol] = [server.connect()?, server.connect()?, server.connect()?];
    let (team, board) = (server.create_group()?, server.spawn_in_null_space()?);
    let hero = server.spawn(map, [0.0; 3])?;
    let listener = Viewer::default().with_sense(Sense::HEARING, 30.0).with_strength(Sense::HEARING, 1.5);
    let ghost =
        Viewer::default().with_mask(Mask::DEFAULT | ghosts).with_scale(0.5).with_offset([1.0, 2.0, 0.0]);
    server.possess(alice, hero, listener)?;
    server.possess(bob, things[7], ghost)?;
    server.add_camera(carol, things[8], Viewer::default().with_vertical_range(1.0, 2.0))?;
    server.join(carol, team)?;
    server.add_group_viewer(team, things[9], Viewer::default())?;
    server.add_watcher(things[10], listener)?;
    server.set_owner(hero, Some(alice))?;
    server.set_team(things[9], Some(team))?;
    server.set_audience(things[9], Audience::Team)?;
    server.set(hero, secret, &42)?;
    server.set(things[9], orders, &43)?;
    server.lend_secrets(alice, bob)?;
    server.force(board, Target::Everyone)?;
    server.add_override(things[50], team)?;
    server.add_limited_override(things[60], alice, &[health.kind()])?;
    let mut budget = server.config().budget();
    (budget.enter, budget.new, budget.frame_bytes) = (20, 10, 400);
    server.set_budget(carol, Some(budget))?;

    for tick in 0..120u32 {
        let movers = &things[dice.roll(200) as usize..][..MOVERS];
        server.set_positions(movers, &[(); MOVERS].map(|()| dice.place()))?;
        server.set_many(movers, health, &[(); MOVERS].map(|()| dice.roll(100)))?;
        server.set_positions(&[hero], &[[tick as f32 / 16.0, 1.0]])?;
        server.set_rotations(&[ship], &[tick as f32 / 64.0])?;
        server.set_links(hero, target, &movers[..3])?;
        server.emit(movers[0], bark.except(bob), &tick.to_le_bytes())?;
        server.emit_at(Place::new(map, dice.place(), Signal::sight(15.0)), chat.to(alice), b"hi")?;
        server.set_note(alice, &tick.to_le_bytes())?;
        match tick {
            20 => {
                server.set_parent(things[290], Some(hero), [0.0; 3])?;
                server.set_parent(things[291], Some(hero), [1.0, 0.0, 0.0])?;
                server.set_concealed(things[290], true)?;
                server.set_part(things[291], true)?;
                server.set_parent(things[292], None, [0.0; 3])?;
                server.set_poses(&things[293..294], &[[1.0, 2.0, 0.5]], &[[0.5; 4]])?;
                server.mark_teleport(things[293])?;
            }
            60 => {
                println!("despawned {}", server.despawn(things[294])?.len());
                server.remove_wall(wall)?;
                server.remove_component(hero, secret)?;
                server.set_signal(things[11], None)?;
                server.end_loan(alice, bob)?;
                server.unforce(board, Target::Everyone)?;
                server.remove_override(things[50], team)?;
                server.remove_limited_override(things[60], alice)?;
                server.remove_camera(carol, things[8])?;
                server.set_budget(carol, None)?;
                let mut config = server.config().clone();
                config.peek = 0.25;
                server.set_config(config)?;
            }
            90 => {
                server.remove_group_viewer(team, things[9])?;
                server.leave(carol, team)?;
                server.remove_group(team)?;
                server.unpossess(bob)?;
                replica.request_restart();
            }
            _ => {}
        }

        let now = Duration::from_secs_f64(f64::from(tick) / 32.0);
        for (session, frame) in server.tick() {
            println!("frame {} {}", session.to_bits(), hex(frame));
            if session == alice && tick % 7 != 3 {
                let mut next = Some(replica.apply(frame)?);
                while let Some(applied) = next.filter(|applied| !applied.is_stale()) {
                    interpolator.record(applied, now);
                    let payloads = String::from_iter(applied.events().map(|event| hex(event.payload)));
                    println!(
                        "applied {} {payloads} {}",
                        applied.changes().len(),
                        hex(applied.replica().note())
                    );
                    next = replica.catch_up()?;
                }
            }
        }
        interpolator.advance(now);
        println!("moving {}", interpolator.moving().count());
        println!("ack {}", hex(&replica.ack()));
        server.receive(alice, &replica.ack())?;
        for session in [bob, carol] {
            server.receive(session, &Ack::of(server.frame(session)?.unwrap_or_default())?)?;
        }
    }

    println!("why {}", server.explain(alice, things[2])?);
    println!("why {}", server.explain_component(alice, things[4], name)?);
    println!("watched {}", server.watcher(things[10])?.current().len());
    let mut present = Vec::from_iter(replica.present());
    present.sort_by_key(|entity| entity.id().to_bits());
    for entity in present {
        let pose = interpolator.map_pose(entity.id()).ok_or("no pose")?;
        let numbers =
            [&entity.position()[..], &[entity.rotation()], &entity.orientation(), &pose.position].concat();
        println!(
            "entity {} {} {} {} {} {} {} {}",
            entity.id().to_bits(),
            entity.parent().unwrap_or(Entity::NONE).to_bits(),
            entity.tick(),
            entity.senses().unwrap_or(Senses::NONE).0,
            hex(bytemuck::cast_slice(&numbers)),
            hex(entity.bytes(health.kind()).unwrap_or_default()),
            hex(entity.bytes(name).unwrap_or_default()),
            hex(bytemuck::cast_slice(entity.links(target))),
        );
    }
    Ok(())
}
