//! A host for the tests of the browser's client. Its argument is the origin to allow, and it prints an invite.
//!
//! It sends each message back, reliably unless it starts with a zero. An empty one gets its sender kicked, and `[255]` stops the ticks.
//! It prints why each client has gone. Its world has one entity too large for datagrams.

use std::time::Duration;

use purview::{Audience, Config, Delivery, Schema, Server, Target};
use purview_quic::{Host, HostEvent, Identity, Options};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (identity, mut options, mut schema) =
        (Identity::generate_for_browsers("localhost")?, Options::default(), Schema::new());
    (options.origins, options.grace, options.link_budget) =
        (std::env::args().skip(1).collect(), Duration::from_secs(60), false);
    let mut host = Host::bind("127.0.0.1:0".parse()?, &identity, options)?;
    let noise = schema.bytes_component("noise", Audience::Everyone)?;
    let mut server = Server::new(Config::station(), schema)?;
    let large = server.spawn_in_null_space()?;
    server.set_bytes(large, noise, &Vec::from_iter((0..50_000).map(|_| fastrand::u8(..))))?;
    server.force(large, Target::Everyone)?;
    println!("{}", serde_json::json!({ "address": host.address(), "certificate": identity.certificate() }));
    let mut is_paused = false;
    loop {
        for event in host.poll(&mut server) {
            match event {
                HostEvent::Request(request) => _ = host.admit(request, &mut server),
                HostEvent::Message(session, message) => match message.first() {
                    None => host.kick(session, "<b>bye</b>"),
                    Some(255) => is_paused = true,
                    Some(0) => host.send(session, Delivery::Unreliable, &message)?,
                    Some(_) => host.send(session, Delivery::Reliable, &message)?,
                },
                HostEvent::Disconnected(_, why) => println!("{why}"),
                _ => {}
            }
        }
        if !is_paused {
            host.send_frames(server.tick());
        }
        std::thread::sleep(Duration::from_millis(33));
    }
}
