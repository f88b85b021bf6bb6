/* From the sender's events to a run's: an answer becomes a receipt, and counts once that is stored.
 */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/model/retry.h"
#include "executor/run/hold.h"

/* Where the whole provider is in trouble, its pause does the waiting. */
#define TROUBLE_DOUBLINGS_MAX 2

static int64_t retry_wait(const struct bf_hold *hold, const bf_send *send,
                          const struct bf_verdict *verdict)
{
    int64_t retry_min_ms = hold->driver->parts.retry_min_ms;
    int64_t asked_ms = verdict->retry_after_ms > 0 ? verdict->retry_after_ms
                                                   : verdict->retry_min_factor * retry_min_ms;
    int failures = verdict->trouble != BF_TROUBLE_NONE ? MIN(send->failures, TROUBLE_DOUBLINGS_MAX)
                                                       : send->failures;

    return bf_retry_wait(retry_min_ms, failures, asked_ms, hold->jitter);
}

static bf_receipt *write_receipt(const struct bf_hold *hold, const bf_send *send,
                                 struct bf_verdict *verdict)
{
    const struct bf_lease *lease = &hold->taking.lease;
    g_autofree char *hint = bf_device_hint(send->device.token);
    bf_receipt *receipt = g_new(bf_receipt, 1);

    *receipt = (bf_receipt){
        .id = bf_id_copy(lease->job->ids->pdata[send->position]),
        .time_ms = bf_run_occurrence(hold->run, send),
        .device = bf_device_key(&send->device),
        .round = lease->round,
        .outcome = verdict->outcome,
        .reason = verdict->outcome != BF_OUTCOME_ACCEPTED ? g_strdup(verdict->reason) : NULL,
        .at_ms = send->left_ms,
        .dead_since_ms = verdict->dead_since_ms,
        .replaced_by = g_steal_pointer(&verdict->replaced_by),
    };
    g_strlcpy(receipt->provider, send->device.provider, sizeof(receipt->provider));
    g_strlcpy(receipt->hint, hint, sizeof(receipt->hint));
    /* One more, as the clock is rounded down and a provider's wait must hold in full. */
    if (verdict->outcome == BF_OUTCOME_RETRY || verdict->outcome == BF_OUTCOME_UNKNOWN)
        receipt->not_before_ms = bf_clock_now() + 1 + retry_wait(hold, send, verdict);
    return receipt;
}

static void on_answered(bf_send *send, struct bf_verdict *verdict)
{
    struct bf_hold *hold = send->owner;
    bf_receipt *receipt = write_receipt(hold, send, verdict);

    if (receipt->outcome != BF_OUTCOME_ACCEPTED)
        bf_log_warn("a push was not accepted", "job", hold->entry->job_id,
                    hold->entry->kind == BF_KIND_REMINDERS ? "reminder" : "user", receipt->id->text,
                    "device", receipt->hint, "outcome", bf_outcome_name(receipt->outcome), "reason",
                    receipt->reason);
    bf_tally_push(hold->driver->parts.tally, send->provider, receipt, bf_clock_now());
    bf_recorder_add(hold->driver->recorder, hold->entry->job_id, send, receipt);
}

/* The slot is freed only now, so a crash can repeat no more than --max-in-flight pushes. */
void bf_hold_recorded(bf_send *send, bf_receipt *receipt)
{
    struct bf_hold *hold = send->owner;

    bf_sender_release(hold->driver->parts.sender, send);
    bf_hold_step(hold,
                 &(struct bf_event){ .type = BF_EVENT_RECORDED, .send = send, .receipt = receipt });
}

static void on_returned(bf_send *send, enum bf_return why)
{
    bf_hold_step(send->owner,
                 &(struct bf_event){ .type = BF_EVENT_RETURNED, .send = send, .why = why });
}

const struct bf_sender_events bf_driver_sender_events = { on_answered, on_returned };
