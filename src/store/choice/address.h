/* What a word means where a checkpoint is taken: a path that exists, or else TRIAL, TRIAL@latest,
 * TRIAL@best or TRIAL@STEP. A bare trial means its latest. */
#pragma once

#include "config/settings.h"

enum {
    ADDRESS_MOST_LOOKS = 50
};

typedef struct checkpoint_address {
    path_t path;    /* absolute: a checkpoint, or whatever else the word is the path of */
    bool is_newest; /* that was what the word asked for */
    path_t remark;  /* what made it the best; else empty */
} checkpoint_address_t;

/* Of `settings`, only the storage and the experiment count. */
train_status_t address_resolve(const settings_t *settings, const char *word,
                               checkpoint_address_t *address);
/* For the readers, which go by the variable TRAIN_STORAGE. */
train_status_t address_resolve_by_default(const char *word, checkpoint_address_t *address);

/* For a caller that has failed to read it, on its `look`th try: has a running job put another in
 * its place, so that the word is worth resolving again? */
bool address_is_stale(const checkpoint_address_t *address, int look);

/* The @ of the word's @latest, @best or @STEP. NULL if it has none, or is a path that exists. */
const char *address_find_selector(const char *word);
/* `selector` is that, or NULL. */
train_status_t address_select(const char *trial_dir, const char *selector,
                              checkpoint_address_t *address);
/* What comes before it, which may be all of the word. */
path_t address_before_selector(const char *word, const char *selector);
