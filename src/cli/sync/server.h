/* Calls to MLflow's REST API, through libcurl. The status says what the caller can do about a
 * failure:
 *   TRAIN_ERR_UNAVAILABLE  wait, and try again. The call may have taken effect
 *   TRAIN_ERR_SETTING      nothing: the address or the credentials are wrong
 *   TRAIN_ERR_REJECTED     ask for something else: MLflow refused this one call */
#pragma once

#include "cli/sync/account.h"

#include <stdatomic.h>

typedef struct server server_t;

/* Once *is_hurried, a call gets only a few seconds. */
train_status_t server_open(const char *url, const char *origin, const atomic_bool *is_hurried,
                           server_t **server);
void server_close(server_t *server);

/* It holds no secret. */
const char *server_address(const server_t *server);
/* NULL for the server's default. */
const char *server_workspace(const server_t *server);
/* For how long its latest answer asked us to stay away; 0 if it did not. */
double server_retry_after_s(const server_t *server);
/* Has it ever? If not, the address may well be wrong. */
bool server_has_answered(const server_t *server);
/* Was the latest call rejected with this `error_code`? */
bool server_said(const server_t *server, const char *error_code);

/* It must come before any other call. Only the first success asks the server. */
train_status_t server_check_workspace(server_t *server);

/* Both take `arguments`, an object; for the first, of strings. `reply` may be NULL. */
train_status_t server_get(server_t *server, const char *call, json_t *arguments, json_t **reply);
train_status_t server_post(server_t *server, const char *call, json_t *arguments, json_t **reply);
/* For a call that must not arrive twice. */
train_status_t server_post_once(server_t *server, const char *call, const buffer_t *body);

/* A whole number of a reply, which protobuf's JSON may give as a string. */
int64_t reply_int(const json_t *object, const char *key);
