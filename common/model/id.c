#include "common/model/id.h"

#include <inttypes.h>
#include <string.h>

#define OBJECT_ID_DIGITS 24

bf_id *bf_id_new(enum bf_id_type type, const char *text)
{
    size_t size = strlen(text) + 1;
    bf_id *id = g_malloc(sizeof(*id) + size);

    id->type = (char)type;
    memcpy(id->text, text, size);
    return id;
}

bf_id *bf_id_new_integer(int64_t number)
{
    char text[24];

    g_snprintf(text, sizeof(text), "%" PRId64, number);
    return bf_id_new(BF_ID_INTEGER, text);
}

bf_id *bf_id_new_string(const char *text, size_t length)
{
    if (length > BF_ID_BYTES_MAX || !g_utf8_validate_len(text, length, NULL))
        return NULL;
    return bf_id_new(BF_ID_STRING, text);
}

static bf_id *new_object_id(const char *text)
{
    if (text == NULL || strlen(text) != OBJECT_ID_DIGITS ||
        strspn(text, "0123456789abcdefABCDEF") != OBJECT_ID_DIGITS)
        return NULL;
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return bf_id_new(BF_ID_OBJECT, lower);
}

bf_id *bf_id_copy(const bf_id *id)
{
    return (bf_id *)g_strdup((const char *)id);
}

bool bf_id_equal(const bf_id *a, const bf_id *b)
{
    return a->type == b->type && strcmp(a->text, b->text) == 0;
}

bf_id *bf_id_from_json(const json_t *value)
{
    if (json_is_string(value))
        return bf_id_new_string(json_string_value(value), json_string_length(value));
    if (json_is_integer(value))
        return bf_id_new_integer(json_integer_value(value));
    return new_object_id(bf_json_string(value, "$oid"));
}

json_t *bf_id_to_json(const bf_id *id)
{
    if (id->type == BF_ID_OBJECT)
        return json_pack("{ss}", "$oid", id->text);
    if (id->type == BF_ID_INTEGER)
        return json_integer(g_ascii_strtoll(id->text, NULL, 10));
    return json_string(id->text);
}

json_t *bf_id_to_plain(const bf_id *id)
{
    return id->type == BF_ID_OBJECT ? json_string(id->text) : bf_id_to_json(id);
}

GPtrArray *bf_id_candidates(const char *text)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    bf_id *string = bf_id_new_string(text, strlen(text));
    bf_id *object = new_object_id(text);
    g_autoptr(bf_id) integer = bf_id_new_integer(g_ascii_strtoll(text, NULL, 10));

    if (string != NULL)
        g_ptr_array_add(ids, string);
    if (object != NULL)
        g_ptr_array_add(ids, object);
    /* "007" is not the integer 7. */
    if (strcmp(integer->text, text) == 0)
        g_ptr_array_add(ids, g_steal_pointer(&integer));
    return ids;
}
