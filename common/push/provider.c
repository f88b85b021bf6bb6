#include "common/push/provider.h"

#include <string.h>

/* Shorter text turns up in any sentence by chance, and is no real token. */
#define SECRET_BYTES_MIN 8

void bf_payload_clear(struct bf_payload *payload)
{
    g_free(payload->path);
    g_free(payload->headers);
    g_free(payload->body);
    *payload = (struct bf_payload){ 0 };
}

int bf_provider_find(const char *name)
{
    for (int i = 0; bf_providers[i] != NULL; i++)
        if (strcmp(bf_providers[i]->name, name) == 0)
            return i;
    return -1;
}

static void set_reason(struct bf_verdict *verdict, const char *text)
{
    const char *end;

    g_strlcpy(verdict->reason, text, sizeof(verdict->reason));
    g_utf8_validate(verdict->reason, -1, &end);
    verdict->reason[end - verdict->reason] = '\0';
}

void bf_verdict_explain(struct bf_verdict *verdict, const char *provider, const char *code,
                        const char *wording)
{
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%s %ld", provider, verdict->status);
    if (code != NULL)
        g_string_append_printf(text, " %s", code);
    if (wording != NULL && *wording != '\0')
        g_string_append_printf(text, ": %s", wording);
    set_reason(verdict, text->str);
}

void bf_verdict_follow(struct bf_verdict *verdict, const char *provider, const char *code,
                       const struct bf_reply_rule *rules)
{
    const struct bf_reply_rule *rule = rules;

    while (rule->status != 0 && (rule->status != verdict->status ||
                                 (rule->code != NULL && g_strcmp0(rule->code, code) != 0)))
        rule++;
    if (rule->status != 0) {
        verdict->outcome = rule->outcome;
        verdict->trouble = rule->trouble;
    } else if (verdict->status < 500 && verdict->status != 408) {
        verdict->trouble = BF_TROUBLE_CREDENTIALS;
    }
    bf_verdict_explain(verdict, provider, code, rule->advice);
}

int bf_provider_wanted(const struct bf_required_setting *required, struct bf_error *err)
{
    const char *given = NULL, *missing = NULL;

    for (; required->flag != NULL; required++) {
        const char **first = required->value != NULL ? &given : &missing;
        if (*first == NULL)
            *first = required->flag;
    }
    if (given != NULL && missing != NULL)
        return bf_error_invalid(err, missing, "is needed with %s", given);
    return given != NULL;
}

/* A reason is stored and logged, and a provider may quote the token in its wording. */
static char *without_token(const char *text, const char *token)
{
    GString *hidden = g_string_new(text);
    g_autofree char *hint = bf_device_hint(token);

    if (strlen(token) >= SECRET_BYTES_MIN)
        g_string_replace(hidden, token, hint, 0);
    return g_string_free(hidden, false);
}

void bf_provider_judge(const struct bf_provider *provider, const struct bf_http_reply *reply,
                       const struct bf_device *device, struct bf_verdict *verdict_r)
{
    *verdict_r = (struct bf_verdict){
        .outcome = BF_OUTCOME_RETRY,
        .status = reply->status,
        .retry_after_ms = reply->retry_after_ms,
    };
    if (reply->status == 0) {
        g_autofree char *text = g_strconcat(
            provider->name,
            reply->never_left ? " cannot be reached: " : " did not answer: ", reply->failure, NULL);
        set_reason(verdict_r, text);
        verdict_r->outcome = reply->never_left ? BF_OUTCOME_RETRY : BF_OUTCOME_UNKNOWN;
        verdict_r->trouble = reply->never_left ? BF_TROUBLE_OUTAGE : BF_TROUBLE_NONE;
        return;
    }
    struct bf_http_reply safe = *reply;
    g_autofree char *body = reply->status == 200 ? NULL : without_token(reply->body, device->token);
    if (body != NULL)
        safe.body = body;
    provider->judge(&safe, device, verdict_r);
}
