/* Users and reminders on their way in, from the API or an import. Each is checked against what is
 * stored, and written only if that has not changed meanwhile. Blocks. Thread: any. */
#pragma once

#include "common/model/spelling.h"
#include "common/store/documents.h"

enum bf_entry_mode {
    BF_ENTRY_CREATE, /* as PUT, but what exists stays as it is */
    BF_ENTRY_PUT,
    BF_ENTRY_PATCH,
    BF_ENTRY_IMPORT, /* as PUT, but undoes no send, cancel or deletion, and adds to devices */
    BF_ENTRY_DELETE,
    BF_ENTRY_ADD_DEVICE, /* for these two, `fields` is the device */
    BF_ENTRY_REMOVE_DEVICE,
};

enum bf_entry_outcome {
    BF_ENTRY_PENDING,
    BF_ENTRY_CREATED,
    BF_ENTRY_UPDATED,
    BF_ENTRY_UNCHANGED,
    /* These set `err`. */
    BF_ENTRY_INVALID,
    BF_ENTRY_MISSING,
    BF_ENTRY_COLLIDED,
    BF_ENTRY_KEY_REUSED, /* CREATE found the work of a different request */
};

typedef struct bf_entry {
    enum bf_entry_mode mode;
    GPtrArray *ids;      /* what its id may mean, in order; a new document gets the first */
    GPtrArray *user_ids; /* likewise for a reminder's user; if NULL, taken from `fields` */
    json_t *fields;      /* plain JSON under Belfry's names */
    json_t *extended;    /* the same in Extended JSON, or NULL */

    enum bf_entry_outcome outcome;
    bf_document *stored; /* what is there afterwards, unless `err` is set */
    const char *warning; /* why a valid reminder will fail as things stand, or NULL */
    struct bf_error err;
} bf_entry;

/* Takes over `ids`, which may be NULL until they are set, and a reference to `fields`. */
bf_entry *bf_entry_new(enum bf_entry_mode mode, GPtrArray *ids, json_t *fields);
void bf_entry_free(bf_entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_entry, bf_entry_free)

static inline bool bf_entry_failed(const bf_entry *entry)
{
    return entry->outcome >= BF_ENTRY_INVALID;
}

/* Takes over `id`, and returns what it may mean: itself, then whatever its text may. */
GPtrArray *bf_entry_ids(bf_id *id);
/* The same for a string or an integer. NULL, with `field` named, for anything else. */
GPtrArray *bf_entry_ids_from_json(const json_t *value, const char *field, struct bf_error *err);

/* Equal but for case, spaces, dashes and underscores: "User ID" and "userId". */
bool bf_names_are_alike(const char *a, const char *b);

bool bf_has_device(const json_t *user_fields);

struct bf_entry_rules {
    bf_store *store;
    int64_t now_ms;
    const char *repeat_zone; /* for a repeat that has none of its own or its user's */
    const char *wall_zone;   /* likewise for a wall time; NULL refuses it */
    enum bf_date_order date_order;
    bool takes_bare_dates; /* as midnight */
    bool ignores_users_zone;
    bool dry_run;
};

/* Settles each pending entry, those with one id in order. -1 if the database fails; storing them
 * again is then harmless. */
int bf_entries_store(const struct bf_entry_rules *rules, enum bf_collection collection,
                     bf_entry **entries, size_t count, struct bf_error *err);
