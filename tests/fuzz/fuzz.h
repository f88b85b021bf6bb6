/* What libFuzzer calls, once for each input. A target aborts if a property does not hold. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* The input up to its first NUL, for g_free(). */
static inline char *fuzz_text(const uint8_t *bytes, size_t length)
{
    return g_strndup(length > 0 ? (const char *)bytes : "", length);
}
