#include "creator/shard.h"

#include <string.h>

void bf_shard_free(bf_shard *shard)
{
    bf_job_free(shard->job);
    g_free(shard);
}

/* The more urgent go too, or they would wait for the end of a long scan. */
static void close_up_to(bf_cutter *cutter, enum bf_priority priority)
{
    for (enum bf_priority level = 0; level <= priority; level++)
        if (cutter->open[level] != NULL)
            g_queue_push_tail(&cutter->closed, g_steal_pointer(&cutter->open[level]));
}

static bool fits(const bf_cutter *cutter, const bf_shard *shard, int64_t time_ms)
{
    int64_t first_ms = MAX(MIN(shard->job->due_ms, time_ms), cutter->now_ms);

    return MAX(shard->last_ms, time_ms) - first_ms <= BF_SHARD_SPAN_MS;
}

void bf_cutter_add(bf_cutter *cutter, const struct bf_claimable *reminder)
{
    bf_shard **shard = &cutter->open[reminder->priority];

    if (*shard != NULL && !fits(cutter, *shard, reminder->time_ms))
        close_up_to(cutter, reminder->priority);
    if (*shard == NULL) {
        *shard = g_new(bf_shard, 1);
        **shard = (bf_shard){
            .job = bf_job_new(NULL, BF_KIND_REMINDERS, reminder->time_ms, reminder->priority),
            .last_ms = reminder->time_ms,
        };
    }
    bf_job *job = (*shard)->job;
    job->due_ms = MIN(job->due_ms, reminder->time_ms);
    (*shard)->last_ms = MAX((*shard)->last_ms, reminder->time_ms);
    (*shard)->id_bytes += strlen(reminder->id->text);
    g_ptr_array_add(job->ids, bf_id_copy(reminder->id));
    if (bf_job_is_full(job->ids->len, (*shard)->id_bytes, cutter->shard_size))
        close_up_to(cutter, reminder->priority);
}

void bf_cutter_close_all(bf_cutter *cutter)
{
    close_up_to(cutter, BF_PRIORITY_COUNT - 1);
}

bf_shard *bf_cutter_take(bf_cutter *cutter)
{
    return g_queue_pop_head(&cutter->closed);
}

void bf_cutter_clear(bf_cutter *cutter)
{
    bf_cutter_close_all(cutter);
    g_queue_clear_full(&cutter->closed, (GDestroyNotify)bf_shard_free);
}
