#include "tune/space.h"

#include "base/random.h"

const char *domain_read(domain_t *domain, const char *name, const json_t *given)
{
    static const char *const kinds[] = {"", "grid", "choice", "uniform", "loguniform", "randint"};
    *domain = (domain_t){name, DOMAIN_CONSTANT, given};
    if (!json_is_object(given))
        return NULL;
    for (domain_kind_t kind = DOMAIN_GRID; kind < COUNT_OF(kinds); kind++)
        if (json_object_get(given, kinds[kind]))
            *domain = (domain_t){name, kind, json_object_get(given, kinds[kind])};
    if (json_object_size(given) != 1 || domain->kind == DOMAIN_CONSTANT)
        return "a constant, or an object with one of grid, choice, uniform, loguniform and randint";

    const json_t *low = json_array_get(domain->values, 0),
                 *high = json_array_get(domain->values, 1);
    if (domain->kind <= DOMAIN_CHOICE)
        return low ? NULL : "a list of one value or more";
    if (json_array_size(domain->values) != 2 || !json_is_number(low) || !json_is_number(high)
        || json_number_value(low) >= json_number_value(high)
        || !isfinite(json_number_value(high) - json_number_value(low)))
        return "two numbers, the lower first";
    if (domain->kind == DOMAIN_RANDINT && (!json_is_integer(low) || !json_is_integer(high)))
        return "two whole numbers";
    return domain->kind == DOMAIN_LOGUNIFORM && json_number_value(low) <= 0 ? "numbers above 0"
                                                                            : NULL;
}

json_t *domain_draw(const domain_t *domain, uint64_t *random_state)
{
    if (domain->kind == DOMAIN_CONSTANT)
        return json_deep_copy(domain->values);
    const json_t *first = json_array_get(domain->values, 0),
                 *second = json_array_get(domain->values, 1);
    uint64_t bits = random_next(random_state);
    if (domain->kind == DOMAIN_CHOICE)
        return json_deep_copy(
            json_array_get(domain->values, bits % json_array_size(domain->values)));
    if (domain->kind == DOMAIN_RANDINT) {
        uint64_t least = (uint64_t)json_integer_value(first);
        uint64_t drawn = least + bits % ((uint64_t)json_integer_value(second) - least);
        return json_integer((json_int_t)drawn);
    }
    double low = json_number_value(first), high = json_number_value(second),
           share = (double)(bits >> 11) * 0x1p-53;
    double value = domain->kind == DOMAIN_UNIFORM ? low + (high - low) * share
                                                  : exp(log(low) + (log(high) - log(low)) * share);
    return json_real(fmin(fmax(value, low), nextafter(high, low)));
}
