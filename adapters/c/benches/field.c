// The world of field.rs, by the bulk calls.
#define _POSIX_C_SOURCE 200809L
#include "../tests/check.h"
#include <time.h>

enum { ENTITIES = 100000, MOVERS = 10000, CLIENTS = 500, SIDE = 316 };

static PurviewServer *server;
static uint64_t movers[MOVERS], sessions[CLIENTS];
static PurviewVector places[MOVERS], steps[MOVERS];
static PurviewAck acks[CLIENTS];
static size_t ack_count;

static void build(void) {
    PurviewSchema *schema;
    PurviewConfig config = SIZED(PurviewConfig);
    PurviewViewer viewer = SIZED(PurviewViewer);
    uint32_t kind;
    uint64_t map, entity;
    OK(purview_schema_new(&schema));
    OK(purview_schema_add_component(schema, "state", 16, PURVIEW_AUDIENCE_EVERYONE, &kind));
    OK(purview_config_preset(PURVIEW_PRESET_STATION, &config));
    OK(purview_viewer_default(&viewer));
    for (size_t tier = 0; tier < 4; tier++)
        config.tier_ranges[tier] = 32.5F;
    config.compress_above = 0;
    OK(purview_server_new(&config, schema, 1, &server));
    OK(purview_server_spawn_map(server, &map));
    for (uint32_t index = 0; index < ENTITIES; index++) {
        PurviewVector place = {(float)roll(SIDE * 16) / 16, 0, 0};
        place.y = (float)roll(SIDE * 16) / 16;
        OK(purview_server_spawn(server, map, place, &entity));
        OK(purview_server_set_component(server, entity, kind, (uint32_t[]){index, index, index, index}, 16));
        if (index < MOVERS) {
            movers[index] = entity;
            places[index] = place;
            steps[index].x = ((float)roll(21) - 10) / 64;
            steps[index].y = ((float)roll(21) - 10) / 64;
        }
        if (index < CLIENTS) {
            OK(purview_server_connect(server, &sessions[index]));
            OK(purview_server_possess(server, sessions[index], entity, &viewer));
        }
    }
}

static void walk(float *place, float *step) {
    *step *= *place + *step >= 0 && *place + *step <= SIDE ? 1 : -1;
    *place += *step;
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double tick(size_t *bytes) {
    for (size_t index = 0; index < MOVERS; index++) {
        walk(&places[index].x, &steps[index].x);
        walk(&places[index].y, &steps[index].y);
    }
    double start = milliseconds();
    size_t refused;
    PurviewTick made = SIZED(PurviewTick);
    OK(purview_server_receive_many(server, sessions, ack_count, acks, ack_count, &refused));
    OK(purview_server_set_positions(server, movers, MOVERS, places, MOVERS));
    OK(purview_server_tick(server, &made));
    for (size_t index = 0; index < made.frame_count; index++)
        *bytes += made.frames[index].bytes.length;
    double time = milliseconds() - start;

    for (ack_count = 0; ack_count < CLIENTS; ack_count++) {
        PurviewBytes frame;
        OK(purview_server_frame(server, sessions[ack_count], &frame));
        OK(purview_ack_of(frame.data, frame.length, &acks[ack_count]));
    }
    return time;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    build();
    while (getchar() != EOF) {
        double times[10];
        size_t bytes = 0;
        for (size_t index = 0; index < 10; index++)
            times[index] = tick(&bytes);
        qsort(times, 10, sizeof *times, ascending);
        printf("%f %zu\n", times[5], bytes);
        fflush(stdout);
    }
}
