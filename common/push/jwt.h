/* Signed JSON Web Tokens. Thread: any. */
#pragma once

#include <openssl/evp.h>

#include "common/base/json.h"

/* The unencrypted PEM private key of that type ("RSA", "EC"), or NULL. For EVP_PKEY_free(). */
EVP_PKEY *bf_jwt_key_parse(const char *pem, const char *type);
/* RS256 with an RSA key, ES256 with a P-256 one. `key_id` may be NULL. For g_free(). */
char *bf_jwt_sign(EVP_PKEY *key, const char *key_id, const json_t *claims);
