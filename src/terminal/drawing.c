#include "terminal/drawing.h"

bool terminal_has_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < sizeof variables / sizeof variables[0]; i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

void draw_sparkline(buffer_t *out, const double *values, size_t count, bool utf8)
{
    static const char *const blocks[] = {"\u2581", "\u2582", "\u2583", "\u2584",
                                         "\u2585", "\u2586", "\u2587", "\u2588"};
    double least = INFINITY, greatest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        least = isfinite(values[i]) ? fmin(least, values[i]) : least;
        greatest = isfinite(values[i]) ? fmax(greatest, values[i]) : greatest;
    }
    for (size_t i = 0; i < count; i++) {
        double share = (values[i] - least) / (greatest - least);
        int level = share >= 0 && share <= 1 ? (int)lround(share * 7) : 3;
        if (!isfinite(values[i]))
            buffer_append_char(out, '!');
        else if (utf8)
            buffer_append_text(out, blocks[level]);
        else
            buffer_append_char(out, "_.,-~=*^"[level]);
    }
}

void draw_bar(buffer_t *out, double share, size_t width, bool utf8)
{
    for (size_t i = 0; i < width; i++) {
        bool filled = (double)(i + 1) <= share * (double)width;
        buffer_append_text(out, utf8 ? (filled ? "\u2588" : "\u2591") : (filled ? "#" : "-"));
    }
}

duration_text_t duration_brief(double seconds)
{
    duration_text_t brief;
    int whole = (int)fmin(fmax(round(seconds), 0), 2e9);
    if (whole < 60)
        snprintf(brief.text, sizeof brief.text, "%ds", whole);
    else if (whole < 3600)
        snprintf(brief.text, sizeof brief.text, "%dm%02ds", whole / 60, whole % 60);
    else if (whole < 86400)
        snprintf(brief.text, sizeof brief.text, "%dh%02dm", whole / 3600, whole / 60 % 60);
    else
        snprintf(brief.text, sizeof brief.text, "%dd%02dh", whole / 86400, whole / 3600 % 24);
    return brief;
}
