#include "store/state/survey.h"

#include "formats/crc32c.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/state/other_sources.h"

/* The rank that wrote it follows, counted from 1. */
#define TORCH_SHARD_PREFIX "shard-"

typedef struct file_to_read {
    const char *path;
    const manifest_file_t *listed; /* or NULL */
    const json_t *weight_map;      /* or NULL */
} file_to_read_t;

static train_status_t load_header(file_t *file, const manifest_file_t *listed, buffer_t *header,
                                  uint64_t *size)
{
    uint64_t length = 0;
    size_t got;
    TRY(file_size(file, size));
    if (listed && (int64_t)*size != listed->size)
        return FAIL(TRAIN_ERR_FORMAT, "%s has %" PRIu64 " bytes, not %" PRId64, file->path, *size,
                    listed->size);
    TRY(file_read_at(file, 0, &length, sizeof length, &got));
    bool fits = *size >= sizeof length && length <= MIN(*size - sizeof length, MOST_HEADER_BYTES);
    TRY(fits || listed ? TRAIN_OK : refuse_file_of_other_kind(file));
    if (!fits)
        return FAIL(TRAIN_ERR_FORMAT,
                    "%s is cut short, or is no safetensors file: it has %" PRIu64
                    " bytes, and says that its header has %" PRIu64,
                    file->path, *size, length);
    size_t wanted = (size_t)length + sizeof length;
    if (!buffer_room(header, wanted))
        return FAIL_MEMORY();
    TRY(file_read_at(file, 0, header->data, wanted, &header->size));
    if (header->size != wanted
        || (listed && crc32c(0, header->data, wanted) != listed->header_crc32c))
        return FAIL(TRAIN_ERR_FORMAT, "the header of %s does not match its checksum", file->path);
    return TRAIN_OK;
}

static train_status_t keep_text(survey_t *survey, const char **text)
{
    if (!strings_add(&survey->names, "%s", *text))
        return FAIL_MEMORY();
    *text = survey->names.all[survey->names.count - 1];
    return TRAIN_OK;
}

static train_status_t add_entries(survey_t *survey, const safetensors_t *parsed,
                                  const file_to_read_t *source)
{
    if (!ARRAY_RESERVE(survey->entries.all, survey->entries.capacity,
                       survey->entries.count + parsed->entries.count))
        return FAIL_MEMORY();
    for (size_t i = 0; i < parsed->entries.count; i++) {
        found_entry_t found = {parsed->entries.all[i], survey->files.count};
        const char *home = json_get_text(source->weight_map, found.entry.name, NULL);
        if (home && !text_equals(home, path_base_name(source->path)))
            continue;
        TRY(keep_text(survey, &found.entry.name));
        TRY(found.entry.foreign ? keep_text(survey, &found.entry.foreign) : TRAIN_OK);
        survey->entries.all[survey->entries.count++] = found;
    }
    return TRAIN_OK;
}

static train_status_t note_file(survey_t *survey, stored_file_t stored, const char *path)
{
    if (!ARRAY_RESERVE(survey->files.all, survey->files.capacity, survey->files.count + 1)
        || !strings_add(&survey->paths, "%s", path))
        return FAIL_MEMORY();
    stored.first_block = survey->blocks;
    survey->files.all[survey->files.count++] = stored;
    survey->blocks += stored.is_checked ? checked_blocks_in(stored.data_bytes) : 0;
    return TRAIN_OK;
}

static train_status_t add_file(survey_t *survey, const file_to_read_t *source)
{
    file_t file;
    buffer_auto_t header = {0};
    uint64_t size = 0;
    TRY(checkpoint_open_file(&file, source->path));
    TRY(file_close(&file, load_header(&file, source->listed, &header, &size)));
    AUTO(safetensors_free) safetensors_t parsed = {0};
    stored_file_t stored = {.data_at = header.size, .data_bytes = size - header.size};
    TRY(safetensors_parse(&parsed, header.data + HEADER_LENGTH_BYTES,
                          header.size - HEADER_LENGTH_BYTES, stored.data_bytes, source->path));
    /* Outside a checkpoint, another tool may have changed the data and kept the metadata. */
    stored.is_checked = source->listed;
    if (stored.is_checked && !parsed.has_checksums)
        return FAIL(TRAIN_ERR_FORMAT, "%s has no checksums", source->path);
    TRY(add_entries(survey, &parsed, source));
    if (!survey->files.count)
        survey->metadata = json_incref(json_object_get(parsed.source, METADATA_KEY));
    return note_file(survey, stored, source->path);
}

static train_status_t add_state(survey_t *survey, const char *directory, const manifest_t *manifest,
                                const team_t *team)
{
    size_t count = manifest_count_state_files(manifest), place = 0;
    for (size_t i = 0; i < manifest->files.count; i++) {
        const manifest_file_t *listed = &manifest->files.all[i];
        path_t path;
        if (!manifest_file_is_state(listed)
            || place++ * (size_t)team->size / count != (size_t)team->rank)
            continue;
        TRY(checkpoint_locate_file(directory, listed, &path));
        TRY(add_file(survey, &(file_to_read_t){path.text, listed, NULL}));
    }
    return TRAIN_OK;
}

/* On its way to rank 0, a file is this, then its entries, its path, and their names. */
typedef struct packed_file {
    stored_file_t stored;
    size_t entry_count;
} packed_file_t;

static void pack(const survey_t *survey, buffer_t *out)
{
    for (size_t file = 0, first = 0, end = 0; file < survey->files.count; file++, first = end) {
        while (end < survey->entries.count && survey->entries.all[end].file == file)
            end++;
        buffer_append(out, &(packed_file_t){survey->files.all[file], end - first},
                      sizeof(packed_file_t));
        for (size_t i = first; i < end; i++)
            buffer_append(out, &survey->entries.all[i].entry, sizeof(tensor_entry_t));
        buffer_append_packed(out, survey->paths.all[file]);
        for (size_t i = first; i < end; i++)
            buffer_append_packed(out, survey->entries.all[i].entry.name);
    }
}

/* The entries' names stay in `packed`. */
static train_status_t unpack(survey_t *survey)
{
    for (size_t at = 0; at < survey->packed.size;) {
        packed_file_t file;
        memcpy(&file, survey->packed.data + at, sizeof file);
        const char *entries = survey->packed.data + at + sizeof file,
                   *path = entries + file.entry_count * sizeof(tensor_entry_t),
                   *name = path + strlen(path) + 1;
        if (!ARRAY_RESERVE(survey->entries.all, survey->entries.capacity,
                           survey->entries.count + file.entry_count + 1))
            return FAIL_MEMORY();
        for (size_t i = 0; i < file.entry_count; i++, name += strlen(name) + 1) {
            found_entry_t *found = &survey->entries.all[survey->entries.count++];
            memcpy(&found->entry, entries + i * sizeof found->entry, sizeof found->entry);
            found->entry.name = name;
            found->entry.foreign = NULL;
            found->file = survey->files.count;
        }
        TRY(note_file(survey, file.stored, path));
        at = (size_t)(name - survey->packed.data);
    }
    return TRAIN_OK;
}

train_status_t survey_make_together(const team_t *team, const char *directory,
                                    const manifest_t *manifest, survey_t *survey)
{
    AUTO(survey_free) survey_t own = {0};
    buffer_auto_t packed = {0};
    TRY(team_agree(team, add_state(&own, directory, manifest, team)));
    pack(&own, &packed);
    TRY(team_gather_bytes(team, &packed, &survey->packed));
    return team_agree(team, unpack(survey));
}

/* Only whoever asks for one minds. It takes what was found out of the map. */
static train_status_t add_absent(survey_t *survey, json_t *weight_map)
{
    for (size_t i = 0; i < survey->entries.count; i++)
        json_object_del(weight_map, survey->entries.all[i].entry.name);
    FOR_EACH_MEMBER (weight_map, name, home) {
        found_entry_t absent = {{.name = name, .is_absent = true}, 0};
        TRY(keep_text(survey, &absent.entry.name));
        if (!ARRAY_RESERVE(survey->entries.all, survey->entries.capacity,
                           survey->entries.count + 1))
            return FAIL_MEMORY();
        survey->entries.all[survey->entries.count++] = absent;
    }
    return TRAIN_OK;
}

static bool lacks_a_shard(const char *directory, json_t *weight_map)
{
    FOR_EACH_MEMBER (weight_map, tensor, home)
        if (json_is_string(home)
            && !path_exists(path_join(directory, json_string_value(home)).text))
            return true;
    return false;
}

static train_status_t add_indexed(survey_t *survey, const char *directory, const char *index_name)
{
    path_t index_path = path_join(directory, index_name);
    json_auto_t *index = NULL, *done = json_object();
    TRY(json_load_input(index_path.text, &index));
    json_t *weight_map = json_object_get(index, "weight_map");
    if (!json_object_size(weight_map))
        return FAIL(TRAIN_ERR_FORMAT, "%s has no weight_map", index_path.text);
    /* A model that was saved again as one file may have left its index behind. */
    path_t whole = path_format("%.*s", (int)(strlen(index_path.text) - strlen(".index.json")),
                               index_path.text);
    if (path_exists(whole.text) && lacks_a_shard(directory, weight_map))
        return add_file(survey, &(file_to_read_t){.path = whole.text});
    FOR_EACH_MEMBER (weight_map, tensor, home) {
        const char *name = json_string_value(home);
        if (!name || strchr(name, '/'))
            return FAIL(TRAIN_ERR_FORMAT, "%s does not put \"%.200s\" in a file of its own folder",
                        index_path.text, tensor);
        if (json_object_get(done, name))
            continue;
        if (json_object_set_new(done, name, json_true()))
            return FAIL_MEMORY();
        TRY(add_file(survey, &(file_to_read_t){path_join(directory, name).text, NULL, weight_map}));
    }
    return add_absent(survey, weight_map);
}

/* A name such as model-00002-of-00004.safetensors tells that there are a first and a next. Ours
 * count from 0, as a few others do. Torch's shard-00001-model-00001-of-00004 need not all exist. */
static train_status_t check_set_is_whole(const char *directory, const char *name)
{
    const char *of = strstr(name, "-of-");
    int64_t number, count;
    if (!of || of - name < 6 || of[-6] != '-' || strspn(of - 5, "0123456789") != 5
        || text_starts_with(name, TORCH_SHARD_PREFIX) || !number_parse_int(of - 5, of, &number)
        || !number_parse_int(of + 4, of + strlen(of), &count))
        return TRAIN_OK;
    path_t stem = path_format("%s/%.*s", directory, (int)(of - 5 - name), name);
    bool is_from_0 = text_starts_with(name, "state-")
                     || path_exists(path_format("%s00000%s", stem.text, of).text);
    const int64_t needed[] = {!is_from_0, number + 1 + is_from_0 <= count ? number + 1 : number};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        path_t path = path_format("%s%05" PRId64 "%s", stem.text, needed[i], of);
        if (!path_exists(path.text))
            return FAIL(TRAIN_ERR_FORMAT, "%s is missing", path.text);
    }
    return TRAIN_OK;
}

/* Such as model.fp16.safetensors, beside model.safetensors. */
static bool is_variant(const strings_t *names, const char *name)
{
    static const char *const variants[] = {".fp16", ".bf16", ".fp8"};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        const char *at = strcasestr(name, variants[i]);
        if (at && strchr(".-", at[strlen(variants[i])])
            && strings_contain(names,
                               path_format("%.*s" SAFETENSORS_SUFFIX, (int)(at - name), name).text))
            return true;
    }
    return false;
}

static train_status_t add_folder(survey_t *survey, const char *directory)
{
    strings_auto_t names = {0};
    TRY(directory_list(directory, "", &names));
    size_t index = names.count;
    for (size_t i = 0; i < names.count; i++) {
        if (!safetensors_is_index_name(names.all[i]))
            continue;
        if (index < names.count)
            return FAIL(TRAIN_ERR_FORMAT, "%s has two indexes, %s and %s", directory,
                        names.all[index], names.all[i]);
        index = i;
    }
    if (index < names.count)
        return add_indexed(survey, directory, names.all[index]);
    for (size_t i = 0; i < names.count; i++) {
        if (!safetensors_is_file_name(names.all[i]) || is_variant(&names, names.all[i]))
            continue;
        TRY(check_set_is_whole(directory, names.all[i]));
        TRY(add_file(survey, &(file_to_read_t){.path = path_join(directory, names.all[i]).text}));
    }
    return TRAIN_OK;
}

/* One file of a checkpoint is verified too, for as long as its manifest can be read. */
static train_status_t add_lone_file(survey_t *survey, const char *path)
{
    manifest_auto_t manifest = {0};
    path_t directory = path_parent(path);
    bool has_manifest = path_exists(path_join(directory.text, MANIFEST_FILE).text);
    train_status_t status = has_manifest ? manifest_load(directory.text, &manifest) : TRAIN_OK;
    TRY(status == TRAIN_ERR_FORMAT ? TRAIN_OK : status);
    file_to_read_t source = {.path = path};
    for (size_t i = 0; i < manifest.files.count; i++) {
        const manifest_file_t *listed = &manifest.files.all[i];
        if (manifest_file_is_state(listed) && text_equals(listed->path, path_base_name(path)))
            source.listed = listed;
    }
    return add_file(survey, &source);
}

train_status_t survey_make(const char *path, const manifest_t *manifest, survey_t *survey)
{
    if (manifest && manifest_count_state_files(manifest))
        return add_state(survey, path, manifest, &team_alone);
    if (safetensors_is_index_name(path_base_name(path)))
        return add_indexed(survey, path_parent(path).text, path_base_name(path));
    return path_is_directory(path) ? add_folder(survey, path) : add_lone_file(survey, path);
}

path_t survey_missing_shard(const survey_t *survey)
{
    int64_t next = 1, rank;
    for (size_t i = 0; i < survey->paths.count; i++) {
        const char *name = path_base_name(survey->paths.all[i]);
        if (!text_starts_with(name, TORCH_SHARD_PREFIX))
            continue;
        const char *rest =
            number_parse_int(name + strlen(TORCH_SHARD_PREFIX), name + strlen(name), &rank);
        if (rest && rank > next)
            return path_format(TORCH_SHARD_PREFIX "%05" PRId64 "%s", next, rest);
        next += rest && rank == next;
    }
    return path_format("a shard");
}

void survey_free(survey_t *survey)
{
    free(survey->files.all);
    free(survey->entries.all);
    json_decref(survey->metadata);
    strings_free(&survey->paths);
    strings_free(&survey->names);
    buffer_free(&survey->packed);
}
