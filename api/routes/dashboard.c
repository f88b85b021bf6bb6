/* The files of api/dashboard/, which the build embeds. They hold no data, so they need no key. */
#include "api/routes.h"

#define SCRIPT "text/javascript; charset=utf-8"
#define EACH_FILE(FILE_ROW)                                                                        \
    FILE_ROW("index.html", bf_index_html, "text/html; charset=utf-8")                              \
    FILE_ROW("style.css", bf_style_css, "text/css; charset=utf-8")                                 \
    FILE_ROW("icon.svg", bf_icon_svg, "image/svg+xml")                                             \
    FILE_ROW("app.js", bf_app_js, SCRIPT)                                                          \
    FILE_ROW("charts.js", bf_charts_js, SCRIPT)                                                    \
    FILE_ROW("dom.js", bf_dom_js, SCRIPT)                                                          \
    FILE_ROW("panels.js", bf_panels_js, SCRIPT)                                                    \
    FILE_ROW("server.js", bf_server_js, SCRIPT)                                                    \
    FILE_ROW("story.js", bf_story_js, SCRIPT)

#define DECLARE(name, symbol, type)                                                                \
    extern const unsigned char(symbol)[];                                                          \
    extern const size_t symbol##_size;
EACH_FILE(DECLARE)

#define ROW(name, symbol, type) { name, type, symbol, &symbol##_size },
static const struct {
    const char *name, *type;
    const unsigned char *bytes;
    const size_t *size;
} files[] = { EACH_FILE(ROW) };

/* Trusted types make the browser refuse every way of turning a string into markup. */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

int bf_route_dashboard(struct bf_request *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        /* The page's own links are relative to "/". */
        if (request->id == NULL ? i > 0 : i == 0 || !g_str_equal(request->id, files[i].name))
            continue;
        bf_reply_header(request, "Content-Security-Policy", policy);
        bf_reply_header(request, "Referrer-Policy", "no-referrer");
        return bf_reply_static(request, files[i].type, files[i].bytes, *files[i].size);
    }
    return bf_refuse(request, 404, "", "the dashboard has no such file");
}
