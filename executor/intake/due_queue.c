#include "executor/intake/due_queue.h"

#include "common/base/clock.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct bf_due_queue {
    GSequence *asleep;
    GSequence *lines[BF_KIND_COUNT][BF_LINE_DUE + 1];
    uint64_t arrivals;
};

bf_due_queue *bf_due_queue_new(void)
{
    bf_due_queue *queue = g_new0(bf_due_queue, 1);

    queue->asleep = g_sequence_new(NULL);
    for (int kind = 0; kind < BF_KIND_COUNT; kind++)
        for (int line = 0; line <= BF_LINE_DUE; line++)
            queue->lines[kind][line] = g_sequence_new(NULL);
    return queue;
}

void bf_due_queue_free(bf_due_queue *queue)
{
    g_sequence_free(queue->asleep);
    for (int kind = 0; kind < BF_KIND_COUNT; kind++)
        for (int line = 0; line <= BF_LINE_DUE; line++)
            g_sequence_free(queue->lines[kind][line]);
    g_free(queue);
}

int bf_entry_compare(const bf_entry *a, const bf_entry *b)
{
    if (a->priority != b->priority)
        return COMPARE(a->priority, b->priority);
    return a->due_ms != b->due_ms ? COMPARE(a->due_ms, b->due_ms) : COMPARE(a->arrival, b->arrival);
}

static int by_urgency(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return bf_entry_compare(a, b);
}

static int by_wake_time(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return COMPARE(((const bf_entry *)a)->wake_ms, ((const bf_entry *)b)->wake_ms);
}

static void join_line(bf_due_queue *queue, bf_entry *entry, int line)
{
    entry->in_line[line] =
        g_sequence_insert_sorted(queue->lines[entry->kind][line], entry, by_urgency, NULL);
}

void bf_due_queue_put(bf_due_queue *queue, bf_entry *entry, int64_t wake_ms, unsigned waits_for)
{
    bf_due_queue_remove(entry);
    if (entry->arrival == 0)
        entry->arrival = ++queue->arrivals;
    entry->wake_ms = wake_ms;
    entry->asleep = g_sequence_insert_sorted(queue->asleep, entry, by_wake_time, NULL);
    for (int provider = 0; provider < BF_PROVIDERS_MAX; provider++)
        if (waits_for & (1U << provider))
            join_line(queue, entry, provider);
}

void bf_due_queue_remove(bf_entry *entry)
{
    g_clear_pointer(&entry->asleep, g_sequence_remove);
    for (int line = 0; line <= BF_LINE_DUE; line++)
        g_clear_pointer(&entry->in_line[line], g_sequence_remove);
}

static bf_entry *first_of(GSequence *sequence)
{
    return g_sequence_is_empty(sequence) ? NULL
                                         : g_sequence_get(g_sequence_get_begin_iter(sequence));
}

int64_t bf_due_queue_wake(bf_due_queue *queue, int64_t now_ms)
{
    bf_entry *entry;

    while ((entry = first_of(queue->asleep)) != NULL && entry->wake_ms <= now_ms) {
        bf_due_queue_remove(entry);
        join_line(queue, entry, BF_LINE_DUE);
    }
    return entry != NULL ? entry->wake_ms : BF_NEVER;
}

bf_entry *bf_due_queue_first(const bf_due_queue *queue, enum bf_kind kind, int line)
{
    return first_of(queue->lines[kind][line]);
}

int64_t bf_due_queue_upcoming(const bf_due_queue *queue, int64_t by_ms, int64_t enough)
{
    int64_t ids = 0;

    for (GSequenceIter *place = g_sequence_get_begin_iter(queue->asleep);
         ids < enough && !g_sequence_iter_is_end(place); place = g_sequence_iter_next(place)) {
        const bf_entry *entry = g_sequence_get(place);
        if (entry->wake_ms > by_ms)
            break;
        ids += entry->size;
    }
    return MIN(ids, enough);
}
