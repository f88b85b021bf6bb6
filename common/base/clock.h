/* Times are Unix milliseconds and durations are milliseconds, everywhere. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

#define BF_SECOND INT64_C(1000)
#define BF_MINUTE (60 * BF_SECOND)
#define BF_HOUR (60 * BF_MINUTE)
#define BF_DAY (24 * BF_HOUR)
#define BF_NEVER INT64_MAX
/* The years 1 to 9999: what RFC 3339 can spell, and far from any overflow. */
#define BF_TIME_MIN INT64_C(-62135596800000)
#define BF_TIME_MAX INT64_C(253402300799999)

/* Rounded down, so that what waits for a time is never early. */
int64_t bf_clock_now(void);
/* Never set back, and runs on while the machine is suspended, as a lease does. */
int64_t bf_clock_monotonic(void);

/* Returned by value: bf_time_text(t).text lasts to the end of the full expression. */
struct bf_short_text {
    char text[40];
};
/* 2027-03-01T09:00:00.000Z */
struct bf_short_text bf_time_text(int64_t time_ms);
/* 250ms, 12s, 3h20m: at most two units. */
struct bf_short_text bf_duration_text(int64_t duration_ms);

/* RFC 3339, with its offset. */
int bf_time_parse(const char *text, int64_t *time_ms_r, struct bf_error *err);
/* 250ms, 1.5s, 1h30m, 7d; at most ten years. */
int bf_duration_parse(const char *text, int64_t *duration_ms_r, struct bf_error *err);
