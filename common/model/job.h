/* A job: a shard of work, as its Kafka message spells it (docs/storage.md). */
#pragma once

#include "common/base/error.h"
#include "common/model/id.h"

#define BF_JOB_FORMAT 1

enum bf_kind { BF_KIND_REMINDERS, BF_KIND_BROADCASTS, BF_KIND_RANKS, BF_KIND_COUNT };
#define BF_KIND_BIT(kind) (1U << (kind))
#define BF_ALL_KINDS (BF_KIND_BIT(BF_KIND_COUNT) - 1)

const char *bf_kind_name(enum bf_kind kind);
/* -1 if there is none of that name. */
int bf_kind_find(const char *name);
/* Names separated by commas, to a set of BF_KIND_BIT(). NULL means all. */
int bf_kinds_parse(const char *names, unsigned *kinds_r, struct bf_error *err);

/* The names of a set of kinds, as an array. */
json_t *bf_kinds_to_json(unsigned kinds);

/* Most urgent first. Bulk is for broadcasts, which yield to every reminder. */
enum bf_priority {
    BF_PRIORITY_HIGH,
    BF_PRIORITY_NORMAL,
    BF_PRIORITY_LOW,
    BF_PRIORITY_BULK,
    BF_PRIORITY_COUNT,
};

const char *bf_priority_name(enum bf_priority priority);
/* -1 if `name` is NULL or none of the `count` names. */
int bf_name_index(const char *const *names, int count, const char *name);
/* -1 if there is none of that name. */
int bf_priority_find(const char *name);

typedef struct bf_job {
    char *id;
    enum bf_kind kind;
    int64_t due_ms;
    enum bf_priority priority;
    char *parent;   /* its rank run or broadcast, or NULL */
    GPtrArray *ids; /* bf_id: reminders, users or members */
} bf_job;

bf_job *bf_job_new(const char *id, enum bf_kind kind, int64_t due_ms, enum bf_priority priority);
void bf_job_free(bf_job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_job, bf_job_free)

/* Whether a message that lists `count` ids of `id_bytes` in all has no room for another. */
bool bf_job_is_full(size_t count, size_t id_bytes, size_t shard_size);

char *bf_job_encode(const bf_job *job);

enum bf_job_decoding {
    BF_JOB_DECODED,
    BF_JOB_FROM_NEWER_RELEASE, /* a later format, or a kind that this release lacks */
    BF_JOB_UNREADABLE,
};
/* Sets *job_r if decoded, and `err` if not. */
enum bf_job_decoding bf_job_decode(const char *bytes, size_t length, bf_job **job_r,
                                   struct bf_error *err);
