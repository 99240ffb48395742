//! Under protocol 2, a server and a client may have different schemas.

use purview::{
    Audience, Config, Delivery, Entity, Error, FrameError, Replica, Schema, Server, Viewer, limits,
};

use crate::game::Outcome;

fn serving(schema: Schema) -> Outcome<(Server, Entity)> {
    let mut server = Server::new(Config::station(), schema)?;
    let (map, session) = (server.spawn_map()?, server.connect()?);
    let hero = server.spawn(map, [1.0, 1.0])?;
    server.possess(session, hero, Viewer::default())?;
    Ok((server, hero))
}

fn next_frame(server: &mut Server) -> Vec<u8> {
    server.tick().next().unwrap().1.to_vec()
}

#[test]
fn kinds_are_matched_by_name_and_those_that_one_side_lacks_are_passed_over() -> Outcome {
    let mut newer = Schema::new();
    let aura = newer.bytes_component("aura", Audience::Everyone)?;
    let health = newer.component::<u32>("health", Audience::Everyone)?;
    let name = newer.bytes_component("name", Audience::Everyone)?;
    let [chime, say] = ["chime", "say"].map(|name| newer.event(name, Delivery::Reliable, 1.0).unwrap());
    let mut older = Schema::new();
    let old_name = older.bytes_component("name", Audience::Everyone)?;
    let old_mana = older.component::<u8>("mana", Audience::Everyone)?;
    let old_health = older.component::<u32>("health", Audience::Everyone)?;
    let old_say = older.event("say", Delivery::Reliable, 1.0)?;
    let ((mut server, hero), mut replica) = (serving(newer)?, Replica::new(older));

    server.set_bytes(hero, name, b"Ann")?;
    for tick in 0..5 {
        server.set_bytes(hero, aura, &[&[0; 40][..], &[tick]].concat())?;
        server.set(hero, health, &tick.into())?;
        server.emit(hero, chime, b"ding")?;
        server.emit(hero, say, &[tick])?;

        let applied = replica.apply(&next_frame(&mut server))?;

        assert_eq!(
            Vec::from_iter(applied.events().map(|event| (event.kind, event.payload))),
            [(old_say, &[tick][..])]
        );
        assert_eq!(applied.events_lost(), 0);
        let held = replica.get(hero).unwrap();
        assert_eq!((held.bytes(old_name), held.get(old_health)), (Some(&b"Ann"[..]), Some(tick.into())));
        assert_eq!((held.get(old_mana), held.components().count()), (None, 2));
    }
    Ok(())
}

fn refusal(server: Schema, client: Schema) -> Outcome<FrameError> {
    let mut replica = Replica::new(client);
    let error = replica.apply(&next_frame(&mut serving(server)?.0)).unwrap_err();
    assert_eq!(replica.tick(), None);
    Ok(error)
}

#[test]
fn one_name_with_two_versions_or_sizes_is_an_error_that_names_the_kind() -> Outcome {
    let mut older = Schema::new();
    older.component::<u32>("health", Audience::Everyone)?;
    older.event("say", Delivery::Reliable, 1.0)?;

    let mut retyped = Schema::new();
    let health = retyped.component::<f32>("health", Audience::Everyone)?;
    retyped.set_component_version(health, 1)?;
    let error = refusal(retyped, older.clone())?;
    assert!(matches!(error, FrameError::KindVersion { server: 1, replica: 0, .. }));
    assert!(error.to_string().contains("\"health\""), "{error}");

    let mut widened = Schema::new();
    widened.component::<u64>("health", Audience::Everyone)?;
    let error = refusal(widened, older.clone())?;
    assert!(matches!(error, FrameError::KindSize { server: Some(8), replica: Some(4), .. }));
    assert!(error.to_string().contains("\"health\""), "{error}");

    let mut reworded = Schema::new();
    let say = reworded.event("say", Delivery::Reliable, 1.0)?;
    reworded.set_event_version(say, 2)?;
    assert!(refusal(reworded, older)?.to_string().contains("\"say\""));
    Ok(())
}

#[test]
fn a_tool_takes_its_schema_from_the_frames() -> Outcome {
    let mut schema = Schema::new();
    let health = schema.component::<u16>("health", Audience::Everyone)?;
    let ((mut server, hero), mut tool) = (serving(schema.clone())?, Replica::without_schema());
    server.set(hero, health, &0x0102)?;

    tool.apply(&next_frame(&mut server))?;

    let (kind, name) = tool.schema().components().next().unwrap();
    assert_eq!((name, tool.get(hero).unwrap().bytes(kind)), ("health", Some(&[2, 1][..])));
    assert_eq!(tool.schema().component_info(kind)?, schema.component_info(health)?);

    let mut first = Server::new(Config::default(), schema)?;
    first.connect()?;
    assert_eq!(Replica::without_schema().apply(&next_frame(&mut first)).unwrap_err(), FrameError::Version(1));
    Ok(())
}

#[test]
fn a_sized_kind_matches_a_rust_type_of_that_size_and_takes_no_other_length() -> Outcome {
    let (mut foreign, mut native) = (Schema::new(), Schema::new());
    let sized = foreign.sized_component("colour", 3, Audience::Everyone)?;
    let colour = native.component::<[u8; 3]>("colour", Audience::Everyone)?;
    let ((mut server, hero), mut replica) = (serving(foreign)?, Replica::new(native));

    server.set_bytes(hero, sized, &[1, 2, 3])?;
    assert!(matches!(server.set_bytes(hero, sized, &[4]), Err(Error::WrongLength { expected: 3, .. })));
    replica.apply(&next_frame(&mut server))?;

    assert_eq!(replica.get(hero).unwrap().get(colour), Some([1, 2, 3]));
    Ok(())
}

#[test]
fn a_name_past_the_limit_is_refused_only_where_it_would_travel() -> Outcome {
    let named = |length| {
        let mut schema = Schema::new();
        schema.event(&"a".repeat(length), Delivery::Reliable, 1.0).map(|_| schema)
    };
    Replica::without_schema().apply(&next_frame(&mut serving(named(limits::NAME_BYTES)?)?.0))?;
    Server::new(Config::default(), named(limits::NAME_BYTES + 1)?)?;
    let refused = Server::new(Config::station(), named(limits::NAME_BYTES + 1)?).map(drop);
    assert!(matches!(refused, Err(Error::Limit { limit: limits::NAME_BYTES, .. })));
    Ok(())
}
