// What the C programs that test and measure the library share.
#pragma once

#include <purview.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) check((call) == PURVIEW_STATUS_OK, #call, __FILE__, __LINE__)
#define SIZED(type) ((type){.struct_size = sizeof(type)})

static inline void check(bool holds, const char *what, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: %s\nThe last error was: %s\n", file, line, what, purview_error_message());
        exit(1);
    }
}

// The same numbers in each language.
static inline uint32_t roll(uint32_t sides) {
    static uint32_t state = 1;
    state = state * 1664525U + 1013904223U;
    return (state >> 8) % sides;
}
