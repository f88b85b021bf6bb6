/* The API's sockets. Each connection has a thread, since calls to MongoDB block. */
#pragma once

#include "api/request.h"

typedef struct bf_api_server bf_api_server;

/* Takes over the listening socket. `api` must outlive the server. */
bf_api_server *bf_api_server_start(const struct bf_api *api, int listener_fd,
                                   int64_t idle_timeout_ms, struct bf_error *err);
/* Refuses new connections, and returns once each request that has begun is answered. False if some
 * are still running after `timeout_ms`. */
bool bf_api_server_drain(bf_api_server *server, int64_t timeout_ms);
void bf_api_server_stop(bf_api_server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_api_server, bf_api_server_stop)
