#include "executor/run/judge.h"

#include "common/base/clock.h"

static bool is_final(const bf_receipt *receipt, const struct bf_terms *terms)
{
    switch (receipt->outcome) {
    case BF_OUTCOME_ACCEPTED:
    case BF_OUTCOME_DEAD_TOKEN:
        return true;
    case BF_OUTCOME_BAD_PAYLOAD:
        return receipt->round >= terms->payload_round;
    case BF_OUTCOME_REFUSED:
        return receipt->round == terms->round;
    default:
        return false;
    }
}

static bool has_device(const bf_parcel *parcel, int64_t key)
{
    for (guint i = 0; i < parcel->send_count; i++)
        if (bf_device_key(&parcel->sends[i].device) == key)
            return true;
    return false;
}

/* Whether a device with no receipt of its own is spared: its token has replaced one that took the
 * push, or it was added after the job had ended with the user reached. */
static bool is_spared(const bf_parcel *parcel, const bf_send *send, const GSList *receipts,
                      const struct bf_terms *terms)
{
    for (; receipts != NULL; receipts = receipts->next) {
        const bf_receipt *receipt = receipts->data;
        if (receipt->time_ms == parcel->time_ms && receipt->outcome == BF_OUTCOME_ACCEPTED &&
            (receipt->round < terms->round ||
             (g_str_equal(receipt->provider, send->device.provider) &&
              !has_device(parcel, receipt->device))))
            return true;
    }
    return false;
}

struct bf_standing bf_judge_device(const bf_parcel *parcel, const bf_send *send,
                                   const GSList *receipts, const struct bf_terms *terms)
{
    struct bf_standing standing = { .not_before_ms = parcel->time_ms, .reason = send->problem };
    int64_t key = receipts != NULL ? bf_device_key(&send->device) : 0;
    bool was_tried = false;

    for (const GSList *link = receipts; link != NULL; link = link->next) {
        const bf_receipt *receipt = link->data;

        if (receipt->time_ms != parcel->time_ms || receipt->device != key)
            continue;
        if (is_final(receipt, terms))
            return (struct bf_standing){ .reason = receipt->reason, .final = receipt };
        was_tried = true;
        /* A wait outlasts a reopening, unless the reminder has expired of it and is revived. */
        if (receipt->round != terms->round &&
            (receipt->not_before_ms == 0 ||
             receipt->not_before_ms > parcel->time_ms + terms->max_lateness_ms))
            continue;
        if (standing.failures++ == 0 && standing.reason == NULL)
            standing.reason = receipt->reason;
        standing.not_before_ms = MAX(standing.not_before_ms, receipt->not_before_ms);
    }
    standing.is_open =
        send->problem == NULL && (was_tried || !is_spared(parcel, send, receipts, terms));
    return standing;
}

/* What the devices' standings add up to. */
struct tally {
    const bf_receipt *accepted, *last;
    int open, open_without_account;
    bool has_failed;
    const char *reason;
};

static struct tally count(const bf_parcel *parcel, const GSList *receipts,
                          const struct bf_terms *terms)
{
    struct tally tally = { 0 };

    for (const GSList *link = receipts; link != NULL; link = link->next) {
        const bf_receipt *receipt = link->data;
        if (receipt->time_ms == parcel->time_ms && tally.last == NULL)
            tally.last = receipt;
        if (receipt->time_ms == parcel->time_ms && receipt->outcome == BF_OUTCOME_ACCEPTED)
            tally.accepted = receipt;
    }
    for (guint i = 0; i < parcel->send_count; i++) {
        const bf_send *send = &parcel->sends[i];
        struct bf_standing standing = bf_judge_device(parcel, send, receipts, terms);

        tally.open += standing.is_open;
        tally.open_without_account +=
            standing.is_open && !(terms->providers & (1U << send->provider));
        tally.has_failed |= standing.is_open && standing.failures > 0;
        if (standing.reason != NULL && (tally.reason == NULL || standing.is_open))
            tally.reason = standing.reason;
    }
    return tally;
}

static void end_as(struct bf_fate *fate, enum bf_state state, const char *reason)
{
    fate->state = state;
    g_strlcpy(fate->reason, reason != NULL ? reason : "", sizeof(fate->reason));
}

static void expire(struct bf_fate *fate, const struct tally *tally, const struct bf_terms *terms,
                   bool is_overtaken)
{
    const char *last = tally->has_failed                 ? tally->reason
                       : tally->open_without_account > 0 ? "its provider has no credentials"
                                                         : NULL;
    g_autofree char *limit = is_overtaken
                                 ? g_strdup("before its next occurrence")
                                 : g_strdup_printf("within --max-lateness (%s)",
                                                   bf_duration_text(terms->max_lateness_ms).text);
    g_autofree char *reason =
        g_strconcat("not sent ", limit, last != NULL ? ": " : NULL, last, NULL);

    end_as(fate, BF_STATE_EXPIRED, reason);
}

static void decide(const bf_parcel *parcel, const struct tally *tally, const struct bf_terms *terms,
                   int64_t now_ms, struct bf_fate *fate)
{
    int64_t late_ms = MAX(parcel->time_ms, terms->retried_ms) + terms->max_lateness_ms + 1;
    /* Only retries stop then: a first attempt is the one catch-up after downtime. */
    int64_t overtaken_ms = parcel->repeat != NULL && tally->has_failed
                               ? bf_repeat_next(parcel->repeat, parcel->time_ms)
                               : BF_NEVER;

    fate->deadline_ms = MIN(late_ms, overtaken_ms);
    /* Missing credentials do not keep a reminder open whose user has been reached. */
    if (tally->accepted != NULL &&
        (tally->open == tally->open_without_account || now_ms >= fate->deadline_ms))
        end_as(fate, BF_STATE_SENT, NULL);
    else if (parcel->state != BF_STATE_QUEUED)
        end_as(fate, parcel->state, parcel->reason);
    else if (tally->open == 0 && tally->reason == NULL)
        end_as(fate, BF_STATE_FAILED, tally->last != NULL ? tally->last->reason : parcel->reason);
    else if (tally->open == 0)
        end_as(fate, BF_STATE_FAILED, tally->reason);
    else if (now_ms >= fate->deadline_ms)
        expire(fate, tally, terms, overtaken_ms < late_ms);
    else
        end_as(fate, BF_STATE_QUEUED, NULL);
}

void bf_judge_parcel(const bf_parcel *parcel, const GSList *receipts, const struct bf_terms *terms,
                     int64_t now_ms, struct bf_fate *fate_r)
{
    struct tally tally = count(parcel, receipts, terms);
    /* A push that went out late stands for every occurrence up to then. */
    int64_t done_ms =
        tally.accepted != NULL ? MAX(tally.accepted->at_ms, parcel->time_ms) : parcel->time_ms;

    decide(parcel, &tally, terms, now_ms, fate_r);
    fate_r->next_ms = BF_NEVER;
    if (fate_r->state != BF_STATE_QUEUED && parcel->repeat != NULL && !parcel->ends_regardless)
        fate_r->next_ms = bf_repeat_resume(parcel->repeat, done_ms, now_ms, terms->max_lateness_ms);
}
