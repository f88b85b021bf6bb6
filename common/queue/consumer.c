#include "common/queue/consumer.h"

#include "common/base/log.h"
#include "common/queue/client.h"

/* Before this, a commit during a cooperative rebalance could lose the assignment. */
#define SAFE_COOPERATIVE_VERSION 0x020a0000

enum phase { MEMBER, COMMITTING, COMMITTED, CLOSING, STRANDED };

struct bf_consumer {
    struct bf_client client;
    enum bf_kind kind;
    const char *topic;
    struct bf_consumer_events events;
    rd_kafka_queue_t *inbox;
    bool is_paused, has_joined;
    enum phase phase;
};

static void on_wake(rd_kafka_t *handle G_GNUC_UNUSED, void *context)
{
    bf_consumer *consumer = context;

    consumer->events.wake(consumer->events.context);
}

static void change_assignment(rd_kafka_t *handle, bf_partition_list *partitions, bool adding)
{
    if (g_strcmp0(rd_kafka_rebalance_protocol(handle), "COOPERATIVE") != 0) {
        rd_kafka_assign(handle, adding ? partitions : NULL);
        return;
    }
    rd_kafka_error_t *failure = adding ? rd_kafka_incremental_assign(handle, partitions)
                                       : rd_kafka_incremental_unassign(handle, partitions);
    if (failure != NULL) {
        bf_log_warn("a rebalance failed", "error", rd_kafka_error_string(failure));
        rd_kafka_error_destroy(failure);
    }
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                         bf_partition_list *partitions, void *context)
{
    bf_consumer *consumer = context;
    bool adding = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;

    /* A pause would outlast the revocation, and stall the partition when it comes back. */
    if (!adding && consumer->is_paused)
        rd_kafka_resume_partitions(handle, partitions);
    change_assignment(handle, partitions, adding);
    if (adding && consumer->is_paused)
        rd_kafka_pause_partitions(handle, partitions);

    consumer->has_joined = adding || !rd_kafka_assignment_lost(handle);
    for (int i = 0; i < partitions->cnt; i++)
        (adding ? consumer->events.assigned : consumer->events.revoked)(
            consumer->events.context, partitions->elems[i].partition);
    if (partitions->cnt > 0)
        bf_log_info(adding ? "partitions assigned" : "partitions revoked", "topic", consumer->topic,
                    "count", BF_NUMBER(partitions->cnt));
}

static rd_kafka_conf_t *configure(const bf_queue *queue, enum bf_kind kind)
{
    /* clang-format off */
    const char *const defaults[] = {
        "group.id", bf_queue_group(queue, kind),
        "enable.auto.offset.store", "false",
        "auto.commit.interval.ms", "1000",
        "auto.offset.reset", "earliest",
        "partition.assignment.strategy",
        rd_kafka_version() >= SAFE_COOPERATIVE_VERSION ? "cooperative-sticky" : "roundrobin",
        /* How long a killed executor's partitions stand still, and a rebalance takes. */
        "session.timeout.ms", "10000",
        "heartbeat.interval.ms", "500",
        /* The default prefetch of 64 MB would be most of the executor's memory. */
        "queued.max.messages.kbytes", "1024",
        "max.partition.fetch.bytes", "262144",
        "fetch.queue.backoff.ms", "10",
        "fetch.wait.max.ms", "250",
        NULL,
    };
    /* clang-format on */
    rd_kafka_conf_t *conf = bf_queue_configure(queue, defaults);

    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    return conf;
}

bf_consumer *bf_consumer_new(const bf_queue *queue, enum bf_kind kind,
                             const struct bf_consumer_events *events, struct bf_error *err)
{
    bf_consumer *consumer = g_new0(bf_consumer, 1);

    consumer->kind = kind;
    consumer->topic = bf_queue_topic(queue, kind);
    consumer->events = *events;
    if (bf_client_init(&consumer->client, queue, RD_KAFKA_CONSUMER, configure(queue, kind), err) <
            0 ||
        bf_consumer_probe(consumer, err) < 0)
        g_clear_pointer(&consumer, bf_consumer_free);
    return consumer;
}

void bf_consumer_free(bf_consumer *consumer)
{
    if (consumer == NULL)
        return;
    if (consumer->inbox != NULL) {
        rd_kafka_queue_cb_event_enable(consumer->inbox, NULL, NULL);
        rd_kafka_queue_destroy(consumer->inbox);
    }
    bf_client_clear(&consumer->client);
    g_free(consumer);
}

void bf_consumer_join(bf_consumer *consumer)
{
    g_autoptr(bf_partition_list) topics = rd_kafka_topic_partition_list_new(1);

    rd_kafka_poll_set_consumer(consumer->client.handle);
    consumer->inbox = rd_kafka_queue_get_consumer(consumer->client.handle);
    rd_kafka_queue_cb_event_enable(consumer->inbox, on_wake, consumer);
    rd_kafka_topic_partition_list_add(topics, consumer->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_subscribe(consumer->client.handle, topics);
}

static void start_closing(bf_consumer *consumer)
{
    rd_kafka_error_t *failure =
        rd_kafka_consumer_close_queue(consumer->client.handle, consumer->inbox);

    consumer->phase = failure == NULL ? CLOSING : STRANDED;
    if (failure != NULL)
        rd_kafka_error_destroy(failure);
}

bool bf_consumer_poll(bf_consumer *consumer, int limit)
{
    for (rd_kafka_message_t *message;
         limit > 0 && (message = rd_kafka_consumer_poll(consumer->client.handle, 0)) != NULL;
         limit--) {
        if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
            bf_log_warn("cannot consume", "topic", consumer->topic, "error",
                        rd_kafka_message_errstr(message));
        else
            consumer->events.message(consumer->events.context, message->partition, message->offset,
                                     message->payload != NULL ? message->payload : "",
                                     message->len);
        rd_kafka_message_destroy(message);
    }
    if (consumer->phase == COMMITTED)
        start_closing(consumer);
    return limit == 0;
}

void bf_consumer_pause(bf_consumer *consumer, bool paused)
{
    g_autoptr(bf_partition_list) held = NULL;
    rd_kafka_t *handle = consumer->client.handle;

    if (paused == consumer->is_paused ||
        rd_kafka_assignment(handle, &held) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return;
    consumer->is_paused = paused;
    (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(handle, held);
}

void bf_consumer_store(bf_consumer *consumer, int32_t partition, int64_t next_offset)
{
    g_autoptr(bf_partition_list) offsets = rd_kafka_topic_partition_list_new(1);

    rd_kafka_topic_partition_list_add(offsets, consumer->topic, partition)->offset = next_offset;
    /* It fails only for a partition that has just gone, whose next owner finds the job done. */
    rd_kafka_offsets_store(consumer->client.handle, offsets);
}

void bf_consumer_commit(bf_consumer *consumer)
{
    rd_kafka_commit(consumer->client.handle, NULL, true);
}

int bf_consumer_probe(bf_consumer *consumer, struct bf_error *err)
{
    return bf_client_partitions(&consumer->client, consumer->kind, err);
}

bool bf_consumer_has_joined(const bf_consumer *consumer)
{
    return consumer->has_joined;
}

static void on_last_commit(rd_kafka_t *handle G_GNUC_UNUSED, rd_kafka_resp_err_t code,
                           bf_partition_list *offsets G_GNUC_UNUSED, void *context)
{
    bf_consumer *consumer = context;

    /* librdkafka can crash when it closes with the coordinator down. A refusal shows it is up. */
    consumer->phase = code >= 0 || code == RD_KAFKA_RESP_ERR__NO_OFFSET ? COMMITTED : STRANDED;
}

void bf_consumer_leave(bf_consumer *consumer)
{
    if (consumer->phase != MEMBER)
        return;
    consumer->phase = COMMITTING;
    if (rd_kafka_commit_queue(consumer->client.handle, NULL, consumer->inbox, on_last_commit,
                              consumer) != RD_KAFKA_RESP_ERR_NO_ERROR)
        consumer->phase = STRANDED;
}

enum bf_leaving bf_consumer_leaving(const bf_consumer *consumer)
{
    if (consumer->phase == CLOSING && rd_kafka_consumer_closed(consumer->client.handle))
        return BF_LEFT;
    return consumer->phase == STRANDED ? BF_LEAVING_FAILED : BF_LEAVING;
}
