#include "store/state/other_sources.h"

#include "formats/tensors/safetensors.h"

#include <fnmatch.h>

#define PICKLE \
    "a pickle, which we do not run. Load it with torch.load, and write it with " \
    "safetensors.torch.save_file"

typedef struct kind {
    const char *sign, *text;
} kind_t;

train_status_t refuse_file_of_other_kind(file_t *file)
{
    static const kind_t kinds[] = {
        {"version https://git-lfs", "a Git LFS pointer, and not the weights. Run git lfs pull"},
        {"PK\x03\x04", "a zip archive, as torch.save makes of " PICKLE},
        {"\x80\x02", PICKLE},
        {"\x80\x03", PICKLE},
        {"\x80\x04\x95", PICKLE},
        {"\x80\x05\x95", PICKLE},
        {"GGUF", "a GGUF file. Give the model's safetensors"},
        {"\x89HDF", "an HDF5 file. Give the model's safetensors"},
    };
    char start[32] = "";
    size_t got;
    TRY(file_read_at(file, 0, start, sizeof start - 1, &got));
    /* Such bytes may also start the length of a header, which then opens with a brace. */
    for (size_t i = 0; i < COUNT_OF(kinds) && start[HEADER_LENGTH_BYTES] != '{'; i++)
        if (text_starts_with(start, kinds[i].sign))
            return FAIL(TRAIN_ERR_FORMAT, "%s is %s", file->path, kinds[i].text);
    return TRAIN_OK;
}

static train_status_t list_folders_with_tensors(const char *directory, strings_t *folders)
{
    strings_auto_t names = {0};
    directory_list(directory, "", &names);
    for (size_t i = 0; i < names.count; i++) {
        strings_auto_t inside = {0};
        bool has_tensors = false;
        directory_list(path_join(directory, names.all[i]).text, "", &inside);
        for (size_t j = 0; j < inside.count; j++)
            has_tensors |= safetensors_is_file_name(inside.all[j]);
        if (has_tensors && !strings_add(folders, "%s", names.all[i]))
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

train_status_t refuse_folder_without_tensors(const char *directory)
{
    static const kind_t kinds[] = {
        {"*.distcp", "of torch's distributed checkpoints, whose index is a pickle. Save it with "
                     "torch's HuggingFaceStorageWriter"},
        {"*model*.bin", PICKLE},
        {"*.pt", PICKLE},
        {"*.pth", PICKLE},
        {"*.ckpt", PICKLE},
    };
    strings_auto_t names = {0}, snapshots = {0}, folders = {0};
    TRY(list_folders_with_tensors(path_join(directory, "snapshots").text, &snapshots));
    if (snapshots.count)
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "%s is the root of a model in Hugging Face's cache. Give a folder of its "
                    "snapshots/: %s",
                    directory, strings_brief(&snapshots).text);
    TRY(list_folders_with_tensors(directory, &folders));
    if (folders.count)
        return FAIL(TRAIN_ERR_ARGUMENT, "%s has its tensors in subfolders. Give one of: %s",
                    directory, strings_brief(&folders).text);
    TRY(directory_list(directory, "", &names));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (size_t j = 0; j < names.count; j++)
            if (fnmatch(kinds[i].sign, names.all[j], FNM_CASEFOLD) == 0)
                return FAIL(TRAIN_ERR_ARGUMENT,
                            "%s has no " SAFETENSORS_SUFFIX " file. Its %s is %s", directory,
                            names.all[j], kinds[i].text);
    return FAIL(TRAIN_ERR_ARGUMENT,
                "%s is neither a trial nor a checkpoint, and has no " SAFETENSORS_SUFFIX " file",
                directory);
}
