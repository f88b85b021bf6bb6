#include "executor/run/parcel.h"

bf_parcel *bf_parcel_new(guint position, int64_t time_ms)
{
    bf_parcel *parcel = g_new(bf_parcel, 1);

    *parcel = (bf_parcel){ .position = position, .time_ms = time_ms, .state = BF_STATE_QUEUED };
    return parcel;
}

void bf_parcel_doom(bf_parcel *parcel, enum bf_state state, const char *reason)
{
    if (parcel->state != BF_STATE_QUEUED)
        return;
    parcel->state = state;
    parcel->reason = g_strdup(reason);
}

void bf_parcel_free(bf_parcel *parcel)
{
    if (parcel == NULL)
        return;
    for (bf_send *send = parcel->sends; send != NULL && send < parcel->sends + parcel->send_count;
         send++) {
        bf_payload_clear(&send->payload);
        g_free(send->device.provider);
        g_free(send->device.token);
        g_free(send->problem);
    }
    if (parcel->repeat != NULL)
        bf_repeat_free(parcel->repeat);
    g_free(parcel->sends);
    g_free(parcel->user_id);
    g_free(parcel->reason);
    g_free(parcel->cron);
    g_free(parcel);
}
