#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/store/receipts.h"
#include "executor/run/requests.h"

/* A job that kills each executor that takes it must not stop its partition for ever. */
#define LAPSES_MAX 5

static int reopen_for_replay(const struct bf_taking *taking, struct bf_error *err)
{
    const struct bf_workshop *shop = taking->shop;
    g_autoptr(bf_job) job = NULL;
    enum bf_job_status status;

    if (bf_jobs_get(shop->store, taking->job_id, &status, &job, err) < 0)
        return -1;
    int needed = job != NULL ? bf_kinds[job->kind]->needs_replay(shop, job, err) : 0;
    if (needed <= 0)
        return needed;
    bf_log_info("replaying a job", "job", job->id);
    return bf_jobs_reopen(shop->store, job->id, BF_REOPEN_REPLAY, err) < 0 ? -1 : 1;
}

static int lease(struct bf_taking *taking, enum bf_job_status *status_r, struct bf_error *err)
{
    const struct bf_workshop *shop = taking->shop;

    /* Counted from before the request, so it ends no later than by the database's clock. */
    taking->until_ms = bf_clock_monotonic() + shop->tenant.lease_ms;
    return bf_leases_take(shop->store, &shop->tenant, taking->job_id, &taking->lease, status_r,
                          err);
}

static int kill_job(struct bf_taking *taking, const char *reason, struct bf_error *err)
{
    struct bf_ending ending = { .status = BF_JOB_DEAD, .reason = reason };
    enum bf_job_status status;

    if (bf_leases_end(taking->shop->store, &taking->shop->tenant, taking->job_id, &taking->lease,
                      &ending, &status, err) < 0)
        return -1;
    if (status == BF_JOB_DEAD)
        bf_log_error("a job is dead", "job", taking->job_id, "reason", reason);
    taking->result = status == BF_JOB_DEAD ? BF_TAKING_FINISHED : BF_TAKING_BUSY;
    return 0;
}

static int prepare(struct bf_taking *taking, struct bf_error *err)
{
    const struct bf_workshop *shop = taking->shop;
    struct bf_lease *held = &taking->lease;

    if (held->job == NULL || held->job->kind != taking->kind ||
        !g_str_equal(held->job->id, taking->job_id))
        return kill_job(taking, "its stored message is not this job's", err);
    if (held->attempt > 1 &&
        (taking->receipts = bf_receipts_read(shop->store, taking->job_id, NULL, err)) == NULL)
        return -1;

    bool has_progressed =
        held->lapses > 0 && taking->receipts != NULL && taking->receipts->len > held->progress;
    if (has_progressed) {
        held->progress = taking->receipts->len;
        held->lapses = 0;
    }
    if (held->lapses >= LAPSES_MAX)
        return kill_job(taking,
                        "its lease lapsed " G_STRINGIFY(LAPSES_MAX) " times with no progress", err);

    const struct bf_kind_row *row = bf_kinds[taking->kind];
    if (held->must_requeue && row->requeue != NULL && row->requeue(shop, held->job, err) < 0)
        return -1;
    if ((held->must_requeue || has_progressed) &&
        bf_leases_note_progress(shop->store, &shop->tenant, taking->job_id, held, err) < 0)
        return -1;
    taking->result = BF_TAKING_LEASED;
    return 0;
}

static int take(struct bf_taking *taking, struct bf_error *err)
{
    const struct bf_workshop *shop = taking->shop;
    enum bf_job_status status = BF_JOB_GONE;

    if (taking->garbage != NULL) {
        bf_log_error("a job is dead", "job", taking->job_id, "reason", taking->garbage);
        taking->result = BF_TAKING_FINISHED;
        return bf_jobs_bury(shop->store, taking->job_id, taking->kind, taking->garbage,
                            shop->tenant.retention_ms, err);
    }
    int leased = lease(taking, &status, err);
    if (leased == 0 && status == BF_JOB_COMPLETED && taking->is_replay &&
        (leased = reopen_for_replay(taking, err)) > 0)
        leased = lease(taking, &status, err);
    if (leased != 0)
        return leased < 0 ? -1 : prepare(taking, err);

    if (status == BF_JOB_GONE)
        bf_log_warn("a message's job is gone, so it is skipped", "job", taking->job_id);
    taking->result =
        status == BF_JOB_PENDING || status == BF_JOB_RUNNING ? BF_TAKING_BUSY : BF_TAKING_FINISHED;
    return 0;
}

void bf_take(void *request)
{
    struct bf_taking *taking = request;
    struct bf_error err;

    if (take(taking, &err) < 0) {
        bf_log_warn("cannot lease a job", "job", taking->job_id, "error", err.text);
        taking->result = BF_TAKING_FAILED;
    }
}

void bf_renew(void *request)
{
    struct bf_renewal *renewal = request;
    const struct bf_workshop *shop = renewal->shop;
    struct bf_error err;

    renewal->until_ms = bf_clock_monotonic() + shop->tenant.lease_ms;
    renewal->has_failed =
        bf_leases_renew(shop->store, &shop->tenant, renewal->job_ids, renewal->lost, &err) < 0;
    if (renewal->has_failed)
        bf_log_warn("cannot renew leases", "error", err.text);
}
