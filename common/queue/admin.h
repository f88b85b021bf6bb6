/* One kind's topic and consumer group, seen from outside the group. Every call blocks.
 *
 * Thread: one at a time. */
#pragma once

#include "common/queue/queue.h"

typedef struct bf_topic bf_topic;

bf_topic *bf_topic_open(const bf_queue *queue, enum bf_kind kind, struct bf_error *err);
void bf_topic_close(bf_topic *topic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_topic, bf_topic_close)

/* How many partitions it has: 0 if it is missing, -1 on failure. */
int bf_topic_find(bf_topic *topic, struct bf_error *err);
/* With the broker's replication. Returns once the broker shows it. */
int bf_topic_create(bf_topic *topic, int partitions, struct bf_error *err);

struct bf_offsets {
    int64_t first, end;
    int64_t next; /* where the group resumes: its committed offset, or else `first` */
};

/* struct bf_offsets, by partition. NULL on failure. */
GArray *bf_topic_offsets(bf_topic *topic, struct bf_error *err);
