/* Writes tensors whole into one file, a batch at a time. */
#include "api/reader/tensors.h"
#include "cli/catalog.h"
#include "store/record/trial.h"
#include "tools/memory.h"

#include <fnmatch.h>

enum {
    BATCH_BYTES = 16 << 20
};

typedef struct merged {
    tensor_entry_t entry;
    const stored_tensor_t *stored;
} merged_t;

typedef struct merging {
    train_tensors_t *tensors;
    LIST_OF(merged_t) entries; /* of the new file, in its order */
    size_t left_out;           /* for being only for a resume */
    uint64_t bytes;
    file_t file;
    char *batch;
    size_t batch_size;
    LIST_OF(wanted_box_t) boxes; /* that will fill the batch */
} merging_t;

static void merging_close(merging_t *merging)
{
    train_tensors_close(merging->tensors);
    free(merging->entries.all);
    free(merging->batch);
    free(merging->boxes.all);
}

/* A name may itself hold brackets. */
static bool matches(const char *pattern, const char *name)
{
    return text_equals(pattern, name) || fnmatch(pattern, name, 0) == 0;
}

static train_status_t choose_tensors(merging_t *merging, const json_t *patterns)
{
    const char *source = merging->tensors->source.text;
    AUTO_FREE bool *is_used = or_die(memory_zeroed(json_array_size(patterns), sizeof *is_used));
    const train_tensor_info_t *info;
    for (size_t i = 0; (info = train_tensors_info(merging->tensors, i)); i++) {
        bool is_chosen = !patterns && !merging->tensors->inventory.tensors[i].is_resume_only;
        merging->left_out += !patterns && !is_chosen;
        FOR_EACH_ITEM (patterns, index, pattern)
            if (matches(json_string_value(pattern), info->name))
                is_chosen = is_used[index] = true;
        if (!is_chosen)
            continue;
        const stored_tensor_t *stored;
        TRY(tensors_find_readable(merging->tensors, info->name, &stored));
        ARRAY_NEED(merging->entries.all, merging->entries.capacity, merging->entries.count + 1);
        merging->entries.all[merging->entries.count++] =
            (merged_t){{.name = info->name, .dtype = stored->dtype, .box = stored->whole}, stored};
    }
    FOR_EACH_ITEM (patterns, index, pattern)
        if (!is_used[index])
            return FAIL(TRAIN_ERR_ARGUMENT, "no tensor of %s matches '%s'", source,
                        json_string_value(pattern));
    if (!merging->entries.count)
        return FAIL(TRAIN_ERR_ARGUMENT, "%s has no tensors%s", source,
                    merging->left_out ? " but those for a resume; name them with --tensor" : "");
    return TRAIN_OK;
}

static train_status_t strip_prefix(merging_t *merging, const char *given)
{
    /* Without its dot, it would leave one at the start of every name. */
    path_t prefix = path_format("%s", given);
    for (size_t i = 0; i < merging->entries.count; i++) {
        const char *name = merging->entries.all[i].entry.name;
        if (text_starts_with(name, given) && name[strlen(given)] == '.')
            prefix = path_format("%s.", given);
    }
    json_auto_t *taken = or_die(json_object());
    strings_auto_t others = {0};
    for (size_t i = 0; i < merging->entries.count; i++) {
        const char **name = &merging->entries.all[i].entry.name, *whole = *name;
        if (text_starts_with(whole, prefix.text))
            *name += strlen(prefix.text);
        else if (!strings_add(&others, "%s", whole))
            return FAIL_MEMORY();
        if (!**name || text_equals(*name, METADATA_KEY) || json_object_get(taken, *name))
            return FAIL(TRAIN_ERR_ARGUMENT,
                        "with --strip-prefix, \"%.200s\" would have no name of its own; choose "
                        "fewer tensors with --tensor",
                        whole);
        if (json_object_set_new(taken, *name, json_true()))
            return FAIL_MEMORY();
    }
    if (others.count == merging->entries.count)
        return FAIL(TRAIN_ERR_ARGUMENT, "no name starts with '%s': there are %s", given,
                    strings_brief(&others).text);
    if (others.count)
        say("these lack the prefix, and keep their names: %s. To leave them out, add --tensor "
            "'%s*'",
            strings_brief(&others).text, prefix.text);
    return TRAIN_OK;
}

/* Under names that it does not know, from_pretrained gives a model of random weights. */
static void mention_prefix(const merging_t *merging)
{
    const char *first = merging->entries.all->entry.name;
    size_t size = strcspn(first, ".") + 1;
    for (size_t i = 0; i < merging->entries.count; i++)
        if (!first[size - 1] || strncmp(merging->entries.all[i].entry.name, first, size) != 0)
            return;
    say("every name starts with '%.*s'. If the model's own do not, add --strip-prefix", (int)size,
        first);
}

/* Of a checkpoint, the step; and of one in a trial, the parameters. */
static json_t *describe_source(const train_tensors_t *tensors)
{
    train_trial_t *trial = NULL;
    if (!tensors->is_checkpoint)
        return NULL;
    train_trial_open(path_parent(tensors->source.text).text, &trial);
    json_t *metadata = or_die(json_pack("{ss ss*}", "step",
                                        path_format("%" PRId64, tensors->manifest.next_step).text,
                                        "params", train_trial_params(trial)));
    train_trial_close(trial);
    return metadata;
}

static train_status_t write_batch(merging_t *merging)
{
    TRY(tensors_read_boxes(merging->tensors, merging->boxes.all, merging->boxes.count));
    TRY(file_write(&merging->file, merging->batch, merging->batch_size));
    file_start_sync(&merging->file);
    merging->batch_size = merging->boxes.count = 0;
    return TRAIN_OK;
}

static train_status_t add_tensor(merging_t *merging, const merged_t *merged)
{
    const tensor_entry_t *entry = &merged->entry;
    size_t item_bytes = dtype_size(entry->dtype);
    for (int64_t done = 0; done < box_volume(&entry->box);) {
        if (BATCH_BYTES - merging->batch_size < item_bytes)
            TRY(write_batch(merging));
        int64_t room = (int64_t)((BATCH_BYTES - merging->batch_size) / item_bytes);
        box_t box = box_stretch(&entry->box, done, room);
        ARRAY_NEED(merging->boxes.all, merging->boxes.capacity, merging->boxes.count + 1);
        merging->boxes.all[merging->boxes.count++] =
            (wanted_box_t){merged->stored,
                           box,
                           entry->dtype,
                           {.data = merging->batch + merging->batch_size},
                           .overflows = NULL};
        merging->batch_size += (size_t)box_volume(&box) * item_bytes;
        done += box_volume(&box);
    }
    return TRAIN_OK;
}

static train_status_t write_contents(merging_t *merging)
{
    buffer_auto_t header = {0};
    json_auto_t *metadata = describe_source(merging->tensors);
    merging->bytes =
        safetensors_arrange(merging->entries.all, merging->entries.count, sizeof(merged_t));
    TRY(safetensors_format(&header, merging->entries.all, merging->entries.count, sizeof(merged_t),
                           false, metadata));
    TRY(file_write(&merging->file, header.data, header.size));
    merging->batch = or_die(memory_resize(NULL, BATCH_BYTES));
    for (size_t i = 0; i < merging->entries.count; i++)
        TRY(add_tensor(merging, &merging->entries.all[i]));
    TRY(write_batch(merging));
    return file_sync(&merging->file);
}

/* It is hidden and may be huge, so an interrupt must not leave it behind. */
static path_t partial;

static void remove_partial_and_die(int signal_number)
{
    unlink(partial.text);
    raise(signal_number);
}

static void remove_partial_on_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
    struct sigaction old,
        action = {.sa_handler = remove_partial_and_die, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}

/* A copy is never more readable than its source. */
static void keep_as_private(const merging_t *merging)
{
    const inventory_t *inventory = &merging->tensors->inventory;
    struct stat own, source;
    if (fstat(merging->file.descriptor, &own) != 0)
        return;
    for (size_t i = 0; i < inventory->count.files; i++)
        if (stat(inventory_text(inventory, inventory->files[i].path), &source) == 0
            && !(source.st_mode & S_IROTH))
            own.st_mode &= source.st_gid == own.st_gid && source.st_mode & S_IRGRP
                               ? S_IRWXU | S_IRWXG
                               : S_IRWXU;
    fchmod(merging->file.descriptor, own.st_mode & DEFFILEMODE);
}

static train_status_t write_file(merging_t *merging, const char *path)
{
    /* Two merges to one path must not share it. */
    partial = path_of_partial(path_join(path_parent(path).text, hex_id_random().text).text);
    remove_partial_on_signals();
    if (file_open(&merging->file, partial.text, O_WRONLY | O_CREAT | O_EXCL) != TRAIN_OK)
        return FAIL(TRAIN_ERR_IO, "cannot create %s: %s", path, strerror(errno));
    keep_as_private(merging);
    train_status_t status = file_close(&merging->file, write_contents(merging));
    if (status == TRAIN_OK)
        status = path_rename(partial.text, path);
    if (status != TRAIN_OK)
        path_discard(partial.text);
    return status;
}

static train_status_t check_output(const train_tensors_t *tensors, const char *path)
{
    struct stat facts;
    if (lstat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return FAIL(TRAIN_ERR_ARGUMENT, "%s exists, and is not a plain file", path);
    path_t output = path_absolute(path), folder = path_parent(output.text);
    if (text_equals(output.text, tensors->source.text))
        return FAIL(TRAIN_ERR_ARGUMENT, "%s is the file that is being read", path);
    /* Torch takes every safetensors file of a folder for a part of it. */
    if (text_equals(folder.text, tensors->source.text) || path_is_checkpoint(folder.text))
        return FAIL(TRAIN_ERR_ARGUMENT, "%s would be taken for a part of %s; put it elsewhere",
                    path, folder.text);
    return TRAIN_OK;
}

static int run(const command_line_t *given)
{
    const char *output = flag_text(given, "output", "");
    if (!*output) {
        say("merge needs a file to write, such as -o model" SAFETENSORS_SUFFIX);
        return EXIT_USAGE;
    }
    path_t source;
    catalog_auto_t catalog = {0};
    if (!catalog_open_tensors(given, &source, &catalog))
        return EXIT_BAD_TRIAL;
    AUTO(merging_close) merging_t merging = {0};
    if (train_tensors_open(*source.text ? source.text : catalog.entries->trial->info.directory,
                           &merging.tensors)
        != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    if (path_refuse_url(output, "--output") != TRAIN_OK
        || check_output(merging.tensors, output) != TRAIN_OK)
        return complain(EXIT_USAGE);
    const char *prefix = flag_text(given, "strip-prefix", "");
    if (choose_tensors(&merging, flag_values(given, "tensor")) != TRAIN_OK
        || (*prefix && strip_prefix(&merging, prefix) != TRAIN_OK)
        || write_file(&merging, output) != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    say("wrote %s, with %zu tensor%s (%s MB) from %s", output, merging.entries.count,
        merging.entries.count == 1 ? "" : "s", number_brief((double)merging.bytes / 1e6).text,
        merging.tensors->source.text);
    if (merging.left_out)
        say("left out %zu that only a resume needs; --tensor '*' takes them too", merging.left_out);
    if (!*prefix && merging.tensors->is_checkpoint)
        mention_prefix(&merging);
    return 0;
}

static const flag_t flags[] = {
    {"output", "FILE", "Where to write it. Required", 'o'},
    {"tensor", "PATTERN", "Only tensors with such a name, as in 'model.*'. Repeats", 0},
    {"strip-prefix", "TEXT", "Take this, such as 'model.', from the start of the names", 0},
    {0},
};

const command_t merge_command = {"merge", "[TRIAL|CHECKPOINT]",
                                 "Write a checkpoint's tensors, whole, into one .safetensors file",
                                 flags, run};
