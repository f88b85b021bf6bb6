/* What became of one attempt to push one occurrence to one device. */
#pragma once

#include "common/model/id.h"

enum bf_outcome {
    BF_OUTCOME_ACCEPTED,    /* final */
    BF_OUTCOME_DEAD_TOKEN,  /* final, and the token is retired */
    BF_OUTCOME_BAD_PAYLOAD, /* final, but for `belfry retry` */
    BF_OUTCOME_REFUSED,     /* tried again only if the job is reopened */
    BF_OUTCOME_RETRY,       /* not taken; worth another try */
    BF_OUTCOME_UNKNOWN,     /* no answer, so the next try may be a repeat */
    BF_OUTCOME_COUNT,
};

const char *bf_outcome_name(enum bf_outcome outcome);
/* -1 if there is none of that name. */
int bf_outcome_find(const char *name);

typedef struct bf_receipt {
    bf_id *id;       /* the reminder, or a broadcast's user */
    int64_t time_ms; /* the occurrence */
    int64_t device;  /* bf_device_key() */
    char provider[8];
    char hint[12]; /* bf_device_hint() */
    int64_t round; /* how often the job had been reopened */
    enum bf_outcome outcome;
    char *reason;          /* NULL if accepted */
    int64_t at_ms;         /* when the request left */
    int64_t not_before_ms; /* the earliest next try, or 0 */
    int64_t dead_since_ms; /* a dead token that was registered after this lives; or 0 */
    char *replaced_by;     /* the device's new token, or NULL */
} bf_receipt;

void bf_receipt_free(bf_receipt *receipt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_receipt, bf_receipt_free)

/* 32 hex digits, the same for every attempt at one occurrence. */
struct bf_delivery_id {
    char text[33];
};
/* `source` is the job, or the broadcast, that the push belongs to. */
struct bf_delivery_id bf_delivery_id(const char *source, const bf_id *id, int64_t time_ms);
