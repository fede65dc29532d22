/* DeepSpeed's csv_monitor: a file of steps and values for each name. */
#include "formats/csv_table.h"
#include "store/file_names.h"
#include "store/views/view.h"

#define DRAFT_DIRECTORY SCRATCH_PREFIX "csv"

enum {
    FILE_STEM_BYTES = 200
};

typedef struct tag {
    char *file_name; /* NULL before its first value */
    buffer_t pending;
    int64_t last_step;
    uint64_t size; /* of its file */
} tag_t;

typedef struct tag_csv {
    view_t view;
    tag_t *tags; /* by id */
    size_t tag_capacity;
    json_t *file_names; /* a set */
    bool published;
} tag_csv_t;

static path_t draft_directory(const view_t *view)
{
    return path_join(view->directory.text, DRAFT_DIRECTORY);
}

static void forget_tags(tag_csv_t *csv)
{
    for (size_t id = 0; id < csv->tag_capacity; id++) {
        free(csv->tags[id].file_name);
        buffer_free(&csv->tags[id].pending);
        csv->tags[id] = (tag_t){0};
    }
    json_decref(csv->file_names);
    csv->file_names = NULL;
}

static train_status_t restart(view_t *view)
{
    tag_csv_t *csv = (tag_csv_t *)view;
    forget_tags(csv);
    csv->published = false;
    if (!(csv->file_names = json_object()))
        return FAIL_MEMORY();
    TRY(path_remove(draft_directory(view).text));
    return directory_create(draft_directory(view).text, false);
}

/* "a/b" and "a_b" have the same stem, so the later one gets a number. */
static bool begin_tag(tag_csv_t *csv, tag_t *tag, const name_t *name)
{
    char stem[FILE_STEM_BYTES + 1];
    text_file_name(stem, sizeof stem, name->text);
    for (char *word = stem; (word = strstr(word, "tfevents"));)
        *word = 'T'; /* or TensorBoard would try to load it */
    path_t file_name = path_format("%s.csv", stem);
    for (int number = 2; json_object_get(csv->file_names, file_name.text); number++)
        file_name = path_format("%s~%d.csv", stem, number);

    buffer_append_text(&tag->pending, "step,");
    csv_append_text(&tag->pending, path_base_name(name->text));
    buffer_append_text(&tag->pending, "\r\n");
    tag->last_step = INT64_MIN;
    return (tag->file_name = string_copy(file_name.text))
           && json_object_set_new(csv->file_names, file_name.text, json_true()) == 0;
}

static void add(view_t *view, const row_t *row)
{
    tag_csv_t *csv = (tag_csv_t *)view;
    for (size_t i = 0; i < row->count && !view->broken; i++) {
        const name_t *name = row->values[i].name;
        if (!ARRAY_RESERVE(csv->tags, csv->tag_capacity, (size_t)name->id + 1)
            || (!csv->tags[name->id].file_name && !begin_tag(csv, &csv->tags[name->id], name))) {
            view->broken = true;
            return;
        }
        tag_t *tag = &csv->tags[name->id];
        view->untidy |= row->head.step <= tag->last_step;
        tag->last_step = row->head.step;
        char text[2 * NUMBER_ROOM];
        char *end = stpcpy(number_format_int(text, row->head.step), ",");
        end = stpcpy(number_format(end, row->values[i].value), "\r\n");
        buffer_append(&tag->pending, text, (size_t)(end - text));
    }
}

/* No file stays open: there may be more names than descriptors. */
static train_status_t flush(view_t *view)
{
    tag_csv_t *csv = (tag_csv_t *)view;
    path_t directory = csv->published ? view->directory : draft_directory(view);
    for (size_t id = 0; id < csv->tag_capacity; id++) {
        tag_t *tag = &csv->tags[id];
        if (tag->pending.failed)
            return FAIL_MEMORY();
        if (tag->pending.size)
            TRY(file_store(path_join(directory.text, tag->file_name).text, O_APPEND,
                           tag->pending.data, tag->pending.size, false));
        tag->size += tag->pending.size;
        buffer_clear(&tag->pending);
    }
    return TRAIN_OK;
}

static train_status_t publish(view_t *view)
{
    tag_csv_t *csv = (tag_csv_t *)view;
    const char *directory = view->directory.text;
    path_t draft = draft_directory(view);
    FOR_EACH_MEMBER (csv->file_names, name, unused)
        TRY(path_rename(path_join(draft.text, name).text, path_join(directory, name).text));
    csv->published = true;

    strings_auto_t listing = {0};
    train_status_t status = directory_list(directory, "", &listing);
    for (size_t i = 0; status == TRAIN_OK && i < listing.count; i++)
        if (text_equals(strrchr(listing.all[i], '.'), ".csv")
            && !text_equals(listing.all[i], CSV_FILE)
            && !json_object_get(csv->file_names, listing.all[i]))
            status = path_remove(path_join(directory, listing.all[i]).text);
    return status;
}

static bool is_intact(view_t *view, bool thorough)
{
    const tag_csv_t *csv = (tag_csv_t *)view;
    for (size_t id = 0; thorough && id < csv->tag_capacity; id++) {
        const tag_t *tag = &csv->tags[id];
        struct stat facts;
        if (tag->size
            && (stat(path_join(view->directory.text, tag->file_name).text, &facts) != 0
                || (uint64_t)facts.st_size != tag->size))
            return false;
    }
    return true;
}

static void release(view_t *view)
{
    tag_csv_t *csv = (tag_csv_t *)view;
    path_remove(draft_directory(view).text);
    forget_tags(csv);
    free(csv->tags);
}

const view_class_t tag_csv_view = {.size = sizeof(tag_csv_t),
                                   .restart = restart,
                                   .add = add,
                                   .flush = flush,
                                   .publish = publish,
                                   .is_intact = is_intact,
                                   .release = release};
