#include "cli/one_push.h"

#include "common/base/clock.h"
#include "common/push/channel.h"
#include "common/push/compose.h"

struct attempt {
    uv_loop_t loop;
    bf_channel *channel;
    const struct bf_one_push *push;
    struct bf_payload payload;
    struct bf_verdict *verdict;
    bool is_done;
};

static void finish(struct attempt *attempt, const struct bf_verdict *verdict)
{
    *attempt->verdict = *verdict;
    attempt->is_done = true;
}

static void on_verdict(struct bf_verdict *verdict, void *context)
{
    finish(context, verdict);
}

static void on_bearer(const struct bf_verdict *failure, void *context)
{
    struct attempt *attempt = context;

    if (failure != NULL)
        finish(attempt, failure);
    else if (attempt->push->message == NULL)
        finish(attempt, &(struct bf_verdict){ .outcome = BF_OUTCOME_ACCEPTED });
    else
        bf_channel_send(attempt->channel, &attempt->payload, &attempt->push->device, on_verdict,
                        attempt);
}

static int shape(const bf_accounts *accounts, int provider, const struct bf_one_push *push,
                 struct bf_payload *payload_r, struct bf_error *err)
{
    g_autoptr(bf_id) nobody = bf_id_new_integer(0);
    struct bf_delivery_id id = bf_delivery_id(push->device.token, nobody, bf_clock_now());
    g_autoptr(json_t) message = bf_compose(&(struct bf_content){ push->message }, &id, err);

    if (message == NULL)
        return -1;
    return bf_providers[provider]->shape(accounts->by_provider[provider], message, &push->device,
                                         push->validate_only, payload_r, err);
}

int bf_one_push_send(const bf_accounts *accounts, const struct bf_one_push *push,
                     struct bf_verdict *verdict_r, struct bf_error *err)
{
    int provider = bf_provider_find(push->device.provider);
    struct attempt attempt = { .push = push, .verdict = verdict_r };

    if (provider < 0)
        return bf_error_invalid(err, "--provider", "\"%.40s\" is none; use fcm, apns or adm",
                                push->device.provider);
    if (accounts->by_provider[provider] == NULL)
        return bf_error_invalid(err, bf_providers[provider]->setting,
                                "is needed to send through %s", push->device.provider);
    if (push->message != NULL && shape(accounts, provider, push, &attempt.payload, err) < 0)
        return -1;

    uv_loop_init(&attempt.loop);
    attempt.channel = bf_channel_new(&attempt.loop, accounts, provider, on_bearer, &attempt);
    if (bf_channel_authorize(attempt.channel))
        on_bearer(NULL, &attempt);
    while (!attempt.is_done)
        uv_run(&attempt.loop, UV_RUN_ONCE);
    bf_channel_close(attempt.channel);
    uv_run(&attempt.loop, UV_RUN_DEFAULT);
    uv_loop_close(&attempt.loop);
    bf_payload_clear(&attempt.payload);
    return 0;
}
