#include "support.h"
#include "api/reader/reader.h"

#include <stdio.h>
#include <train/reader.h>

static path_t scratch;

void fuzz_fail(const char *what)
{
    fprintf(stderr, "not true: %s (%s)\n", what, train_last_error());
    abort();
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    REQUIRE(text);
    return memcpy(text, data, size);
}

static void remove_scratch(void)
{
    path_remove(scratch.text);
}

const char *fuzz_directory(void)
{
    if (!scratch.text[0]) {
        scratch =
            path_format("%s/libtrain-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        REQUIRE(mkdtemp(scratch.text));
        atexit(remove_scratch);
    }
    REQUIRE(!path_remove(scratch.text) && !directory_create(scratch.text, true));
    return scratch.text;
}

void fuzz_put(const char *directory, const char *name, const void *data, size_t size)
{
    path_t path = path_join(directory, name);
    REQUIRE(!directory_create(path_parent(path.text).text, false));
    REQUIRE(!file_store(path.text, O_TRUNC, data, size, false));
}

static void copy_tree(const char *from, const char *to)
{
    strings_t listing;
    REQUIRE(!directory_list(from, "", &listing));
    for (size_t i = 0; i < listing.count; i++) {
        path_t source = path_join(from, listing.all[i]);
        buffer_t contents = {0};
        if (path_is_directory(source.text))
            copy_tree(source.text, path_join(to, listing.all[i]).text);
        else if (file_load(source.text, SIZE_MAX, &contents) == TRAIN_OK)
            fuzz_put(to, listing.all[i], contents.data, contents.size);
        buffer_free(&contents);
    }
    strings_free(&listing);
}

const char *fuzz_trial(void)
{
    copy_tree(FIXTURE, fuzz_directory());
    return scratch.text;
}

static void read_rows(const train_trial_t *trial)
{
    train_rows_t *rows;
    const train_row_t *row;
    if (train_rows_open(trial, &rows) != TRAIN_OK)
        return;
    while (train_rows_next(rows, &row) == TRAIN_OK && row)
        for (size_t i = 0; i < row->count; i++)
            REQUIRE(train_rows_find(rows, path_format("%s", train_rows_value(rows, i)->name).text));
    train_rows_close(rows);
}

static void read_summaries(const train_trial_t *trial)
{
    train_summaries_t *summaries;
    const train_summary_t *summary;
    REQUIRE(!train_summaries_open(trial, &summaries));
    while (!train_summaries_next(summaries, &summary) && summary)
        REQUIRE(!!summary->text + !!summary->histogram + !!summary->image == 1);
    train_summaries_close(summaries);
}

void fuzz_read_trial(const char *directory)
{
    train_trial_t *trial;
    const train_checkpoint_info_t *checkpoint;
    double number;
    if (train_trial_open(directory, &trial) != TRAIN_OK)
        return;
    REQUIRE(train_trial_info(trial)->status && train_trial_record(trial)
            && train_trial_params(trial));
    train_trial_param_double(trial, "lr", &number);
    for (size_t i = 0; !train_trial_checkpoint(trial, i, &checkpoint) && checkpoint; i++)
        train_checkpoint_verify(checkpoint->directory);
    read_rows(trial);
    read_summaries(trial);
    train_trial_close(trial);
}
