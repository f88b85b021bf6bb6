/* Worker threads for the calls that block. Each lane has its own, so that slow work of one sort
 * holds up no other.
 *
 * Thread: executor loop only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

enum bf_lane {
    BF_LANE_QUICK,  /* leases, reads and receipts */
    BF_LANE_SETTLE, /* the writes after an attempt */
    BF_LANE_BATCH,  /* ranks, and expanding a broadcast */
    BF_LANE_PULSE,  /* asking after the servers and the fleet */
    BF_LANE_COUNT,
};

struct bf_task {
    enum bf_lane lane;
    bool is_urgent;              /* it goes before those that wait */
    void (*work)(void *request); /* on a worker, which has `request` to itself until: */
    void *request;
    void (*done)(void *context); /* on the loop */
    void *context;
};

typedef struct bf_lanes bf_lanes;

bf_lanes *bf_lanes_new(uv_loop_t *loop);
void bf_lanes_submit(bf_lanes *lanes, const struct bf_task *task);
bool bf_lanes_are_idle(const bf_lanes *lanes);
/* Only when idle. The loop must run once more. */
void bf_lanes_close(bf_lanes *lanes);
