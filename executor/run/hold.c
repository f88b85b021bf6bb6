#include "executor/run/hold.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/model/retry.h"

#define LOOK_AGAIN_FIRST_MS 100
#define LOOK_AGAIN_LONGEST_MS BF_SECOND
#define TRY_AGAIN_MS BF_SECOND
#define WORK_AGAIN_LONGEST_MS (30 * BF_SECOND)
/* How long a finished job's writes may yield to a burst. */
#define SETTLE_WITHIN_MS (15 * BF_SECOND)

static void submit(struct bf_hold *hold, enum bf_lane lane, void (*work)(void *), void *request,
                   void (*done)(void *))
{
    bf_lanes_submit(hold->driver->parts.lanes,
                    &(struct bf_task){ lane, false, work, request, done, hold });
}

static bool sends(const struct bf_hold *hold)
{
    return bf_job_sends(hold->entry->kind, hold->entry->size);
}

static bool is_allowed(const struct bf_hold *hold)
{
    return hold->driver->allowed_kinds & BF_KIND_BIT(hold->entry->kind);
}

static void set_feeding(struct bf_hold *hold, bool is_feeding)
{
    GQueue *feeding = &hold->driver->feeding;
    GList *before = feeding->tail;

    if (is_feeding == (hold->link.data != NULL))
        return;
    hold->link.data = is_feeding ? hold : NULL;
    if (!is_feeding) {
        g_queue_unlink(feeding, &hold->link);
        return;
    }
    while (before != NULL &&
           bf_entry_compare(((struct bf_hold *)before->data)->entry, hold->entry) > 0)
        before = before->prev;
    g_queue_insert_after_link(feeding, before, &hold->link);
}

/* Returns its entry, which the caller hands back to the intake. */
static bf_entry *let_go(struct bf_hold *hold)
{
    bf_entry *entry = hold->entry;

    set_feeding(hold, false);
    hold->driver->batches[entry->kind] -= !sends(hold);
    g_hash_table_remove(hold->driver->holds, entry->job_id);
    g_clear_pointer(&hold->taking.receipts, g_ptr_array_unref);
    bf_conclusion_free(hold->conclusion);
    bf_job_free(hold->taking.lease.job);
    g_free(hold);
    return entry;
}

static void look_again(struct bf_hold *hold)
{
    bf_intake *intake = hold->driver->parts.intake;
    int64_t wait_ms = bf_backoff(LOOK_AGAIN_FIRST_MS, hold->entry->looks++, LOOK_AGAIN_LONGEST_MS);

    bf_intake_put_back(intake, let_go(hold), bf_clock_now() + wait_ms, 0);
}

static void queue_settling(struct bf_hold *hold, int64_t from_ms, int64_t by_ms)
{
    bf_driver *driver = hold->driver;

    hold->settle_from_ms = bf_clock_monotonic() + from_ms;
    hold->settle_by_ms = bf_clock_monotonic() + by_ms;
    hold->link.data = hold;
    driver->unsettled_ids += hold->entry->size;
    (by_ms == 0 ? g_queue_push_head_link : g_queue_push_tail_link)(&driver->unsettled, &hold->link);
}

static void conclude(struct bf_hold *hold, bf_conclusion *conclusion)
{
    /* Nothing waits for the writes of a completed job of pushes, but for a repeat's next turn. */
    bool can_wait =
        sends(hold) && conclusion->status == BF_JOB_COMPLETED && !conclusion->has_repeats;

    hold->conclusion = conclusion;
    queue_settling(hold, 0, can_wait ? SETTLE_WITHIN_MS : 0);
}

static void report(const struct bf_hold *hold)
{
    const bf_conclusion *conclusion = hold->conclusion;
    const int64_t *counts = conclusion->counts;
    const char *id = hold->entry->job_id;

    bf_tally_job(hold->driver->parts.tally, hold->entry->kind, hold->settling.status);
    if (hold->settling.status == BF_JOB_DEAD)
        bf_log_error("a job is dead", "job", id, "reason", conclusion->reason);
    else if (hold->settling.status == BF_JOB_COMPLETED && !sends(hold))
        bf_log_info("job completed", "job", id);
    else if (hold->settling.status == BF_JOB_COMPLETED)
        bf_log_info("job completed", "job", id, "sent", BF_NUMBER(counts[BF_STATE_SENT]), "failed",
                    BF_NUMBER(counts[BF_STATE_FAILED]), "expired",
                    BF_NUMBER(counts[BF_STATE_EXPIRED]), "cancelled",
                    BF_NUMBER(counts[BF_STATE_CANCELLED]));
    else
        bf_log_debug("job released", "job", id);
}

static void on_settled(void *context)
{
    struct bf_hold *hold = context;
    bf_intake *intake = hold->driver->parts.intake;
    enum bf_job_status status = hold->settling.status;
    /* A job that was reopened meanwhile is pending although this attempt completed it. */
    int64_t wake_ms = hold->conclusion->status == BF_JOB_PENDING ? hold->conclusion->wake_ms : 0;
    unsigned waits_for = hold->conclusion->waits_for;

    hold->driver->settling--;
    if (hold->settling.has_failed) {
        queue_settling(hold, TRY_AGAIN_MS, TRY_AGAIN_MS);
        return;
    }
    report(hold);
    if (status == BF_JOB_RUNNING)
        look_again(hold);
    else if (status == BF_JOB_PENDING)
        bf_intake_put_back(intake, let_go(hold), wake_ms, waits_for);
    else
        bf_intake_finish(intake, let_go(hold));
}

void bf_hold_settle(struct bf_hold *hold)
{
    bf_driver *driver = hold->driver;

    g_queue_unlink(&driver->unsettled, &hold->link);
    hold->link.data = NULL;
    driver->unsettled_ids -= hold->entry->size;
    driver->settling++;
    hold->settling =
        (struct bf_settling){ driver->parts.shop, &hold->taking.lease, hold->conclusion };
    submit(hold, BF_LANE_SETTLE, bf_settle, &hold->settling, on_settled);
}

static void on_read(void *context)
{
    struct bf_hold *hold = context;
    g_autoptr(GPtrArray) parcels = g_steal_pointer(&hold->reading.parcels);

    bf_hold_step(hold,
                 &(struct bf_event){ .type = parcels != NULL ? BF_EVENT_READ : BF_EVENT_READ_FAILED,
                                     .parcels = parcels,
                                     .until_ms = hold->reading.fresh_until_ms });
}

void bf_hold_step(struct bf_hold *hold, const struct bf_event *event)
{
    bf_driver *driver = hold->driver;
    struct bf_actions actions = { .sends = driver->sends };

    bf_run_step(hold->run, event, (struct bf_instant){ bf_clock_now(), bf_clock_monotonic() },
                &actions);
    for (guint i = 0; i < actions.sends->len; i++) {
        ((bf_send *)actions.sends->pdata[i])->owner = hold;
        bf_sender_submit(driver->parts.sender, actions.sends->pdata[i]);
    }
    g_ptr_array_set_size(actions.sends, 0);
    if (actions.withdraw)
        bf_sender_withdraw(driver->parts.sender, hold);
    if (actions.read != NULL) {
        hold->reading = (struct bf_reading){ driver->parts.shop, hold->taking.lease.job,
                                             actions.read, hold->reading.was_slow };
        submit(hold, BF_LANE_QUICK, bf_read, &hold->reading, on_read);
    }
    set_feeding(hold, bf_run_unread(hold->run) + bf_run_being_read(hold->run) > 0);
    if (!actions.is_over)
        return;

    g_clear_pointer(&hold->run, bf_run_free);
    if (actions.conclusion != NULL)
        conclude(hold, actions.conclusion);
    else
        look_again(hold);
}

void bf_hold_tell(struct bf_hold *hold, enum bf_event_type type, int64_t until_ms)
{
    if (hold->run != NULL)
        bf_hold_step(hold, &(struct bf_event){ .type = type, .until_ms = until_ms });
}

static void on_worked(void *context)
{
    struct bf_hold *hold = context;
    const struct bf_working *working = &hold->working;

    if (working->result > 0 && is_allowed(hold) && !hold->is_lost) {
        submit(hold, BF_LANE_BATCH, bf_work, &hold->working, on_worked);
        return;
    }
    bf_conclusion *conclusion = bf_conclusion_new();
    if (working->result > 0) {
        bf_conclusion_postpone(conclusion, bf_clock_now(), 0);
    } else if (working->result < 0 && working->err.kind == BF_ERROR_INVALID) {
        conclusion->status = BF_JOB_DEAD;
        conclusion->reason = g_strdup(working->err.text);
    } else if (working->result < 0) {
        int failures = (int)MIN(working->lease->attempt - 1, INT_MAX);
        bf_log_warn("a job failed, and will run again", "job", hold->entry->job_id, "error",
                    working->err.text);
        bf_conclusion_postpone(
            conclusion, bf_clock_now() + bf_backoff(TRY_AGAIN_MS, failures, WORK_AGAIN_LONGEST_MS),
            0);
    }
    conclude(hold, conclusion);
}

static void start_run(struct bf_hold *hold)
{
    const struct bf_workshop *shop = hold->driver->parts.shop;
    const struct bf_lease *lease = &hold->taking.lease;
    struct bf_terms terms = { shop->max_lateness_ms, 0, lease->round, lease->payload_round,
                              lease->retried_ms };

    for (int provider = 0; provider < BF_PROVIDERS_MAX; provider++)
        if (shop->accounts->by_provider[provider] != NULL)
            terms.providers |= 1U << provider;
    hold->run = bf_run_new(lease->job, hold->taking.receipts, &terms, hold->taking.until_ms);
    g_clear_pointer(&hold->taking.receipts, g_ptr_array_unref);
    bf_hold_tell(hold, is_allowed(hold) ? BF_EVENT_RENEWED : BF_EVENT_STOP, hold->taking.until_ms);
}

static void on_taken(void *context)
{
    struct bf_hold *hold = context;
    bf_driver *driver = hold->driver;
    const bf_job *job = hold->taking.lease.job;

    driver->leasing--;
    hold->entry->is_replay &= hold->taking.result == BF_TAKING_FAILED;
    if (hold->taking.result == BF_TAKING_FINISHED) {
        bf_intake_finish(driver->parts.intake, let_go(hold));
    } else if (hold->taking.result != BF_TAKING_LEASED) {
        look_again(hold);
    } else {
        /* The stored job decides, should a message have said otherwise. */
        driver->batches[job->kind] -= !sends(hold);
        hold->entry->size = job->ids->len;
        driver->batches[job->kind] += !sends(hold);
        hold->entry->looks = 0;
        hold->is_leased = true;
        if (sends(hold)) {
            start_run(hold);
            return;
        }
        set_feeding(hold, false);
        hold->working = (struct bf_working){ driver->parts.shop, &hold->taking.lease, .result = 1 };
        on_worked(hold);
    }
}

void bf_hold_start(bf_driver *driver, bf_entry *entry)
{
    struct bf_hold *hold = g_new(struct bf_hold, 1);

    *hold = (struct bf_hold){
        .driver = driver,
        .entry = entry,
        .taking = { driver->parts.shop, entry->job_id, entry->kind, entry->garbage,
                    entry->is_replay },
        .jitter = g_random_int(),
    };
    bf_intake_take(entry);
    g_hash_table_insert(driver->holds, entry->job_id, hold);
    set_feeding(hold, sends(hold));
    driver->batches[entry->kind] += !sends(hold);
    driver->leasing++;
    submit(hold, BF_LANE_QUICK, bf_take, &hold->taking, on_taken);
}
