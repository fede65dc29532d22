/* Says what a file or a folder is, when it was given for its tensors and has none for us. */
#pragma once

#include "base/base.h"

/* TRAIN_ERR_FORMAT if it starts as some other kind of file does. */
train_status_t refuse_file_of_other_kind(file_t *file);
/* For a folder with no safetensors file. It always fails, with TRAIN_ERR_ARGUMENT. */
train_status_t refuse_folder_without_tensors(const char *directory);
