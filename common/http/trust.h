/* Which servers we talk to, and whose certificates we believe. */
#pragma once

#include <openssl/x509.h>
#include <stdbool.h>

#include "common/base/error.h"

/* The CAs in `ca_file`, or the system's if it is NULL. For X509_STORE_free(). */
X509_STORE *bf_trust_load(const char *ca_file, struct bf_error *err);

/* Refuses a URL that would carry a secret in clear text: all but https, and http to loopback. */
int bf_url_check(const char *url, struct bf_error *err);
/* The same for a setting that names an origin. Returns it without a last slash, for g_free(). */
char *bf_origin_parse(const char *setting, const char *text, struct bf_error *err);
/* Whether a proxy from the environment must stay out: it could not reach this URL. */
bool bf_url_is_local(const char *url);
