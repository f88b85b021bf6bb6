#include "common/entry/schedule.h"

#include "common/base/clock.h"
#include "common/base/zone.h"
#include "common/model/repeat.h"

static const char *const repeat_names[] = { "cron", "timeZone", "until", NULL };

static const char *user_zone(const struct bf_decision *decision)
{
    if (decision->user == NULL || decision->rules->ignores_users_zone)
        return NULL;
    return bf_json_string(decision->user->fields, "timeZone");
}

static const char *first_of(const char *a, const char *b, const char *c)
{
    return a != NULL ? a : b != NULL ? b : c;
}

/* A date alone stands for its first moment if `day_offset_ms` is 0, and is refused if it is -1. */
static int read_time(const struct bf_decision *decision, const json_t *value, const char *field,
                     const char *zone, int64_t day_offset_ms, int64_t *time_ms_r)
{
    struct bf_error *err = &decision->entry->err;
    struct bf_spelled spelled;

    if (bf_spelling_read(value, decision->rules->date_order, field, &spelled, err) < 0)
        return -1;
    if (spelled.is_date_only && day_offset_ms < 0)
        return bf_error_invalid(err, field, "%.10s has no time of day; add one, such as 09:00",
                                bf_time_text(spelled.ms).text);
    if (spelled.is_wall && zone != NULL && !bf_zone_exists(zone))
        return bf_error_invalid(err, "timeZone", "\"%.60s\" is no IANA time zone", zone);
    if (spelled.is_wall && zone == NULL && decision->entry->mode == BF_ENTRY_IMPORT)
        return bf_error_invalid(err, field,
                                "has no offset or timeZone, and its user %s; pass --time-zone",
                                decision->user != NULL ? "has no zone" : "does not exist");
    if (spelled.is_date_only)
        spelled.ms += day_offset_ms;
    return bf_spelled_resolve(&spelled, zone, field, time_ms_r, err);
}

/* Among the changes, the given repeat gets the entry's zone, and `until` in one spelling. */
static int normalise_repeat(struct bf_decision *decision, json_t *given, const char *entry_zone)
{
    g_autoptr(json_t) repeat = json_object();
    const char *name;
    json_t *value;
    int64_t until_ms = BF_TIME_MAX;

    json_object_foreach (given, name, value) {
        g_autofree char *field = g_strconcat("repeat.", name, NULL);

        if (!g_strv_contains(repeat_names, name) && decision->entry->mode != BF_ENTRY_IMPORT)
            return bf_error_invalid(&decision->entry->err, field,
                                    "is unknown; use cron, timeZone or until");
        if (!json_is_null(value))
            json_object_set(repeat, name, value);
    }
    if (entry_zone != NULL && json_object_get(repeat, "timeZone") == NULL)
        json_object_set_new(repeat, "timeZone", json_string(entry_zone));

    const char *zone = first_of(bf_json_string(repeat, "timeZone"), user_zone(decision),
                                decision->rules->repeat_zone);
    if ((value = json_object_get(repeat, "until")) != NULL) {
        if (read_time(decision, value, "repeat.until", zone, BF_DAY - 1, &until_ms) < 0)
            return -1;
        json_object_set_new(repeat, "until", json_string(bf_time_text(until_ms).text));
    }
    return json_object_set(decision->changes, "repeat", repeat);
}

static int64_t time_in(const json_t *object, const char *name, int64_t fallback_ms)
{
    const char *text = bf_json_string(object, name);
    struct bf_error unused;
    int64_t time_ms;

    return text != NULL && bf_time_parse(text, &time_ms, &unused) == 0 ? time_ms : fallback_ms;
}

static bool is_same(const json_t *a, const json_t *b, const char *name)
{
    const json_t *first = json_object_get(a, name), *second = json_object_get(b, name);

    return first == second || json_equal(first, second);
}

/* Whether a repeat that is given no time stays at the stored one. */
static bool keeps_its_place(const struct bf_decision *decision, const json_t *repeat,
                            bool is_running, bool restarts)
{
    const json_t *old = bf_decision_stored(decision, "repeat");

    if (decision->time_ms == BF_TIME_UNSET || restarts)
        return false;
    if (old == NULL)
        return is_running && decision->entry->mode == BF_ENTRY_PATCH;
    return is_same(old, repeat, "cron") && is_same(old, repeat, "timeZone") &&
           (is_running || is_same(old, repeat, "until"));
}

static int schedule_repeat(struct bf_decision *decision, const json_t *repeat, int64_t given_ms,
                           bool is_running, bool restarts)
{
    struct bf_error *err = &decision->entry->err;
    int64_t done_ms = time_in(bf_decision_stored(decision, "previous"), "time", BF_TIME_UNSET);
    g_autoptr(bf_repeat) parsed = bf_repeat_parse(
        repeat, first_of(user_zone(decision), decision->rules->repeat_zone, NULL), err);

    if (parsed == NULL)
        return -1;
    /* A repeat's `time` moves on, so a repeated request names an occurrence that is over. */
    if (given_ms > done_ms)
        decision->time_ms = given_ms;
    else if (!keeps_its_place(decision, repeat, is_running, restarts))
        decision->time_ms = bf_repeat_next(parsed, decision->rules->now_ms);

    if (decision->time_ms > time_in(repeat, "until", BF_TIME_MAX))
        return bf_error_invalid(err, "repeat.until", "leaves no occurrence%s",
                                is_running ? "; to end the reminder, cancel it" : "");
    return 0;
}

int bf_decide_schedule(struct bf_decision *decision, bool is_running, bool restarts)
{
    const bf_entry *entry = decision->entry;
    json_t *given_repeat = bf_decision_given(decision, "repeat");
    const json_t *time = json_object_get(entry->fields, "time");
    int64_t given_ms = BF_TIME_UNSET;
    const char *zone;

    if (bf_decision_zone(decision, &zone) < 0 ||
        (json_is_object(given_repeat) && normalise_repeat(decision, given_repeat, zone) < 0))
        return -1;
    if (entry->mode == BF_ENTRY_PATCH && time == NULL && given_repeat == NULL)
        return 0;

    g_autoptr(json_t) result = bf_decision_result(decision);
    const json_t *repeat = json_object_get(result, "repeat");

    zone = first_of(zone, bf_json_string(repeat, "timeZone"), user_zone(decision));
    if ((repeat == NULL || bf_decision_given(decision, "time") != NULL) &&
        read_time(decision, time, "time", first_of(zone, decision->rules->wall_zone, NULL),
                  decision->rules->takes_bare_dates ? 0 : -1, &given_ms) < 0)
        return -1;
    if (repeat == NULL)
        decision->time_ms = given_ms;
    else if (schedule_repeat(decision, repeat, given_ms, is_running, restarts) < 0)
        return -1;
    return json_object_set_new(decision->changes, "time",
                               json_string(bf_time_text(decision->time_ms).text));
}
