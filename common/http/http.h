/* An HTTP client for one server, with as many HTTP/2 connections as its requests need.
 *
 * Thread: its loop's. */
#pragma once

#include <uv.h>

#include "common/http/trust.h"

typedef struct bf_http bf_http;

/* All of it is copied. */
struct bf_http_request {
    const char *method;        /* NULL: POST with a body, GET without */
    const char *path;          /* follows the base URL; may be NULL */
    const char *authorization; /* a whole header line, or NULL */
    const char *headers;       /* lines, each ending in \n; or NULL */
    const char *body;
};

struct bf_http_reply {
    long status;      /* 0 if no answer came */
    const char *body; /* its first 16 kB */
    int64_t retry_after_ms;
    const char *failure; /* why no answer came */
    bool never_left;     /* no connection was made, so the server has not seen the request */
};

/* Called once for each request, never from within bf_http_send(). */
typedef void bf_http_done_fn(const struct bf_http_reply *reply, void *context);

/* Keeps a reference to `trust`, which may be NULL for plain http. */
bf_http *bf_http_new(uv_loop_t *loop, const char *base_url, X509_STORE *trust, int64_t timeout_ms);
/* Forgets its requests without a call. The loop must run once more to release it. */
void bf_http_close(bf_http *http);

void bf_http_send(bf_http *http, const struct bf_http_request *request, bf_http_done_fn *on_done,
                  void *context);
/* Makes sure that connections for so many requests at once are open. Cheap to call often. */
void bf_http_warm(bf_http *http, int64_t requests);
/* Ends every request now, as unanswered. */
void bf_http_abort(bf_http *http);
