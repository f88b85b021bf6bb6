#include "common/base/error.h"

#include <stdarg.h>

/* Errors quote users' bytes and end up in JSON and BSON, which take only whole characters. */
static void copy_as_utf8(char *target, size_t size, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    const char *end;

    g_strlcpy(target, valid, size);
    g_utf8_validate(target, -1, &end);
    target[end - target] = '\0';
}

static int set_text(struct bf_error *err, const char *prefix, const char *text)
{
    g_autofree char *joined = g_strconcat(prefix, *prefix != '\0' ? ": " : "", text, NULL);

    copy_as_utf8(err->text, sizeof(err->text), joined);
    return -1;
}

int bf_error_set(struct bf_error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    err->kind = BF_ERROR_FAILED;
    err->field[0] = '\0';
    return set_text(err, "", text);
}

int bf_error_invalid(struct bf_error *err, const char *field, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    err->kind = BF_ERROR_INVALID;
    copy_as_utf8(err->field, sizeof(err->field), field);
    return set_text(err, err->field, text);
}

int bf_error_prefix(struct bf_error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *prefix = g_strdup_vprintf(format, args);
    va_end(args);
    return set_text(err, prefix, err->text);
}
