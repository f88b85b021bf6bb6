/* How long to wait before trying again. */
#pragma once

#include <stdint.h>

/* `first_ms`, doubled for each earlier failure, and at most `longest_ms`. */
int64_t bf_backoff(int64_t first_ms, int failures, int64_t longest_ms);

/* The wait after a push has failed `failures` times before. `asked_ms` is the provider's least
 * wait, and `noise` any random number. Jitter only lengthens it, as both are minimums. */
int64_t bf_retry_wait(int64_t retry_min_ms, int failures, int64_t asked_ms, uint32_t noise);
