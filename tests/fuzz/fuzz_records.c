#include "cli/import/csv.h"
#include "cli/import/json_records.h"
#include "tests/fuzz/fuzz.h"

static void read_csv(struct bf_input *input, char separator)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    int64_t line = 0, previous_line = 0;
    struct bf_error err;
    enum bf_read read;

    while ((read = bf_csv_read(input, separator, cells, &line, &err)) <= BF_READ_BAD) {
        g_assert(line > previous_line);
        previous_line = line;
        for (guint i = 0; read == BF_READ_RECORD && i < cells->len; i++)
            g_assert(g_utf8_validate(cells->pdata[i], -1, NULL));
    }
}

static void read_json(struct bf_json_records *records)
{
    struct bf_error err;
    int64_t line;

    for (enum bf_read read = BF_READ_RECORD; read <= BF_READ_BAD;) {
        g_autoptr(json_t) record = NULL;

        read = bf_json_records_read(records, &record, &line, &err);
        g_assert((read == BF_READ_RECORD) == json_is_object(record));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct bf_input input;
    struct bf_json_records records;
    FILE *file = fmemopen((void *)bytes, length, "r");

    if (file == NULL)
        return 0;
    bf_input_start(&input, file);
    if (bf_json_records_start(&records, &input))
        read_json(&records);
    else
        read_csv(&input, ",;\t"[length % 3]);
    fclose(file);
    return 0;
}
