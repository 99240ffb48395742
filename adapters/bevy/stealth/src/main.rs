//! A stealth game. Collect the gold, and keep away from guards, who hear footsteps through walls and chase what they see.
//!
//! `cargo run -p stealth` starts a server, three bots that join it over QUIC, and a window for you.
//! Walk with the arrow keys or WASD, and hold Shift to sneak.

mod bot;
mod level;
mod protocol;
mod server;
mod window;

use std::thread;
use std::time::Duration;

use bevy::app::ScheduleRunnerPlugin;
use bevy::prelude::*;
use purview_bevy::prelude::*;
use purview_bevy::purview_quic::{Connector, Host, Identity, Options};

const BOTS: u64 = 3;
const TOKEN: &[u8] = b"thieves only";

fn headless() -> App {
    let mut app = App::new();
    app.add_plugins((
        MinimalPlugins.set(ScheduleRunnerPlugin::run_loop(Duration::from_millis(8))),
        protocol::plugin,
    ));
    app
}

fn main() -> Result<AppExit> {
    let identity = Identity::generate("localhost")?;
    let host = Host::bind("127.0.0.1:0".parse()?, &identity, Options::default())?;
    let (address, connector) =
        (host.address(), Connector::new(&[identity.certificate()], Options::default())?);
    let (to_player, to_server) = local_link();

    thread::spawn(move || {
        let mut app = headless();
        app.add_plugins(server::plugin)
            .insert_resource(QuicHost::new(host, TOKEN))
            .world_mut()
            .spawn(to_player);
        app.run()
    });
    for seed in 0..BOTS {
        let client = QuicClient::new(connector.connect(address, "localhost", TOKEN)?);
        thread::spawn(move || {
            headless().add_plugins((ClientPlugin::default(), bot::plugin(seed))).insert_resource(client).run()
        });
    }
    Ok(App::new()
        .add_plugins((window::plugin, ClientPlugin::default(), protocol::plugin))
        .insert_resource(to_server)
        .run())
}
