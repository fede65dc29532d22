#include "tune/distributions.h"

enum {
    HALVINGS = 60,
    MOST_TERMS = 100000
};

/* A search that ends at a bound of its own should not be given an absurd value. */
#define WIDEST_DEVIATIONS 5.0

double random_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(1 - random_share(state)));
    return radius * cos(2 * M_PI * random_share(state));
}

double normal_below(double x)
{
    return erfc(-x * M_SQRT1_2) / 2;
}

double normal_quantile(double share)
{
    double low = -WIDEST_DEVIATIONS, high = WIDEST_DEVIATIONS;
    for (int i = 0; i < HALVINGS; i++)
        *(normal_below((low + high) / 2) < share ? &low : &high) = (low + high) / 2;
    return low;
}

/* By the hypergeometric series, whose terms only fall on this side of the mean. */
static double beta_below(double x, double a, double b)
{
    int unused;
    if (x > (a + 1) / (a + b + 2) && 1 - x < (b + 1) / (a + b + 2))
        return 1 - beta_below(1 - x, b, a);
    double sum = 1, term = 1;
    for (int n = 0; n < MOST_TERMS && term > 1e-15 * sum; n++)
        sum += term *= x * (a + b + n) / (a + 1 + n);
    return sum / a
           * exp(a * log(x) + b * log1p(-x) + lgamma_r(a + b, &unused) - lgamma_r(a, &unused)
                 - lgamma_r(b, &unused));
}

double beta_quantile(double share, double a, double b)
{
    double low = 0, high = 1;
    for (int i = 0; i < HALVINGS; i++)
        *(beta_below((low + high) / 2, a, b) < share ? &low : &high) = (low + high) / 2;
    return low;
}
