/* One request to the program that serves --admin-listen on this machine. */
#pragma once

#include "common/base/error.h"

/* Returns the reply's status and its body, for g_free(); or -1 if no answer came. */
int bf_admin_call(const char *listen_address, const char *method, const char *path, char **body_r,
                  struct bf_error *err);
