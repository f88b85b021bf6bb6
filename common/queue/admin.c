#include "common/queue/admin.h"

#include "common/base/clock.h"
#include "common/queue/client.h"

/* Stated, as the executor's --retention has to be longer. */
#define RETENTION_MS "604800000"
#define CREATE_TIMEOUT_MS 30000

struct bf_topic {
    struct bf_client client;
    enum bf_kind kind;
    const char *name;
};

bf_topic *bf_topic_open(const bf_queue *queue, enum bf_kind kind, struct bf_error *err)
{
    const char *const defaults[] = {
        "group.id", bf_queue_group(queue, kind), "enable.auto.commit", "false", NULL,
    };
    g_autoptr(bf_topic) topic = g_new0(bf_topic, 1);

    topic->kind = kind;
    topic->name = bf_queue_topic(queue, kind);
    if (bf_client_init(&topic->client, queue, RD_KAFKA_CONSUMER,
                       bf_queue_configure(queue, defaults), err) < 0)
        return NULL;
    return g_steal_pointer(&topic);
}

void bf_topic_close(bf_topic *topic)
{
    bf_client_clear(&topic->client);
    g_free(topic);
}

int bf_topic_find(bf_topic *topic, struct bf_error *err)
{
    return bf_client_find_topic(&topic->client, topic->kind, err);
}

static int read_creation(rd_kafka_event_t *event, const char *name, struct bf_error *err)
{
    size_t count;

    if (rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return bf_error_set(err, "Kafka: cannot create %s: %s", name,
                            rd_kafka_event_error_string(event));
    const rd_kafka_topic_result_t *result =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count)[0];
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        return bf_error_set(err, "Kafka: cannot create %s: %s", name,
                            rd_kafka_topic_result_error_string(result));
    return 0;
}

int bf_topic_create(bf_topic *topic, int partitions, struct bf_error *err)
{
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic->name, partitions, -1, NULL, 0);
    rd_kafka_queue_t *answers = rd_kafka_queue_new(topic->client.handle);
    int64_t deadline_ms = bf_clock_monotonic() + CREATE_TIMEOUT_MS;

    rd_kafka_NewTopic_set_config(wanted, "retention.ms", RETENTION_MS);
    rd_kafka_CreateTopics(topic->client.handle, &wanted, 1, NULL, answers);
    rd_kafka_event_t *event = rd_kafka_queue_poll(answers, -1);
    int result = read_creation(event, topic->name, err);
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(answers);
    rd_kafka_NewTopic_destroy(wanted);
    if (result < 0)
        return -1;

    /* The controller answers before the brokers know, and a creator may start at once. */
    while (bf_client_partitions(&topic->client, topic->kind, err) < 0) {
        if (bf_clock_monotonic() > deadline_ms)
            return -1;
        g_usleep(20 * G_TIME_SPAN_MILLISECOND);
    }
    return 0;
}

/* Each partition's offset at a time, at RD_KAFKA_OFFSET_BEGINNING or _END, or as _STORED. */
static bf_partition_list *look_up(bf_topic *topic, int partitions, int64_t which,
                                  struct bf_error *err)
{
    g_autoptr(bf_partition_list) list = rd_kafka_topic_partition_list_new(partitions);
    rd_kafka_t *handle = topic->client.handle;

    for (int i = 0; i < partitions; i++)
        rd_kafka_topic_partition_list_add(list, topic->name, i)->offset = which;
    rd_kafka_resp_err_t code = which == RD_KAFKA_OFFSET_STORED
                                   ? rd_kafka_committed(handle, list, 2 * BF_KAFKA_TIMEOUT_MS)
                                   : rd_kafka_offsets_for_times(handle, list, BF_KAFKA_TIMEOUT_MS);
    for (int i = 0; i < partitions && code == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
        code = list->elems[i].err;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        bf_client_fail(&topic->client, code, err);
        return NULL;
    }
    rd_kafka_topic_partition_list_sort(list, NULL, NULL);
    return g_steal_pointer(&list);
}

GArray *bf_topic_offsets(bf_topic *topic, struct bf_error *err)
{
    int count = bf_client_partitions(&topic->client, topic->kind, err);
    g_autoptr(bf_partition_list) committed = NULL;
    g_autoptr(bf_partition_list) firsts = NULL;
    g_autoptr(bf_partition_list) ends = NULL;

    /* The ends come last: a job may publish others before its own offset is committed. */
    if (count < 0 || (committed = look_up(topic, count, RD_KAFKA_OFFSET_STORED, err)) == NULL ||
        (firsts = look_up(topic, count, RD_KAFKA_OFFSET_BEGINNING, err)) == NULL ||
        (ends = look_up(topic, count, RD_KAFKA_OFFSET_END, err)) == NULL)
        return NULL;

    GArray *all = g_array_new(false, false, sizeof(struct bf_offsets));
    for (int i = 0; i < count; i++) {
        struct bf_offsets offsets = { firsts->elems[i].offset, ends->elems[i].offset,
                                      committed->elems[i].offset };
        if (offsets.next < offsets.first || offsets.next > offsets.end)
            offsets.next = offsets.first;
        g_array_append_val(all, offsets);
    }
    return all;
}
