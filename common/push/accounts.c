#include "common/push/accounts.h"

static void close_account(bf_accounts *accounts, int provider)
{
    g_autofree struct bf_account *account = g_steal_pointer(&accounts->by_provider[provider]);

    if (account == NULL)
        return;
    if (account->details != NULL)
        bf_providers[provider]->close(account->details);
    g_free(account->origin);
    g_free(account->token_url);
}

bf_accounts *bf_accounts_open(const struct bf_push_settings *settings, struct bf_error *err)
{
    g_autoptr(bf_accounts) accounts = g_new0(bf_accounts, 1);

    accounts->timeout_ms = settings->timeout_ms;
    for (int i = 0; bf_providers[i] != NULL; i++) {
        accounts->by_provider[i] = g_new0(struct bf_account, 1);
        int opened = bf_providers[i]->open(settings, accounts->by_provider[i], err);
        if (opened < 0) {
            err->kind = BF_ERROR_INVALID;
            return NULL;
        }
        if (opened == 0)
            close_account(accounts, i);
        accounts->count += opened;
    }
    if (accounts->count > 0 && (accounts->trust = bf_trust_load(settings->ca_file, err)) == NULL)
        return NULL;
    return g_steal_pointer(&accounts);
}

void bf_accounts_free(bf_accounts *accounts)
{
    if (accounts == NULL)
        return;
    for (int i = 0; bf_providers[i] != NULL; i++)
        close_account(accounts, i);
    X509_STORE_free(accounts->trust);
    g_free(accounts);
}
