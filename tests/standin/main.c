/* standin FOLDER PORT: writes its keys there, then standin.json, and appends to record.tsv. */
#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/standin/standin.h"

void require(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    fprintf(stderr, "standin: cannot %s: %s\n", what, g_strerror(errno));
    ERR_print_errors_fp(stderr);
    exit(1);
}

int listen_on_loopback(int *port)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(*port) };
    socklen_t size = sizeof(address);

    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    require(bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
                getsockname(fd, (struct sockaddr *)&address, &size) == 0,
            "listen");
    *port = ntohs(address.sin_port);
    return fd;
}

static void announce(int control_port)
{
    g_autoptr(json_t) facts = json_pack("{si, s{ss, ss, ss, ss, ss}}", "control_port", control_port,
                                        "settings", "apns_key_id", APNS_KEY_ID, "apns_team_id",
                                        APNS_TEAM_ID, "apns_topic", APNS_TOPIC, "adm_client_id",
                                        ADM_CLIENT_ID, "adm_client_secret", ADM_CLIENT_SECRET);
    g_autofree char *text = bf_json_text(facts);

    require(g_file_set_contents("standin.json", text, -1, NULL), "write standin.json");
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("Usage: standin FOLDER PORT\n", stderr);
        return 2;
    }
    int port = (int)g_ascii_strtoll(argv[2], NULL, 10);

    signal(SIGPIPE, SIG_IGN);
    require(chdir(argv[1]) == 0, "enter the folder");
    server_init(port);
    keys_make(port);
    record_open("record.tsv");
    announce(control_listen());
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
