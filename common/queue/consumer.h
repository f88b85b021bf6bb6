/* A member of one kind's consumer group. It commits only the offsets that it is given.
 *
 * Thread: one loop, where not said otherwise. */
#pragma once

#include "common/queue/queue.h"

typedef struct bf_consumer bf_consumer;

/* All but `wake` are called from within bf_consumer_poll(). */
struct bf_consumer_events {
    void (*wake)(void *context); /* there is something to poll; from another thread */
    void (*assigned)(void *context, int32_t partition);
    void (*revoked)(void *context, int32_t partition);
    void (*message)(void *context, int32_t partition, int64_t offset, const char *bytes,
                    size_t length);
    void *context;
};

/* Fails, within seconds, unless Kafka answers and has the topic. */
bf_consumer *bf_consumer_new(const bf_queue *queue, enum bf_kind kind,
                             const struct bf_consumer_events *events, struct bf_error *err);
/* Only once it has left, or before it has joined. */
void bf_consumer_free(bf_consumer *consumer);

void bf_consumer_join(bf_consumer *consumer);
/* Handles up to `limit` messages. True if there may be more. */
bool bf_consumer_poll(bf_consumer *consumer, int limit);
/* Stops or resumes fetching. It must still be polled, to stay in the group. */
void bf_consumer_pause(bf_consumer *consumer, bool paused);
/* `next_offset` is where a restart should resume. It is committed within a second. */
void bf_consumer_store(bf_consumer *consumer, int32_t partition, int64_t next_offset);
/* Commits what is stored without waiting for that second. */
void bf_consumer_commit(bf_consumer *consumer);
/* How many partitions the topic has, or -1. Blocks. Thread: any. */
int bf_consumer_probe(bf_consumer *consumer, struct bf_error *err);
/* Whether the group has answered its join, even if with no partition. */
bool bf_consumer_has_joined(const bf_consumer *consumer);

/* Commits, then leaves the group. Keep polling until it has left. */
void bf_consumer_leave(bf_consumer *consumer);
enum bf_leaving { BF_LEAVING, BF_LEFT, BF_LEAVING_FAILED };
enum bf_leaving bf_consumer_leaving(const bf_consumer *consumer);
