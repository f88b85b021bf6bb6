#include "common/base/zone.h"
#include "tests/unit/unit.h"

TEST(times_print_as_they_were_read)
{
    static const char *const times[] = {
        "0001-01-01T00:00:00.000Z",
        "1969-12-31T23:59:59.999Z",
        "2027-03-01T09:00:01.001Z",
        "9999-12-31T23:59:59.999Z",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        expect_text(times[i], bf_time_text(at(times[i])).text, times[i]);
}

TEST(durations_need_a_unit)
{
    static const char *const cases[][2] = {
        { "250ms", "250ms" },     { "90s", "1m30s" },         { "1.5h", "1h30m" },
        { "1d12h", "1d12h" },     { "10", "with a unit" },    { "", "with a unit" },
        { "-5s", "with a unit" }, { "1..5s", "with a unit" }, { "4000d", "longer than ten years" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct bf_error err;
        int64_t duration_ms;

        if (bf_duration_parse(cases[i][0], &duration_ms, &err) < 0)
            expect_part(cases[i][0], err.text, cases[i][1]);
        else
            expect_text(cases[i][0], bf_duration_text(duration_ms).text, cases[i][1]);
    }
}

TEST(only_known_zones_exist)
{
    assert_true(bf_zone_exists("Asia/Seoul"));
    assert_true(bf_zone_exists("Asia/Calcutta"));
    assert_false(bf_zone_exists("Asia/Nowhere"));
    assert_false(bf_zone_exists(""));
}

TEST(wall_times_survive_clock_changes)
{
    static const char *const cases[][3] = {
        { "skipped", "2026-03-08T02:30:00Z", "2026-03-08T07:30:00.000Z" },
        { "repeated", "2026-11-01T01:30:00Z", "2026-11-01T05:30:00.000Z" },
        { "after the change", "2026-11-01T02:00:00Z", "2026-11-01T07:00:00.000Z" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_text(cases[i][0],
                    bf_time_text(bf_zone_from_wall("America/New_York", at(cases[i][1]))).text,
                    cases[i][2]);
}

TEST(an_error_is_cut_between_characters)
{
    g_autoptr(GString) text = g_string_new("\xff");
    struct bf_error err;

    for (int i = 0; i < 1000; i++)
        g_string_append(text, "한");
    bf_error_invalid(&err, "title", "%s", text->str);
    bf_error_prefix(&err, "line %d", 7);
    assert_true(g_utf8_validate(err.text, -1, NULL));
    assert_true(g_str_has_prefix(err.text, "line 7: title: "));
    assert_string_equal(err.field, "title");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_print_as_they_were_read),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(only_known_zones_exist),
        cmocka_unit_test(wall_times_survive_clock_changes),
        cmocka_unit_test(an_error_is_cut_between_characters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
