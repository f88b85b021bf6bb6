/* --watch: a creator that stays, and is woken by what is stored. */
#pragma once

#include "common/admin/health.h"
#include "creator/pass.h"

/* Runs until SIGTERM or SIGINT. It fails only if its first pass does: later trouble shows in
 * `health`, as "pass", and it tries again. */
int bf_watch(struct bf_pass *pass, bf_health *health, struct bf_error *err);
