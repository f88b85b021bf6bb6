#include <string.h>

#include "common/model/job.h"
#include "tests/fuzz/fuzz.h"

/* A message that decodes survives being published again. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    g_autoptr(bf_job) job = NULL;
    g_autoptr(bf_job) again = NULL;
    struct bf_error err;

    if (bf_job_decode((const char *)bytes, length, &job, &err) != BF_JOB_DECODED)
        return 0;
    g_autofree char *message = bf_job_encode(job);
    g_assert(bf_job_decode(message, strlen(message), &again, &err) == BF_JOB_DECODED);
    g_autofree char *message_again = bf_job_encode(again);
    g_assert(strcmp(message, message_again) == 0);
    return 0;
}
