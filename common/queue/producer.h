/* Publishes jobs, dealing them round each topic's partitions. Thread: one at a time. */
#pragma once

#include "common/queue/queue.h"

typedef struct bf_producer bf_producer;

bf_producer *bf_producer_new(const bf_queue *queue, struct bf_error *err);
void bf_producer_free(bf_producer *producer);

/* Fails, within seconds, unless Kafka answers and has the topics of these kinds. */
int bf_producer_check(bf_producer *producer, unsigned kinds, struct bf_error *err);
int bf_producer_send(bf_producer *producer, enum bf_kind kind, const char *job_id,
                     const char *message, struct bf_error *err);
/* Waits for all that was sent. Adds the ids of those that Kafka has to `delivered`, also when
 * others failed. */
int bf_producer_flush(bf_producer *producer, GPtrArray *delivered, struct bf_error *err);
