//! A world like the workload `field`, on one thread. For each line that it reads, it plays ten ticks and prints their median time in
//! milliseconds and their bytes. `field.c` and the C# tests' `Field.cs` do the same, and `compare` has the three take turns.

use std::time::Instant;

use purview::{Ack, Audience, Config, Schema, Server, Viewer};

const ENTITIES: usize = 100_000;
const MOVERS: usize = 10_000;
const CLIENTS: usize = 500;
const SIDE: u32 = 316;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut state = 1u32;
    let mut roll = |sides: u32| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) % sides
    };
    let (mut schema, mut config) = (Schema::new(), Config::station());
    let kind = schema.component::<[u32; 4]>("state", Audience::Everyone)?;
    (config.tier_ranges, config.compress_above) = ([32.5; 4], 0);
    let mut server = Server::new(config, schema)?;
    server.set_parallel(false);

    // The first entities move, and the first of those are the players.
    let (map, mut movers, mut places, mut steps, mut sessions) =
        (server.spawn_map()?, vec![], vec![], vec![], vec![]);
    for index in 0..ENTITIES {
        let place = [roll(SIDE * 16) as f32 / 16.0, roll(SIDE * 16) as f32 / 16.0, 0.0];
        let entity = server.spawn(map, place)?;
        server.set(entity, kind, &[index as u32; 4])?;
        if index < MOVERS {
            movers.push(entity);
            places.push(place);
            steps.push([(); 2].map(|()| (roll(21) as f32 - 10.0) / 64.0));
        }
        if index < CLIENTS {
            sessions.push(server.connect()?);
            server.possess(sessions[index], entity, Viewer::default())?;
        }
    }

    let mut acks = Vec::<Ack>::new();
    for _ in std::io::stdin().lines() {
        let (mut times, mut bytes) = ([0.0; 10], 0);
        for time in &mut times {
            for (place, step) in places.iter_mut().zip(&mut steps) {
                for axis in 0..2 {
                    step[axis] *=
                        if (0.0..=SIDE as f32).contains(&(place[axis] + step[axis])) { 1.0 } else { -1.0 };
                    place[axis] += step[axis];
                }
            }
            let start = Instant::now();
            sessions.iter().zip(&acks).try_for_each(|(&session, ack)| server.receive(session, ack))?;
            server.set_positions(&movers, &places)?;
            bytes += server.tick().map(|(_, frame)| frame.len()).sum::<usize>();
            *time = start.elapsed().as_secs_f64() * 1e3;

            acks.clear();
            for &session in &sessions {
                acks.push(Ack::of(server.frame(session)?.unwrap_or_default())?);
            }
        }
        times.sort_by(f64::total_cmp);
        println!("{} {bytes}", times[5]);
    }
    Ok(())
}
