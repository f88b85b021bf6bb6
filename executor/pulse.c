#include "executor/pulse.h"

#include "common/base/clock.h"
#include "common/store/control.h"
#include "common/store/heartbeats.h"

#define SKEW_MAX_MS BF_SECOND
/* A frozen server gives no error until the socket times out. */
#define SILENCE_MAX_MS (6 * BF_SECOND)

enum question { BRAKE, HEARTBEAT, KAFKA, QUESTION_COUNT };

/* Its lane has `err`, `has_failed` and the question's own members of bf_pulse while it is asked. */
struct asking {
    bf_pulse *pulse;
    enum question question;
    int64_t asked_ms, next_ms; /* monotonic; the first is 0 unless it is under way */
    bool has_failed;
    struct bf_error err;
    char *problem; /* the loop's copy of the last failure */
};

struct bf_pulse {
    struct bf_pulse_parts parts;
    struct bf_fleet fleet;
    struct asking askings[QUESTION_COUNT];
    int own_totals[BF_KIND_COUNT], others_totals[BF_KIND_COUNT];
    bool has_signed_off;

    struct bf_control control;     /* BRAKE */
    struct bf_heartbeat heartbeat; /* HEARTBEAT, down to `server` */
    json_t *counts, *problems;
    int fleet_totals[BF_KIND_COUNT];
    struct bf_server server;
    int probed_totals[BF_KIND_COUNT]; /* KAFKA */
};

static int ask_brake(bf_pulse *pulse, struct bf_error *err)
{
    return bf_control_read(pulse->parts.shop->store, &pulse->control, err);
}

static void hear_brake(bf_pulse *pulse)
{
    pulse->fleet.paused_kinds = pulse->control.paused_kinds;
}

static void prepare_heartbeat(bf_pulse *pulse)
{
    struct bf_intake_status status = bf_intake_status(pulse->parts.intake);

    json_decref(pulse->counts);
    json_decref(pulse->problems);
    pulse->counts = bf_tally_take(pulse->parts.tally);
    pulse->problems = bf_health_problems(pulse->parts.health);
    pulse->heartbeat =
        (struct bf_heartbeat){ pulse->parts.shop->tenant.holder, pulse->parts.rate,
                               pulse->parts.shop->max_lateness_ms, .problems = pulse->problems };
    memcpy(pulse->heartbeat.held, status.partitions, sizeof(status.partitions));
    memcpy(pulse->heartbeat.total, pulse->own_totals, sizeof(pulse->own_totals));
}

static int ask_heartbeat(bf_pulse *pulse, struct bf_error *err)
{
    const struct bf_workshop *shop = pulse->parts.shop;

    if (bf_store_ping(shop->store, &pulse->server, err) < 0 ||
        bf_stats_add(shop->store, bf_clock_now(), pulse->counts, shop->tenant.retention_ms, err) <
            0)
        return -1;
    if (pulse->has_signed_off)
        return bf_heartbeats_withdraw(shop->store, shop->tenant.holder, err);
    return bf_heartbeats_send(shop->store, &pulse->heartbeat, pulse->fleet_totals, err);
}

static void hear_heartbeat(bf_pulse *pulse)
{
    int64_t skew_ms = pulse->server.skew_ms;
    g_autofree char *problem =
        g_strdup_printf("it is %s %s MongoDB's, so pushes leave %s; run NTP on both",
                        bf_duration_text(ABS(skew_ms)).text, skew_ms > 0 ? "ahead of" : "behind",
                        skew_ms > 0 ? "early" : "late");

    bf_health_report(pulse->parts.health, "clock", ABS(skew_ms) > SKEW_MAX_MS ? problem : NULL);
    memcpy(pulse->others_totals, pulse->fleet_totals, sizeof(pulse->fleet_totals));
}

static int ask_kafka(bf_pulse *pulse, struct bf_error *err)
{
    return bf_intake_probe(pulse->parts.intake, pulse->probed_totals, err);
}

static void hear_kafka(bf_pulse *pulse)
{
    /* The fleet's rate is shared out by these, so the others should hear at once. */
    if (memcmp(pulse->own_totals, pulse->probed_totals, sizeof(pulse->own_totals)) != 0)
        pulse->askings[HEARTBEAT].next_ms = 0;
    memcpy(pulse->own_totals, pulse->probed_totals, sizeof(pulse->own_totals));
}

static const struct {
    int64_t every_ms;
    void (*prepare)(bf_pulse *pulse);                  /* on the loop; may be NULL */
    int (*ask)(bf_pulse *pulse, struct bf_error *err); /* on the lane */
    void (*hear)(bf_pulse *pulse);                     /* on the loop, if it succeeded */
} questions[QUESTION_COUNT] = {
    [BRAKE] = { 400, NULL, ask_brake, hear_brake },
    [HEARTBEAT] = { 2 * BF_SECOND, prepare_heartbeat, ask_heartbeat, hear_heartbeat },
    [KAFKA] = { 2 * BF_SECOND, NULL, ask_kafka, hear_kafka },
};

static void ask(void *request)
{
    struct asking *asking = request;

    asking->has_failed = questions[asking->question].ask(asking->pulse, &asking->err) < 0;
}

static void hear(void *context)
{
    struct asking *asking = context;

    asking->asked_ms = 0;
    g_free(asking->problem);
    asking->problem = asking->has_failed ? g_strdup(asking->err.text) : NULL;
    if (!asking->has_failed)
        questions[asking->question].hear(asking->pulse);
}

static void start(struct asking *asking)
{
    asking->asked_ms = bf_clock_monotonic();
    asking->next_ms = asking->asked_ms + questions[asking->question].every_ms;
    if (questions[asking->question].prepare != NULL)
        questions[asking->question].prepare(asking->pulse);
    bf_lanes_submit(asking->pulse->parts.lanes,
                    &(struct bf_task){ BF_LANE_PULSE, false, ask, asking, hear, asking });
}

static const char *problem_of(const struct asking *asking, int64_t now_ms)
{
    if (asking->problem == NULL && asking->asked_ms != 0 &&
        now_ms - asking->asked_ms > SILENCE_MAX_MS)
        return "it does not answer";
    return asking->problem;
}

const struct bf_fleet *bf_pulse_tick(bf_pulse *pulse)
{
    int64_t now_ms = bf_clock_monotonic();
    const char *cannot_read = problem_of(&pulse->askings[BRAKE], now_ms);
    const char *cannot_write = problem_of(&pulse->askings[HEARTBEAT], now_ms);
    const char *no_kafka = problem_of(&pulse->askings[KAFKA], now_ms);

    for (struct asking *asking = pulse->askings; asking < pulse->askings + QUESTION_COUNT; asking++)
        if (asking->asked_ms == 0 && now_ms >= asking->next_ms)
            start(asking);
    bf_health_report(pulse->parts.health, "mongodb",
                     cannot_read != NULL ? cannot_read : cannot_write);
    bf_health_report(pulse->parts.health, "kafka", no_kafka);
    pulse->fleet.is_store_down = cannot_read != NULL;
    pulse->fleet.is_kafka_down = no_kafka != NULL;
    for (enum bf_kind kind = 0; kind < BF_KIND_COUNT; kind++)
        pulse->fleet.totals[kind] = MAX(pulse->own_totals[kind], pulse->others_totals[kind]);
    return &pulse->fleet;
}

void bf_pulse_sign_off(bf_pulse *pulse)
{
    if (pulse->has_signed_off || pulse->askings[HEARTBEAT].asked_ms != 0)
        return;
    pulse->has_signed_off = true;
    start(&pulse->askings[HEARTBEAT]);
}

bf_pulse *bf_pulse_new(const struct bf_pulse_parts *parts)
{
    bf_pulse *pulse = g_new(bf_pulse, 1);

    *pulse = (bf_pulse){ .parts = *parts, .fleet.paused_kinds = BF_ALL_KINDS };
    for (enum question question = 0; question < QUESTION_COUNT; question++)
        pulse->askings[question] = (struct asking){ pulse, question };
    return pulse;
}

void bf_pulse_free(bf_pulse *pulse)
{
    for (enum question question = 0; question < QUESTION_COUNT; question++)
        g_free(pulse->askings[question].problem);
    json_decref(pulse->counts);
    json_decref(pulse->problems);
    g_free(pulse);
}
