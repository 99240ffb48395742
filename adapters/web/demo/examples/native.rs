//! A native client of the demo, for the browser tests. Its argument is the invite.
//!
//! It walks as each line of its input says, such as `1 0`, and prints whom it sees and where in each tick.

use std::sync::mpsc::{self, TryRecvError};
use std::time::Duration;

use purview::{Delivery, Replica};
use purview_quic::{ClientEvent, Connector, Options};
use serde_json::{Map, Value, json};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let invite: Value = serde_json::from_str(&std::env::args().nth(1).ok_or("no invite")?)?;
    let [address, certificate, token] =
        ["address", "certificate", "token"].map(|key| invite[key].as_str().unwrap_or_default());
    let connector = Connector::from_host_certificates(&[&hex::decode(certificate)?], Options::default())?;
    let (mut client, mut replica) =
        (connector.connect(address.parse()?, "localhost", token.as_bytes())?, Replica::without_schema());

    let (sender, orders) = mpsc::channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    loop {
        for event in client.poll() {
            match event {
                ClientEvent::Frame(frame) => {
                    replica.apply(&frame)?;
                    while replica.catch_up()?.is_some() {}
                }
                ClientEvent::Disconnected(why) => return Err(why.into()),
                _ => {}
            }
        }
        client.send_ack(replica.ack());
        match orders.try_recv() {
            Ok(line) => {
                let direction = line.split(' ').map(|part| part.parse().map(i8::cast_unsigned));
                client.send(Delivery::Reliable, &direction.chain([Ok(0)]).collect::<Result<Vec<_>, _>>()?)?;
            }
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => return Ok(()),
        }
        let name = replica.schema().find_component("name");
        let seen = replica.present().filter_map(|entity| {
            Some((String::from_utf8_lossy(entity.bytes(name?)?).into_owned(), json!(entity.position())))
        });
        println!("{}", Value::from(Map::from_iter(seen)));
        std::thread::sleep(Duration::from_millis(33));
    }
}
