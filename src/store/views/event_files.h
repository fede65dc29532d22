/* The event files of one directory, changed only in ways that both of TensorBoard's loaders follow
 * while they watch: files are read in the order of their names, and none may vanish or be added
 * to once a later one exists. */
#pragma once

#include "base/base.h"

/* Renames `draft` to sort after every event file, and opens it for appending. The files that sort
 * after `keep_through` (a name; "" for all) are emptied. */
train_status_t event_files_add(const char *directory, file_t *draft, const char *keep_through);
