#include "cli/sync/server.h"

#include "tools/memory.h"

#include <curl/curl.h>
#include <strings.h>

#define TIMEOUT_VARIABLE "MLFLOW_HTTP_REQUEST_TIMEOUT"
#define AUTHORITY_VARIABLE "MLFLOW_TRACKING_SERVER_CERT_PATH"
#define CERTIFICATE_VARIABLE "MLFLOW_TRACKING_CLIENT_CERT_PATH"

enum {
    DEFAULT_TIMEOUT_S = 120, /* these two as in MLflow's client */
    LONGEST_RETRY_AFTER_S = 6 * 3600,
    CONNECT_TIMEOUT_S = 15,
    HURRIED_TIMEOUT_S = 10,
    MOST_REPLY_BYTES = 256 << 20
};

struct server {
    account_t account;
    CURL *curl;
    struct curl_slist *headers;
    const atomic_bool *is_hurried;
    double give_up_at; /* 0 until this call is hurried */
    double retry_after_s;
    bool has_answered, has_workspaces;
    buffer_t reply;
    char error_code[64];
};

static size_t take_reply(char *data, size_t size, size_t count, void *user)
{
    buffer_t *reply = user;
    buffer_append(reply, data, size * count);
    return reply->failed || reply->size > MOST_REPLY_BYTES ? 0 : size * count;
}

static int should_give_up(void *user, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                          curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    server_t *server = user;
    if (server->give_up_at == 0 && atomic_load(server->is_hurried))
        server->give_up_at = clock_now() + HURRIED_TIMEOUT_S;
    return server->give_up_at > 0 && clock_now() > server->give_up_at;
}

static void add_header(server_t *server, const char *line)
{
    server->headers = or_die(curl_slist_append(server->headers, line));
}

static void set_headers(server_t *server)
{
    const account_t *account = &server->account;
    add_header(server, "Content-Type: application/json");
    add_header(server, "Expect:"); /* it would cost each batch a round trip */
    if (account->token) {
        AUTO_FREE char *line = or_die(string_format("Authorization: Bearer %s", account->token));
        add_header(server, line);
    }
    if (account->workspace)
        add_header(server, path_format("X-MLFLOW-WORKSPACE: %s", account->workspace).text);
    curl_easy_setopt(server->curl, CURLOPT_USERNAME, account->user);
    curl_easy_setopt(server->curl, CURLOPT_PASSWORD, account->password);
    curl_easy_setopt(server->curl, CURLOPT_HTTPHEADER, server->headers);
    curl_easy_setopt(server->curl, CURLOPT_USERAGENT, "trainctl/" TRAIN_VERSION);
}

static train_status_t set_file(server_t *server, const char *variable, CURLoption option)
{
    const char *path = variable_value(variable);
    if (path && access(path, R_OK) != 0)
        return FAIL(TRAIN_ERR_SETTING, "%s: cannot read %s: %s", variable, path, strerror(errno));
    if (path)
        curl_easy_setopt(server->curl, option, path);
    return TRAIN_OK;
}

static bool is_switched_on(const char *variable, bool by_default)
{
    const char *value = variable_value(variable);
    return value ? !strcasecmp(value, "true") || text_equals(value, "1") : by_default;
}

static train_status_t set_tls(server_t *server)
{
    const char *authority = variable_value(AUTHORITY_VARIABLE);
    if (is_switched_on("MLFLOW_TRACKING_INSECURE_TLS", false)) {
        if (authority)
            return FAIL(TRAIN_ERR_SETTING,
                        "set MLFLOW_TRACKING_INSECURE_TLS or " AUTHORITY_VARIABLE ", not both");
        curl_easy_setopt(server->curl, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(server->curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    TRY(set_file(server, AUTHORITY_VARIABLE,
                 authority && path_is_directory(authority) ? CURLOPT_CAPATH : CURLOPT_CAINFO));
    return set_file(server, CERTIFICATE_VARIABLE, CURLOPT_SSLCERT);
}

static train_status_t set_timeouts(server_t *server)
{
    const char *given = variable_value(TIMEOUT_VARIABLE);
    int64_t seconds = DEFAULT_TIMEOUT_S;
    if (given && (!text_to_int(given, &seconds) || seconds < 1 || seconds > INT_MAX / 1000))
        return FAIL(TRAIN_ERR_SETTING, TIMEOUT_VARIABLE ": expected whole seconds, not '%s'",
                    given);
    curl_easy_setopt(server->curl, CURLOPT_TIMEOUT, (long)seconds);
    curl_easy_setopt(server->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(server->curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(server->curl, CURLOPT_XFERINFOFUNCTION, should_give_up);
    curl_easy_setopt(server->curl, CURLOPT_XFERINFODATA, server);
    return TRAIN_OK;
}

static train_status_t set_up(server_t *server, const char *url, const char *origin)
{
    TRY(account_load(url, origin, &server->account));
    set_headers(server);
    curl_easy_setopt(server->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(server->curl, CURLOPT_MAXCONNECTS, 1L);
    curl_easy_setopt(server->curl, CURLOPT_WRITEFUNCTION, take_reply);
    curl_easy_setopt(server->curl, CURLOPT_WRITEDATA, &server->reply);
    TRY(set_tls(server));
    return set_timeouts(server);
}

train_status_t server_open(const char *url, const char *origin, const atomic_bool *is_hurried,
                           server_t **out)
{
    server_t *server = or_die(memory_zeroed(1, sizeof *server));
    curl_global_init(CURL_GLOBAL_DEFAULT);
    server->curl = or_die(curl_easy_init());
    server->is_hurried = is_hurried;
    train_status_t status = set_up(server, url, origin);
    if (status == TRAIN_OK)
        *out = server;
    else
        server_close(server);
    return status;
}

void server_close(server_t *server)
{
    curl_easy_cleanup(server->curl);
    curl_slist_free_all(server->headers);
    curl_global_cleanup();
    account_free(&server->account);
    buffer_free(&server->reply);
    free(server);
}

const char *server_address(const server_t *server)
{
    return server->account.address;
}

const char *server_workspace(const server_t *server)
{
    return server->account.workspace;
}

double server_retry_after_s(const server_t *server)
{
    return server->retry_after_s;
}

bool server_has_answered(const server_t *server)
{
    return server->has_answered;
}

bool server_said(const server_t *server, const char *error_code)
{
    return text_equals(server->error_code, error_code);
}

/* libcurl's longer messages are not used, since they may quote a proxy's password. */
static train_status_t explain_silence(const server_t *server, CURLcode code)
{
    const char *address = server_address(server), *cause = curl_easy_strerror(code);
    long os_error = 0;
    curl_easy_getinfo(server->curl, CURLINFO_OS_ERRNO, &os_error);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return FAIL(TRAIN_ERR_SETTING,
                    "the certificate of %s cannot be verified; name the file of its authority "
                    "in " AUTHORITY_VARIABLE,
                    address);
    if (code == CURLE_SSL_CERTPROBLEM)
        return FAIL(TRAIN_ERR_SETTING,
                    CERTIFICATE_VARIABLE " must name a PEM file with a certificate and its key");
    if (code == CURLE_SSL_CONNECT_ERROR)
        cause = "the TLS handshake failed; should the address start with http://?";
    else if (code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_OPERATION_TIMEDOUT)
        cause = "it did not answer in time";
    else if (code == CURLE_COULDNT_CONNECT && os_error)
        cause = strerror((int)os_error);
    return FAIL(TRAIN_ERR_UNAVAILABLE, "cannot reach %s: %s", address, cause);
}

static train_status_t explain_denial(server_t *server, long http_status)
{
    const account_t *account = &server->account;
    if (strstr(buffer_text(&server->reply), "Invalid Host header"))
        return FAIL(TRAIN_ERR_SETTING,
                    "%s does not answer to that host name; start it with --allowed-hosts, or use "
                    "its IP address",
                    account->address);
    if (!account->came_from)
        return FAIL(TRAIN_ERR_SETTING,
                    "%s wants credentials (HTTP %ld); set MLFLOW_TRACKING_USERNAME and "
                    "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN",
                    account->address, http_status);
    return FAIL(TRAIN_ERR_SETTING, "%s %s the credentials in %s (HTTP %ld)", account->address,
                http_status == 401 ? "does not accept" : "gives too few rights to",
                account->came_from, http_status);
}

static train_status_t explain_refusal(server_t *server, const char *call, long http_status,
                                      const json_t *reply)
{
    const char *address = server_address(server);
    buffer_auto_t message = {0};
    account_append_censored(&server->account, &message, json_get_text(reply, "message", ""));
    snprintf(server->error_code, sizeof server->error_code, "%s",
             json_get_text(reply, "error_code", ""));
    server->has_answered |= *server->error_code != '\0';
    if (http_status == 401 || http_status == 403)
        return explain_denial(server, http_status);
    curl_off_t asked_s = 0;
    if (is_switched_on("MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER", true))
        curl_easy_getinfo(server->curl, CURLINFO_RETRY_AFTER, &asked_s);
    if (http_status == 408 || http_status == 429 || (http_status >= 500 && http_status != 501)
        || (http_status == 413 && asked_s > 0)) {
        server->retry_after_s = (double)MAX(MIN(asked_s, LONGEST_RETRY_AFTER_S), 0);
        return FAIL(TRAIN_ERR_UNAVAILABLE, "%s is in trouble (HTTP %ld)%s%.300s", address,
                    http_status, message.size ? ": " : "", buffer_text(&message));
    }
    if (*server->error_code && !server_said(server, "ENDPOINT_NOT_FOUND"))
        return FAIL(TRAIN_ERR_REJECTED, "%s refused %s: %.500s", address, call,
                    buffer_text(&message));
    /* A proxy may answer for a server that is being restarted. */
    if (server->has_answered)
        return FAIL(http_status == 413 ? TRAIN_ERR_REJECTED : TRAIN_ERR_UNAVAILABLE,
                    "%s answered %s with HTTP %ld, and not as MLflow does", address, call,
                    http_status);
    if (http_status >= 300 && http_status < 400)
        return FAIL(TRAIN_ERR_SETTING,
                    "%s redirects elsewhere (HTTP %ld); it may want https://, or a login", address,
                    http_status);
    return FAIL(TRAIN_ERR_SETTING,
                "%s does not answer as an MLflow server does (HTTP %ld); check the port and the "
                "path",
                address, http_status);
}

static train_status_t perform(server_t *server, int version, const char *call, const char *query,
                              json_t **out)
{
    AUTO_FREE char *url = or_die(
        string_format("%s/api/%d.0/mlflow/%s%s", server_address(server), version, call, query));
    curl_easy_setopt(server->curl, CURLOPT_URL, url);
    buffer_clear(&server->reply);
    *server->error_code = '\0';
    server->give_up_at = server->retry_after_s = 0;
    CURLcode code = curl_easy_perform(server->curl);
    if (code != CURLE_OK)
        return explain_silence(server, code);

    long http_status = 0;
    json_auto_t *reply = NULL;
    curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &http_status);
    json_read(buffer_text(&server->reply), server->reply.size, JSON_ALLOW_NUL, NULL, &reply);
    if (http_status != 200 || !json_is_object(reply))
        return explain_refusal(server, call, http_status, reply);
    server->has_answered = true;
    return out ? json_assign(out, json_incref(reply)) : TRAIN_OK;
}

/* An older server would ignore the header, and show the run to everyone. */
train_status_t server_check_workspace(server_t *server)
{
    if (!server_workspace(server) || server->has_workspaces)
        return TRAIN_OK;
    json_auto_t *reply = NULL;
    long http_status = 0;
    curl_easy_setopt(server->curl, CURLOPT_HTTPGET, 1L);
    train_status_t status = perform(server, 3, "server-info", "", &reply);
    curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &http_status);
    if (http_status != 404 && !server_said(server, "FEATURE_DISABLED"))
        TRY(status);
    server->has_workspaces = json_is_true(json_object_get(reply, "workspaces_enabled"));
    return server->has_workspaces ? TRAIN_OK
                                  : FAIL(TRAIN_ERR_SETTING,
                                         "%s has no workspaces, so nothing is sent; start it with "
                                         "--enable-workspaces, or unset " WORKSPACE_VARIABLE,
                                         server_address(server));
}

train_status_t server_get(server_t *server, const char *call, json_t *arguments, json_t **reply)
{
    buffer_auto_t query = {0};
    FOR_EACH_MEMBER (arguments, name, value) {
        buffer_printf(&query, "%c%s=", query.size ? '&' : '?', name);
        buffer_append_percent_encoded(&query, json_string_value(value), "-._");
    }
    json_decref(or_die(arguments));
    curl_easy_setopt(server->curl, CURLOPT_HTTPGET, 1L);
    return query.failed ? FAIL_MEMORY() : perform(server, 2, call, buffer_text(&query), reply);
}

static train_status_t post(server_t *server, const char *call, const buffer_t *body, json_t **reply)
{
    curl_easy_setopt(server->curl, CURLOPT_POSTFIELDSIZE, (long)body->size);
    curl_easy_setopt(server->curl, CURLOPT_POSTFIELDS, body->data);
    return body->failed ? FAIL_MEMORY() : perform(server, 2, call, "", reply);
}

train_status_t server_post(server_t *server, const char *call, json_t *arguments, json_t **reply)
{
    buffer_auto_t body = {0};
    buffer_append_json(&body, or_die(arguments), false);
    json_decref(arguments);
    return post(server, call, &body, reply);
}

/* If a connection that it has used before dies, libcurl sends the request again by itself. */
train_status_t server_post_once(server_t *server, const char *call, const buffer_t *body)
{
    curl_easy_setopt(server->curl, CURLOPT_FRESH_CONNECT, 1L);
    train_status_t status = post(server, call, body, NULL);
    curl_easy_setopt(server->curl, CURLOPT_FRESH_CONNECT, 0L);
    return status;
}

int64_t reply_int(const json_t *object, const char *key)
{
    int64_t value;
    return text_to_int(json_get_text(object, key, ""), &value) ? value
                                                               : json_get_int(object, key, 0);
}
