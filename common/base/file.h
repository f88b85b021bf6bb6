/* Reads the small files that settings name: keys, schemas, templates. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* The file's UTF-8 text, less a byte order mark, for g_free(). NULL on failure. */
char *bf_file_read(const char *path, struct bf_error *err);
/* The JSON object that the file holds. An error never quotes it: it may be a key. */
json_t *bf_file_read_json(const char *path, struct bf_error *err);
/* The system's bundle of CAs, or NULL. A packaged OpenSSL's or libcurl's own idea of it is a path
 * on the machine that built them. */
const char *bf_system_ca_file(void);
