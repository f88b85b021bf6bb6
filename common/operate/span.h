/* Times as an operator gives them. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

/* "earliest", "now", an RFC 3339 time, or how long ago ("2h"). An error names `field`. */
int bf_span_parse_end(const char *field, const char *text, int64_t now_ms, int64_t *time_ms_r,
                      struct bf_error *err);
