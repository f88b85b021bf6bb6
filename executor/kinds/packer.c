#include "executor/kinds/packer.h"

#include "common/push/compose.h"
#include "common/store/templates.h"

void bf_packer_clear(bf_packer *packer)
{
    g_clear_pointer(&packer->templates, g_hash_table_unref);
}

static void release_json(void *json)
{
    json_decref(json);
}

static int find_template(bf_packer *packer, const json_t *template_name, const json_t **template_r,
                         struct bf_error *err)
{
    const char *name = bf_template_name(template_name, err);
    json_t *message;

    if (name == NULL)
        return -1;
    if (packer->templates == NULL)
        packer->templates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_json);
    if (!g_hash_table_lookup_extended(packer->templates, name, NULL, (void **)&message)) {
        if (bf_templates_get(packer->shop->store, name, &message, err) < 0)
            return -1;
        g_hash_table_insert(packer->templates, g_strdup(name), message);
    }
    *template_r = message;
    return message != NULL
               ? 0
               : bf_error_invalid(err, "template", "there is none named \"%.80s\"", name);
}

static void address(const bf_accounts *accounts, const json_t *message,
                    const struct bf_device *device, bf_send *send)
{
    struct bf_error err;

    send->provider = bf_provider_find(device->provider);
    send->device =
        (struct bf_device){ g_strdup(device->provider), g_strdup(device->token), device->is_fid };
    if (send->provider < 0) {
        bf_error_invalid(&err, "provider", "\"%.40s\" is none that Belfry knows", device->provider);
        send->problem = g_strdup(err.text);
    } else if (accounts->by_provider[send->provider] != NULL &&
               bf_providers[send->provider]->shape(accounts->by_provider[send->provider], message,
                                                   device, false, &send->payload, &err) < 0) {
        send->problem = g_strdup(err.text);
    }
}

static json_t *compose(bf_packer *packer, const struct bf_packing *packing, int64_t time_ms,
                       struct bf_error *err)
{
    struct bf_content content = { .message = packing->message, .fields = packing->fields };
    struct bf_delivery_id id = bf_delivery_id(packer->source, packing->id, time_ms);

    if (content.message == NULL &&
        find_template(packer, packing->template_name, &content.template, err) < 0)
        return NULL;
    return bf_compose(&content, &id, err);
}

int bf_packer_fill(bf_packer *packer, const struct bf_packing *packing, bf_parcel *parcel,
                   struct bf_error *err)
{
    const bf_user *user = packing->user;

    if (user == NULL)
        bf_parcel_doom(parcel, BF_STATE_FAILED, "its user does not exist");
    else if (user->is_deleted)
        bf_parcel_doom(parcel, BF_STATE_CANCELLED, "its user is deleted");
    if (user == NULL || parcel->state != BF_STATE_QUEUED)
        return 0;
    if (user->devices->len == 0) {
        parcel->reason = g_strconcat("its user has no device", user->problem != NULL ? ": " : NULL,
                                     user->problem, NULL);
        return 0;
    }

    g_autoptr(json_t) message = compose(packer, packing, parcel->time_ms, err);
    if (message == NULL && err->kind != BF_ERROR_INVALID)
        return -1;
    if (message == NULL) {
        bf_parcel_doom(parcel, BF_STATE_FAILED, err->text);
        return 0;
    }
    parcel->user_id = bf_id_copy(user->id);
    parcel->send_count = user->devices->len;
    parcel->sends = g_new0(bf_send, parcel->send_count);
    for (guint i = 0; i < parcel->send_count; i++)
        address(packer->shop->accounts, message, &g_array_index(user->devices, struct bf_device, i),
                &parcel->sends[i]);
    return 0;
}

GPtrArray *bf_ids_at(const bf_job *job, const GArray *positions)
{
    GPtrArray *ids = g_ptr_array_sized_new(positions->len);

    for (guint i = 0; i < positions->len; i++)
        g_ptr_array_add(ids, job->ids->pdata[g_array_index(positions, guint, i)]);
    return ids;
}
