/* One pass of the creator. Any number may run at once, and any may die at any line. */
#pragma once

#include "common/outbox/outbox.h"

struct bf_pass {
    bf_store *store;
    bf_outbox *outbox; /* NULL in a dry run, which writes nothing and prints what it would do */
    const struct bf_creator_settings *settings;
    const char *time_zone;
    unsigned kinds;
    bool is_watching; /* it will pass again soon, so it waits for nothing and logs less */

    int64_t start_at_ms; /* set by bf_pass_run() */
    bool has_ranks_left; /* when watching: a rank run is only partly sharded */
};

int bf_pass_run(struct bf_pass *pass, struct bf_error *err);

/* Its steps. `only` narrows the reminders to those ids, unless it is NULL. */
int bf_queue_reminders(struct bf_pass *pass, const GPtrArray *only, int64_t look_ahead_ms,
                       struct bf_error *err);
int bf_queue_broadcasts(struct bf_pass *pass, struct bf_error *err);
int bf_queue_ranks(struct bf_pass *pass, struct bf_error *err);
int bf_repair(struct bf_pass *pass, struct bf_error *err);
/* Gives other creators their grace to publish what they stored, and publishes what is left. */
int bf_repair_last(struct bf_pass *pass, struct bf_error *err);
