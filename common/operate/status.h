/* How the fleet is doing, from MongoDB alone. docs/operating.md lists the fields. */
#pragma once

#include "common/operate/fleet.h"

/* NULL on failure. */
json_t *bf_status_read(bf_store *store, const bf_fleet *fleet, struct bf_error *err);
/* [{ time, pushes: { OUTCOME: count }, lateness: { p50Ms, p99Ms } }]: the steps that had pushes,
 * from `since_ms` on. `step_ms` is a whole number of minutes. NULL on failure. */
json_t *bf_status_history(bf_store *store, int64_t since_ms, int64_t step_ms, struct bf_error *err);
