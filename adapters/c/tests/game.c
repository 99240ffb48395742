// Plays the scripted game of game.rs, and prints the same.
#include "check.h"
#include <inttypes.h>

enum { THINGS = 300, MOVERS = 40 };

static const PurviewTarget everyone = {PURVIEW_TARGET_TYPE_EVERYONE, 0};
static const PurviewVector origin = {0, 0, 0};

static PurviewServer *server;
static PurviewReplica *replica;
static uint32_t health, secret, orders, name, target, bark, chat, ghosts;
static uint64_t map, ship, things[THINGS], hero, board, wall, alice, bob, carol, team;

static PurviewVector place(void) {
    float x = (float)roll(640) / 16 - 20;
    return (PurviewVector){x, (float)roll(640) / 16 - 20, 0};
}

static void hex(const char *before, const void *bytes, size_t length) {
    printf("%s", before);
    for (size_t index = 0; index < length; index++)
        printf("%02x", ((const uint8_t *)bytes)[index]);
}

static PurviewTarget only(uint64_t session) { return (PurviewTarget){PURVIEW_TARGET_TYPE_SESSION, session}; }

static void start(void) {
    PurviewSchema *schema;
    uint32_t teleport;
    OK(purview_schema_new(&schema));
    OK(purview_schema_add_component(schema, "health", 4, PURVIEW_AUDIENCE_EVERYONE, &health));
    OK(purview_schema_add_component(schema, "secret", 4, PURVIEW_AUDIENCE_OWNER, &secret));
    OK(purview_schema_add_component(schema, "orders", 4, PURVIEW_AUDIENCE_TEAM, &orders));
    OK(purview_schema_add_component(schema, "name", PURVIEW_ANY_SIZE, PURVIEW_AUDIENCE_EVERYONE, &name));
    OK(purview_schema_add_link_component(schema, "target", PURVIEW_AUDIENCE_EVERYONE, &target));
    OK(purview_schema_add_event(schema, "bark", PURVIEW_DELIVERY_UNRELIABLE, 0.5F, &bark));
    OK(purview_schema_add_event(schema, "chat", PURVIEW_DELIVERY_RELIABLE, 1, &chat));
    OK(purview_schema_add_teleport_event(schema, &teleport));
    OK(purview_schema_add_layer(schema, "ghosts", &ghosts));
    OK(purview_schema_set_component_weight(schema, name, 0.5F, 1 << PURVIEW_SENSE_SIGHT));
    OK(purview_schema_set_component_version(schema, health, 2));
    OK(purview_schema_set_event_version(schema, chat, 3));

    PurviewConfig config = SIZED(PurviewConfig);
    OK(purview_config_preset(PURVIEW_PRESET_STATION, &config));
    config.run = 7;
    config.first_tick = 100;
    config.margin = 1;
    config.vague_steps[PURVIEW_SENSE_HEARING] = 4;
    config.rate_distances[0] = 10;
    config.rate_periods[0] = 2;
    OK(purview_server_new(&config, schema, 1, &server));
    OK(purview_replica_new(schema, &replica));
    OK(purview_replica_interpolate(replica, 32, 0.2, 0.5));
    OK(purview_schema_free(schema));
}

static void build_world(void) {
    OK(purview_server_spawn_map(server, &map));
    OK(purview_server_spawn_grid(server, map, (PurviewVector){4, 0, 0}, &ship));
    for (size_t index = 0; index < THINGS; index++) {
        OK(purview_server_spawn(server, index % 3 == 0 ? ship : map, place(), &things[index]));
        uint64_t thing = things[index];
        OK(purview_server_set_component(server, thing, name, "abcdefgh", index % 8));
        if (index % 10 == 1)
            OK(purview_server_set_signal(server, thing, &(PurviewSignal){{6, 18}}));
        if (index % 10 == 2)
            OK(purview_server_set_mask(server, thing, ghosts));
        if (index % 10 == 3)
            OK(purview_server_set_priority(server, thing, true));
        if (index % 10 == 4)
            OK(purview_server_set_anchored(server, thing, true));
        if (index % 10 == 5)
            OK(purview_server_set_extent(server, thing, 9));
        if (index % 10 == 6)
            OK(purview_server_set_importance(server, thing, 4));
    }
    OK(purview_server_set_opaque(server, map, 2, 1, true));
    OK(purview_server_add_wall(server, map, (PurviewVector){-3, -9, -1}, (PurviewVector){-2, 9, 3}, &wall));
}

static void add_players(void) {
    OK(purview_server_connect(server, &alice));
    OK(purview_server_connect(server, &bob));
    OK(purview_server_connect(server, &carol));
    OK(purview_server_create_group(server, &team));
    OK(purview_server_spawn_in_null_space(server, &board));
    OK(purview_server_spawn(server, map, origin, &hero));
    PurviewViewer plain = SIZED(PurviewViewer);
    OK(purview_viewer_default(&plain));
    PurviewViewer listener = plain, ghost = plain, camera = plain;
    listener.radii[PURVIEW_SENSE_HEARING] = 30;
    listener.strengths[PURVIEW_SENSE_HEARING] = 1.5F;
    ghost.mask |= ghosts;
    ghost.scale = 0.5F;
    ghost.offset = (PurviewVector){1, 2, 0};
    camera.below = 1;
    camera.above = 2;
    OK(purview_server_possess(server, alice, hero, &listener));
    OK(purview_server_possess(server, bob, things[7], &ghost));
    OK(purview_server_add_camera(server, carol, things[8], &camera));
    OK(purview_server_join(server, carol, team));
    OK(purview_server_add_group_viewer(server, team, things[9], &plain));
    OK(purview_server_add_watcher(server, things[10], &listener));
    OK(purview_server_set_owner(server, hero, alice));
    OK(purview_server_set_team(server, things[9], team));
    OK(purview_server_set_audience(server, things[9], PURVIEW_AUDIENCE_TEAM));
    OK(purview_server_set_component(server, hero, secret, &(uint32_t){42}, 4));
    OK(purview_server_set_component(server, things[9], orders, &(uint32_t){43}, 4));
    OK(purview_server_lend_secrets(server, alice, bob));
    OK(purview_server_force(server, board, everyone));
    OK(purview_server_add_override(server, things[50], (PurviewTarget){PURVIEW_TARGET_TYPE_GROUP, team}));
    OK(purview_server_add_limited_override(server, things[60], only(alice), &health, 1));
    OK(purview_server_set_budget(server, carol, 20, 10, 400));
}

static void write_changes(uint32_t tick) {
    const uint64_t *movers = &things[roll(200)];
    PurviewVector places[MOVERS];
    uint32_t healths[MOVERS];
    for (size_t index = 0; index < MOVERS; index++)
        places[index] = place();
    for (size_t index = 0; index < MOVERS; index++)
        healths[index] = roll(100);
    OK(purview_server_set_positions(server, movers, MOVERS, places, MOVERS));
    OK(purview_server_set_components(server, movers, MOVERS, health, 4, healths, sizeof healths));
    OK(purview_server_set_ground_positions(server, &hero, 1, (float[]){(float)tick / 16, 1}, 2));
    OK(purview_server_set_rotations(server, &ship, 1, &(float){(float)tick / 64}, 1));
    OK(purview_server_set_links(server, hero, target, movers, 3));
    OK(purview_server_emit(server, movers[0], bark, everyone, bob, &tick, 4));
    PurviewPlace spot = {sizeof spot, map, place(), 1, {{15}}};
    OK(purview_server_emit_at(server, &spot, chat, only(alice), PURVIEW_NONE, "hi", 2));
    OK(purview_server_set_note(server, alice, &tick, 4));
}

static void upset(uint32_t tick) {
    if (tick == 20) {
        OK(purview_server_set_parent(server, things[290], hero, origin));
        OK(purview_server_set_parent(server, things[291], hero, (PurviewVector){1, 0, 0}));
        OK(purview_server_set_concealed(server, things[290], true));
        OK(purview_server_set_part(server, things[291], true));
        OK(purview_server_set_parent(server, things[292], PURVIEW_NONE, origin));
        PurviewQuaternion tilt = {0.5F, 0.5F, 0.5F, 0.5F};
        OK(purview_server_set_poses(server, &things[293], 1, &(PurviewVector){1, 2, 0.5F}, 1, &tilt, 1));
        OK(purview_server_mark_teleport(server, things[293]));
    } else if (tick == 60) {
        PurviewEntities gone;
        OK(purview_server_despawn(server, things[294], &gone));
        printf("despawned %zu\n", gone.count);
        OK(purview_server_remove_wall(server, wall));
        OK(purview_server_remove_component(server, hero, secret));
        OK(purview_server_clear_signal(server, things[11]));
        OK(purview_server_end_loan(server, alice, bob));
        OK(purview_server_unforce(server, board, everyone));
        OK(purview_server_remove_override(server, things[50], (PurviewTarget){PURVIEW_TARGET_TYPE_GROUP, team}));
        OK(purview_server_remove_limited_override(server, things[60], only(alice)));
        OK(purview_server_remove_camera(server, carol, things[8]));
        OK(purview_server_clear_budget(server, carol));
        PurviewConfig config = SIZED(PurviewConfig);
        OK(purview_server_config(server, &config));
        config.peek = 0.25F;
        OK(purview_server_set_config(server, &config));
    } else if (tick == 90) {
        OK(purview_server_remove_group_viewer(server, team, things[9]));
        OK(purview_server_leave(server, carol, team));
        OK(purview_server_remove_group(server, team));
        OK(purview_server_unpossess(server, bob));
        OK(purview_replica_request_restart(replica));
    }
}

static void apply(PurviewBytes frame, double now) {
    PurviewApplied applied = SIZED(PurviewApplied);
    OK(purview_replica_apply(replica, frame.data, frame.length, now, &applied));
    while (applied.is_new) {
        printf("applied %zu ", applied.change_count);
        for (size_t index = 0; index < applied.event_count; index++)
            hex("", applied.events[index].payload.data, applied.events[index].payload.length);
        hex(" ", applied.note.data, applied.note.length);
        puts("");
        OK(purview_replica_catch_up(replica, now, &applied));
    }
}

static void exchange(uint32_t tick) {
    PurviewTick made = SIZED(PurviewTick);
    OK(purview_server_tick(server, &made));
    CHECK(made.number == 100 + tick);
    for (const PurviewFrame *frame = made.frames; frame < made.frames + made.frame_count; frame++) {
        printf("frame %" PRIu64, frame->session);
        hex(" ", frame->bytes.data, frame->bytes.length);
        puts("");
        if (frame->session == alice && tick % 7 != 3)
            apply(frame->bytes, tick / 32.0);
    }
    PurviewPicture picture = SIZED(PurviewPicture);
    OK(purview_replica_advance(replica, tick / 32.0, &picture));
    printf("moving %zu\n", picture.pose_count);

    PurviewAck ack, acks[2];
    OK(purview_replica_ack(replica, &ack));
    hex("ack ", ack.bytes, ack.length);
    puts("");
    OK(purview_server_receive(server, alice, ack.bytes, ack.length));
    const uint64_t others[] = {bob, carol};
    for (size_t index = 0; index < 2; index++) {
        PurviewBytes frame;
        OK(purview_server_frame(server, others[index], &frame));
        OK(purview_ack_of(frame.data, frame.length, &acks[index]));
    }
    size_t refused;
    OK(purview_server_receive_many(server, others, 2, acks, 2, &refused));
    CHECK(refused == 0);
}

static int by_id(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void print_entity(uint64_t id) {
    PurviewEntityState state = SIZED(PurviewEntityState);
    PurviewPose pose;
    PurviewBytes value;
    PurviewEntities links;
    OK(purview_replica_entity(replica, id, &state));
    OK(purview_replica_map_pose(replica, id, &pose));
    printf("entity %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu32, id, state.parent, state.tick, state.senses);
    hex(" ", &state.position, 12);
    hex("", &state.rotation, 4);
    hex("", &state.orientation, 16);
    hex("", &pose.position, 12);
    OK(purview_replica_component(replica, id, health, &value));
    hex(" ", value.data, value.length);
    OK(purview_replica_component(replica, id, name, &value));
    hex(" ", value.data, value.length);
    OK(purview_replica_links(replica, id, target, &links));
    hex(" ", links.ids, 8 * links.count);
    puts("");
}

static void report(void) {
    const char *why;
    PurviewEntities list;
    OK(purview_server_explain(server, alice, things[2], &why));
    printf("why %s\n", why);
    OK(purview_server_explain_component(server, alice, things[4], name, &why));
    printf("why %s\n", why);
    OK(purview_server_watched(server, things[10], &list));
    printf("watched %zu\n", list.count);

    uint64_t present[2 * THINGS];
    OK(purview_replica_present(replica, &list));
    for (size_t index = 0; index < list.count; index++)
        present[index] = list.ids[index];
    qsort(present, list.count, sizeof *present, by_id);
    for (size_t index = 0; index < list.count; index++)
        print_entity(present[index]);
}

int main(void) {
    start();
    build_world();
    add_players();
    for (uint32_t tick = 0; tick < 120; tick++) {
        write_changes(tick);
        upset(tick);
        exchange(tick);
    }
    report();
    OK(purview_replica_free(replica));
    OK(purview_server_free(server));
}
