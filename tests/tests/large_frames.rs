//! This test has a binary of its own, because it counts the allocations of the whole process.

use std::alloc::System;

use purview::{Ack, Config, Server};
use purview_tests::kit::Kit;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[test]
fn a_steady_tick_that_compresses_over_64_kib_allocates_nothing() {
    let kit = Kit::default();
    let mut server = Server::new(Config::default(), kit.schema).unwrap();
    let (mural, alice) = (server.spawn_in_null_space().unwrap(), server.connect().unwrap());
    server.force(mural, alice).unwrap();
    let mut paint = vec![0; 100_000];

    let mut allocations_in_200_ticks = || {
        let region = Region::new(ALLOCATOR);
        for _ in 0..200 {
            paint.fill(server.last_tick().0 as u8);
            server.set_bytes(mural, kit.label, &paint).unwrap();
            let ack = Ack::of(server.tick().next().unwrap().1).unwrap();
            server.receive(alice, &ack).unwrap();
            let stats = server.session(alice).unwrap().stats();
            assert!(stats.raw_bytes > paint.len() && stats.bytes < paint.len() / 10);
        }
        region.change().allocations + region.change().reallocations
    };
    let [first, .., last] = purview_tests::on_this_thread(|| [(); 4].map(|()| allocations_in_200_ticks()));
    assert!(first > 0, "the allocator is not being counted");
    assert_eq!(last, 0);
}
