#include "store/record/annotations.h"

#include <sys/file.h>

#define TURN_FILE ".annotations-lock"
#define TURN_WAIT_S 30.0
#define TURN_POLL_S 0.005

enum {
    MOST_BYTES = 64 << 20
};

static bool is_tag(const json_t *item)
{
    return json_is_string(item);
}

static bool is_note(const json_t *item)
{
    return json_get_text(item, "text", NULL) && json_is_number(json_object_get(item, "time"));
}

/* A list that is absent becomes an empty one. */
static train_status_t check_list(json_t *annotations, const char *key,
                                 bool (*is_item)(const json_t *), const char *path,
                                 const char *expected)
{
    const json_t *list = json_object_get(annotations, key);
    if (!list)
        return json_object_set_new(annotations, key, json_array()) == 0 ? TRAIN_OK : FAIL_MEMORY();
    bool is_valid = json_is_array(list);
    FOR_EACH_ITEM (list, index, item)
        is_valid &= is_item(item);
    return is_valid
               ? TRAIN_OK
               : FAIL(TRAIN_ERR_FORMAT, "%.800s: \"%s\" must be a list of %s", path, key, expected);
}

/* Of a key that a person has written twice, the next change would keep only the second. */
static train_status_t load_losing_nothing(const char *path, json_t **loaded)
{
    buffer_auto_t text = {0};
    json_auto_t *strict = NULL;
    json_error_t error;
    TRY(text_load(path, MOST_BYTES, &text));
    TRY(json_parse_object(text.data, text.size, path, loaded));
    train_status_t status =
        json_read(text.data, text.size, JSON_REJECT_DUPLICATES, &error, &strict);
    return status == TRAIN_ERR_FORMAT ? FAIL(status, "%.800s: line %d, column %d: %s", path,
                                             error.line, error.column, error.text)
                                      : status;
}

train_status_t annotations_read(const char *trial_dir, json_t **annotations)
{
    path_t path = path_join(trial_dir, ANNOTATIONS_FILE);
    json_auto_t *loaded = NULL;
    *annotations = NULL;
    if (path_exists(path.text))
        TRY(load_losing_nothing(path.text, &loaded));
    else
        TRY(json_assign(&loaded, json_object()));
    TRY(check_list(loaded, "tags", is_tag, path.text, "texts"));
    TRY(check_list(loaded, "notes", is_note, path.text,
                   "objects, each with a \"time\" in Unix seconds and a \"text\""));
    TRY(secrets_hide_inside(loaded, TEXT_IS_PROSE) ? TRAIN_OK : FAIL_MEMORY());
    *annotations = json_incref(loaded);
    return TRAIN_OK;
}

/* The trial's own lock will not do, since a running job holds it. A file system that has no flock
 * fails with another errno, and there we go ahead. */
static train_status_t wait_for_turn(const file_t *turn)
{
    double deadline = clock_now() + TURN_WAIT_S;
    while (flock(turn->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (clock_now() > deadline)
            return FAIL(TRAIN_ERR_BUSY, "another process has held %.800s for %.0f s", turn->path,
                        TURN_WAIT_S);
        clock_sleep(TURN_POLL_S);
    }
    return TRAIN_OK;
}

static train_status_t change_in_turn(const char *trial_dir, annotations_edit_f edit, void *data)
{
    json_auto_t *annotations = NULL;
    TRY(annotations_read(trial_dir, &annotations));
    TRY(edit(annotations, data));
    TRY(secrets_hide_inside(annotations, TEXT_IS_PROSE) ? TRAIN_OK : FAIL_MEMORY());
    return json_store(path_join(trial_dir, ANNOTATIONS_FILE).text, annotations, true);
}

train_status_t annotations_take_turn(const char *trial_dir, file_t *turn)
{
    path_t path = path_join(trial_dir, TURN_FILE);
    if (path_is_link(path.text))
        TRY(path_remove(path.text));
    TRY(file_open(turn, path.text, O_RDWR | O_CREAT));
    train_status_t status = wait_for_turn(turn);
    return status == TRAIN_OK ? status : file_close(turn, status);
}

train_status_t annotations_change(const char *trial_dir, annotations_edit_f edit, void *data)
{
    file_t turn;
    TRY(annotations_take_turn(trial_dir, &turn));
    return file_close(&turn, change_in_turn(trial_dir, edit, data));
}
