/* A libcurl multi handle driven by libuv. Private to http/.
 *
 * Its cost a request grows with the transfers that it holds, so each HTTP/2 connection has one. */
#pragma once

#include <curl/curl.h>
#include <glib.h>
#include <stdbool.h>
#include <uv.h>

#define BF_STREAMS_PER_CONNECTION 100

typedef void bf_transfer_done_fn(CURL *easy, CURLcode result);

struct bf_connection {
    CURLM *multi;
    uv_timer_t timer;
    bf_transfer_done_fn *on_done; /* after which the transfer is still in `multi` */
    GQueue sockets;
    int streams;
    int64_t last_used_ms; /* monotonic */
};

struct bf_connection *bf_connection_new(uv_loop_t *loop, bf_transfer_done_fn *on_done);
/* It must hold no transfer. The loop releases the memory. */
void bf_connection_close(struct bf_connection *connection);
