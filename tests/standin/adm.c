/* ADM's send route. */
#include "tests/standin/standin.h"

#define PATH "/messaging/registrations/"
#define TYPES "com.amazon.device.messaging."
#define MAX_DATA (6 * 1024)

static void answer(struct exchange *exchange)
{
    exchange_reply(exchange, exchange->status,
                   exchange->status == 200 ? json_pack("{ss}", "registrationID", exchange->token)
                                           : json_pack("{ss*}", "reason", exchange->reason));
}

static bool has_its_headers(const struct exchange *exchange)
{
    const char *type = exchange_header(exchange, "content-type");

    return type != NULL && g_str_has_prefix(type, "application/json") &&
           is(exchange_header(exchange, "accept"), "application/json") &&
           is(exchange_header(exchange, "x-amzn-type-version"), TYPES "ADMMessage@1.0") &&
           is(exchange_header(exchange, "x-amzn-accept-type"), TYPES "ADMSendResult@1.0");
}

static const char *message_fault(json_t *message)
{
    json_t *data = NULL, *notification = NULL;
    const char *priority = "normal", *consolidation_key = "", *checksum = NULL;
    json_int_t expires_after = 60;

    if (json_unpack(message, "{s?o, s?o, s?s, s?s, s?s, s?I !}", "data", &data, "notification",
                    &notification, "priority", &priority, "consolidationKey", &consolidation_key,
                    "md5", &checksum, "expiresAfter", &expires_after) != 0 ||
        (data == NULL && notification == NULL) || strings_size(data) < 0 ||
        (notification != NULL && !json_is_object(notification)) ||
        !IS_ONE_OF(priority, "normal", "high"))
        return "InvalidData";
    if (g_utf8_strlen(consolidation_key, -1) > 64)
        return "InvalidConsolidationKey";
    if (expires_after < 60 || expires_after > 2678400)
        return "InvalidExpiration";
    return NULL;
}

static void refuse(struct exchange *exchange, int status, const char *reason)
{
    exchange->status = status;
    exchange->reason = reason;
}

static void check(struct exchange *exchange)
{
    const char *id = exchange_header(exchange, ":path") + strlen(PATH);
    const char *end = id + strcspn(id, "/");
    g_autoptr(json_t) message =
        json_loadb(exchange->body->str, exchange->body->len, JSON_ALLOW_NUL, NULL);
    const char *fault = message_fault(message);

    exchange->token = g_uri_unescape_segment(id, end, NULL);
    if (!is(end, "/messages"))
        refuse(exchange, 404, NULL);
    else if (bearer_state("adm", bearer_of(exchange)) != BEARER_GOOD)
        refuse(exchange, 401, "AccessTokenExpired");
    else if (exchange->token == NULL || id == end || !g_str_is_ascii(exchange->token))
        refuse(exchange, 400, "InvalidRegistrationId");
    else if (!has_its_headers(exchange))
        refuse(exchange, 400, "InvalidType");
    else if (fault != NULL)
        refuse(exchange, 400, fault);
    else if (strings_size(json_object_get(message, "data")) > MAX_DATA)
        refuse(exchange, 413, "MessageTooLarge");
}

const struct route adm_route = { "adm", PATH, true, check, answer };
