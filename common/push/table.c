#include "common/push/provider.h"

const struct bf_provider *const bf_providers[] = {
    &bf_fcm,
    &bf_apns,
    &bf_adm,
    NULL,
};

G_STATIC_ASSERT(G_N_ELEMENTS(bf_providers) <= BF_PROVIDERS_MAX + 1);
