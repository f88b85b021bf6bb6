/* What one attempt at a job leaves to be written. No I/O. */
#pragma once

#include "common/store/leases.h"
#include "common/store/reminders.h"
#include "common/store/users.h"
#include "executor/run/judge.h"

typedef struct bf_conclusion {
    GArray *settlements;   /* struct bf_settlement, whose ids are the job's */
    GArray *token_changes; /* struct bf_token_change */
    int64_t counts[BF_STATE_COUNT];
    bool has_repeats; /* some move on to their next occurrence */
    bool is_partial;  /* it stopped before it had looked at every id */

    enum bf_job_status status; /* completed, pending or dead */
    int64_t wake_ms;           /* if pending */
    unsigned waits_for;        /* providers whose return should wake it sooner */
    char *reason;              /* if dead */
} bf_conclusion;

/* Of a job that is complete, until something is added that is not. */
bf_conclusion *bf_conclusion_new(void);
void bf_conclusion_free(bf_conclusion *conclusion);

void bf_conclusion_settle(bf_conclusion *conclusion, bf_id *id, const bf_parcel *parcel,
                          const struct bf_fate *fate);
void bf_conclusion_postpone(bf_conclusion *conclusion, int64_t wake_ms, unsigned waits_for);
/* Does nothing unless the receipt says that the token is dead or replaced. */
void bf_conclusion_change_token(bf_conclusion *conclusion, const bf_parcel *parcel,
                                const bf_send *send, const bf_receipt *receipt);
