#include "cli/sync/account.h"

#include "tools/memory.h"

#include <curl/curl.h>
#include <strings.h>

#define USER_VARIABLE "MLFLOW_TRACKING_USERNAME"
#define PASSWORD_VARIABLE "MLFLOW_TRACKING_PASSWORD"
#define TOKEN_VARIABLE "MLFLOW_TRACKING_TOKEN"

const char *variable_value(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A file of variables that was saved on Windows leaves a carriage return at the end of each. */
static char *copy_line(const char *text)
{
    size_t size = strlen(text);
    while (size && (text[size - 1] == '\r' || text[size - 1] == '\n'))
        size--;
    return or_die(string_format("%.*s", (int)size, text));
}

static char *url_part(CURLU *url, CURLUPart which, unsigned flags)
{
    char *part = NULL;
    curl_url_get(url, which, &part, flags);
    char *copy = part ? or_die(string_copy(part)) : NULL;
    curl_free(part);
    return copy;
}

static void url_release(CURLU **url)
{
    curl_url_cleanup(*url);
}

static train_status_t take_url(const char *text, const char *origin, account_t *account)
{
    if (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0)
        return FAIL(TRAIN_ERR_SETTING,
                    "%s must start with http:// or https://, as in http://localhost:5000", origin);
    /* A password with one of these in it would be taken for a host and a path, and be printed. */
    const char *host = strstr(text, "//") + 2, *path = host + strcspn(host, "/");
    if (strpbrk(text, "?#") || strchr(path, '@'))
        return FAIL(TRAIN_ERR_SETTING,
                    "%s must be the server's address alone, with no ? or #. In a password, "
                    "write / ? # and @ as %%2F %%3F %%23 and %%40, or use " PASSWORD_VARIABLE,
                    origin);
    AUTO(url_release) CURLU *url = or_die(curl_url());
    if (curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
        return FAIL(TRAIN_ERR_SETTING, "%s is not a valid URL; check its host and its port",
                    origin);
    if ((account->user = url_part(url, CURLUPART_USER, CURLU_URLDECODE))) {
        account->password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
        account->came_from = "the URL";
    }
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    account->address = or_die(url_part(url, CURLUPART_URL, 0));
    for (char *end = strchr(account->address, '\0'); end[-1] == '/';)
        *--end = '\0';
    return TRAIN_OK;
}

static train_status_t take_token(const char *token, account_t *account)
{
    account->token = copy_line(token);
    account->came_from = TOKEN_VARIABLE;
    for (const char *at = account->token; *at; at++)
        if (is_control_code((unsigned char)*at))
            return FAIL(TRAIN_ERR_SETTING, TOKEN_VARIABLE " has a control character in it");
    return TRAIN_OK;
}

static train_status_t take_workspace(const char *name, account_t *account)
{
    static const char blanks[] = " \t\r\n";
    name += strspn(name, blanks);
    size_t size = 0;
    while (name[size] > ' ' && name[size] <= '~')
        size++;
    if (name[size + strspn(name + size, blanks)])
        return FAIL(TRAIN_ERR_SETTING, WORKSPACE_VARIABLE ": '%s' cannot name a workspace", name);
    account->workspace = size ? or_die(string_format("%.*s", (int)size, name)) : NULL;
    return TRAIN_OK;
}

train_status_t account_load(const char *url, const char *origin, account_t *account)
{
    AUTO_FREE char *line = copy_line(url);
    TRY(take_url(line, origin, account));
    const char *workspace = variable_value(WORKSPACE_VARIABLE);
    TRY(take_workspace(workspace ? workspace : "", account));
    const char *user = variable_value(USER_VARIABLE), *password = variable_value(PASSWORD_VARIABLE),
               *token = variable_value(TOKEN_VARIABLE);
    if (account->user) {
        if (!account->password)
            account->password = copy_line(password ? password : "");
    } else if (user && password) {
        account->user = copy_line(user);
        account->password = copy_line(password);
        account->came_from = USER_VARIABLE " and " PASSWORD_VARIABLE;
    } else if (token) {
        return take_token(token, account);
    } else if (user || password) {
        say("%s is ignored, because %s is not set", user ? USER_VARIABLE : PASSWORD_VARIABLE,
            user ? PASSWORD_VARIABLE : USER_VARIABLE);
    }
    return TRAIN_OK;
}

void account_free(account_t *account)
{
    free(account->address);
    free(account->user);
    free(account->password);
    free(account->token);
    free(account->workspace);
}

void account_append_censored(const account_t *account, buffer_t *out, const char *text)
{
    /* A user with no password is how some servers take a token. */
    const char *secret = !account->user       ? account->token
                         : *account->password ? account->password
                                              : account->user;
    for (const char *found; secret && *secret && (found = strstr(text, secret));
         text = found + strlen(secret))
        buffer_printf(out, "%.*s***", (int)(found - text), text);
    buffer_append_text(out, text);
}
