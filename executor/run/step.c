#include "executor/run/step.h"

#include "common/base/clock.h"

/* A retry that is due this soon goes with the others, rather than under a lease of its own. */
#define RETRY_REACH_MS 500
#define READ_AGAIN_MS 500

/* One id of the job. */
struct item {
    GSList *receipts;  /* newest first */
    bf_parcel *parcel; /* while any of its sends is out */
    guint sends_out;
    bool went_stale;
    unsigned waits_for;
};

struct bf_run {
    const bf_job *job;
    struct bf_terms terms;
    struct item *items;
    GArray *unread;  /* guint: positions, the next one last */
    GArray *reading; /* likewise, in order */
    guint parcels_out;
    int64_t lease_until_ms, read_after_ms; /* monotonic */
    bool is_stopping, is_lost;
    bf_conclusion *conclusion;
};

static void file_receipts(bf_run *run, GPtrArray *receipts)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < run->job->ids->len; i++)
        g_hash_table_insert(by_id, run->job->ids->pdata[i], &run->items[i]);
    for (guint i = 0; i < receipts->len; i++) {
        struct item *item = g_hash_table_lookup(by_id, ((bf_receipt *)receipts->pdata[i])->id);
        if (item != NULL)
            item->receipts = g_slist_prepend(item->receipts, g_steal_pointer(&receipts->pdata[i]));
    }
}

bf_run *bf_run_new(const bf_job *job, GPtrArray *receipts, const struct bf_terms *terms,
                   int64_t lease_until_ms)
{
    bf_run *run = g_new(bf_run, 1);

    *run = (bf_run){
        .job = job,
        .terms = *terms,
        .items = g_new0(struct item, job->ids->len),
        .unread = g_array_sized_new(false, false, sizeof(guint), job->ids->len),
        .reading = g_array_new(false, false, sizeof(guint)),
        .lease_until_ms = lease_until_ms,
        .conclusion = bf_conclusion_new(),
    };
    for (guint position = job->ids->len; position-- > 0;)
        g_array_append_val(run->unread, position);
    if (receipts != NULL)
        file_receipts(run, receipts);
    return run;
}

static void forget(struct item *item)
{
    g_slist_free_full(item->receipts, (GDestroyNotify)bf_receipt_free);
    bf_parcel_free(item->parcel);
    *item = (struct item){ 0 };
}

void bf_run_free(bf_run *run)
{
    for (guint i = 0; i < run->job->ids->len; i++)
        forget(&run->items[i]);
    g_free(run->items);
    g_array_unref(run->unread);
    g_array_unref(run->reading);
    bf_conclusion_free(run->conclusion);
    g_free(run);
}

/* Notes what this attempt has made of an item, and lets go of it. */
static void conclude(bf_run *run, struct item *item, const struct bf_fate *fate)
{
    const bf_parcel *parcel = item->parcel;

    for (guint i = 0; i < parcel->send_count; i++) {
        const bf_send *send = &parcel->sends[i];
        struct bf_standing standing = bf_judge_device(parcel, send, item->receipts, &run->terms);

        if (standing.final != NULL)
            bf_conclusion_change_token(run->conclusion, parcel, send, standing.final);
        if (!standing.is_open || fate->state != BF_STATE_QUEUED)
            continue;
        unsigned waits_for = item->waits_for & (1U << send->provider);
        bf_conclusion_postpone(run->conclusion,
                               waits_for ? fate->deadline_ms
                                         : MIN(fate->deadline_ms, standing.not_before_ms),
                               waits_for);
    }
    if (fate->state != BF_STATE_QUEUED)
        bf_conclusion_settle(run->conclusion, run->job->ids->pdata[parcel->position], parcel, fate);
    forget(item);
}

static void lend_sends(bf_run *run, struct item *item, int64_t until_ms, int64_t by_ms,
                       GPtrArray *sends)
{
    bf_parcel *parcel = item->parcel;

    for (bf_send *send = parcel->sends; send < parcel->sends + parcel->send_count; send++) {
        struct bf_standing standing = bf_judge_device(parcel, send, item->receipts, &run->terms);

        if (!standing.is_open || (standing.failures > 0 && standing.not_before_ms > by_ms))
            continue;
        send->position = parcel->position;
        send->priority = run->job->priority;
        send->failures = standing.failures;
        send->not_before_ms = standing.not_before_ms;
        send->not_after_ms = MIN(until_ms, run->lease_until_ms);
        g_ptr_array_add(sends, send);
        item->sends_out++;
    }
}

static void take_parcel(bf_run *run, bf_parcel *parcel, int64_t until_ms, struct bf_instant now,
                        GPtrArray *sends)
{
    struct item *item = &run->items[parcel->position];
    struct bf_fate fate;

    item->parcel = parcel;
    bf_judge_parcel(parcel, item->receipts, &run->terms, now.wall_ms, &fate);
    if (fate.state == BF_STATE_QUEUED && !run->is_stopping)
        lend_sends(run, item, MIN(until_ms, now.monotonic_ms + fate.deadline_ms - now.wall_ms),
                   MIN(now.wall_ms + RETRY_REACH_MS, fate.deadline_ms - 1), sends);
    if (item->sends_out > 0)
        run->parcels_out++;
    else
        conclude(run, item, &fate);
}

static void take_send_back(bf_run *run, const struct bf_event *event, int64_t now_ms)
{
    guint position = event->send->position;
    struct item *item = &run->items[position];
    struct bf_fate fate;

    if (event->type == BF_EVENT_RECORDED)
        item->receipts = g_slist_prepend(item->receipts, event->receipt);
    else if (event->why == BF_RETURN_UNAVAILABLE)
        item->waits_for |= 1U << event->send->provider;
    else
        item->went_stale = true;
    if (--item->sends_out > 0)
        return;

    run->parcels_out--;
    if (item->went_stale && !run->is_stopping) {
        bf_parcel_free(item->parcel);
        *item = (struct item){ .receipts = item->receipts };
        g_array_append_val(run->unread, position);
        return;
    }
    bf_judge_parcel(item->parcel, item->receipts, &run->terms, now_ms, &fate);
    conclude(run, item, &fate);
}

static void start_read(bf_run *run, guint count, int64_t now_ms, struct bf_actions *actions)
{
    if (run->is_stopping || run->reading->len > 0 || now_ms < run->read_after_ms ||
        now_ms >= run->lease_until_ms)
        return;
    for (; count > 0 && run->unread->len > 0; count--) {
        g_array_append_val(run->reading, g_array_index(run->unread, guint, run->unread->len - 1));
        g_array_set_size(run->unread, run->unread->len - 1);
    }
    if (run->reading->len > 0)
        actions->read = run->reading;
}

static void apply(bf_run *run, const struct bf_event *event, struct bf_instant now,
                  struct bf_actions *actions)
{
    switch (event->type) {
    case BF_EVENT_ROOM:
        start_read(run, event->count, now.monotonic_ms, actions);
        break;
    case BF_EVENT_READ:
        for (guint i = 0; i < event->parcels->len; i++)
            take_parcel(run, g_steal_pointer(&event->parcels->pdata[i]), event->until_ms, now,
                        actions->sends);
        g_array_set_size(run->reading, 0);
        break;
    case BF_EVENT_READ_FAILED:
        for (guint i = run->reading->len; i-- > 0;)
            g_array_append_val(run->unread, g_array_index(run->reading, guint, i));
        g_array_set_size(run->reading, 0);
        run->read_after_ms = now.monotonic_ms + READ_AGAIN_MS;
        break;
    case BF_EVENT_RECORDED:
    case BF_EVENT_RETURNED:
        take_send_back(run, event, now.wall_ms);
        break;
    case BF_EVENT_RENEWED:
        run->lease_until_ms = MAX(run->lease_until_ms, event->until_ms);
        break;
    case BF_EVENT_LEASE_LOST:
    case BF_EVENT_STOP:
        actions->withdraw = !run->is_stopping;
        run->is_stopping = true;
        run->is_lost |= event->type == BF_EVENT_LEASE_LOST;
        break;
    }
}

void bf_run_step(bf_run *run, const struct bf_event *event, struct bf_instant now,
                 struct bf_actions *actions)
{
    *actions = (struct bf_actions){ .sends = actions->sends };
    apply(run, event, now, actions);

    actions->is_over = run->parcels_out == 0 && run->reading->len == 0 && bf_run_unread(run) == 0;
    if (!actions->is_over || run->is_lost)
        return;
    run->conclusion->is_partial = run->unread->len > 0;
    if (run->conclusion->is_partial)
        bf_conclusion_postpone(run->conclusion, now.wall_ms, 0);
    actions->conclusion = g_steal_pointer(&run->conclusion);
}

guint bf_run_unread(const bf_run *run)
{
    return run->is_stopping ? 0 : run->unread->len;
}

guint bf_run_being_read(const bf_run *run)
{
    return run->reading->len;
}

int64_t bf_run_occurrence(const bf_run *run, const bf_send *send)
{
    return run->items[send->position].parcel->time_ms;
}
