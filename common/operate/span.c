#include "common/operate/span.h"

#include "common/base/clock.h"

int bf_span_parse_end(const char *field, const char *text, int64_t now_ms, int64_t *time_ms_r,
                      struct bf_error *err)
{
    int64_t ago_ms = 0;

    if (g_str_equal(text, "earliest"))
        *time_ms_r = BF_TIME_MIN;
    else if (g_str_equal(text, "now") || bf_duration_parse(text, &ago_ms, err) == 0)
        *time_ms_r = now_ms - ago_ms;
    else if (bf_time_parse(text, time_ms_r, err) < 0)
        return bf_error_invalid(err, field,
                                "\"%.60s\" is not \"earliest\", a time with its offset such as "
                                "2027-03-01T09:00:00Z, or how long ago, such as 2h",
                                text);
    return 0;
}
