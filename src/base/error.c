#include "base/error.h"

#include "base/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* On the heap: a library with much thread-local storage cannot always be loaded by dlopen. */
static pthread_key_t text_key;
static bool have_key;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static _Thread_local bool text_lost;

static char speaker[64] = "libtrain";

/* No lock guards the pair, since a forked child may speak. `changes` is odd while it is being set.
 */
typedef void (*message_f)(const char *line, void *user);
static struct {
    atomic_uint changes;
    _Atomic message_f handler;
    void *_Atomic user;
} listener;

static void create_key(void)
{
    have_key = pthread_key_create(&text_key, free) == 0;
}

static char *thread_text(void)
{
    pthread_once(&key_once, create_key);
    return have_key ? pthread_getspecific(text_key) : NULL;
}

void error_format(const char *format, ...)
{
    int saved_errno = errno;
    char text[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char *kept = thread_text();
    if (!kept && have_key && (kept = malloc(ERROR_TEXT_SIZE))
        && pthread_setspecific(text_key, kept) != 0) {
        free(kept);
        kept = NULL;
    }
    text_lost = !kept;
    if (kept)
        text_printable(kept, ERROR_TEXT_SIZE, text, strlen(text));
    errno = saved_errno;
}

const char *train_last_error(void)
{
    const char *text = thread_text();
    if (text)
        return text;
    return text_lost ? "out of memory" : "";
}

saved_error_t error_save(train_status_t status)
{
    saved_error_t saved = {status, ""};
    if (status != TRAIN_OK)
        snprintf(saved.text, sizeof saved.text, "%s", train_last_error());
    return saved;
}

train_status_t error_restore(const saved_error_t *saved)
{
    return saved->status == TRAIN_OK ? TRAIN_OK : FAIL(saved->status, "%s", saved->text);
}

const char *train_version(void)
{
    return TRAIN_VERSION;
}

train_status_t error_report(train_status_t status)
{
    static atomic_uint reported;
    unsigned kind = 1U << status;
    if (status != TRAIN_OK && !(atomic_fetch_or(&reported, kind) & kind))
        say("%s", train_last_error());
    return status;
}

void train_set_message_handler(void (*handler)(const char *line, void *user), void *user)
{
    static pthread_mutex_t setting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&setting);
    atomic_fetch_add(&listener.changes, 1);
    atomic_store(&listener.handler, handler);
    atomic_store(&listener.user, user);
    atomic_fetch_add(&listener.changes, 1);
    pthread_mutex_unlock(&setting);
}

/* False if the line is for stderr after all. */
static bool tell_listener(const char *line)
{
    static _Thread_local bool is_telling;
    unsigned changes = atomic_load(&listener.changes);
    message_f handler = atomic_load(&listener.handler);
    void *user = atomic_load(&listener.user);
    if (!handler || is_telling || changes % 2 || changes != atomic_load(&listener.changes))
        return false;
    is_telling = true;
    handler(line, user);
    is_telling = false;
    return true;
}

void say(const char *format, ...)
{
    int saved_errno = errno;
    char text[2 * ERROR_TEXT_SIZE];
    char line[sizeof text + sizeof speaker + 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t length = (size_t)snprintf(line, sizeof line, "%s: ", speaker);
    length += text_printable(line + length, sizeof line - length - 1, text, strlen(text));
    line[length] = '\0';
    if (!tell_listener(line)) {
        line[length++] = '\n';
        while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR) {
        }
    }
    errno = saved_errno;
}

void say_as(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(speaker, sizeof speaker, format, arguments);
    va_end(arguments);
}
