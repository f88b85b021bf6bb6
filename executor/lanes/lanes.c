#include "executor/lanes/lanes.h"

#include <glib.h>

#define THREADS_MAX 3

static const int thread_counts[BF_LANE_COUNT] = {
    [BF_LANE_QUICK] = 3,
    [BF_LANE_SETTLE] = 2,
    [BF_LANE_BATCH] = 2,
    [BF_LANE_PULSE] = 3,
};

/* With its own link: GLib's would come from an allocator whose locks TSan cannot see. */
struct errand {
    GList link;
    struct bf_task task;
};

struct lane {
    bf_lanes *lanes;
    uv_cond_t has_work;
    GQueue waiting;
    uv_thread_t threads[THREADS_MAX];
};

struct bf_lanes {
    uv_async_t wake;
    int under_way;
    uv_mutex_t lock; /* for all that follows */
    struct lane lanes[BF_LANE_COUNT];
    GQueue finished;
    bool is_closing;
};

static void serve(void *context)
{
    struct lane *lane = context;
    bf_lanes *lanes = lane->lanes;

    uv_mutex_lock(&lanes->lock);
    while (!lanes->is_closing) {
        GList *link = g_queue_pop_head_link(&lane->waiting);
        if (link == NULL) {
            uv_cond_wait(&lane->has_work, &lanes->lock);
            continue;
        }
        struct errand *errand = link->data;
        uv_mutex_unlock(&lanes->lock);
        errand->task.work(errand->task.request);
        uv_mutex_lock(&lanes->lock);
        g_queue_push_tail_link(&lanes->finished, link);
        uv_async_send(&lanes->wake);
    }
    uv_mutex_unlock(&lanes->lock);
}

static void deliver(uv_async_t *wake)
{
    bf_lanes *lanes = wake->data;

    uv_mutex_lock(&lanes->lock);
    GQueue finished = lanes->finished;
    g_queue_init(&lanes->finished);
    uv_mutex_unlock(&lanes->lock);

    for (GList *link; (link = g_queue_pop_head_link(&finished)) != NULL;) {
        g_autofree struct errand *errand = link->data;
        lanes->under_way--;
        errand->task.done(errand->task.context);
    }
}

bf_lanes *bf_lanes_new(uv_loop_t *loop)
{
    bf_lanes *lanes = g_new0(bf_lanes, 1);

    lanes->wake.data = lanes;
    uv_async_init(loop, &lanes->wake, deliver);
    uv_mutex_init(&lanes->lock);
    for (int i = 0; i < BF_LANE_COUNT; i++) {
        struct lane *lane = &lanes->lanes[i];
        lane->lanes = lanes;
        uv_cond_init(&lane->has_work);
        for (int thread = 0; thread < thread_counts[i]; thread++)
            if (uv_thread_create(&lane->threads[thread], serve, lane) != 0)
                g_error("cannot start a thread");
    }
    return lanes;
}

void bf_lanes_submit(bf_lanes *lanes, const struct bf_task *task)
{
    struct errand *errand = g_new(struct errand, 1);
    struct lane *lane = &lanes->lanes[task->lane];

    *errand = (struct errand){ .link.data = errand, .task = *task };
    lanes->under_way++;
    uv_mutex_lock(&lanes->lock);
    (task->is_urgent ? g_queue_push_head_link : g_queue_push_tail_link)(&lane->waiting,
                                                                        &errand->link);
    uv_cond_signal(&lane->has_work);
    uv_mutex_unlock(&lanes->lock);
}

bool bf_lanes_are_idle(const bf_lanes *lanes)
{
    return lanes->under_way == 0;
}

static void on_closed(uv_handle_t *wake)
{
    g_free(wake->data);
}

void bf_lanes_close(bf_lanes *lanes)
{
    uv_mutex_lock(&lanes->lock);
    lanes->is_closing = true;
    uv_mutex_unlock(&lanes->lock);
    for (int i = 0; i < BF_LANE_COUNT; i++) {
        uv_cond_broadcast(&lanes->lanes[i].has_work);
        for (int thread = 0; thread < thread_counts[i]; thread++)
            uv_thread_join(&lanes->lanes[i].threads[thread]);
        uv_cond_destroy(&lanes->lanes[i].has_work);
    }
    uv_mutex_destroy(&lanes->lock);
    uv_close((uv_handle_t *)&lanes->wake, on_closed);
}
