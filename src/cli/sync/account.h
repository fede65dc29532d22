/* The server's address and the credentials for it, from a URL and from MLflow's own variables. */
#pragma once

#include "base/base.h"

#define ADDRESS_VARIABLE "MLFLOW_TRACKING_URI"
#define WORKSPACE_VARIABLE "MLFLOW_WORKSPACE"

typedef struct account {
    char *address;         /* without credentials, so it may be printed; no slash at its end */
    char *user, *password; /* both or neither */
    char *token;           /* only if there is no user */
    const char *came_from; /* the credentials; NULL if there are none */
    char *workspace;       /* NULL for the server's default */
} account_t;

/* `origin` names the URL in an error, which never quotes it. */
train_status_t account_load(const char *url, const char *origin, account_t *account);
void account_free(account_t *account);

/* Appends what a server said, with stars for any secret that it repeats. */
void account_append_censored(const account_t *account, buffer_t *out, const char *text);

/* NULL if it is unset or empty. */
const char *variable_value(const char *name);
