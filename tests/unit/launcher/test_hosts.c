/* Host lists and host files. */
#include "base/memory.h"
#include "placement/hosts.h"
#include "unit.h"

#include <math.h>

static void expect_hosts(hosts_t *hosts, const char *expected)
{
    buffer_t got = {0};
    for (size_t i = 0; i < hosts->count; i++)
        buffer_printf(&got, "%s:%d ", host_as_entry(&hosts->all[i]).text, hosts->all[i].slots);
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

TEST(hosts_may_be_ranges_addresses_or_have_a_user)
{
    static const char *const cases[][2] = {
        {"fd00::1 slots=2\nme@fd00::2\n[::1]:3", "[fd00::1]:2 me@[fd00::2]:1 [::1]:3 "},
        {"gpu[08-10] slots=2", "gpu08:2 gpu09:2 gpu10:2 "},
        {"r[1,3]n[9-10].x:4 // two racks", "r1n9.x:4 r1n10.x:4 r3n9.x:4 r3n10.x:4 "},
        {"me@a SLOTS=2\nA\nb username=you cpu=3", "me@a:3 you@b:3 "}};
    hosts_t hosts = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(hosts_parse_file(&hosts, cases[i][0], "f"));
        expect_hosts(&hosts, cases[i][1]);
    }
    assert_ok(hosts_parse_list(&hosts, "a[1,3-4]:2,me@[fd00::1]:2, fd00::2"));
    assert_string_equal(hosts.all[3].name, "fd00::1");
    expect_hosts(&hosts, "a1:2 a3:2 a4:2 me@[fd00::1]:2 [fd00::2]:1 ");
}

TEST(the_longest_list_is_read_and_a_longer_one_refused)
{
    hosts_t hosts = {0};
    assert_ok(hosts_parse_list(&hosts, path_format("n[1-%d]", MOST_HOSTS).text));
    assert_int_equal(hosts.count, MOST_HOSTS);
    hosts_free(&hosts);
    assert_int_equal(hosts_parse_list(&hosts, "n[1-999999999999]"), TRAIN_ERR_SETTING);
    assert_int_equal(hosts.count, 0);
    assert_int_equal(hosts_parse_list(&hosts, "n[1-9999]x[1-9999]"), TRAIN_ERR_SETTING);
    assert_contains(train_last_error(), "262144 hosts");
    hosts_free(&hosts);
}

TEST(max_slots_is_a_ceiling)
{
    static const char text[] = "a slots=2 max_slots=4\nb max_slots=3";
    hosts_t hosts = {0};
    assert_ok(hosts_parse_file(&hosts, text, "f"));
    assert_ok(hosts_fit(&hosts, 7));
    expect_hosts(&hosts, "a:4 b:3 ");
    assert_ok(hosts_parse_file(&hosts, text, "f"));
    assert_int_equal(hosts_fit(&hosts, 8), TRAIN_ERR_SETTING);
    assert_contains(train_last_error(), "max_slots allow 7");
    hosts_free(&hosts);
}

TEST(a_spare_takes_the_place_and_the_ranks_of_a_host)
{
    hosts_t hosts = {0}, spares = {0};
    assert_ok(hosts_parse_file(&hosts, "a:3\nb:1\nc max_slots=2\nme@d", "f"));
    hosts_split_off(&hosts, 2, &spares);
    assert_true(hosts.slots == 4 && hosts_replace(&hosts.all[0], &spares));
    assert_false(hosts_replace(&hosts.all[0], &spares));
    assert_true(hosts_replace(&hosts.all[1], &spares));
    expect_hosts(&hosts, "me@d:3 c:1 ");
    expect_hosts(&spares, "");
}

TEST(a_bad_host_file_names_the_line)
{
    static const char *const texts[] = {
        "a\r\nb slots=0", "a\nb slot=2", "\nb:",     "a\n-b", "a\nb c",
        "a\nb slots",     "\nb;c",       "\nb[2-1]", "\nb[1", "\nb[1,]",
        "\n-o@b",         "\nb user=-x", "\n^b",     "\nb/c", "\nb slots=3 max_slots=2"};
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
        cmocka_unit_test(hosts_may_be_ranges_addresses_or_have_a_user),
        cmocka_unit_test(the_longest_list_is_read_and_a_longer_one_refused),
        cmocka_unit_test(max_slots_is_a_ceiling),
        cmocka_unit_test(a_spare_takes_the_place_and_the_ranks_of_a_host),
        cmocka_unit_test(a_bad_host_file_names_the_line),
        cmocka_unit_test(ranks_fill_hosts_in_order_and_then_evenly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
