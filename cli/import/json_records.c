/* jansson parses a whole value at once, so a file is first cut into its records. */
#include "cli/import/json_records.h"

#define SPACE " \t\r\n"

static enum bf_json_layout find_layout(const struct bf_input *input)
{
    g_autofree struct bf_input *preview = g_memdup2(input, sizeof(*input));

    preview->file = NULL;
    bf_input_skip(preview, SPACE);
    int first = bf_input_take(preview), second = bf_input_skip(preview, " \t");

    /* mongoexport writes nothing for an empty collection. */
    if (first == EOF && input->length < sizeof(input->buffer))
        return BF_JSON_LINES;
    if (first == '{')
        return second == '\r' || second == '\n' ? BF_JSON_INDENTED : BF_JSON_LINES;
    /* Above a CSV header, a title may start with a bracket too. */
    second = bf_input_skip(preview, SPACE);
    return first == '[' && (second == '{' || second == ']') ? BF_JSON_ARRAY : BF_JSON_NONE;
}

bool bf_json_records_start(struct bf_json_records *records, struct bf_input *input)
{
    *records = (struct bf_json_records){ input, find_layout(input) };
    return records->layout != BF_JSON_NONE;
}

static void keep(GString *text, int byte)
{
    if (text->len <= BF_RECORD_BYTES_MAX)
        g_string_append_c(text, (char)byte);
}

static void cut_line(struct bf_input *input, GString *text)
{
    for (int byte; (byte = bf_input_take(input)) != EOF && byte != '\n';)
        keep(text, byte);
}

/* False if the value never ends. */
static bool cut_value(struct bf_input *input, GString *text)
{
    bool is_in_string = false, is_escaped = false;
    int64_t depth = 0;

    for (int byte; (byte = bf_input_take(input)) != EOF;) {
        keep(text, byte);
        if (is_in_string && byte == '\n')
            return false;
        if (is_in_string)
            is_in_string = is_escaped || byte != '"';
        else if (byte == '"')
            is_in_string = true;
        else
            depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        is_escaped = !is_escaped && byte == '\\';

        int next = bf_input_peek(input);
        if (!is_in_string && depth <= 0 && (byte == '}' || next == ',' || next == ']'))
            return true;
    }
    return false;
}

/* Steps over what stands between records, and returns a peek at the next. */
static int find_record(struct bf_json_records *records)
{
    if (records->layout != BF_JSON_ARRAY)
        return bf_input_skip(records->input, SPACE);
    for (;;) {
        int byte = bf_input_skip(records->input, SPACE ",");

        if (byte != (records->is_in_array ? ']' : '['))
            return byte;
        records->is_in_array = !records->is_in_array;
        bf_input_take(records->input);
    }
}

static int parse(const GString *text, json_t **record_r, struct bf_error *err)
{
    json_error_t cause;

    if (text->len > BF_RECORD_BYTES_MAX)
        return bf_error_invalid(err, "", "the record is longer than 1 MiB");
    g_autoptr(json_t) record =
        json_loadb(text->str, text->len, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &cause);
    if (record == NULL)
        return bf_error_invalid(err, "", "not JSON: %s", cause.text);
    if (!json_is_object(record))
        return bf_error_invalid(err, "", "not a JSON object");
    *record_r = g_steal_pointer(&record);
    return 0;
}

enum bf_read bf_json_records_read(struct bf_json_records *records, json_t **record_r,
                                  int64_t *line_r, struct bf_error *err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int first = find_record(records);

    *line_r = records->input->line;
    if (first == EOF && !records->is_in_array)
        return BF_READ_END;
    if (records->layout == BF_JSON_LINES) {
        cut_line(records->input, text);
    } else if (!cut_value(records->input, text)) {
        bf_error_invalid(err, "", "a bracket or a quotation mark is never closed");
        return BF_READ_FAILED;
    }
    return parse(text, record_r, err) < 0 ? BF_READ_BAD : BF_READ_RECORD;
}
