#include <string.h>

#include "common/entry/schedule.h"
#include "common/push/compose.h"

static const char *const known[] = { "userId",   "time",   "timeZone",  "message", "template",
                                     "priority", "repeat", "isDeleted", "state",   NULL };
/* A PUT that leaves one of these out removes it. */
static const char *const optional[] = { "message", "template", "priority", "repeat", NULL };
/* Passed over, so that a reply can be changed and sent back. */
static const char *const read_only[] = {
    "id",       "_id",    "state",   "reason",          "job", "queuedFor",
    "previous", "belfry", "warning", "nextOccurrences", NULL
};

/* An unknown one counts as scheduled. */
static enum bf_state state_of(const json_t *fields)
{
    int state = bf_state_find(bf_json_string(fields, "state"));

    if (state <= BF_STATE_QUEUED && json_is_true(json_object_get(fields, "isDeleted")))
        return BF_STATE_CANCELLED;
    return state < 0 ? BF_STATE_SCHEDULED : (enum bf_state)state;
}

static bool is_finished(enum bf_state state)
{
    return state > BF_STATE_QUEUED;
}

static void set_state(struct bf_decision *decision, enum bf_state state, const char *reason)
{
    json_object_set_new(decision->changes, "state", json_string(bf_state_name(state)));
    json_object_set_new(decision->changes, "reason",
                        reason != NULL ? json_string(reason) : json_null());
}

/* A failed or expired one too, which a retry or a replay could otherwise still send. */
static int cancel(struct bf_decision *decision)
{
    int stored = bf_state_find(json_string_value(bf_decision_stored(decision, "state")));

    if (stored != BF_STATE_SENT && stored != BF_STATE_CANCELLED)
        set_state(decision, BF_STATE_CANCELLED, "cancelled by request");
    return 0;
}

static int copy_fields(struct bf_decision *decision)
{
    bf_entry *entry = decision->entry;
    const json_t *is_deleted = bf_decision_given(decision, "isDeleted");
    const json_t *priority = bf_decision_given(decision, "priority");
    int level = bf_priority_find(json_string_value(priority));
    const char *name;
    json_t *value;

    if (bf_check_names(entry->fields, known, &entry->err) < 0)
        return -1;
    if (priority != NULL && (level < 0 || level > BF_PRIORITY_LOW))
        return bf_error_invalid(&entry->err, "priority", "must be high, normal or low");
    if (is_deleted != NULL && !json_is_boolean(is_deleted))
        return bf_error_invalid(&entry->err, "isDeleted", "must be true or false");

    for (const char *const *each = optional; entry->mode != BF_ENTRY_PATCH && *each != NULL; each++)
        json_object_set_new(decision->changes, *each, json_null());
    json_object_foreach (entry->fields, name, value)
        if (!g_strv_contains(read_only, name) ||
            (entry->mode == BF_ENTRY_IMPORT && strcmp(name, "id") == 0))
            json_object_set(decision->changes, name, value);
    return 0;
}

static int decide_user(struct bf_decision *decision)
{
    bf_entry *entry = decision->entry;
    const json_t *given = json_object_get(entry->fields, "userId");

    if (entry->mode == BF_ENTRY_PATCH && given == NULL)
        return 0;
    if (entry->user_ids == NULL)
        entry->user_ids = bf_entry_ids_from_json(given, "userId", &entry->err);
    if (entry->user_ids == NULL)
        return -1;
    decision->user_id = decision->user != NULL ? decision->user->id : entry->user_ids->pdata[0];
    return json_object_set_new(decision->changes, "userId", bf_id_to_plain(decision->user_id));
}

/* The user may yet be stored, or register a device, before the reminder is due. */
static const char *warning_for(const bf_document *user)
{
    if (user == NULL)
        return "the user does not exist yet";
    if (json_is_true(json_object_get(user->fields, "isDeleted")))
        return "the user is deleted";
    return bf_has_device(user->fields) ? NULL : "the user has no device yet";
}

static int check_content(const struct bf_decision *decision, json_t *result)
{
    bf_entry *entry = decision->entry;
    const bf_id *id = decision->before != NULL ? decision->before->id : entry->ids->pdata[0];
    g_autoptr(json_t) fields = bf_fields_as_stored(decision->rules->store, BF_REMINDERS, result);
    struct bf_content content = { .message = bf_json_at(result, "message"), .fields = fields };
    const char *name = bf_template_name(bf_json_at(result, "template"), &entry->err);

    if (name == NULL)
        return -1;
    json_object_set_new(fields, "_id", bf_id_to_plain(id));
    content.template = json_object_get(decision->templates, name);
    if (content.message == NULL && !json_is_object(content.template))
        return bf_error_invalid(&entry->err, "template",
                                "there is none named \"%.60s\"; store it, or give a message", name);
    return bf_compose_check(&content, &entry->err);
}

/* Only an import may bring a state with it: that of a reminder that has ended elsewhere. */
static int check_given_state(const struct bf_decision *decision, enum bf_state stored)
{
    bf_entry *entry = decision->entry;
    const json_t *given = bf_decision_given(decision, "state");
    int state = bf_state_find(json_string_value(given));

    if (given == NULL || state == (int)stored ||
        (state >= 0 && (!is_finished(state) || entry->mode == BF_ENTRY_IMPORT)))
        return 0;
    return bf_error_invalid(&entry->err, "state", "%s",
                            entry->mode == BF_ENTRY_IMPORT
                                ? "must be scheduled, queued, sent, failed, expired or cancelled"
                                : "is set by Belfry; to cancel a reminder, DELETE it");
}

static void decide_state(struct bf_decision *decision, enum bf_state stored, bool revives)
{
    const bf_entry *entry = decision->entry;
    int given = bf_state_find(bf_json_string(entry->fields, "state"));
    bool is_moved = decision->before == NULL || decision->time_ms != decision->before->time_ms;

    if (entry->mode == BF_ENTRY_IMPORT && given > BF_STATE_QUEUED) {
        set_state(decision, (enum bf_state)given, bf_json_string(entry->fields, "reason"));
    } else if (json_is_true(bf_decision_given(decision, "isDeleted"))) {
        cancel(decision);
    } else if (revives ||
               (is_moved && (is_finished(stored) || !bf_decision_stored(decision, "state")))) {
        set_state(decision, BF_STATE_SCHEDULED, NULL);
        if (json_is_true(bf_decision_stored(decision, "isDeleted")))
            json_object_set_new(decision->changes, "isDeleted", json_null());
    }
}

static void change_nothing(struct bf_decision *decision)
{
    json_object_clear(decision->changes);
    decision->user_id = decision->before->user_id;
    decision->time_ms = decision->before->time_ms;
}

static int edit(struct bf_decision *decision)
{
    bf_entry *entry = decision->entry;
    const bf_document *before = decision->before;
    enum bf_state stored = before != NULL ? state_of(before->fields) : BF_STATE_SCHEDULED;
    /* After a DELETE, the same PUT makes it anew; one that says "cancelled" was only read back. */
    bool revives = entry->mode == BF_ENTRY_PUT && stored == BF_STATE_CANCELLED &&
                   state_of(entry->fields) != BF_STATE_CANCELLED;

    if (check_given_state(decision, stored) < 0 || copy_fields(decision) < 0 ||
        decide_user(decision) < 0 ||
        bf_decide_schedule(decision, before != NULL && !is_finished(stored), revives) < 0)
        return -1;
    if (entry->mode == BF_ENTRY_IMPORT && is_finished(stored) &&
        (stored == BF_STATE_CANCELLED || decision->time_ms <= decision->rules->now_ms)) {
        change_nothing(decision);
        return 0;
    }
    decide_state(decision, stored, revives);

    g_autoptr(json_t) result = bf_decision_result(decision);
    if (is_finished(state_of(result)))
        return 0;
    entry->warning = warning_for(decision->user);
    return check_content(decision, result);
}

static int create_once(struct bf_decision *decision)
{
    bf_entry *entry = decision->entry;
    g_autofree char *request = bf_json_fingerprint(entry->fields);

    if (decision->before == NULL)
        return edit(decision) < 0 ? -1
                                  : json_object_set_new(decision->changes, "belfry",
                                                        json_pack("{ss}", "request", request));
    if (g_strcmp0(bf_json_string(bf_decision_stored(decision, "belfry"), "request"), request) == 0)
        return 0;
    entry->outcome = BF_ENTRY_KEY_REUSED;
    return bf_error_invalid(&entry->err, "Idempotency-Key", "was used for a different request");
}

int bf_decide_reminder(struct bf_decision *decision)
{
    bf_entry *entry = decision->entry;

    if (decision->before == NULL &&
        (entry->mode == BF_ENTRY_PATCH || entry->mode == BF_ENTRY_DELETE)) {
        entry->outcome = BF_ENTRY_MISSING;
        return bf_error_invalid(&entry->err, "", "there is no such reminder");
    }
    if (entry->mode == BF_ENTRY_DELETE)
        return cancel(decision);
    return entry->mode == BF_ENTRY_CREATE ? create_once(decision) : edit(decision);
}
