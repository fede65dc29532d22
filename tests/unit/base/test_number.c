#include "base/memory.h"
#include "base/number/number.h"
#include "base/random.h"
#include "base/text.h"
#include "unit.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static const char *formatted(double value)
{
    static char text[NUMBER_ROOM];
    *number_format(text, value) = '\0';
    return text;
}

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static int significant_digits(const char *text)
{
    int count = 0, last_nonzero = 0;
    for (; *text && *text != 'e'; text++)
        if (is_digit(*text) && (count || *text != '0') && ++count && *text != '0')
            last_nonzero = count;
    return last_nonzero;
}

static void check_against_libc(double value)
{
    char shorter[64];
    double parsed;
    const char *text = formatted(value);
    assert_int_equal(bits_of(strtod(text, NULL)), bits_of(value));
    assert_true(text_to_number(text, &parsed));
    assert_int_equal(bits_of(parsed), bits_of(value));
    if (significant_digits(text) > 1) {
        snprintf(shorter, sizeof shorter, "%.*e", significant_digits(text) - 2, value);
        assert_true(strtod(shorter, NULL) != value);
    }
}

TEST(known_values_have_their_usual_form)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0, "0"},
                 {-0.0, "-0.0"},
                 {2.5, "2.5"},
                 {0.1, "0.1"},
                 {-100, "-100"},
                 {1e-5, "0.00001"},
                 {1.5e-6, "1.5e-6"},
                 {1e23, "1e23"},
                 {5e-324, "5e-324"},
                 {123456.75, "123456.75"},
                 {0x1p53, "9007199254740992"},
                 {0.1 + 0.2, "0.30000000000000004"},
                 {DBL_MAX, "1.7976931348623157e308"},
                 {-NAN, "NaN"},
                 {-INFINITY, "-Infinity"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(formatted(cases[i].value), cases[i].text);
}

TEST(doubles_read_back_from_their_shortest_form)
{
    for (int exponent = -1074; exponent < 1024; exponent++) {
        check_against_libc(ldexp(1, exponent));
        check_against_libc(nextafter(ldexp(1, exponent), 0));
    }
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        uint64_t bits = random_next(&seed);
        double value;
        memcpy(&value, &bits, sizeof value);
        if (isfinite(value))
            check_against_libc(value);
        check_against_libc((double)(bits % 1000000000) / pow(10, (double)(bits >> 60)));
    }
}

TEST(any_decimal_parses_as_libc_has_it)
{
    uint64_t seed = 2;
    for (int i = 0; i < 200000; i++) {
        char text[64];
        double parsed;
        uint64_t digits = random_next(&seed), shape = random_next(&seed);
        snprintf(text, sizeof text, "%llu.%de%d", (unsigned long long)(digits >> shape % 64),
                 (int)(shape >> 8 & 7), i % 2 ? (int)((shape >> 16) % 700) - 350 : 0);
        assert_true(text_to_number(text, &parsed));
        assert_int_equal(bits_of(parsed), bits_of(strtod(text, NULL)));
    }
}

TEST(what_is_not_a_number_is_refused)
{
    static const char *const texts[] = {"",     "-",  ".",  "1e",   "1,5",
                                        "0x10", " 1", "1 ", "nope", "1e999999"};
    double number;
    int64_t integer;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(text_to_number(texts[i], &number));
    assert_false(text_to_int("9223372036854775808", &integer));
    assert_true(text_to_int("-9223372036854775808", &integer) && integer == INT64_MIN);
}

TEST(integers_and_thousandths_are_exact)
{
    char text[NUMBER_ROOM];
    *number_format_int(text, INT64_MIN) = '\0';
    assert_string_equal(text, "-9223372036854775808");
    *number_format_thousandths(text, 1798184821250) = '\0';
    assert_string_equal(text, "1798184821.25");
    *number_format_thousandths(text, 10000) = '\0';
    assert_string_equal(text, "10");
    *number_format_thousandths(text, -7) = '\0';
    assert_string_equal(text, "-0.007");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_values_have_their_usual_form),
        cmocka_unit_test(doubles_read_back_from_their_shortest_form),
        cmocka_unit_test(any_decimal_parses_as_libc_has_it),
        cmocka_unit_test(what_is_not_a_number_is_refused),
        cmocka_unit_test(integers_and_thousandths_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
