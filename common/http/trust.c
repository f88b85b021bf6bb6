#include "common/http/trust.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"

X509_STORE *bf_trust_load(const char *ca_file, struct bf_error *err)
{
    const char *path = ca_file != NULL ? ca_file : bf_system_ca_file();

    if (path == NULL) {
        bf_error_invalid(err, "--ca-file", "this system has no CAs; install ca-certificates");
        return NULL;
    }
    if (access(path, R_OK) != 0) {
        bf_error_invalid(err, "--ca-file", "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    X509_STORE *store = X509_STORE_new();
    if (X509_STORE_load_file(store, path) != 1) {
        bf_error_invalid(err, "--ca-file", "%s holds no PEM certificate", path);
        ERR_clear_error();
        X509_STORE_free(store);
        return NULL;
    }
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    return store;
}

static bool is_loopback(GUri *uri)
{
    const char *host = g_uri_get_host(uri);

    return g_strcmp0(host, "localhost") == 0 || g_strcmp0(host, "::1") == 0 ||
           (host != NULL && g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127."));
}

int bf_url_check(const char *url, struct bf_error *err)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);

    if (uri == NULL || g_uri_get_host(uri) == NULL || *g_uri_get_host(uri) == '\0' ||
        g_uri_get_userinfo(uri) != NULL)
        return bf_error_invalid(err, "", "is not a URL such as https://HOST[:PORT]");
    if (strcmp(g_uri_get_scheme(uri), "https") != 0 &&
        !(strcmp(g_uri_get_scheme(uri), "http") == 0 && is_loopback(uri)))
        return bf_error_invalid(err, "", "must start with https:// (http:// only for loopback)");
    return 0;
}

char *bf_origin_parse(const char *setting, const char *text, struct bf_error *err)
{
    if (bf_url_check(text, err) < 0) {
        bf_error_prefix(err, "%s", setting);
        return NULL;
    }
    const char *authority = strstr(text, "//") + 2, *path = authority + strcspn(authority, "/?#");
    if (*path != '\0' && strcmp(path, "/") != 0) {
        bf_error_invalid(err, setting, "is an origin, so drop \"%.60s\"", path);
        return NULL;
    }
    return g_strndup(text, (size_t)(path - text));
}

bool bf_url_is_local(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);

    /* Plain http goes only to loopback, a metadata server or the ECS agent. */
    return uri != NULL && (is_loopback(uri) || strcmp(g_uri_get_scheme(uri), "http") == 0);
}
