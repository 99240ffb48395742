//! What the server allocates. There is only one test here, because the count is the whole process's.

use std::alloc::System;

use purview::{Ack, Audience, Config, Schema, Server, Viewer};
use purview_tests::{kit::Kit, noise, on_this_thread};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, Stats, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const VALUE_BYTES: usize = 64 << 10;

fn bytes_in_use() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

/// Runs ticks whose frames are all acknowledged at once.
fn run(server: &mut Server, ticks: usize) {
    for _ in 0..ticks {
        let acks = Vec::from_iter(server.tick().map(|(session, frame)| (session, Ack::of(frame).unwrap())));
        acks.iter().for_each(|(session, ack)| server.receive(*session, ack).unwrap());
    }
}

/// Gives each entity a large value for one tick, in view of every client, and then a small one or none. Returns the bytes
/// that this added at the peak, and those that remain 300 ticks later.
fn burst(entities: usize, clients: usize, removes: bool) -> (usize, usize) {
    let kit = Kit::default();
    let mut server = Server::new(Config::default(), kit.schema).unwrap();
    let map = server.spawn_map().unwrap();
    let entities = Vec::from_iter((0..entities).map(|_| server.spawn(map, [6.0, 4.0]).unwrap()));
    for _ in 0..clients {
        let (session, body) = (server.connect().unwrap(), server.spawn(map, [4.0, 4.0]).unwrap());
        server.possess(session, body, Viewer::default()).unwrap();
    }
    run(&mut server, 50);
    let before = bytes_in_use();

    for &entity in &entities {
        server.set_bytes(entity, kit.label, &noise(entity.index().into(), VALUE_BYTES)).unwrap();
    }
    run(&mut server, 1);
    let peak = bytes_in_use() - before;

    for &entity in &entities {
        match removes {
            true => server.remove_component(entity, kit.label).map(drop).unwrap(),
            false => server.set_bytes(entity, kit.label, b"small").unwrap(),
        }
    }
    run(&mut server, 300);
    (peak, bytes_in_use().saturating_sub(before))
}

#[test]
fn memory_is_taken_only_while_it_is_needed() {
    memory_comes_back_after_a_burst_of_large_values();
    writing_an_equal_typed_value_allocates_nothing();
}

fn writing_an_equal_typed_value_allocates_nothing() {
    let mut schema = Schema::new();
    let bag = schema.typed_component("bag", Audience::Everyone).unwrap();
    let mut server = Server::new(Config::station(), schema).unwrap();
    let (hero, value) = (server.spawn_in_null_space().unwrap(), ("Ada".to_owned(), vec![Some(300u32); 40]));
    server.set_typed(hero, bag, &value).unwrap();

    let region = Region::new(ALLOCATOR);
    server.set_typed(hero, bag, &value).unwrap();
    assert_eq!(region.change(), Stats::default());
}

fn memory_comes_back_after_a_burst_of_large_values() {
    for (entities, clients) in [(500, 0), (500, 1), (10, 50)] {
        for removes in [false, true] {
            let (peak, left) = on_this_thread(|| burst(entities, clients, removes));
            let case = format!("{entities} entities, {clients} clients, removed: {removes}");
            assert!(peak >= entities * clients.max(1) * VALUE_BYTES, "{case}: a peak of only {peak} bytes");
            assert!(left < 1 << 20, "{case}: {left} bytes are left of {peak}");
        }
    }
}
