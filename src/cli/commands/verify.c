#include "cli/catalog.h"
#include "formats/csv_table.h"
#include "store/file_names.h"
#include "tools/memory.h"

typedef struct check {
    const entry_t *entry;
    json_t *problems;
    train_rows_t *rows;

    file_t csv;
    line_reader_t csv_lines;
    csv_table_t table;
    buffer_t expected;
    bool csv_agrees;
    fingerprint_t points;
    int64_t steps;
} check_t;

static void note(check_t *check, train_status_t status)
{
    if (status != TRAIN_OK)
        json_array_append_new(check->problems, json_text(train_last_error()));
}

/* Appends the next cell's text, less its quotes and its guard, and returns what follows it. */
static const char *read_cell(const char *at, const char *end, buffer_t *text)
{
    bool quoted = at < end && *at == '"';
    at += quoted;
    at += at < end && *at == '\'';
    for (; at < end && (quoted || *at != ','); at++) {
        if (*at == '"' && (at + 1 == end || at[1] != '"'))
            quoted = false;
        else
            buffer_append_char(text, *(at += *at == '"'));
    }
    return at < end ? at + 1 : NULL;
}

static train_status_t read_header(check_t *check)
{
    enum {
        ROW_KEY_COLUMNS = 4
    };
    line_t line;
    TRY(file_open(&check->csv, path_join(check->entry->trial->info.directory, CSV_FILE).text,
                  O_RDONLY));
    check->csv_lines = (line_reader_t){.file = &check->csv};
    TRY(file_size(&check->csv, &check->csv_lines.end));
    TRY(line_reader_next(&check->csv_lines, &line));
    int column = 0;
    for (const char *at = line.text; at; column++) {
        const name_t *name;
        buffer_clear(&check->expected);
        at = read_cell(at, line.text + line.size, &check->expected);
        if (column >= ROW_KEY_COLUMNS
            && (names_intern(check->rows->names, buffer_text(&check->expected),
                             check->expected.size, &name)
                    != TRAIN_OK
                || !csv_table_add_column(&check->table, name)))
            column = INT32_MIN;
    }
    check->csv_agrees = column >= ROW_KEY_COLUMNS;
    return check->csv_agrees ? TRAIN_OK : FAIL(TRAIN_ERR_FORMAT, CSV_FILE " lacks its header");
}

static train_status_t check_csv_row(check_t *check, const row_t *row)
{
    line_t line;
    TRY(line_reader_next(&check->csv_lines, &line));
    buffer_clear(&check->expected);
    csv_table_append_row(&check->table, row, &check->expected);
    check->csv_agrees = line.text && line.size + 1 == check->expected.size
                        && !memcmp(line.text, check->expected.data, line.size);
    for (size_t i = 0; i < row->count && csv_table_has_room(&check->table, row); i++)
        check->csv_agrees &= row->values[i].name->id < check->table.count;
    return check->csv_agrees
               ? TRAIN_OK
               : FAIL(TRAIN_ERR_FORMAT, CSV_FILE " differs from " RESULTS_FILE " at step %" PRId64,
                      row->head.step);
}

static train_status_t check_rows(check_t *check, bool is_live)
{
    TRY(train_rows_open(check->entry->trial, &check->rows));
    if (!check->rows->history)
        return is_live ? TRAIN_OK : FAIL(TRAIN_ERR_FORMAT, RESULTS_FILE " is missing");
    if (!is_live)
        note(check, read_header(check));
    for (const train_row_t *next;;) {
        TRY(train_rows_next(check->rows, &next));
        if (!next)
            break;
        const row_t *row = check->rows->current;
        check->steps = MAX(check->steps, next->training_iteration);
        if (check->csv_agrees)
            note(check, check_csv_row(check, row));
        for (const row_value_t *value = row->values; value && value < row->values + row->count;
             value++)
            fingerprint_add(&check->points, value->name->text, value->name->length, row->head.step,
                            (float)value->value);
    }
    if (check->csv_agrees && check->csv_lines.next != check->csv_lines.end)
        note(check, FAIL(TRAIN_ERR_FORMAT, CSV_FILE " goes on past the last row"));
    history_damage_t damage = history_damage(check->rows->history);
    if (damage.lines)
        note(check,
             FAIL(TRAIN_ERR_FORMAT,
                  RESULTS_FILE " has %" PRIu64 " damaged line(s), the first at byte %" PRIu64,
                  damage.lines, damage.first_offset));
    return damage.torn_bytes && !is_live
               ? FAIL(TRAIN_ERR_FORMAT, RESULTS_FILE " ends in a torn line")
               : TRAIN_OK;
}

static train_status_t check_events(const check_t *check)
{
    const train_trial_t *trial = check->entry->trial;
    const char *place = trial->record.views ? trial->record.views->tensorboard : ".";
    fingerprint_t points = {0};
    if (!place)
        return TRAIN_OK;
    TRY(event_files_fingerprint(*place == '/' ? place : trial->info.directory, &points));
    if (points.count != check->points.count || points.sum != check->points.sum)
        return FAIL(TRAIN_ERR_FORMAT,
                    "the event files differ from " RESULTS_FILE ": they have %" PRIu64
                    " points for its %" PRIu64,
                    points.count, check->points.count);
    return TRAIN_OK;
}

/* A running trial's views may lag or repeat a step, so only its rows and checkpoints are judged. */
static json_t *find_problems(const entry_t *entry)
{
    check_t check = {.entry = entry, .problems = or_die(json_array())};
    bool is_live = entry->trial->status == TRIAL_RUNNING;
    note(&check, check_rows(&check, is_live));
    if (!is_live)
        note(&check, check_events(&check));
    if (!is_live
        && json_get_int(entry->overview, "training_iteration",
                        json_get_int(entry->overview, "steps", -1))
               < check.steps)
        note(&check, FAIL(TRAIN_ERR_FORMAT, OVERVIEW_FILE " is missing, or behind " RESULTS_FILE));
    const train_checkpoint_info_t *checkpoint;
    train_status_t status;
    for (size_t i = 0;
         (status = train_trial_checkpoint(entry->trial, i, &checkpoint)) == TRAIN_OK && checkpoint;
         i++) {
        train_status_t verified = train_checkpoint_verify(checkpoint->directory);
        note(&check, path_exists(checkpoint->directory)
                         ? verified
                         : TRAIN_OK); /* retention may take it meanwhile */
    }
    note(&check, status);
    train_rows_close(check.rows);
    file_close(&check.csv, TRAIN_ERR_IO);
    line_reader_free(&check.csv_lines);
    csv_table_free(&check.table);
    buffer_free(&check.expected);
    return check.problems;
}

static int run(const command_line_t *given)
{
    catalog_t catalog = catalog_open(given, !json_array_size(given->targets));
    json_auto_t *results = or_die(json_array());
    bool any_problem = false;
    for (size_t i = 0; i < catalog.count; i++) {
        const char *directory = catalog.entries[i].trial->info.directory;
        json_t *problems = find_problems(&catalog.entries[i]);
        buffer_auto_t text = {0};
        buffer_printf(&text, "%s: %s\n", directory, json_array_size(problems) ? "not whole" : "ok");
        FOR_EACH_ITEM (problems, index, problem)
            buffer_printf(&text, "  %s\n", json_string_value(problem));
        if (!flag_values(given, "json"))
            print_lines(&text);
        any_problem |= json_array_size(problems) > 0;
        json_array_append_new(results,
                              json_pack("{so sb so}", "directory", json_text(directory), "ok",
                                        !json_array_size(problems), "problems", problems));
    }
    if (flag_values(given, "json"))
        print_json(json_incref(results));
    else if (any_problem)
        say("trainctl repair mends all but checkpoints; a resume passes a damaged one over");
    catalog_close(&catalog);
    return any_problem || catalog.had_trouble ? EXIT_BAD_TRIAL : 0;
}

static const flag_t flags[] = {JSON_FLAG, {0}};

const command_t verify_command = {
    "verify", "[TRIAL]...", "Check that a trial's files agree and its checksums hold", flags, run};
