/* Fills the parcels of one read with a payload for each device. For the kinds that send. */
#pragma once

#include "executor/kinds/kind.h"

/* Set `shop` and `source`, and zero the rest. */
typedef struct bf_packer {
    const struct bf_workshop *shop;
    const char *source;    /* of the delivery ids */
    GHashTable *templates; /* name -> message, or NULL if there is none: each is read once */
} bf_packer;

void bf_packer_clear(bf_packer *packer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(bf_packer, bf_packer_clear)

struct bf_packing {
    const bf_id *id;     /* the job's */
    const bf_user *user; /* NULL if it does not exist */
    const json_t *message, *template_name, *fields;
};

/* Whatever is wrong with the user or the content dooms this parcel alone. Fails only if MongoDB
 * does. */
int bf_packer_fill(bf_packer *packer, const struct bf_packing *packing, bf_parcel *parcel,
                   struct bf_error *err);

/* The job's ids at `positions`, borrowed. */
GPtrArray *bf_ids_at(const bf_job *job, const GArray *positions);
