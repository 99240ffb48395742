// A server and a client on QUIC, in one program. The client walks its player east, and draws it between the server's
// steps.
#define _POSIX_C_SOURCE 200809L
#include <purview.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char token[] = "open sesame";

static void try(PurviewStatus status) {
    if (status != PURVIEW_STATUS_OK) {
        fprintf(stderr, "%s\n", purview_error_message());
        exit(1);
    }
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

typedef struct {
    PurviewServer *server;
    PurviewHost *host;
    uint64_t map, player;
    PurviewVector position;
} ServerSide;

typedef struct {
    PurviewClient *client;
    PurviewReplica *replica;
    uint64_t player;
} ClientSide;

static void judge(ServerSide *side, uint64_t request) {
    bool is_right;
    uint64_t session;
    try(purview_host_has_token(side->host, request, token, strlen(token), &is_right));
    if (!is_right) {
        try(purview_host_refuse(side->host, request, "wrong token"));
        return;
    }
    PurviewViewer viewer = {.struct_size = sizeof viewer};
    try(purview_viewer_default(&viewer));
    try(purview_host_admit(side->host, side->server, request, &session));
    try(purview_server_spawn(side->server, side->map, side->position, &side->player));
    try(purview_server_possess(side->server, session, side->player, &viewer));
    try(purview_host_send(side->host, session, PURVIEW_DELIVERY_RELIABLE, &side->player, sizeof side->player));
}

static void serve(ServerSide *side) {
    PurviewNetworkEvents polled = {.struct_size = sizeof polled};
    try(purview_host_poll(side->host, side->server, &polled));
    for (const PurviewNetworkEvent *event = polled.events; event < polled.events + polled.count; event++) {
        if (event->event_type == PURVIEW_NETWORK_EVENT_TYPE_REQUEST) {
            judge(side, event->id);
        } else if (event->event_type == PURVIEW_NETWORK_EVENT_TYPE_MESSAGE) {
            side->position.x += 0.125F;
            try(purview_server_set_positions(side->server, &side->player, 1, &side->position, 1));
        }
    }
    PurviewTick tick = {.struct_size = sizeof tick};
    try(purview_server_tick(side->server, &tick));
    try(purview_host_send_frames(side->host, side->server));
}

// Returns how far east the player is drawn.
static float play(ClientSide *side) {
    PurviewNetworkEvents polled = {.struct_size = sizeof polled};
    PurviewApplied applied = {.struct_size = sizeof applied};
    try(purview_client_poll(side->client, &polled));
    for (const PurviewNetworkEvent *event = polled.events; event < polled.events + polled.count; event++) {
        if (event->event_type == PURVIEW_NETWORK_EVENT_TYPE_FRAME) {
            try(purview_replica_apply(side->replica, event->data.data, event->data.length, seconds(), &applied));
            while (applied.is_new) // A game would go through applied.changes here.
                try(purview_replica_catch_up(side->replica, seconds(), &applied));
        } else if (event->event_type == PURVIEW_NETWORK_EVENT_TYPE_MESSAGE &&
                   event->data.length == sizeof side->player) {
            memcpy(&side->player, event->data.data, sizeof side->player);
        } else if (event->event_type == PURVIEW_NETWORK_EVENT_TYPE_DISCONNECTED) {
            fprintf(stderr, "%s\n", event->text);
            exit(1);
        }
    }
    try(purview_client_send_ack(side->client, side->replica));

    PurviewPicture picture = {.struct_size = sizeof picture};
    PurviewPose pose;
    try(purview_replica_advance(side->replica, seconds(), &picture));
    if (purview_replica_pose(side->replica, side->player, &pose) != PURVIEW_STATUS_OK)
        return 0;
    try(purview_client_send(side->client, PURVIEW_DELIVERY_UNRELIABLE, "east", 4));
    return pose.position.x;
}

static ServerSide start_server(PurviewIdentity *identity, const PurviewNetworkOptions *options) {
    ServerSide side = {0};
    PurviewSchema *schema;
    PurviewConfig config = {.struct_size = sizeof config};
    try(purview_config_preset(PURVIEW_PRESET_STATION, &config));
    try(purview_schema_new(&schema));
    try(purview_server_new(&config, schema, 1, &side.server));
    try(purview_schema_free(schema));
    try(purview_server_spawn_map(side.server, &side.map));
    try(purview_host_bind("127.0.0.1:0", identity, options, &side.host));
    return side;
}

static ClientSide start_client(uint16_t port, PurviewBytes certificate, const PurviewNetworkOptions *options) {
    ClientSide side = {.player = PURVIEW_NONE};
    PurviewConnector *connector;
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    try(purview_connector_from_certificate(certificate.data, certificate.length, options, &connector));
    try(purview_connector_connect(connector, address, "localhost", token, strlen(token), &side.client));
    try(purview_connector_free(connector));
    try(purview_replica_new_without_schema(&side.replica));
    try(purview_replica_interpolate(side.replica, 30, 0.2, 0.5));
    return side;
}

int main(void) {
    PurviewIdentity *identity;
    PurviewBytes certificate;
    uint16_t port;
    PurviewNetworkOptions options = {.struct_size = sizeof options};
    try(purview_network_options_default(&options));
    try(purview_identity_generate("localhost", false, &identity));
    try(purview_identity_certificate(identity, &certificate));
    ServerSide server = start_server(identity, &options);
    try(purview_host_port(server.host, &port));
    ClientSide client = start_client(port, certificate, &options);

    float x = 0;
    while (x < 2) {
        serve(&server);
        nanosleep(&(struct timespec){.tv_nsec = 33333333}, NULL);
        x = play(&client);
        printf("The player is drawn at %.3f.\n", (double)x);
    }

    try(purview_client_free(client.client));
    try(purview_replica_free(client.replica));
    try(purview_host_free(server.host));
    try(purview_server_free(server.server));
    try(purview_identity_free(identity));
}
