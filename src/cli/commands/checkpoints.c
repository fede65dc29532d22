/* Lists checkpoints and their tensors. It reads their headers, and none of their data. */
#include "api/reader/tensors.h"
#include "cli/catalog.h"
#include "terminal/text_table.h"
#include "tools/memory.h"

static json_t *foreign_form(const train_tensor_info_t *info)
{
    json_t *form = NULL;
    json_read(info->foreign, strlen(info->foreign), 0, NULL, &form);
    return or_die(form);
}

static json_t *tensor_to_json(const train_tensor_info_t *info, const stored_tensor_t *stored)
{
    json_auto_t *form = info->foreign ? foreign_form(info) : NULL;
    if (form)
        return json_pack("{so sO sO sI sI sb}", "name", json_text(info->name), "dtype",
                         json_object_get(form, "dtype"), "shape", json_object_get(form, "shape"),
                         "bytes", (json_int_t)info->bytes, "parts", (json_int_t)stored->piece_count,
                         "per_rank", false);
    if (!info->dtype)
        return json_pack("{so sn sn sn sn sb}", "name", json_text(info->name), "dtype", "shape",
                         "bytes", "parts", "per_rank", false);
    json_t *shape = or_die(json_array());
    for (int axis = 0; axis < info->ndim; axis++)
        json_array_append_new(shape, or_die(json_integer(info->shape[axis])));
    return json_pack("{so ss so sI sI sb}", "name", json_text(info->name), "dtype",
                     dtype_name(info->dtype), "shape", shape, "bytes", (json_int_t)info->bytes,
                     "parts", (json_int_t)stored->piece_count, "per_rank", stored->is_per_rank);
}

static json_t *tensors_to_json(const train_tensors_t *tensors)
{
    json_t *list = or_die(json_array());
    for (size_t i = 0; i < tensors->inventory.count.tensors; i++)
        json_array_append_new(
            list, or_die(tensor_to_json(&tensors->infos[i], &tensors->inventory.tensors[i])));
    return list;
}

static void append_tensors(buffer_t *out, const train_tensors_t *tensors)
{
    size_t count = tensors->inventory.count.tensors;
    text_table_auto_t table = text_table_start("lllr", "tensor|type|shape|bytes|parts|");
    text_table_end_row(&table);
    double bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const train_tensor_info_t *info = &tensors->infos[i];
        const stored_tensor_t *stored = &tensors->inventory.tensors[i];
        text_table_add(&table, "%s", info->name);
        json_auto_t *form = info->foreign ? foreign_form(info) : NULL;
        text_table_add(&table, "%s",
                       info->dtype ? dtype_name(info->dtype)
                                   : json_get_text(form, "dtype", "unreadable"));
        if (info->dtype || form) {
            text_table_add(&table, "%s",
                           form ? json_brief(json_object_get(form, "shape")).text
                                : box_shape_text(&stored->whole).text);
            text_table_add(&table, "%" PRIu64, info->bytes);
            text_table_add(&table, "%zu", stored->piece_count);
        }
        text_table_end_row(&table);
        bytes += (double)info->bytes;
    }
    buffer_append_printable(out, tensors->source.text, strlen(tensors->source.text));
    if (!count) {
        buffer_append_text(out, " has no tensors\n");
        return;
    }
    buffer_printf(out, " has %zu tensor%s, of %s MB\n", count, count == 1 ? "" : "s",
                  number_brief(bytes / 1e6).text);
    text_table_render(&table, "  ", out);
}

static void add_row(text_table_t *table, const json_t *checkpoint, const train_tensors_t *tensors)
{
    text_table_add(table, "%s", path_base_name(json_get_text(checkpoint, "directory", "")));
    if (!tensors) {
        text_table_add(table, "unreadable");
        text_table_end_row(table);
        return;
    }
    text_table_add(table, "%" PRId64, tensors->manifest.next_step);
    text_table_add(table, "%d", tensors->manifest.world_size);
    text_table_add(table, "%s", number_brief(json_get_number(checkpoint, "bytes", 0) / 1e6).text);
    text_table_add(table, "%zu", tensors->inventory.count.tensors);
    const json_t *score = json_object_get(checkpoint, "score");
    if (!json_is_null(score)) {
        text_table_add(table, "%s", json_brief(score).text);
        text_table_add(table, "%s", json_get_bool(checkpoint, "best") ? "best" : "");
    }
    text_table_end_row(table);
}

/* For a person, only the newest that can be read has its tensors listed. */
static int list_trial(const catalog_t *catalog, bool as_json)
{
    train_trial_t *trial = catalog->entries->trial;
    const train_checkpoint_info_t *first;
    if (train_trial_checkpoint(trial, 0, &first) != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    buffer_auto_t text = {0};
    json_auto_t *all = show_checkpoints(trial, &text), *list = or_die(json_array());
    text_table_auto_t table = text_table_start("lrrrrrl", "checkpoint|next step|ranks|MB|tensors|");
    text_table_add(&table, "%s", json_get_text(json_array_get(all, 0), "metric", ""));
    text_table_end_row(&table);

    tensors_auto_t *newest = NULL;
    int exit_status = 0;
    FOR_EACH_ITEM (all, index, checkpoint) {
        const char *directory = trial->checkpoints[index].directory;
        tensors_auto_t *tensors = NULL;
        if (train_tensors_open(directory, &tensors) != TRAIN_OK) {
            if (!path_exists(directory)) /* retention may take it meanwhile */
                continue;
            exit_status = complain(EXIT_BAD_TRIAL);
        }
        add_row(&table, checkpoint, tensors);
        json_object_set_new(checkpoint, "problem", json_text(tensors ? NULL : train_last_error()));
        json_object_set_new(checkpoint, "tensors",
                            tensors && as_json ? tensors_to_json(tensors) : json_null());
        json_array_append(list, checkpoint);
        if (tensors)
            SWAP(tensors, newest);
    }
    if (as_json) {
        print_json(json_incref(list));
    } else if (!json_array_size(list)) {
        say("the trial %s has no checkpoint", trial->info.directory);
    } else {
        buffer_clear(&text);
        text_table_render(&table, "", &text);
        if (newest) {
            buffer_append_char(&text, '\n');
            append_tensors(&text, newest);
        }
        print_lines(&text);
    }
    return exit_status;
}

static train_status_t list_one(const char *path, bool as_json)
{
    tensors_auto_t *tensors = NULL;
    TRY(train_tensors_open(path, &tensors));
    if (as_json) {
        const manifest_t *manifest = tensors->is_checkpoint ? &tensors->manifest : NULL;
        print_json(json_pack("[{so so? so? so}]", "directory", json_text(tensors->source.text),
                             "next_step", manifest ? json_integer(manifest->next_step) : NULL,
                             "world_size", manifest ? json_integer(manifest->world_size) : NULL,
                             "tensors", tensors_to_json(tensors)));
        return TRAIN_OK;
    }
    buffer_auto_t text = {0};
    append_tensors(&text, tensors);
    print_lines(&text);
    return TRAIN_OK;
}

static int run(const command_line_t *given)
{
    bool as_json = flag_values(given, "json");
    for (int look = 1;; look++) {
        checkpoint_address_t source;
        catalog_auto_t catalog = {0};
        if (!catalog_open_tensors(given, &source, &catalog))
            return EXIT_BAD_TRIAL;
        if (!*source.path.text)
            return list_trial(&catalog, as_json);
        if (list_one(source.path.text, as_json) == TRAIN_OK)
            return 0;
        if (!address_is_stale(&source, look))
            return complain(EXIT_BAD_TRIAL);
    }
}

static const flag_t flags[] = {JSON_FLAG, {0}};

const command_t checkpoints_command = {"checkpoints", "[TRIAL|CHECKPOINT]",
                                       "List a trial's checkpoints and their tensors", flags, run};
