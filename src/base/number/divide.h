/* Dividing whole arrays, to turn sums into means. The results are those of `/`, bit for bit. */
#pragma once

#include <stddef.h>

void floats_divide(float *values, size_t count, int divisor);
void doubles_divide(double *values, size_t count, int divisor);
