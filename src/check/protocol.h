/* What trainrun knows of the program behind --check. Its arguments are the storage, the local
 * storage for snapshots, and the user's program or "". Rank 0 prints the report. */
#pragma once

#define CHECK_PROGRAM "libtrain/check" /* below the directory of libraries */

enum {
    CHECK_FOUND_FAULTS = 3 /* rank 0's exit status */
};
