/* What an entry changes in a document. No I/O. Private to entry/. */
#pragma once

#include "common/entry/entry.h"

struct bf_decision {
    const struct bf_entry_rules *rules;
    bf_entry *entry;
    const bf_document *before; /* NULL if there is none */
    const bf_document *user;   /* a reminder's, or NULL */
    json_t *templates;         /* message by name, for each that the entry may use */

    json_t *changes; /* starts empty; null removes a field */
    const bf_id *user_id;
    int64_t time_ms;
};

/* These return -1 with entry->err set, and entry->outcome too unless the entry is invalid. */
int bf_decide_user(struct bf_decision *decision);
int bf_decide_reminder(struct bf_decision *decision);

/* NULL for null too. */
json_t *bf_decision_given(const struct bf_decision *decision, const char *name);
json_t *bf_decision_stored(const struct bf_decision *decision, const char *name);
/* A new object: the stored fields with the changes so far. */
json_t *bf_decision_result(const struct bf_decision *decision);
/* Refuses what MongoDB would take for a path or an operator, and `known` names in another case. */
int bf_check_names(json_t *fields, const char *const *known, struct bf_error *err);
/* The zone that the entry gives as `timeZone`; *zone_r is NULL if it gives none. */
int bf_decision_zone(const struct bf_decision *decision, const char **zone_r);
