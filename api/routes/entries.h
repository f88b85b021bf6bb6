/* What the routes that store users and reminders share. */
#pragma once

#include "api/request.h"
#include "common/entry/entry.h"

struct bf_entry_rules bf_request_rules(const struct bf_request *request);
unsigned bf_entry_status(const bf_entry *entry);
/* Stores one entry. If it fails, so does the request, with the entry's status and error. */
int bf_request_store(struct bf_request *request, const struct bf_entry_rules *rules,
                     enum bf_collection collection, bf_entry *entry);
