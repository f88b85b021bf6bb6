#include "executor/send/pace.h"

#include <math.h>

#include "common/base/clock.h"
#include "common/model/retry.h"

#define WINDOW_MS 500
/* So many first attempts in a row do not fail by chance. Retries may: they are the same few. */
#define OUTAGE_STREAK 25
/* With nothing left to send, no probe will ever show that the trouble is over. */
#define FORGET_TROUBLE_MS BF_MINUTE

void bf_pace_advance(struct bf_pace *pace, int64_t now_ms)
{
    if (pace->filled_ms != 0 && pace->rate > 0)
        pace->tokens += pace->rate * (double)(now_ms - pace->filled_ms) / BF_SECOND;
    pace->tokens = MIN(pace->tokens, pace->rate > 0 ? MAX(pace->rate, 1) : 0);
    pace->filled_ms = now_ms;

    if (now_ms >= pace->window_end_ms) {
        pace->recent_answers =
            now_ms < pace->window_end_ms + WINDOW_MS ? pace->answers_in_window : 0;
        pace->answers_in_window = 0;
        pace->window_end_ms = now_ms + WINDOW_MS;
    }
    if (pace->trouble != BF_TROUBLE_NONE && now_ms > pace->paused_until_ms + FORGET_TROUBLE_MS)
        bf_pace_recover(pace);
}

bool bf_pace_take(struct bf_pace *pace)
{
    if (pace->rate < 0)
        return true;
    if (pace->tokens < 1)
        return false;
    pace->tokens--;
    return true;
}

int64_t bf_pace_token_wait(const struct bf_pace *pace)
{
    if (pace->rate < 0 || pace->tokens >= 1)
        return 0;
    return pace->rate > 0 ? (int64_t)ceil((1 - pace->tokens) * BF_SECOND / pace->rate) : BF_HOUR;
}

bool bf_pace_is_paused(const struct bf_pace *pace, int64_t now_ms)
{
    return now_ms < pace->paused_until_ms;
}

void bf_pace_pause(struct bf_pace *pace, const struct bf_verdict *cause, int64_t now_ms)
{
    int64_t longest_ms = CLAMP(3 * pace->retry_min_ms, 2 * BF_SECOND, 30 * BF_SECOND);
    int64_t wait_ms = cause->retry_after_ms;

    if (wait_ms == 0 && cause->trouble == BF_TROUBLE_QUOTA)
        wait_ms = cause->retry_min_factor * pace->retry_min_ms;
    /* All that was in flight reports the same trouble, and that is one pause. */
    if (!bf_pace_is_paused(pace, now_ms)) {
        int64_t own_ms = bf_backoff(MIN(pace->retry_min_ms, BF_SECOND), pace->pauses++, longest_ms);
        wait_ms = MAX(wait_ms, own_ms);
    }
    pace->paused_until_ms = MAX(pace->paused_until_ms, now_ms + wait_ms);
    pace->trouble = cause->trouble;
    g_strlcpy(pace->reason, cause->reason, sizeof(pace->reason));
}

void bf_pace_recover(struct bf_pace *pace)
{
    pace->trouble = BF_TROUBLE_NONE;
    pace->paused_until_ms = 0;
    pace->pauses = pace->streak = 0;
}

void bf_pace_answered(struct bf_pace *pace, const struct bf_verdict *verdict, bool is_first_attempt,
                      int64_t now_ms)
{
    bool has_failed =
        verdict->outcome == BF_OUTCOME_RETRY || verdict->outcome == BF_OUTCOME_UNKNOWN;

    pace->answers_in_window++;
    if (verdict->trouble != BF_TROUBLE_NONE) {
        bf_pace_pause(pace, verdict, now_ms);
    } else if (!has_failed) {
        if (!bf_pace_is_paused(pace, now_ms))
            bf_pace_recover(pace);
    } else if (is_first_attempt && ++pace->streak >= OUTAGE_STREAK) {
        /* The wait that it asks for is that push's own; probes find out about the others. */
        struct bf_verdict cause = { .trouble = verdict->status == 429 ? BF_TROUBLE_QUOTA
                                                                      : BF_TROUBLE_OUTAGE };
        g_strlcpy(cause.reason, verdict->reason, sizeof(cause.reason));
        bf_pace_pause(pace, &cause, now_ms);
    }
}

int64_t bf_pace_capacity(const struct bf_pace *pace, int64_t free, int64_t slots)
{
    int64_t answers = MAX(pace->recent_answers, pace->answers_in_window);
    /* The upper end bounds the payloads in memory. */
    int64_t by_slots = free + CLAMP(answers, (slots + 1) / 2, MAX(slots * 3 / 2, 200));

    return pace->rate < 0 ? by_slots : MIN(by_slots, (int64_t)(pace->tokens + pace->rate / 2));
}
