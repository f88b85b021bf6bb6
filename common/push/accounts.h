/* The credentials of every provider that the settings turn on. Thread: any, once open. */
#pragma once

#include "common/push/provider.h"

typedef struct bf_accounts {
    struct bf_account *by_provider[BF_PROVIDERS_MAX]; /* NULL where there are none */
    int count;
    X509_STORE *trust;
    int64_t timeout_ms;
} bf_accounts;

/* Reads the keys, and reaches no server. NULL on a bad setting; none at all is not one. */
bf_accounts *bf_accounts_open(const struct bf_push_settings *settings, struct bf_error *err);
void bf_accounts_free(bf_accounts *accounts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bf_accounts, bf_accounts_free)
