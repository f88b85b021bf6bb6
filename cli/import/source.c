#include "cli/import/source.h"

#include <errno.h>
#include <string.h>

#include "cli/import/columns.h"
#include "cli/import/json_records.h"

#define DERIVED_ID_DIGITS 32

struct bf_source {
    enum bf_collection collection;
    const struct bf_entry_rules *rules;
    struct bf_json_records json;
    bf_columns *columns; /* NULL for JSON */
    struct bf_input input;
};

static int check_stream(const bf_source *source, struct bf_error *err)
{
    if (ferror(source->input.file))
        return bf_error_set(err, "cannot be read: %s", g_strerror(errno));
    return 0;
}

static int find_format(bf_source *source, struct bf_error *err)
{
    if (check_stream(source, err) < 0)
        return -1;
    if (bf_json_records_start(&source->json, &source->input))
        return 0;

    g_autoptr(json_t) names = bf_column_names(source->rules->store, source->collection, err);
    if (names == NULL)
        return -1;
    source->columns = bf_columns_find(&source->input, source->collection, names, err);
    return source->columns != NULL ? 0 : -1;
}

bf_source *bf_source_open(const char *path, enum bf_collection collection,
                          const struct bf_entry_rules *rules, struct bf_error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");

    if (file == NULL) {
        bf_error_invalid(err, "", "%s", g_strerror(errno));
        return NULL;
    }
    g_autoptr(bf_source) source = g_new0(bf_source, 1);
    source->collection = collection;
    source->rules = rules;
    bf_input_start(&source->input, file);
    return find_format(source, err) < 0 ? NULL : g_steal_pointer(&source);
}

void bf_source_close(bf_source *source)
{
    g_clear_pointer(&source->columns, bf_columns_free);
    fclose(source->input.file);
    g_free(source);
}

int64_t bf_source_bytes(const bf_source *source)
{
    return source->input.bytes_taken;
}

static int make_plain(bf_entry *entry)
{
    const char *name;
    json_t *value;

    entry->fields = json_object();
    json_object_foreach (entry->extended, name, value) {
        json_t *plain = json_is_object(value) || json_is_array(value)
                            ? bf_extended_to_plain(value, name, &entry->err)
                            : json_incref(value);

        if (json_object_set_new(entry->fields, name, plain) < 0)
            return -1;
    }
    return 0;
}

static GPtrArray *read_ids(bf_entry *entry, const char *name)
{
    const json_t *typed = json_object_get(entry->extended, name);

    if (json_object_get(typed, "$oid") != NULL && bf_json_string(entry->fields, name) != NULL) {
        bf_id *id = bf_id_from_json(typed);

        if (id != NULL)
            return bf_entry_ids(id);
    }
    return bf_entry_ids_from_json(json_object_get(entry->fields, name), name, &entry->err);
}

/* A row without an id gets one from what it says, so that a second run finds it. That must not
 * depend on how a spreadsheet has spelled the time since. */
static bf_id *derive_id(const bf_source *source, const bf_entry *entry)
{
    g_autoptr(json_t) essence = json_copy(entry->fields);
    struct bf_spelled time;
    struct bf_error unused;

    if (bf_spelling_read(json_object_get(essence, "time"), source->rules->date_order, "", &time,
                         &unused) == 0)
        json_object_set_new(essence, "time", json_pack("[Ib]", (json_int_t)time.ms, time.is_wall));
    g_autofree char *digest = bf_json_fingerprint(essence);
    digest[DERIVED_ID_DIGITS] = '\0';
    return bf_id_new(BF_ID_STRING, digest);
}

static int fill_entry(const bf_source *source, json_t *record, bf_entry *entry)
{
    if (bf_json_is_too_deep(record, BF_JSON_DEPTH_MAX))
        return bf_error_invalid(&entry->err, "", "the record is nested more than %d levels deep",
                                BF_JSON_DEPTH_MAX);
    entry->extended = bf_fields_from_stored(source->rules->store, source->collection, record, true);
    if (make_plain(entry) < 0 || (source->collection == BF_REMINDERS &&
                                  (entry->user_ids = read_ids(entry, "userId")) == NULL))
        return -1;

    const char *id_name = json_object_get(entry->fields, "_id") != NULL ? "_id" : "id";
    if (source->collection == BF_REMINDERS && bf_json_at(entry->fields, id_name) == NULL)
        entry->ids = bf_entry_ids(derive_id(source, entry));
    else
        entry->ids = read_ids(entry, id_name);
    json_object_del(entry->fields, id_name);
    return entry->ids != NULL ? 0 : -1;
}

int bf_source_next(bf_source *source, bf_entry **entry_r, int64_t *line_r, struct bf_error *err)
{
    g_autoptr(bf_entry) entry = bf_entry_new(BF_ENTRY_IMPORT, NULL, NULL);
    g_autoptr(json_t) record = NULL;
    enum bf_read read =
        source->columns != NULL
            ? bf_columns_read(source->columns, &source->input, &record, line_r, &entry->err)
            : bf_json_records_read(&source->json, &record, line_r, &entry->err);

    *entry_r = NULL;
    if (check_stream(source, err) < 0)
        return -1;
    if (read == BF_READ_FAILED)
        return bf_error_set(err, "line %" G_GINT64_FORMAT ": %s", *line_r, entry->err.text);
    if (read == BF_READ_END)
        return 0;
    if (read == BF_READ_BAD || fill_entry(source, record, entry) < 0)
        entry->outcome = BF_ENTRY_INVALID;
    *entry_r = g_steal_pointer(&entry);
    return 0;
}
