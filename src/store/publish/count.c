#include "store/publish/count.h"

#include "store/file_names.h"

path_t state_file_path(const char *staging_dir, int rank, int ranks)
{
    return path_format("%s/" STATE_FILE_FORMAT, staging_dir, rank, ranks);
}

int count_find_stray_child(const layout_t *layout, const char *staging_dir)
{
    for (int i = 0; i < layout->child_count; i++)
        if (!path_exists(state_file_path(staging_dir, layout->children[i], layout->size).text))
            return layout->children[i];
    return -1;
}

static int compare_ranks(const void *left, const void *right)
{
    int64_t a = ((const rank_seal_t *)left)->rank, b = ((const rank_seal_t *)right)->rank;
    return (a > b) - (a < b);
}

train_status_t count_into_manifest(vote_t *vote, manifest_t *manifest)
{
    rank_seal_t *seals = (rank_seal_t *)vote->seals.data;
    size_t count = vote->seals.size / sizeof *seals;
    ARRAY_SORT(seals, count, compare_ranks);
    for (size_t i = 0; i < count; i++) {
        char name[64];
        snprintf(name, sizeof name, STATE_FILE_FORMAT, (int)seals[i].rank, vote->layout->size);
        const file_seal_t *seal = &seals[i].seal;
        TRY(manifest_add_file(manifest, &(manifest_file_t){NULL, name, seal->size, seal->crc32c,
                                                           seal->header_crc32c}));
    }
    return strings_add_packed(&manifest->nan_tensors, vote->nan_names.data, vote->nan_names.size)
               ? TRAIN_OK
               : FAIL_MEMORY();
}
