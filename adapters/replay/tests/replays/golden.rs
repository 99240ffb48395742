//! A file of version 1, which every later Purview must read. Never make it again: add another beside it.

use purview::{Audience, Change, Entity, Origin, Presence, Session, Tick};
use purview_replay::Step;

use crate::game::open;

/// A ring's last four ticks, so that it starts with a keyframe. In them a wolf walks out of Alice's view, she howls, and it despawns.
const VERSION_1: &[u8] = include_bytes!("version-1.purview");

#[test]
fn version_1_opens_whole() {
    let mut replay = open(VERSION_1).unwrap();
    let (header, [map, alice, wolf]) = (replay.header().clone(), [0, 1, 2].map(Entity::from_bits));
    let [health, diary, target] =
        ["health", "diary", "target"].map(|name| header.schema.find_component(name).unwrap());
    assert!(header.is_world && header.ticks_per_second == 30.0);
    assert_eq!(
        header.settings.as_ref().map(|settings| (settings.protocol, settings.chunk_size)),
        Some((2, 8.0))
    );
    assert_eq!(
        (header.type_name(health), header.schema.component_info(diary).unwrap().audience),
        (Some("u16"), Audience::Owner)
    );
    assert_eq!(header.schema.layers().last().map(|(_, name)| name), Some("ghosts"));
    assert_eq!(replay.contents().span, Some([Tick(2), Tick(5)]));

    assert!(matches!(replay.step(), Ok(Some(Step::Jump(_)))));
    let (held, label) = (replay.replica().get(wolf).unwrap(), replay.label(wolf).unwrap());
    assert_eq!(
        (held.parent(), held.position(), held.bytes(health)),
        (Some(map), [10.0, 0.5, 0.0], Some(&[70, 0][..]))
    );
    assert_eq!(
        (held.links(target), held.orientation().map(|part| (part * 10.0).round())),
        (&[alice][..], [6.0, 0.0, 0.0, 8.0])
    );
    assert_eq!((&*label.name, label.tag, label.tier), ("Wolf", 9, Some(2)));
    assert_eq!(replay.replica().get(alice).unwrap().bytes(diary), Some(&b"dear diary"[..]));
    let session = replay.sessions().next().unwrap();
    assert!(
        session.has(wolf) && session.viewers()[0].entity() == alice && session.viewers()[0].sides[0] == 32.5
    );

    let Ok(Some(Step::Frame(third))) = replay.step() else { panic!("tick 3 is a frame") };
    assert_eq!(third.changes(), [Change::Moved(wolf)]);
    let Ok(Some(Step::Frame(fourth))) = replay.step() else { panic!("tick 4 is a frame") };
    assert_eq!(
        Vec::from_iter(fourth.events().map(|event| (event.origin, event.payload))),
        [(Origin::Entity(alice), &b"awoo"[..])]
    );
    replay.seek(Tick(5)).unwrap();
    assert_eq!(replay.replica().presence(wolf), Presence::Unknown);

    let transitions = replay.transitions(wolf, Some(Session::from_bits(0))).unwrap();
    assert_eq!(
        Vec::from_iter(transitions.iter().map(|each| (each.tick.0, each.is_present))),
        [(2, true), (3, false)]
    );
}
