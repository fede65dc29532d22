/* Host lists and host files. */
#include "base/memory.h"
#include "placement/hosts.h"
#include "unit.h"

#include <math.h>

static void expect_hosts(hosts_t *hosts, const char *expected)
{
    buffer_t got = {0};
    for (size_t i = 0; i < hosts->count; i++)
        buffer_printf(&got, "%s:%d ", hosts->all[i].name, hosts->all[i].slots);
    assert_string_equal(buffer_text(&got), expected);
    buffer_free(&got);
    hosts_free(hosts);
}

TEST(host_files_take_the_usual_forms)
{
    hosts_t hosts = {0};
    assert_ok(hosts_parse_file(
        &hosts, "# all\r\n\r\n a slots = 4 max_slots=8#x\r\nb:2\rc\n\tc\nme@d.x max-slots=3", "f"));
    expect_hosts(&hosts, "a:4 b:2 c:2 me@d.x:3 ");
}

TEST(a_bad_host_file_names_the_line)
{
    static const char *const texts[] = {"a\r\nb slots=0", "a\nb slot=2", "\nb:", "a\n-b",
                                        "a\nb c",         "a\nb slots",  "\nb;c"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        hosts_t hosts = {0};
        assert_int_equal(hosts_parse_file(&hosts, texts[i], "f"), TRAIN_ERR_SETTING);
        assert_contains(train_last_error(), "f: line 2: ");
        hosts_free(&hosts);
    }
}

TEST(ranks_fill_hosts_in_order_and_then_evenly)
{
    hosts_t hosts = {0};
    assert_ok(hosts_parse_list(&hosts, "a:3,b:2,c"));
    hosts_fit(&hosts, 4);
    expect_hosts(&hosts, "a:3 b:1 ");
    assert_ok(hosts_parse_list(&hosts, "a,b,c"));
    hosts_fit(&hosts, 8);
    expect_hosts(&hosts, "a:3 b:3 c:2 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_files_take_the_usual_forms),
        cmocka_unit_test(a_bad_host_file_names_the_line),
        cmocka_unit_test(ranks_fill_hosts_in_order_and_then_evenly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
