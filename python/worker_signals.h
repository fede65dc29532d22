/* For a worker of a rank. */
#pragma once

#include <sys/types.h>

/* From now on the signal acts as before only if the rank, this process or its parent sends it.
 * From anyone else it is put off until the rank has ended. */
void worker_leave_signal_to(pid_t rank, int signal_number);
