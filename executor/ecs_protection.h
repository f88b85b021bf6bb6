/* Asks Amazon ECS not to pick this task for a scale-in while it has work under way. Work never
 * waits for the answer: a task that is stopped all the same drains, and loses nothing.
 *
 * Thread: executor loop only. Times are monotonic. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

enum bf_activity {
    BF_ACTIVITY_IDLE,
    BF_ACTIVITY_BUSY,
    BF_ACTIVITY_OVER, /* drained, and takes no more work */
};

typedef struct bf_ecs_protection bf_ecs_protection;

/* NULL unless $ECS_AGENT_URI is set. The two calls below take NULL, and then do nothing. */
bf_ecs_protection *bf_ecs_protection_new(uv_loop_t *loop);
/* Cheap: call it on every turn of the loop, and at least once a second. */
void bf_ecs_protection_tick(bf_ecs_protection *protection, enum bf_activity activity);
/* The loop must run once more. */
void bf_ecs_protection_close(bf_ecs_protection *protection);

/* When to ask for what. No I/O; it starts as zeros. */
struct bf_ecs_plan {
    enum bf_ecs_request { BF_ECS_NOTHING, BF_ECS_PROTECT, BF_ECS_RELEASE } under_way;
    int64_t linger_until_ms;
    int64_t held_since_ms, held_until_ms; /* as far as ECS may know */
    int64_t protect_at_ms, release_at_ms; /* the earliest next request of each kind */
    int failures;
};

enum bf_ecs_answer { BF_ECS_DONE, BF_ECS_REFUSED, BF_ECS_UNANSWERED };

enum bf_ecs_request bf_ecs_plan_next(struct bf_ecs_plan *plan, enum bf_activity activity,
                                     int64_t now_ms);
void bf_ecs_plan_answered(struct bf_ecs_plan *plan, enum bf_ecs_answer answer, int64_t now_ms);
