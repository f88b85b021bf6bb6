/* IANA time zones, through ICU. Thread: any. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool bf_zone_exists(const char *zone);

/* A wall time is held as the Unix time at which a UTC clock would show it. */
int64_t bf_zone_to_wall(const char *zone, int64_t time_ms);
/* A repeated wall time gives its first instant; a skipped one is shifted by the gap's length. */
int64_t bf_zone_from_wall(const char *zone, int64_t wall_ms);
/* When the zone's clocks next change, later than `time_ms`; INT64_MAX if they never do. */
int64_t bf_zone_next_change(const char *zone, int64_t time_ms);
