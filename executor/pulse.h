/* Keeps in touch with the servers and the fleet: the brake, the clock, the heartbeat, and whether
 * MongoDB and Kafka answer. It reports "mongodb", "kafka" and "clock" to health.
 *
 * Thread: executor loop only. */
#pragma once

#include "common/admin/health.h"
#include "executor/intake/intake.h"
#include "executor/kinds/kind.h"
#include "executor/lanes/lanes.h"
#include "executor/tally.h"

typedef struct bf_pulse bf_pulse;

struct bf_pulse_parts {
    const struct bf_workshop *shop;
    bf_lanes *lanes;
    bf_intake *intake;
    bf_health *health;
    bf_tally *tally;
    int64_t rate;
};

struct bf_fleet {
    unsigned paused_kinds; /* all of them until the brake has been read */
    bool is_store_down, is_kafka_down;
    int totals[BF_KIND_COUNT]; /* the partitions of each kind that any executor takes */
};

bf_pulse *bf_pulse_new(const struct bf_pulse_parts *parts);
/* Only once the lanes are idle. */
void bf_pulse_free(bf_pulse *pulse);

/* Asks whatever is due to be asked, and returns what is known. */
const struct bf_fleet *bf_pulse_tick(bf_pulse *pulse);
/* Stores the last counts and withdraws the heartbeat. Call it until the lanes are idle. */
void bf_pulse_sign_off(bf_pulse *pulse);
