#include "cli/admin_call.h"
#include "cli/commands.h"
#include "cli/table.h"

static int run(const struct bf_settings *settings, struct bf_error *err)
{
    bool asks_ready = settings->command.ready;
    g_autofree char *body = NULL;
    int status = bf_admin_call(settings->admin_listen, "GET", asks_ready ? "/readyz" : "/healthz",
                               &body, err);
    const char *subject;
    json_t *problem;

    if (status < 0)
        return -1;
    g_autoptr(json_t) report = json_loads(body, 0, NULL);
    if (!json_is_boolean(json_object_get(report, "ok")))
        return bf_error_set(err, "what answers at %s is not Belfry; check --admin-listen",
                            settings->admin_listen);
    bool is_well = json_is_true(json_object_get(report, "ok"));
    if (settings->command.json) {
        bf_print_json(report);
    } else {
        bf_print_line("%s%s", is_well ? "" : "not ", asks_ready ? "ready" : "alive");
        json_object_foreach (json_object_get(report, "problems"), subject, problem)
            bf_print_line("%s: %s", subject, json_string_value(problem));
    }
    return is_well ? 0 : BF_EXIT_FAILED;
}

const struct bf_command bf_health_command = {
    .usage = {
        .name = "belfry health",
        .summary = "Exit 0 if the program at --admin-listen lives, and 1 if not.\n"
                   "It is a container's health check.",
        .settings = "admin-listen ready json ",
    },
    .run = run,
};
