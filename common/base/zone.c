#include "common/base/zone.h"

#include <glib.h>
#include <string.h>
#include <unicode/ucal.h>
#include <unicode/ustring.h>

#define ZONE_NAME_MAX 64

G_DEFINE_AUTOPTR_CLEANUP_FUNC(UCalendar, ucal_close)

static bool widen(const char *zone, UChar name[ZONE_NAME_MAX])
{
    UErrorCode status = U_ZERO_ERROR;

    u_strFromUTF8(name, ZONE_NAME_MAX, NULL, zone, -1, &status);
    return status == U_ZERO_ERROR;
}

bool bf_zone_exists(const char *zone)
{
    UErrorCode status = U_ZERO_ERROR;
    UChar name[ZONE_NAME_MAX], canonical[ZONE_NAME_MAX];
    UBool is_known = false;

    if (!widen(zone, name))
        return false;
    ucal_getCanonicalTimeZoneID(name, -1, canonical, ZONE_NAME_MAX, &is_known, &status);
    return U_SUCCESS(status) && is_known;
}

static UCalendar *calendar_at(const char *zone, int64_t time_ms, UErrorCode *status)
{
    UChar name[ZONE_NAME_MAX] = { 0 };

    widen(zone, name);
    UCalendar *calendar = ucal_open(name, -1, "en_US_POSIX", UCAL_GREGORIAN, status);
    ucal_setMillis(calendar, (UDate)time_ms, status);
    return calendar;
}

int64_t bf_zone_to_wall(const char *zone, int64_t time_ms)
{
    UErrorCode status = U_ZERO_ERROR;
    g_autoptr(UCalendar) calendar = calendar_at(zone, time_ms, &status);

    return time_ms + ucal_get(calendar, UCAL_ZONE_OFFSET, &status) +
           ucal_get(calendar, UCAL_DST_OFFSET, &status);
}

int64_t bf_zone_from_wall(const char *zone, int64_t wall_ms)
{
    UErrorCode status = U_ZERO_ERROR;
    g_autoptr(UCalendar) calendar = calendar_at(zone, wall_ms, &status);
    int32_t standard = 0, saving = 0;

    ucal_getTimeZoneOffsetFromLocal(calendar, UCAL_TZ_LOCAL_FORMER, UCAL_TZ_LOCAL_FORMER, &standard,
                                    &saving, &status);
    return wall_ms - standard - saving;
}

int64_t bf_zone_next_change(const char *zone, int64_t time_ms)
{
    UErrorCode status = U_ZERO_ERROR;
    g_autoptr(UCalendar) calendar = calendar_at(zone, time_ms, &status);
    UDate change = 0;

    if (!ucal_getTimeZoneTransitionDate(calendar, UCAL_TZ_TRANSITION_NEXT, &change, &status))
        return INT64_MAX;
    return (int64_t)change;
}
