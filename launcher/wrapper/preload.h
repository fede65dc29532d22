/* Has the program that this process is about to start load libtrain_mpi. */
#pragma once

/* Does nothing if the library is not installed beside trainrun. */
void preload_mpi_spans(void);
