#include "cli/chart.h"

#include "store/checkpoint/given_scores.h"
#include "terminal/drawing.h"
#include "tools/memory.h"

#define MARKS "*o+x#@%="

enum {
    STRETCHES = 2048,
    LABEL_WIDTH = 11,
    AXIS_WIDTH = LABEL_WIDTH + 2,
    ROWS_PER_LABEL = 3,
    /* A Braille character is a grid of dots. */
    DOTS_ACROSS = 2,
    DOTS_DOWN = 4,
    BRAILLE_BLANK = 0x2800
};

static const char *const colours[MOST_CURVES] = {"34", "33", "32", "31", "35", "36", "39", "90"};

typedef struct cell {
    uint8_t dots, curve;
} cell_t;

typedef struct canvas {
    const chart_t *chart;
    size_t columns, rows;
    bool has_dots;
    double first_step, last_step, least, greatest;
    cell_t *cells;   /* from the bottom row up */
    bool *is_broken; /* for each column */
} canvas_t;

static void add_value(const chart_t *chart, curve_t *curve, int64_t step, row_value_t value)
{
    curve->last = (point_t){step, value.value};
    if (!curve->series.count)
        *curve = (curve_t){{.most_stretches = STRETCHES}, curve->last, curve->last};
    value.value = chart->is_logarithmic ? log10(value.value) : value.value;
    series_add(&curve->series, step, &value);
}

train_status_t chart_read_curves(const chart_t *chart, train_rows_t *rows, const json_t *metrics,
                                 curve_t *curves)
{
    for (;;) {
        const train_row_t *row;
        TRY(train_rows_next(rows, &row));
        if (!row)
            break;
        FOR_EACH_ITEM (metrics, index, metric) {
            const name_t *name =
                names_find(rows->names, json_string_value(metric), json_string_length(metric));
            const row_value_t *value = name ? row_find(rows->current, name) : NULL;
            if (value)
                add_value(chart, &curves[index], row->step, *value);
        }
    }
    if (train_rows_damaged(rows))
        say("%" PRIu64 " damaged lines of %s were skipped; see trainctl verify",
            train_rows_damaged(rows), rows->trial->info.directory);
    json_auto_t *given = NULL;
    TRY(given_scores_load_curves(rows->trial->info.directory, &given));
    FOR_EACH_ITEM (metrics, index, metric) {
        const json_t *scores =
            curves[index].series.count ? NULL : json_object_get(given, json_string_value(metric));
        FOR_EACH_ITEM (scores, place, score)
            add_value(chart, &curves[index], json_get_int(score, "step", 0),
                      value_of_no_rank(given_score_value(score)));
    }
    return TRAIN_OK;
}

void curve_free(curve_t *curve)
{
    free(curve->series.stretches);
}

/* Dots are finer than marks, but only colour tells one curve's from another's. */
static bool draws_dots(const chart_t *chart, size_t count)
{
    return terminal_has_utf8() && (count == 1 || chart->has_colour);
}

/* From 0 to 1. Halves keep the differences of the largest doubles finite. */
static double share_of(double value, double least, double greatest)
{
    double span = greatest / 2 - least / 2;
    return span > 0 ? fmin(fmax((value / 2 - least / 2) / span, 0), 1) : 0;
}

typedef struct spot {
    long x, y;
} spot_t;

/* In dots. A row's label is the value of its second dot from the bottom. */
static spot_t spot_of(const canvas_t *canvas, point_t point)
{
    double across = share_of((double)point.step, canvas->first_step, canvas->last_step);
    double up = share_of(point.value, canvas->least, canvas->greatest);
    return (spot_t){lround(across * (double)(canvas->columns * DOTS_ACROSS - 1)),
                    lround(up * (double)((canvas->rows - 1) * DOTS_DOWN)) + 1};
}

static void draw_line(canvas_t *canvas, spot_t from, spot_t to, size_t curve)
{
    static const uint8_t bits[DOTS_DOWN][DOTS_ACROSS] = {
        {0x40, 0x80}, {0x04, 0x20}, {0x02, 0x10}, {0x01, 0x08}};
    long length = MAX(MAX(labs(to.x - from.x), labs(to.y - from.y)), 1);
    for (long i = 0; i <= length; i++) {
        size_t x = (size_t)(from.x + lround((double)((to.x - from.x) * i) / (double)length));
        size_t y = (size_t)(from.y + lround((double)((to.y - from.y) * i) / (double)length));
        cell_t *cell = &canvas->cells[y / DOTS_DOWN * canvas->columns + x / DOTS_ACROSS];
        cell->dots |= bits[y % DOTS_DOWN][x % DOTS_ACROSS];
        cell->curve = (uint8_t)curve;
    }
}

static void draw_curve(canvas_t *canvas, const curve_t *curve, size_t index)
{
    spot_t before = {-1, -1};
    for (size_t i = 0; i < curve->series.count; i++) {
        point_t points[3];
        for (size_t p = 0, count = stretch_points(&curve->series.stretches[i], points); p < count;
             p++) {
            spot_t spot = spot_of(canvas, points[p]);
            if (isfinite(points[p].value)) {
                draw_line(canvas, before.x < 0 ? spot : before, spot, index);
                before = spot;
            } else {
                canvas->is_broken[spot.x / DOTS_ACROSS] = true;
                before.x = -1;
            }
        }
    }
}

static void append_glyph(buffer_t *out, const chart_t *chart, uint32_t code, size_t curve)
{
    char bytes[4];
    if (chart->has_colour)
        buffer_printf(out, "\x1b[%sm", colours[curve]);
    buffer_append(out, bytes, utf8_encode(bytes, code));
    buffer_append_text(out, chart->has_colour ? "\x1b[0m" : "");
}

void chart_append_mark(buffer_t *out, const chart_t *chart, size_t index, size_t count)
{
    append_glyph(out, chart,
                 draws_dots(chart, count) ? BRAILLE_BLANK + 0xff : (uint8_t)MARKS[index], index);
}

static void append_row(buffer_t *out, const canvas_t *canvas, size_t row)
{
    double share = canvas->rows > 1 ? (double)row / (double)(canvas->rows - 1) : 0;
    double value = canvas->least * (1 - share) + canvas->greatest * share;
    bool has_label = !isnan(value) && (row % ROWS_PER_LABEL == 0 || row + 1 == canvas->rows);
    buffer_printf(
        out, "%*s |", LABEL_WIDTH,
        has_label ? number_brief(canvas->chart->is_logarithmic ? pow(10, value) : value).text : "");
    const cell_t *cells = &canvas->cells[row * canvas->columns];
    size_t end = canvas->columns;
    while (end && !cells[end - 1].dots)
        end--;
    for (const cell_t *cell = cells; cell < cells + end; cell++) {
        if (cell->dots)
            append_glyph(out, canvas->chart,
                         canvas->has_dots ? BRAILLE_BLANK + cell->dots
                                          : (uint8_t)MARKS[cell->curve],
                         cell->curve);
        else
            buffer_append_char(out, ' ');
    }
    buffer_append_char(out, '\n');
}

static void append_steps(buffer_t *out, const canvas_t *canvas)
{
    bool is_any_broken = false;
    buffer_printf(out, "%*s +", LABEL_WIDTH, "");
    for (size_t column = 0; column < canvas->columns; column++) {
        buffer_append_char(out, canvas->is_broken[column] ? '!' : '-');
        is_any_broken |= canvas->is_broken[column];
    }
    path_t first = path_format("%.0f", canvas->first_step);
    buffer_printf(out, "\n%*s  %s %*.0f\n", LABEL_WIDTH, "step", first.text,
                  MAX((int)canvas->columns - (int)strlen(first.text) - 1, 0), canvas->last_step);
    if (is_any_broken)
        buffer_printf(out, "%*s  not finite%s\n", LABEL_WIDTH, "!",
                      canvas->chart->is_logarithmic ? ", or not above 0" : "");
}

void chart_append(buffer_t *out, const chart_t *chart, const curve_t *const *curves, size_t count)
{
    canvas_t canvas = {chart,
                       chart->columns - AXIS_WIDTH,
                       .has_dots = draws_dots(chart, count),
                       .first_step = NAN,
                       .last_step = NAN,
                       .least = NAN,
                       .greatest = NAN};
    for (size_t i = 0; i < count; i++) {
        const series_t *series = &curves[i]->series;
        canvas.first_step = fmin(canvas.first_step, (double)curves[i]->first.step);
        canvas.last_step = fmax(canvas.last_step, (double)curves[i]->last.step);
        for (size_t s = 0; s < series->count; s++) {
            canvas.least = fmin(canvas.least, series->stretches[s].lowest.value);
            canvas.greatest = fmax(canvas.greatest, series->stretches[s].highest.value);
        }
    }
    canvas.rows = canvas.greatest > canvas.least ? chart->rows : 1;
    canvas.cells = or_die(memory_zeroed(canvas.rows * canvas.columns, sizeof(cell_t)));
    canvas.is_broken = or_die(memory_zeroed(canvas.columns, sizeof(bool)));
    for (size_t i = 0; i < count; i++)
        draw_curve(&canvas, curves[i], i);
    for (size_t row = canvas.rows; row-- > 0;)
        append_row(out, &canvas, row);
    append_steps(out, &canvas);
    free(canvas.cells);
    free(canvas.is_broken);
}
