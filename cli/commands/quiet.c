#include "cli/admin_call.h"
#include "cli/commands.h"
#include "cli/table.h"

enum { ACCEPTED = 202, FORBIDDEN = 403 };

static int run(const struct bf_settings *settings, struct bf_error *err)
{
    g_autofree char *body = NULL;
    int status = bf_admin_call(settings->admin_listen, "POST", "/quiet", &body, err);

    if (status < 0)
        return -1;
    if (status == FORBIDDEN)
        return bf_error_set(err,
                            "the executor at %s takes this only on loopback; run it on its "
                            "machine, or send it SIGUSR1",
                            settings->admin_listen);
    if (status != ACCEPTED)
        return bf_error_set(err, "what answers at %s is no executor; check --admin-listen",
                            settings->admin_listen);
    bf_print_line("The executor is draining. It will leave its groups and stay alive.");
    return 0;
}

const struct bf_command bf_quiet_command = {
    .usage = {
        .name = "belfry quiet",
        .summary = "Tell the executor at --admin-listen to drain and take no more jobs.\n"
                   "It leaves its groups and stays alive, as on SIGUSR1.",
        .settings = "admin-listen ",
    },
    .run = run,
};
