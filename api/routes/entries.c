#include "api/routes/entries.h"

struct bf_entry_rules bf_request_rules(const struct bf_request *request)
{
    return (struct bf_entry_rules){
        .store = request->api->store,
        .now_ms = request->now_ms,
        .repeat_zone = request->api->time_zone,
        .date_order = BF_DATES_ISO,
    };
}

unsigned bf_entry_status(const bf_entry *entry)
{
    static const unsigned statuses[] = {
        [BF_ENTRY_CREATED] = 201,    [BF_ENTRY_UPDATED] = 200, [BF_ENTRY_UNCHANGED] = 200,
        [BF_ENTRY_INVALID] = 400,    [BF_ENTRY_MISSING] = 404, [BF_ENTRY_COLLIDED] = 409,
        [BF_ENTRY_KEY_REUSED] = 422,
    };

    /* A caller that lost the first reply gets the status that it would have seen. */
    if (entry->mode == BF_ENTRY_CREATE && entry->outcome == BF_ENTRY_UNCHANGED)
        return statuses[BF_ENTRY_CREATED];
    return statuses[entry->outcome];
}

int bf_request_store(struct bf_request *request, const struct bf_entry_rules *rules,
                     enum bf_collection collection, bf_entry *entry)
{
    if (bf_entries_store(rules, collection, &entry, 1, &request->err) < 0)
        return -1;
    if (!bf_entry_failed(entry))
        return 0;
    request->status = bf_entry_status(entry);
    request->err = entry->err;
    return -1;
}
