#include "executor/run/conclusion.h"

#include "common/base/clock.h"

static void clear_settlement(void *element)
{
    struct bf_settlement *settlement = element;

    g_free(settlement->reason);
    g_free(settlement->cron);
    g_ptr_array_unref(settlement->ids);
    g_array_unref(settlement->times);
}

bf_conclusion *bf_conclusion_new(void)
{
    bf_conclusion *conclusion = g_new(bf_conclusion, 1);

    *conclusion = (bf_conclusion){
        .settlements = g_array_new(false, false, sizeof(struct bf_settlement)),
        .token_changes = g_array_new(false, false, sizeof(struct bf_token_change)),
        .status = BF_JOB_COMPLETED,
        .wake_ms = BF_NEVER,
    };
    g_array_set_clear_func(conclusion->settlements, clear_settlement);
    g_array_set_clear_func(conclusion->token_changes, bf_token_change_clear);
    return conclusion;
}

void bf_conclusion_free(bf_conclusion *conclusion)
{
    if (conclusion == NULL)
        return;
    g_array_unref(conclusion->settlements);
    g_array_unref(conclusion->token_changes);
    g_free(conclusion->reason);
    g_free(conclusion);
}

static int64_t last_time(const struct bf_settlement *settlement)
{
    return g_array_index(settlement->times, int64_t, settlement->times->len - 1);
}

static bool ends_alike(const struct bf_settlement *known, const struct bf_settlement *wanted,
                       int64_t time_ms)
{
    return known->state == wanted->state && known->next_ms == wanted->next_ms &&
           known->any_repeat == wanted->any_repeat &&
           (wanted->next_ms == BF_NEVER || last_time(known) == time_ms) &&
           g_strcmp0(known->cron, wanted->cron) == 0 &&
           g_strcmp0(known->reason, wanted->reason) == 0;
}

static struct bf_settlement *find_settlement(GArray *settlements, struct bf_settlement wanted,
                                             int64_t time_ms)
{
    for (guint i = settlements->len; i-- > 0;)
        if (ends_alike(&g_array_index(settlements, struct bf_settlement, i), &wanted, time_ms))
            return &g_array_index(settlements, struct bf_settlement, i);

    wanted.reason = g_strdup(wanted.reason);
    wanted.cron = g_strdup(wanted.cron);
    wanted.ids = g_ptr_array_new();
    wanted.times = g_array_new(false, false, sizeof(int64_t));
    g_array_append_val(wanted.times, time_ms);
    g_array_append_val(settlements, wanted);
    return &g_array_index(settlements, struct bf_settlement, settlements->len - 1);
}

void bf_conclusion_settle(bf_conclusion *conclusion, bf_id *id, const bf_parcel *parcel,
                          const struct bf_fate *fate)
{
    struct bf_settlement wanted = {
        .state = fate->state,
        .reason = *fate->reason != '\0' ? (char *)fate->reason : NULL,
        .any_repeat = parcel->ends_regardless,
        .cron = parcel->cron,
        .next_ms = fate->next_ms,
    };
    struct bf_settlement *settlement =
        find_settlement(conclusion->settlements, wanted, parcel->time_ms);

    g_ptr_array_add(settlement->ids, id);
    if (last_time(settlement) != parcel->time_ms)
        g_array_append_val(settlement->times, parcel->time_ms);
    conclusion->counts[fate->state]++;
    conclusion->has_repeats |= fate->next_ms != BF_NEVER;
}

void bf_conclusion_postpone(bf_conclusion *conclusion, int64_t wake_ms, unsigned waits_for)
{
    conclusion->status = BF_JOB_PENDING;
    conclusion->wake_ms = MIN(conclusion->wake_ms, wake_ms);
    conclusion->waits_for |= waits_for;
}

void bf_conclusion_change_token(bf_conclusion *conclusion, const bf_parcel *parcel,
                                const bf_send *send, const bf_receipt *receipt)
{
    if (receipt->outcome != BF_OUTCOME_DEAD_TOKEN && receipt->replaced_by == NULL)
        return;
    struct bf_token_change change = {
        .user_id = bf_id_copy(parcel->user_id),
        .device = { g_strdup(send->device.provider), g_strdup(send->device.token),
                    send->device.is_fid },
        .replaced_by = g_strdup(receipt->replaced_by),
        .dead_since_ms = receipt->dead_since_ms != 0 ? receipt->dead_since_ms : receipt->at_ms,
    };
    g_array_append_val(conclusion->token_changes, change);
}
