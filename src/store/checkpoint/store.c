#include "store/checkpoint/store.h"

#include "store/file_names.h"

/* What a refresh costs on average, whatever there is. */
enum {
    LISTED_PER_REFRESH = 8,
    CONFIRMED_PER_REFRESH = 16
};

static path_t path_of(const checkpoint_store_t *store, const store_entry_t *entry)
{
    return path_join(store->trial_dir, entry->name);
}

void store_skip_numbers(checkpoint_store_t *store, int64_t number)
{
    int64_t next = atomic_load(&store->next_number);
    while (next < number && !atomic_compare_exchange_weak(&store->next_number, &next, number))
        continue;
}

train_status_t store_take_over(checkpoint_store_t *store)
{
    path_t name;
    TRY(checkpoint_next_name(store->trial_dir, &name));
    store_skip_numbers(store, checkpoint_number(name.text));
    trash_add_leftovers(&store->trash, store->trial_dir);
    return TRAIN_OK;
}

void store_close(checkpoint_store_t *store)
{
    trash_stop(&store->trash);
    free(store->entries.all);
    memset(&store->entries, 0, sizeof store->entries);
    store->refreshes_to_listing = 0;
}

static bool add_entry(checkpoint_store_t *store, const char *name)
{
    if (!ARRAY_RESERVE(store->entries.all, store->entries.capacity, store->entries.count + 1))
        return false;
    store_entry_t *entry = &store->entries.all[store->entries.count++];
    *entry = (store_entry_t){.number = checkpoint_number(name)};
    snprintf(entry->name, sizeof entry->name, "%s", name);
    store_skip_numbers(store, entry->number + 1);
    return true;
}

static void forget(checkpoint_store_t *store, store_entry_t *entry)
{
    size_t later = --store->entries.count - (size_t)(entry - store->entries.all);
    memmove(entry, entry + 1, later * sizeof *entry);
}

static train_status_t list_anew(checkpoint_store_t *store)
{
    strings_auto_t names = {0};
    size_t total;
    store->entries.count = store->refreshes_to_listing = 0;
    TRY(checkpoint_list_wanted(store->trial_dir, &names, &total));
    for (size_t i = 0; i < names.count; i++)
        if (!add_entry(store, names.all[i]))
            return FAIL_MEMORY();
    store->refreshes_to_listing = total > CONFIRMED_PER_REFRESH ? total / LISTED_PER_REFRESH : 0;
    return TRAIN_OK;
}

/* Whoever has removed one by hand has probably removed more. */
static bool is_any_missing(checkpoint_store_t *store)
{
    size_t count = store->entries.count;
    for (size_t i = 0; i < MIN(count, CONFIRMED_PER_REFRESH); i++) {
        size_t place = i == 0 ? count - 1 : store->next_to_confirm++ % count;
        if (!path_exists(path_of(store, &store->entries.all[place]).text))
            return true;
    }
    return false;
}

train_status_t store_refresh(checkpoint_store_t *store, bool is_thorough)
{
    if (is_thorough || !store->refreshes_to_listing || is_any_missing(store))
        return list_anew(store);
    store->refreshes_to_listing--;
    return TRAIN_OK;
}

static int compare_to_entry(const void *number, const void *entry)
{
    int64_t a = *(const int64_t *)number, b = ((const store_entry_t *)entry)->number;
    return (a > b) - (a < b);
}

store_entry_t *store_find(const checkpoint_store_t *store, int64_t number)
{
    return store->entries.count ? bsearch(&number, store->entries.all, store->entries.count,
                                          sizeof(store_entry_t), compare_to_entry)
                                : NULL;
}

static void describe(store_entry_t *entry, const manifest_t *manifest)
{
    entry->is_described = true;
    entry->is_interim = manifest->is_interim;
    entry->is_milestone = manifest->is_milestone;
    entry->step = manifest->step;
    entry->next_step = manifest->next_step;
    entry->finite_step = manifest->finite_step;
}

train_status_t store_describe(const checkpoint_store_t *store, store_entry_t *entry)
{
    manifest_auto_t manifest = {0};
    if (entry->is_described)
        return TRAIN_OK;
    train_status_t status = manifest_load(path_of(store, entry).text, &manifest);
    entry->is_damaged = status == TRAIN_ERR_FORMAT;
    TRY(entry->is_damaged ? TRAIN_OK : status);
    describe(entry, &manifest);
    return TRAIN_OK;
}

train_status_t store_load_newest(const checkpoint_store_t *store, manifest_t *manifest,
                                 int64_t *number)
{
    *number = -1;
    for (size_t i = store->entries.count; *number < 0 && i-- > 0;) {
        strings_t one = {(char *[]){store->entries.all[i].name, NULL}, .count = 1};
        TRY(checkpoint_load_newest(store->trial_dir, &one, manifest, number));
    }
    return TRAIN_OK;
}

path_t store_staging_path(const checkpoint_store_t *store, const char *id)
{
    return path_format("%s/" SCRATCH_PREFIX "%s", store->trial_dir, id);
}

int64_t store_take_number(checkpoint_store_t *store)
{
    return atomic_fetch_add(&store->next_number, 1);
}

train_status_t store_commit(checkpoint_store_t *store, const char *staging_dir,
                            const manifest_t *manifest, int64_t number)
{
    path_t name = checkpoint_name(number);
    /* Now, since nothing may fail once it has its name. */
    if (!ARRAY_RESERVE(store->entries.all, store->entries.capacity, store->entries.count + 1))
        return FAIL_MEMORY();
    TRY(checkpoint_publish(staging_dir, manifest, path_join(store->trial_dir, name.text).text));
    add_entry(store, name.text);
    describe(&store->entries.all[store->entries.count - 1], manifest);
    return TRAIN_OK;
}

train_status_t store_discard(checkpoint_store_t *store, int64_t number)
{
    store_entry_t *entry = store_find(store, number);
    if (!entry || checkpoint_is_held(store->trial_dir, entry->name))
        return TRAIN_OK;
    if (!hook_queue_take_unwanted(store->trial_dir, entry->name)) {
        TRY(trash_add(&store->trash, path_of(store, entry).text));
        if (path_exists(path_of(store, entry).text))
            return TRAIN_OK;
    }
    forget(store, entry);
    return TRAIN_OK;
}

train_status_t store_set_aside(checkpoint_store_t *store, const char *name, const char *prefix)
{
    store->refreshes_to_listing = 0;
    return checkpoint_set_aside(store->trial_dir, name, prefix);
}
