//! Any frames into a replica: each applies whole or not at all, and what is present stays a tree.
#![no_main]

use std::sync::LazyLock;

use purview::{Ack, Replica};
use purview_tests::forgery::{apply_and_check, catch_up_and_check, unpack};
use purview_tests::kit::Kit;

static KIT: LazyLock<Kit> = LazyLock::new(Kit::default);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut replica, mut tool) = (Replica::new(KIT.schema.clone()), Replica::without_schema());
    for frame in unpack(input) {
        let (ack, weight) = (Ack::of(&frame), KIT.schema.weigh(&frame));
        // An ack of protocol 2 also tells of earlier frames, and its frames may be in any schema.
        if apply_and_check(&mut replica, &frame) && frame[0] == 1 {
            assert_eq!(ack, Ok(replica.ack()));
            assert!(weight.is_ok(), "a frame that applies cannot be weighed: {weight:?}");
        }
        if apply_and_check(&mut tool, &frame) {
            let weight = tool.schema().weigh(&frame);
            assert!(ack.is_ok() && weight.is_ok(), "a frame that applies gave {ack:?} and {weight:?}");
        }
        [&mut replica, &mut tool].into_iter().for_each(catch_up_and_check);
    }
});
