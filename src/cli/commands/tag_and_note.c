/* `tag` and `note`: what a person adds to a trial. The first operand is the trial. */
#include "cli/catalog.h"
#include "store/record/annotations.h"
#include "tools/memory.h"

/* A time beyond it is in milliseconds, say, and not in the year 5000. */
#define LATEST_TIME_S 1e11

enum {
    LONGEST_TAG_BYTES = 100
};

/* The operands after the trial. */
static const char *word_at(const command_line_t *given, size_t index)
{
    return json_string_value(json_array_get(given->targets, index + 1));
}

/* Commas and spaces are what set tags apart where they are shown. */
static train_status_t check_tag(const char *tag)
{
    char printable[4 * LONGEST_TAG_BYTES + 8];
    size_t size = strlen(tag);
    if (!size || size > LONGEST_TAG_BYTES || strpbrk(tag, ", \t")
        || text_printable(printable, sizeof printable, tag, size) != size)
        return FAIL(TRAIN_ERR_SETTING,
                    "'%.200s' cannot be a tag, which is one word of up to %d bytes, with no comma",
                    tag, LONGEST_TAG_BYTES);
    return TRAIN_OK;
}

/* The size of the list if it is not there. */
static size_t find_tag(const json_t *tags, const char *tag)
{
    size_t index = 0;
    while (index < json_array_size(tags)
           && !text_equals(json_string_value(json_array_get(tags, index)), tag))
        index++;
    return index;
}

static train_status_t edit_tags(json_t *annotations, void *data)
{
    const command_line_t *given = data;
    json_t *tags = json_object_get(annotations, "tags");
    FOR_EACH_ITEM (flag_values(given, "remove"), index, tag)
        while (json_array_remove(tags, find_tag(tags, json_string_value(tag))) == 0)
            continue;
    for (size_t i = 0; word_at(given, i); i++)
        if (find_tag(tags, word_at(given, i)) == json_array_size(tags)
            && json_array_append_new(tags, json_string(word_at(given, i))) != 0)
            return FAIL_MEMORY();
    return TRAIN_OK;
}

static train_status_t edit_notes(json_t *annotations, void *data)
{
    const command_line_t *given = data;
    json_t *notes = json_object_get(annotations, "notes");
    int64_t number = 0;
    TRY(flag_count(given, "remove", 1, INT32_MAX, &number));
    if (number)
        return json_array_remove(notes, (size_t)number - 1) == 0
                   ? TRAIN_OK
                   : FAIL(TRAIN_ERR_FORMAT, "the trial has no note %" PRId64, number);
    buffer_auto_t text = {0};
    for (size_t i = 0; word_at(given, i); i++)
        buffer_printf(&text, "%s%s", i ? " " : "", word_at(given, i));
    json_t *note = json_pack("{sf ss}", "time", clock_unix(), "text", buffer_text(&text));
    return json_array_append_new(notes, note) == 0 && !text.failed ? TRAIN_OK : FAIL_MEMORY();
}

/* Prints the outcome, which also shows which trials were meant. `edit` may be NULL. */
static int annotate(const command_line_t *given, bool only_newest, annotations_edit_f edit,
                    void (*describe)(buffer_t *out, const json_t *annotations))
{
    const char *target = json_string_value(json_array_get(given->targets, 0));
    if (!target || !*target) {
        say("name the trial first; trainctl ls lists them");
        return EXIT_USAGE;
    }
    catalog_auto_t catalog = catalog_open_target(given, target, only_newest);
    int exit_status = catalog.had_trouble ? EXIT_BAD_TRIAL : 0;
    for (size_t i = 0; i < catalog.count; i++) {
        const char *directory = catalog.entries[i].trial->info.directory;
        json_auto_t *annotations = NULL;
        if ((edit && annotations_change(directory, edit, (void *)given) != TRAIN_OK)
            || annotations_read(directory, &annotations) != TRAIN_OK) {
            exit_status = complain(EXIT_BAD_TRIAL);
            continue;
        }
        buffer_t text = {0};
        buffer_append_printable(&text, directory, strlen(directory));
        buffer_append_char(&text, ':');
        describe(&text, annotations);
        print_lines(&text);
    }
    return exit_status;
}

void tags_append(buffer_t *out, const json_t *annotations)
{
    FOR_EACH_ITEM (json_object_get(annotations, "tags"), index, tag) {
        buffer_append_char(out, ' ');
        buffer_append_printable(out, json_string_value(tag), json_string_length(tag));
    }
    buffer_append_char(out, '\n');
}

void notes_append(buffer_t *out, const json_t *annotations)
{
    buffer_append_char(out, '\n');
    FOR_EACH_ITEM (json_object_get(annotations, "notes"), index, note) {
        char date[32] = "?";
        double seconds = json_get_number(note, "time", 0);
        struct tm local;
        if (seconds >= 0 && seconds < LATEST_TIME_S
            && localtime_r(&(time_t){(time_t)seconds}, &local))
            strftime(date, sizeof date, "%Y-%m-%d %H:%M", &local);
        buffer_printf(out, "  %zu. %s\n", index + 1, date);
        append_indented(out, json_get_text(note, "text", ""), SIZE_MAX);
    }
}

static int tag(const command_line_t *given)
{
    for (size_t i = 0; word_at(given, i); i++)
        if (check_tag(word_at(given, i)) != TRAIN_OK)
            return complain(EXIT_USAGE);
    bool changes = word_at(given, 0) || flag_values(given, "remove");
    return annotate(given, false, changes ? edit_tags : NULL, tags_append);
}

static int note(const command_line_t *given)
{
    int64_t number = 0;
    if (flag_count(given, "remove", 1, INT32_MAX, &number) != TRAIN_OK)
        return complain(EXIT_USAGE);
    if (number && (word_at(given, 0) || json_array_size(flag_values(given, "remove")) > 1)) {
        say("give either a note's text, or one --remove");
        return EXIT_USAGE;
    }
    if (text_equals(word_at(given, 0), "") && !word_at(given, 1)) {
        say("the note is empty");
        return EXIT_USAGE;
    }
    return annotate(given, true, number || word_at(given, 0) ? edit_notes : NULL, notes_append);
}

static const flag_t tag_flags[] = {{"remove", "TAG", "Take this tag away. Repeats", 0}, {0}};
static const flag_t note_flags[] = {{"remove", "N", "Delete the note with this number", 0}, {0}};

const command_t tag_command = {"tag", "TRIAL [TAG]...",
                               "Add tags to the trials that TRIAL stands for, or list theirs",
                               tag_flags, tag};
const command_t note_command = {"note", "TRIAL [TEXT]...",
                                "Add a note to a trial, or list its notes", note_flags, note};
