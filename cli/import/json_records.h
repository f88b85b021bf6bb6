/* The objects of a JSON file as mongoexport writes it: one a line, indented, or in an array. */
#pragma once

#include "cli/import/input.h"
#include "common/base/json.h"

enum bf_json_layout { BF_JSON_NONE, BF_JSON_LINES, BF_JSON_INDENTED, BF_JSON_ARRAY };

struct bf_json_records {
    struct bf_input *input;
    enum bf_json_layout layout;
    bool is_in_array;
};

/* False if the input does not start like JSON; then nothing has been taken from it. */
bool bf_json_records_start(struct bf_json_records *records, struct bf_input *input);
/* *line_r is where the record starts, good or bad. */
enum bf_read bf_json_records_read(struct bf_json_records *records, json_t **record_r,
                                  int64_t *line_r, struct bf_error *err);
