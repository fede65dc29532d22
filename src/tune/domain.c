#include "base/random.h"
#include "tune/distributions.h"
#include "tune/space.h"

static const char *const kinds[] = {"grid",    "choice", "uniform",   "loguniform",
                                    "randint", "normal", "lognormal", "beta"};

/* "beta" and "normal" are also names of parameters, but those seldom hold a list. */
bool domain_is_meant(json_t *given)
{
    static const char *const habits[] = {"values", "distribution", "grid_search", "quniform"};
    FOR_EACH_MEMBER (given, key, value) {
        bool is_alone = json_object_size(given) == 1 && json_is_array(value);
        for (domain_kind_t kind = 0; kind < COUNT_OF(kinds); kind++) {
            size_t distance = text_distance(key, kinds[kind]);
            if (kind <= DOMAIN_RANDINT
                    ? distance == 0 || (is_alone && distance <= strlen(kinds[kind]) / 3)
                    : distance == 0 && json_is_array(value)
                          && json_object_size(given) == 1U + (json_object_get(given, "q") != NULL))
                return true;
        }
        for (size_t i = 0; i < COUNT_OF(habits); i++)
            if (is_alone && text_equals(key, habits[i]))
                return true;
    }
    return false;
}

static double number_of(const domain_t *domain, size_t index)
{
    return json_number_value(json_array_get(domain->values, index));
}

static const char *check_list(const domain_t *domain)
{
    double sum = 0;
    if (!json_array_size(domain->values))
        return "a list of one value or more";
    FOR_EACH_ITEM (domain->weights, index, weight)
        sum += json_is_number(weight) && json_number_value(weight) >= 0 ? json_number_value(weight)
                                                                        : NAN;
    bool fits = json_array_size(domain->weights) == json_array_size(domain->values) && sum > 0
                && isfinite(sum);
    return !domain->weights || fits ? NULL : "a weight of 0 or more for each value";
}

static const char *check_numbers(const domain_t *domain)
{
    const json_t *first = json_array_get(domain->values, 0),
                 *second = json_array_get(domain->values, 1);
    double a = number_of(domain, 0), b = number_of(domain, 1);
    bool is_pair =
        json_array_size(domain->values) == 2 && json_is_number(first) && json_is_number(second);
    if (domain->q && !(json_number_value(domain->q) > 0))
        return "a \"q\" above 0";
    if (domain->kind == DOMAIN_BETA)
        return is_pair && fmin(a, b) > 0 && fmax(a, b) <= 1e4 ? NULL
                                                              : "two numbers above 0, up to 10000";
    if (domain->kind >= DOMAIN_NORMAL)
        return is_pair && b > 0 ? NULL : "a mean, and a standard deviation above 0";
    if (!is_pair || a >= b || !isfinite(b - a))
        return "two numbers, the lower first";
    if (domain->kind == DOMAIN_RANDINT && (!json_is_integer(first) || !json_is_integer(second)))
        return "two whole numbers";
    return domain->kind == DOMAIN_LOGUNIFORM && a <= 0 ? "numbers above 0" : NULL;
}

const char *domain_read(domain_t *domain, json_t *given)
{
    *domain = (domain_t){.source = given};
    for (domain_kind_t kind = 0; kind < COUNT_OF(kinds) && !domain->values; kind++) {
        domain->kind = kind;
        domain->values = json_object_get(given, kinds[kind]);
    }
    if (domain->kind == DOMAIN_CHOICE)
        domain->weights = json_object_get(given, "weights");
    if (!domain_is_list(domain) && domain->kind != DOMAIN_RANDINT)
        domain->q = json_object_get(given, "q");
    if (!domain->values || json_object_size(given) != 1U + (domain->weights || domain->q))
        return "an object with one of grid, choice, uniform, loguniform, randint, normal, "
               "lognormal "
               "and beta";
    return domain_is_list(domain) ? check_list(domain) : check_numbers(domain);
}

static uint64_t whole_count(const domain_t *domain)
{
    return (uint64_t)json_integer_value(json_array_get(domain->values, 1))
           - (uint64_t)json_integer_value(json_array_get(domain->values, 0));
}

static json_t *whole_at(const domain_t *domain, uint64_t offset)
{
    uint64_t value = (uint64_t)json_integer_value(json_array_get(domain->values, 0)) + offset;
    return json_integer((json_int_t)value);
}

double domain_levels(const domain_t *domain)
{
    return domain_is_list(domain)           ? (double)json_array_size(domain->values)
           : domain->kind == DOMAIN_RANDINT ? (double)whole_count(domain)
                                            : 0;
}

static double number_at(const domain_t *domain, double share)
{
    double a = number_of(domain, 0), b = number_of(domain, 1);
    if (domain->kind == DOMAIN_BETA)
        return beta_quantile(share, a, b);
    if (domain->kind == DOMAIN_NORMAL)
        return a + b * normal_quantile(share);
    if (domain->kind == DOMAIN_LOGNORMAL)
        return exp(a + b * normal_quantile(share));
    double value = domain->kind == DOMAIN_UNIFORM ? a + (b - a) * share
                                                  : exp(log(a) + (log(b) - log(a)) * share);
    return fmin(fmax(value, a), nextafter(b, a));
}

json_t *domain_at(const domain_t *domain, double share)
{
    if (domain_is_list(domain))
        return json_deep_copy(
            json_array_get(domain->values, (size_t)(share * domain_levels(domain))));
    if (domain->kind == DOMAIN_RANDINT) {
        uint64_t offset = (uint64_t)(share * domain_levels(domain));
        return whole_at(domain, MIN(offset, whole_count(domain) - 1));
    }
    double value = number_at(domain, share), q = json_number_value(domain->q);
    /* Dividing by a whole 1 / q gives 0.3, where 3 * 0.1 would not. */
    if (domain->q)
        value = 1 / q == round(1 / q) ? round(value / q) / (1 / q) : round(value / q) * q;
    if (domain->q && (domain->kind == DOMAIN_LOGUNIFORM || domain->kind == DOMAIN_LOGNORMAL))
        value = fmax(value, q);
    if (json_is_integer(domain->q) && fabs(value) < 0x1p63)
        return json_integer((json_int_t)value);
    return json_real(fmax(fmin(value, __DBL_MAX__), -__DBL_MAX__));
}

static size_t weighted_place(const json_t *weights, double share)
{
    double left = 0;
    size_t last = 0;
    FOR_EACH_ITEM (weights, index, weight)
        left += share * json_number_value(weight);
    FOR_EACH_ITEM (weights, index, weight) {
        last = json_number_value(weight) > 0 ? index : last;
        if ((left -= json_number_value(weight)) < 0)
            break;
    }
    return last;
}

json_t *domain_draw(const domain_t *domain, uint64_t *random_state)
{
    uint64_t bits = random_next(random_state);
    if (domain->kind == DOMAIN_RANDINT)
        return whole_at(domain, bits % whole_count(domain));
    if (!domain_is_list(domain))
        return domain_at(domain, share_of_bits(bits));
    return json_deep_copy(json_array_get(
        domain->values, domain->weights ? weighted_place(domain->weights, share_of_bits(bits))
                                        : bits % json_array_size(domain->values)));
}
