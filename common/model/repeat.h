/* A reminder's `repeat`: when it comes again. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

typedef struct bf_repeat bf_repeat;

/* Reads { cron, timeZone?, until? }; `until` is RFC 3339 text or epoch milliseconds.
 * `fallback_zone` applies if it names no zone. NULL, with the field named, if it is invalid. */
bf_repeat *bf_repeat_parse(const json_t *repeat, const char *fallback_zone, struct bf_error *err);
void bf_repeat_free(bf_repeat *repeat);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_repeat, bf_repeat_free)

/* The first occurrence later than `after_ms`, or BF_NEVER. */
int64_t bf_repeat_next(const bf_repeat *repeat, int64_t after_ms);

/* The occurrence to move to once all up to `done_ms` are dealt with, or BF_NEVER. Of those that
 * have passed by `now_ms`, only the last is caught up, and only within `max_lateness_ms`. */
int64_t bf_repeat_resume(const bf_repeat *repeat, int64_t done_ms, int64_t now_ms,
                         int64_t max_lateness_ms);
