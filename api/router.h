/* From a request's head and body to its reply, without sockets. Thread: any. */
#pragma once

#include "api/routes.h"

#define BF_BODY_BYTES_MAX ((size_t)1024 * 1024)
#define BF_BULK_BODY_BYTES_MAX (16 * BF_BODY_BYTES_MAX)

/* Judges a request by its head and request->headers, before any body is read. `path` is as it was
 * sent. Returns NULL if it is refused, and then the reply is ready. */
const struct bf_route *bf_router_admit(struct bf_request *request, const char *method,
                                       const char *path);
size_t bf_route_body_limit(const struct bf_route *route);
/* Makes the reply. `body` may be cut off once it is over the limit. */
void bf_router_run(struct bf_request *request, const struct bf_route *route, const GString *body);
