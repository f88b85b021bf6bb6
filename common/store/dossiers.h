/* Where reminders stand, whatever their state: for `belfry why`, `retry` and `replay`. */
#pragma once

#include "common/model/reminder.h"
#include "common/store/store.h"

/* One occurrence. Its strings may be NULL. */
struct bf_occurrence {
    int64_t time_ms; /* BF_TIME_UNSET if it is absent or no date */
    int state;       /* enum bf_state; -1 if it is absent or none of ours */
    char *reason;
    char *job;
};

typedef struct bf_dossier {
    bf_id *id, *user_id; /* each NULL if it is no id */
    struct bf_occurrence current, previous;
    int64_t queued_for_ms; /* or BF_TIME_UNSET */
    bool has_state, is_deleted;
} bf_dossier;

void bf_dossier_free(bf_dossier *dossier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_dossier, bf_dossier_free)

/* The reminder that `id_text` means; *dossier_r is NULL if there is none. */
int bf_dossiers_get(bf_store *store, const char *id_text, bf_dossier **dossier_r,
                    struct bf_error *err);
/* bf_dossier: the queued, failed and expired reminders that the job claimed at their present
 * time. NULL on failure. */
GPtrArray *bf_dossiers_unsent_of(bf_store *store, const bf_job *job, struct bf_error *err);

/* Which failures are meant. */
struct bf_failure_filter {
    const char *reason; /* a part of it in any case, or the state's name; or NULL */
    int64_t from_ms, to_ms;
};

/* May take the dossier's members over. */
typedef int bf_dossier_fn(bf_dossier *dossier, void *context, struct bf_error *err);
/* Visits each failed or expired reminder that is not deleted, job by job, and of `ids` unless that
 * is NULL. They are all found before the first visit, so one that fails again is not met twice. */
int bf_dossiers_each_failure(bf_store *store, const struct bf_failure_filter *filter,
                             const GPtrArray *ids, bf_dossier_fn *visit, void *context,
                             struct bf_error *err);
