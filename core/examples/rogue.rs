//! A rogue creeps up on a guard, who first hears him, then glimpses him, and at last recognises him.
//! At each stage the guard's client holds no more than the guard could tell.
//!
//! `cargo run -p purview --example rogue`

use purview::{Audience, Change, Config, Replica, Schema, Sense, Server, Signal, Viewer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut schema = Schema::new();
    let name = schema.bytes_component("name", Audience::Everyone)?;
    schema.set_component_weight(name, 0.4, Sense::SIGHT)?;
    let mut config = Config::station();
    config.vague_senses = vec![(Sense::HEARING, 4.0)];

    let mut server = Server::new(config, schema.clone())?;
    let (yard, session) = (server.spawn_map()?, server.connect()?);
    let guard = server.spawn(yard, [0.0, 0.0])?;
    server.possess(session, guard, Viewer::default().with_sense(Sense::HEARING, 30.0))?;

    // He is heard within 20 m and seen within 10, so his name is read within 4.
    let rogue = server.spawn(yard, [25.0, 1.0])?;
    server.set_signal(rogue, Some(Signal::sight(10.0).with(Sense::HEARING, 20.0)))?;
    server.set_bytes(rogue, name, b"Garrett")?;

    let (mut replica, mut story) = (Replica::new(schema), Vec::new());
    for x in (1..25u8).rev().map(f32::from) {
        server.set_position(rogue, [x, 1.0])?;
        server.tick();
        let applied = replica.apply(server.frame(session)?.ok_or("no frame")?)?;
        let news = [Change::Entered(rogue), Change::SensesChanged(rogue), Change::ComponentSet(rogue, name)];
        if let Some(copy) = applied
            .replica()
            .get(rogue)
            .filter(|_| applied.changes().iter().any(|change| news.contains(change)))
        {
            let [east, north, _] = copy.position();
            story.push(match copy.bytes(name) {
                _ if copy.is_vague() => format!("At ({x}, 1) he is heard, somewhere near ({east}, {north})."),
                None => format!("At ({east}, {north}) he is glimpsed."),
                Some(name) => format!("At ({east}, {north}) he is recognised as {}.", str::from_utf8(name)?),
            });
        }
        server.receive(session, &replica.ack())?;
    }

    println!("{}\n{}", story.join("\n"), server.explain_component(session, rogue, name)?);
    assert_eq!(
        story,
        [
            "At (19, 1) he is heard, somewhere near (18, 2).",
            "At (9, 1) he is glimpsed.",
            "At (3, 1) he is recognised as Garrett.",
        ]
    );
    Ok(())
}

#[test]
fn the_rogue_is_heard_then_glimpsed_then_recognised() -> Result<(), Box<dyn std::error::Error>> {
    main()
}
