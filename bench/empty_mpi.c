/* The least that any MPI program does. With an argument, it also talks, and says what memory it
 * has. */
#include "timing.h"

#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int i = 0; argc > 1 && i < 10000; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1)
        printf("{\"resident_mib\": %f}\n", resident_mib());
    return MPI_Finalize();
}
