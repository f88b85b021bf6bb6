/* One reminder, or one user of a broadcast, as it was just read: a push for each device. */
#pragma once

#include "common/model/repeat.h"
#include "executor/send/send.h"

typedef struct bf_parcel {
    guint position; /* in the job's ids */
    int64_t time_ms;
    bf_id *user_id;

    enum bf_state state; /* queued, unless reading it has shown that it cannot be sent */
    char *reason;        /* for that; or, if it has no sends, why the user has no device */
    bf_send *sends;
    guint send_count;

    bf_repeat *repeat; /* NULL if it has none, or none that is valid */
    char *cron;
    bool ends_regardless; /* of what `repeat` is: it is cancelled, or its repeat is invalid */
} bf_parcel;

bf_parcel *bf_parcel_new(guint position, int64_t time_ms);
/* Gives it its fate, unless it has one. */
void bf_parcel_doom(bf_parcel *parcel, enum bf_state state, const char *reason);
void bf_parcel_free(bf_parcel *parcel);
