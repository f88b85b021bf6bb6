#include "common/admin/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

typedef struct addrinfo addrinfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addrinfo, freeaddrinfo)

bool bf_address_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127;
    const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ip) || (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == 127);
}

static addrinfo *resolve(const char *setting, const char *address, struct bf_error *err)
{
    const char *colon = strrchr(address, ':');
    addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV }, *found = NULL;

    if (colon == NULL || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, NULL, NULL)) {
        bf_error_invalid(err, setting, "\"%.60s\" is not HOST:PORT", address);
        return NULL;
    }
    g_autofree char *host = g_strndup(address, (size_t)(colon - address));
    g_strstrip(g_strdelimit(host, "[]", ' '));
    int failure = getaddrinfo(*host != '\0' ? host : "0.0.0.0", colon + 1, &hints, &found);
    if (failure != 0)
        bf_error_invalid(err, setting, "%.60s: %s", host, gai_strerror(failure));
    return found;
}

int bf_listener_open(const char *setting, const char *address, struct bf_listener *listener_r,
                     struct bf_error *err)
{
    g_autoptr(addrinfo) wanted = resolve(setting, address, err);
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";
    int on = 1;

    *listener_r = (struct bf_listener){ .fd = -1 };
    if (wanted == NULL)
        return -1;
    int fd = socket(wanted->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        bind(fd, wanted->ai_addr, wanted->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, wanted->ai_addr, &wanted->ai_addrlen) < 0) {
        listener_r->was_in_use = errno == EADDRINUSE;
        bf_error_set(err, "%s %s: %s; choose another address, or port 0", setting, address,
                     g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return -1;
    }
    getnameinfo(wanted->ai_addr, wanted->ai_addrlen, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    g_snprintf(listener_r->address, sizeof(listener_r->address),
               wanted->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    listener_r->fd = fd;
    listener_r->is_loopback = bf_address_is_loopback(wanted->ai_addr);
    return 0;
}
