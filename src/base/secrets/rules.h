/* What passes for a secret: a value under a telling name, or text of a telling shape. A mistake
 * either way costs: a leak, or two trials that no longer differ. */
#pragma once

#include "base/secrets/secrets.h"

/* How much a name gives away. The less it does, the more the value must look the part. */
typedef enum hint {
    HINT_NONE,     /* lr, eos_token, token_file */
    HINT_FAINT,    /* sort_key, wandb_key */
    HINT_POSSIBLE, /* placeholder_token, deploy_token */
    HINT_LIKELY,   /* hf_token */
    HINT_CERTAIN,  /* password, api_key */
} hint_t;

hint_t secret_hint_of_name(const char *name, size_t size);
/* Of the word after this one, if it is a flag. */
hint_t secret_hint_of_flag(const char *word, size_t size);
bool secret_fits_hint(hint_t hint, const char *value, size_t size);

/* Unlike "postgres", it will not turn up by chance. */
bool secret_is_distinct(const char *value, size_t size);

/* The length of the name that `text` starts with. */
size_t secret_name_length(const char *text, const char *end);

/* If the word at `word` is a secret or introduces one, gives where that ends, and sets *start. Else
 * NULL. */
const char *secret_from_word(const char *word, const char *end, text_kind_t kind,
                             const char **start);
