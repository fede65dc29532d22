/* Writes tensors whole into one file, a batch at a time. */
#include "api/reader/tensors.h"
#include "cli/catalog.h"
#include "store/checkpoint/checkpoint.h"
#include "store/choice/address.h"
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
    strings_t absent, with_nans;
    bool refuses_nans;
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
    strings_free(&merging->absent);
    strings_free(&merging->with_nans);
    *merging = (merging_t){0};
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
        if (is_chosen && merging->tensors->inventory.tensors[i].is_absent) {
            words_add(&merging->absent, "%s", info->name);
            continue;
        }
        FOR_EACH_ITEM (patterns, index, pattern)
            if (matches(json_string_value(pattern), info->name))
                is_chosen = is_used[index] = true;
        if (!is_chosen)
            continue;
        const stored_tensor_t *stored;
        TRY(tensors_find_readable(merging->tensors, info->name, &stored));
        ARRAY_NEED(merging->entries.all, merging->entries.capacity, merging->entries.count + 1);
        merging->entries.all[merging->entries.count++] = (merged_t){{.name = info->name,
                                                                     .foreign = info->foreign,
                                                                     .dtype = stored->dtype,
                                                                     .box = stored->whole},
                                                                    stored};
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

static json_t *describe_source(const train_tensors_t *tensors)
{
    path_t step = path_format("%" PRId64, tensors->manifest.next_step);
    return or_die(json_pack("{ss* ss*}", "step",
                            tensors->is_checkpoint
                                ? step.text
                                : json_get_text(tensors->inventory.metadata, "step", NULL),
                            "params", train_tensors_params(tensors)));
}

static train_status_t note_nans(merging_t *merging, const stored_tensor_t *stored)
{
    const char *name = inventory_text(&merging->tensors->inventory, stored->name);
    words_add(&merging->with_nans, "%s", name);
    strings_sort_unique(&merging->with_nans);
    return merging->refuses_nans ? FAIL(TRAIN_ERR_REJECTED, "%s has NaNs in %.200s",
                                        path_base_name(merging->tensors->source.text), name)
                                 : TRAIN_OK;
}

static train_status_t write_batch(merging_t *merging)
{
    TRY(tensors_read_boxes(merging->tensors, merging->boxes.all, merging->boxes.count));
    for (size_t i = 0; i < merging->boxes.count; i++) {
        const wanted_box_t *read = &merging->boxes.all[i];
        if (dtype_has_nan(read->dtype, read->memory.data,
                          (size_t)box_volume(&read->box) * dtype_size(read->dtype)))
            TRY(note_nans(merging, read->tensor));
    }
    TRY(file_write(&merging->file, merging->batch, merging->batch_size));
    file_start_sync(&merging->file);
    merging->batch_size = merging->boxes.count = 0;
    return TRAIN_OK;
}

static train_status_t add_tensor(merging_t *merging, const merged_t *merged)
{
    const tensor_entry_t *entry = &merged->entry;
    train_dtype_t dtype = dtype_or_byte(entry->dtype);
    size_t item_bytes = dtype_size(dtype);
    for (int64_t done = 0; done < box_volume(&entry->box);) {
        if (BATCH_BYTES - merging->batch_size < item_bytes)
            TRY(write_batch(merging));
        int64_t room = (int64_t)((BATCH_BYTES - merging->batch_size) / item_bytes);
        box_t box = box_stretch(&entry->box, done, room);
        ARRAY_NEED(merging->boxes.all, merging->boxes.capacity, merging->boxes.count + 1);
        merging->boxes.all[merging->boxes.count++] =
            (wanted_box_t){merged->stored,
                           box,
                           dtype,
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

/* TRAIN_ERR_SETTING for bad usage, and TRAIN_ERR_REJECTED for NaNs. */
static train_status_t merge(const command_line_t *given, const char *source, bool refuses_nans)
{
    const char *output = flag_text(given, "output", ""),
               *prefix = flag_text(given, "strip-prefix", "");
    AUTO(merging_close) merging_t merging = {.refuses_nans = refuses_nans};
    TRY(train_tensors_open(source, &merging.tensors));
    if (path_refuse_url(output, "--output") != TRAIN_OK
        || check_output(merging.tensors, output) != TRAIN_OK)
        return TRAIN_ERR_SETTING;
    TRY(choose_tensors(&merging, flag_values(given, "tensor")));
    /* The manifest spares us reading those that it knows of. */
    for (size_t i = 0; i < merging.entries.count; i++)
        if (strings_contain(&merging.tensors->manifest.nan_tensors,
                            merging.entries.all[i].entry.name))
            TRY(note_nans(&merging, merging.entries.all[i].stored));
    TRY(*prefix ? strip_prefix(&merging, prefix) : TRAIN_OK);
    TRY(write_file(&merging, output));
    say("wrote %s, with %zu tensor%s (%s MB) from %s%s", output, merging.entries.count,
        merging.entries.count == 1 ? "" : "s", number_brief((double)merging.bytes / 1e6).text,
        merging.tensors->source.text,
        merging.tensors->is_checkpoint
            ? path_format(", at step %" PRId64, merging.tensors->manifest.next_step).text
            : "");
    if (merging.with_nans.count)
        say("it has NaNs in %s", strings_brief(&merging.with_nans).text);
    if (merging.absent.count)
        say("the index lists these, but its files lack them: %s",
            strings_brief(&merging.absent).text);
    if (merging.left_out)
        say("left out %zu that only a resume needs; --tensor '*' takes them too", merging.left_out);
    if (!*prefix && merging.tensors->is_checkpoint)
        mention_prefix(&merging);
    return TRAIN_OK;
}

/* `source` becomes the last that it has tried. */
static train_status_t merge_newest_without_nans(const command_line_t *given,
                                                const train_trial_info_t *trial,
                                                checkpoint_address_t *source)
{
    strings_auto_t names = {0};
    checkpoint_address_t best;
    TRY(checkpoint_list(trial->directory, &names));
    for (size_t i = names.count; i-- > 0;) {
        *source =
            (checkpoint_address_t){path_join(trial->directory, names.all[i]), .is_newest = true};
        train_status_t status = merge(given, source->path.text, true);
        if (status == TRAIN_ERR_REJECTED) {
            say("%s, and is not taken", train_last_error());
            continue;
        }
        if (status == TRAIN_OK && address_select(trial->directory, "@best", &best) == TRAIN_OK
            && !text_equals(path_base_name(best.path.text), names.all[i]))
            say("that is the newest%s, but %s. For that one, give %s@best",
                i + 1 < names.count ? " without NaNs" : "", best.remark.text, trial->id);
        return status;
    }
    return names.count
               ? FAIL(TRAIN_ERR_REJECTED, "every checkpoint of %s has NaNs", trial->id)
               : FAIL(TRAIN_ERR_ARGUMENT, "the trial %s has no checkpoint", trial->directory);
}

static int run(const command_line_t *given)
{
    if (!*flag_text(given, "output", "")) {
        say("merge needs a file to write, such as -o model" SAFETENSORS_SUFFIX);
        return EXIT_USAGE;
    }
    const char *target = json_string_value(json_array_get(given->targets, 0)),
               *selector = target ? address_find_selector(target) : NULL;
    bool is_best = selector && strcasecmp(selector, "@best") == 0;
    checkpoint_address_t source;
    train_status_t status;
    int look = 0;
    do {
        catalog_auto_t catalog = {0};
        if (!catalog_open_tensors(given, &source, &catalog))
            return EXIT_BAD_TRIAL;
        status = *source.path.text
                     ? merge(given, source.path.text, is_best)
                     : merge_newest_without_nans(given, &catalog.entries->trial->info, &source);
    } while (status != TRAIN_OK && address_is_stale(&source, ++look));
    if (status == TRAIN_ERR_REJECTED)
        error_format("%s. To take one all the same, give TRIAL@STEP or TRIAL@latest",
                     train_last_error());
    return status == TRAIN_OK ? 0
                              : complain(status == TRAIN_ERR_SETTING ? EXIT_USAGE : EXIT_BAD_TRIAL);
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
