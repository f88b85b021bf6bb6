/* A librdkafka handle that remembers why it last failed. Private to queue/. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <uv.h>

#include "common/queue/queue.h"

#define BF_KAFKA_TIMEOUT_MS 5000

typedef rd_kafka_topic_partition_list_t bf_partition_list;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_partition_list, rd_kafka_topic_partition_list_destroy)

/* librdkafka's opaque pointer, so the first member of whatever holds it. */
struct bf_client {
    const bf_queue *queue;
    rd_kafka_t *handle;
    uv_mutex_t lock;
    char last_failure[256];
};

/* `defaults` are name and value pairs, ending in NULL, which --kafka-config may override. */
rd_kafka_conf_t *bf_queue_configure(const bf_queue *queue, const char *const *defaults);

/* Takes over `conf`. Call bf_client_clear() also after a failure. */
int bf_client_init(struct bf_client *client, const bf_queue *queue, rd_kafka_type_t type,
                   rd_kafka_conf_t *conf, struct bf_error *err);
void bf_client_clear(struct bf_client *client);
/* Words an error, with its cure. Returns -1. */
int bf_client_fail(struct bf_client *client, rd_kafka_resp_err_t code, struct bf_error *err);

/* These block. The first returns 0 for a missing topic; to the second that is an error. */
int bf_client_find_topic(struct bf_client *client, enum bf_kind kind, struct bf_error *err);
int bf_client_partitions(struct bf_client *client, enum bf_kind kind, struct bf_error *err);
