/* Counts what the executor does: for /metrics, and for the fleet's figures in MongoDB.
 *
 * Thread: executor loop only. */
#pragma once

#include "common/store/jobs.h"
#include "executor/send/sender.h"

typedef struct bf_tally bf_tally;

/* Starts the series of these kinds and accounts at zero, so that an alert sees their first rise. */
bf_tally *bf_tally_new(unsigned kinds, const bf_accounts *accounts);
void bf_tally_free(bf_tally *tally);

void bf_tally_push(bf_tally *tally, int provider, const bf_receipt *receipt, int64_t now_ms);
/* An attempt has left a job with this status. */
void bf_tally_job(bf_tally *tally, enum bf_kind kind, enum bf_job_status status);
void bf_tally_provider(int provider, const struct bf_provider_status *status);
void bf_tally_jobs_held(enum bf_kind kind, int64_t jobs);

/* The counts since the last call, for bf_stats_add(). */
json_t *bf_tally_take(bf_tally *tally);
