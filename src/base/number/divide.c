#include "base/number/divide.h"

#include <string.h>

/* Spelled out as vectors, since not every compiler finds them at -O2. */
typedef float floats_t __attribute__((vector_size(16)));
typedef double doubles_t __attribute__((vector_size(16)));

void floats_divide(float *values, size_t count, int divisor)
{
    const size_t lanes = sizeof(floats_t) / sizeof *values;
    size_t done = 0;
    for (floats_t some; count - done >= lanes; done += lanes) {
        memcpy(&some, values + done, sizeof some);
        some /= (float)divisor;
        memcpy(values + done, &some, sizeof some);
    }
    for (; done < count; done++)
        values[done] /= (float)divisor;
}

void doubles_divide(double *values, size_t count, int divisor)
{
    const size_t lanes = sizeof(doubles_t) / sizeof *values;
    size_t done = 0;
    for (doubles_t some; count - done >= lanes; done += lanes) {
        memcpy(&some, values + done, sizeof some);
        some /= (double)divisor;
        memcpy(values + done, &some, sizeof some);
    }
    for (; done < count; done++)
        values[done] /= divisor;
}
