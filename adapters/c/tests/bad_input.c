// Each mistake gets its status and a message that names the cause, and changes nothing.
#include "check.h"
#include <math.h>
#include <string.h>

#define FAILS(call, status, words) CHECK((call) == PURVIEW_STATUS_##status && strstr(purview_error_message(), words))

static const PurviewVector origin = {0, 0, 0};

typedef struct {
    PurviewServer *server;
    PurviewReplica *replica;
    uint32_t health;
    uint64_t map, things[2], sessions[8];
} Game;

// Eight sessions are enough for a tick to use its threads.
static Game start(uint32_t threads) {
    Game game;
    PurviewSchema *schema;
    PurviewConfig config = SIZED(PurviewConfig);
    PurviewViewer viewer = SIZED(PurviewViewer);
    OK(purview_config_preset(PURVIEW_PRESET_STATION, &config));
    OK(purview_viewer_default(&viewer));
    OK(purview_schema_new(&schema));
    OK(purview_schema_add_component(schema, "health", 4, PURVIEW_AUDIENCE_EVERYONE, &game.health));
    OK(purview_server_new(&config, schema, threads, &game.server));
    OK(purview_replica_new_without_schema(&game.replica));
    OK(purview_schema_free(schema));
    OK(purview_server_spawn_map(game.server, &game.map));
    for (size_t index = 0; index < 2; index++)
        OK(purview_server_spawn(game.server, game.map, origin, &game.things[index]));
    for (size_t index = 0; index < 8; index++) {
        OK(purview_server_connect(game.server, &game.sessions[index]));
        OK(purview_server_possess(game.server, game.sessions[index], game.things[0], &viewer));
    }
    return game;
}

static void null_pointers(const Game *game) {
    uint64_t id;
    FAILS(purview_server_spawn_map(NULL, &id), NULL_POINTER, "`server`");
    FAILS(purview_server_spawn(game->server, game->map, origin, NULL), NULL_POINTER, "`entity`");
    FAILS(purview_server_despawn(game->server, game->things[1], NULL), NULL_POINTER, "`despawned`");
    FAILS(purview_server_connect(game->server, NULL), NULL_POINTER, "`session`");
    FAILS(purview_server_tick(game->server, NULL), NULL_POINTER, "`tick`");
    FAILS(purview_server_set_positions(game->server, game->things, 2, NULL, 2), NULL_POINTER, "`positions`");
    FAILS(purview_server_possess(game->server, game->sessions[0], game->things[1], NULL), NULL_POINTER, "`viewer`");
    FAILS(purview_replica_find_component(game->replica, NULL, &(uint32_t){0}), NULL_POINTER, "`name`");
    OK(purview_server_set_positions(game->server, NULL, 0, NULL, 0));
    OK(purview_server_free(NULL));
}

static void stale_handles(const Game *game) {
    uint64_t id;
    Game gone = start(1);
    OK(purview_server_free(gone.server));
    OK(purview_replica_free(gone.replica));
    FAILS(purview_server_spawn_map(gone.server, &id), STALE_HANDLE, "freed");
    FAILS(purview_server_free(gone.server), STALE_HANDLE, "freed");
    FAILS(purview_server_spawn_map((PurviewServer *)game->replica, &id), STALE_HANDLE, "not a server");
    FAILS(purview_server_set_mask(game->server, 77, 1), STALE_HANDLE, "entity 77v0");
    FAILS(purview_server_disconnect(game->server, PURVIEW_NONE), STALE_HANDLE, "session");
    FAILS(purview_server_remove_component(game->server, game->things[0], 1), STALE_HANDLE, "kind");
    const uint64_t half_stale[] = {game->things[0], 77};
    const uint32_t values[] = {1, 2};
    FAILS(purview_server_set_components(game->server, half_stale, 2, game->health, 4, values, 8), STALE_HANDLE, "77v0");
    PurviewEntityState state = SIZED(PurviewEntityState);
    FAILS(purview_replica_entity(game->replica, 77, &state), STALE_HANDLE, "77v0");
}

static void wrong_lengths(const Game *game) {
    const PurviewVector places[2] = {{1, 1, 1}, {2, 2, 2}};
    const uint64_t *things = game->things;
    FAILS(purview_server_set_positions(game->server, things, 2, places, 1), WRONG_LENGTH, "must be 2");
    FAILS(purview_server_set_positions(game->server, things, SIZE_MAX, places, SIZE_MAX), WRONG_LENGTH, "cannot have");
    FAILS(purview_server_set_ground_positions(game->server, things, 1, &places[0].x, 3), WRONG_LENGTH, "odd");
    FAILS(purview_server_set_component(game->server, things[0], game->health, places, 5), WRONG_LENGTH, "must be 4");
    FAILS(purview_server_set_components(game->server, things, 2, game->health, 4, places, 4), WRONG_LENGTH,
          "must be 8");
    PurviewTick unset = {0}, newer = {.struct_size = sizeof newer + 8};
    FAILS(purview_server_tick(game->server, &unset), WRONG_LENGTH, "sizeof");
    FAILS(purview_server_tick(game->server, &newer), WRONG_LENGTH, "older than the header");
}

static void bad_values(const Game *game) {
    uint64_t id, thing = game->things[1];
    FAILS(purview_server_spawn(game->server, game->map, (PurviewVector){NAN, 0, 0}, &id), INVALID_ARGUMENT, "NaN");
    FAILS(purview_server_set_audience(game->server, thing, 9), INVALID_ARGUMENT, "9 is not a PurviewAudience");
    FAILS(purview_server_force(game->server, thing, (PurviewTarget){0, 0}), INVALID_ARGUMENT, "PurviewTargetType");
    FAILS(purview_server_set_note(game->server, game->sessions[0], (uint8_t[65]){0}, 65), LIMIT, "64");
    FAILS(purview_replica_find_event(game->replica, "\xff", &(uint32_t){0}), INVALID_ARGUMENT, "UTF-8");
    FAILS(purview_replica_interpolate(game->replica, 30, -1, 0.5), INVALID_ARGUMENT, "-1 is not a time");
    PurviewPicture picture = SIZED(PurviewPicture);
    FAILS(purview_replica_advance(game->replica, 0, &picture), INVALID_ARGUMENT, "does not interpolate");
    PurviewConfig config = SIZED(PurviewConfig);
    OK(purview_server_config(game->server, &config));
    config.chunk_size *= 2;
    FAILS(purview_server_set_config(game->server, &config), INVALID_ARGUMENT, "chunk_size");
}

static void bad_packets(const Game *game) {
    const PurviewAck acks[] = {{17, {2}}, {1000, {0}}};
    size_t refused;
    PurviewApplied applied = SIZED(PurviewApplied);
    FAILS(purview_server_receive(game->server, game->sessions[0], acks[0].bytes, 3), BAD_PACKET, "ack");
    FAILS(purview_replica_apply(game->replica, acks[0].bytes, 40, 0, &applied), BAD_PACKET, "frame");
    OK(purview_server_receive_many(game->server, game->sessions, 2, acks, 2, &refused));
    CHECK(refused == 2);
}

static void bad_hosts(const Game *game) {
    PurviewIdentity *identity;
    PurviewHost *host;
    PurviewNetworkOptions options = SIZED(PurviewNetworkOptions);
    OK(purview_network_options_default(&options));
    FAILS(purview_identity_from_pem_files("missing.pem", "missing.pem", &identity), IO, "missing.pem");
    FAILS(purview_identity_generate("no name", false, &identity), TLS, "no name");
    OK(purview_identity_generate("localhost", true, &identity));
    FAILS(purview_host_bind("localhost", identity, &options, &host), INVALID_ARGUMENT, "with a port");
    options.origins = (const char *[]){"example.com"};
    options.origin_count = 1;
    FAILS(purview_host_bind("127.0.0.1:0", identity, &options, &host), INVALID_ARGUMENT, "not an origin");
    options.origin_count = 0;
    OK(purview_host_bind("127.0.0.1:0", identity, &options, &host));
    FAILS(purview_host_admit(host, game->server, 5, &(uint64_t){0}), STALE_HANDLE, "request 5");
    FAILS(purview_host_send(host, game->sessions[0], PURVIEW_DELIVERY_RELIABLE, "", 0), NOT_CONNECTED, "not connected");
    OK(purview_host_free(host));
    OK(purview_identity_free(identity));
}

static void lists_outlive_a_catch_up_that_finds_nothing(const Game *game, PurviewBytes frame) {
    PurviewApplied applied = SIZED(PurviewApplied);
    PurviewEntities present;
    OK(purview_replica_apply(game->replica, frame.data, frame.length, 0, &applied));
    OK(purview_replica_present(game->replica, &present));
    OK(purview_replica_catch_up(game->replica, 0, &applied));
    CHECK(!applied.is_new && present.count == 3);
    CHECK(present.ids[0] + present.ids[1] + present.ids[2] == game->map + game->things[0] + game->things[1]);
}

static PurviewBytes last_frame(const Game *game) {
    PurviewTick tick = SIZED(PurviewTick);
    OK(purview_server_tick(game->server, &tick));
    CHECK(tick.frame_count == 8);
    return tick.frames[0].bytes;
}

int main(void) {
    Game games[] = {start(2), start(1)};
    null_pointers(&games[0]);
    stale_handles(&games[0]);
    wrong_lengths(&games[0]);
    bad_values(&games[0]);
    bad_packets(&games[0]);
    bad_hosts(&games[0]);

    PurviewBytes abused = last_frame(&games[0]), spared = last_frame(&games[1]);
    CHECK(abused.length == spared.length && memcmp(abused.data, spared.data, spared.length) == 0);
    lists_outlive_a_catch_up_that_finds_nothing(&games[0], abused);
    for (size_t index = 0; index < 2; index++) {
        OK(purview_server_free(games[index].server));
        OK(purview_replica_free(games[index].replica));
    }
}
