#include "stacks/python_frames.h"

enum {
    MOST_FRAMES = 64,
    MOST_THREADS = 8,
    MOST_TEXT = 400,
    MOST_TABLE_BYTES = 64 << 10,
    /* Of every 64-bit build that has a global lock. */
    THREAD_BEFORE = 0,
    THREAD_AFTER = 8,
    OBJECT_SIZE = 16,
    TEXT_STATE = 32,
    BYTES_DATA = 32
};

/* Offsets into a thread's state, a frame, a code object and a string, from CPython's headers. */
typedef struct layout {
    int minor;
    int thread_frame, c_frame_frame; /* the second is -1 if the first leads straight to the frame */
    int frame_outer, frame_code, frame_place;
    int code_file, code_name, code_table, code_line, code_instructions;
    int ascii_data, wide_data;
} layout_t;

static const layout_t layouts[] = {
    {10, 24, -1, 24, 32, 96, 104, 112, 120, 40, 0, 48, 72},
    {11, 56, 8, 48, 32, 56, 112, 120, 136, 72, 184, 48, 72},
    {12, 56, 0, 8, 0, 56, 112, 120, 136, 68, 192, 40, 56},
    {13, 72, -1, 8, 0, 56, 112, 120, 136, 68, 200, 40, 56},
    {14, 72, -1, 8, 0, 56, 112, 120, 136, 68, 208, 40, 56},
    {15, 72, -1, 8, 0, 56, 112, 120, 136, 68, 208, 40, 56},
};

typedef struct python {
    int memory;
    const layout_t *layout;
    uint64_t code_type;
} python_t;

static bool read_at(const python_t *python, uint64_t object, int offset, void *to, size_t size)
{
    return object && pread(python->memory, to, size, (off_t)object + offset) == (ssize_t)size;
}

/* 0 if it cannot be read. */
static uint64_t word_at(const python_t *python, uint64_t object, int offset)
{
    uint64_t word = 0;
    return read_at(python, object, offset, &word, sizeof word) ? word : 0;
}

static void append_text(const python_t *python, uint64_t text, buffer_t *out)
{
    uint64_t state = word_at(python, text, TEXT_STATE);
    size_t length = MIN(word_at(python, text, OBJECT_SIZE), MOST_TEXT), width = state >> 2 & 7;
    bool is_ascii = state >> 6 & 1;
    unsigned char units[MOST_TEXT * sizeof(uint32_t)];
    if (width > sizeof(uint32_t)
        || !read_at(python, text, is_ascii ? python->layout->ascii_data : python->layout->wide_data,
                    units, length * width))
        return;
    for (size_t i = 0; i < length; i++) {
        uint32_t code = 0;
        char bytes[4];
        memcpy(&code, units + i * width, width);
        buffer_append_printable(out, bytes, utf8_encode(bytes, MIN(code, 0x10ffff)));
    }
}

/* Pairs of a stretch of bytes and a change of line. */
static int64_t line_change_in_3_10(const uint8_t *table, size_t size, int64_t place)
{
    int64_t change = 0;
    for (size_t at = 0; at + 1 < size && place >= 0; place -= table[at], at += 2)
        change += table[at + 1] == 0x80 ? 0 : (int8_t)table[at + 1];
    return change;
}

/* An entry starts with its top bit set, then has its form, and how many instructions it covers. */
static int64_t line_change(const uint8_t *table, size_t size, int64_t place)
{
    enum {
        SAME_LINE = 10, /* and the next two forms add 1 and 2 */
        NO_COLUMNS = 13,
        LONG = 14
    };
    int64_t change = 0;
    for (size_t at = 0; at < size && place >= 0; at++) {
        if (!(table[at] & 0x80))
            continue;
        int form = table[at] >> 3 & 15;
        place -= 2 * (int64_t)((table[at] & 7) + 1);
        if (form >= SAME_LINE && form < NO_COLUMNS)
            change += form - SAME_LINE;
        uint64_t number = 0;
        for (size_t part = 0;
             (form == NO_COLUMNS || form == LONG) && part < 6 && at + 1 + part < size; part++) {
            number |= (uint64_t)(table[at + 1 + part] & 63) << 6 * part;
            if (!(table[at + 1 + part] & 64))
                break;
        }
        change += (int64_t)(number >> 1) * (number & 1 ? -1 : 1);
    }
    return change;
}

static int64_t line_of(const python_t *python, uint64_t frame, uint64_t code)
{
    static uint8_t table[MOST_TABLE_BYTES];
    const layout_t *layout = python->layout;
    uint64_t bytes = word_at(python, code, layout->code_table),
             place = word_at(python, frame, layout->frame_place);
    size_t size = MIN(word_at(python, bytes, OBJECT_SIZE), sizeof table);
    int64_t first = (int32_t)word_at(python, code, layout->code_line);
    if (!read_at(python, bytes, BYTES_DATA, table, size))
        return first;
    return first
           + (layout->code_instructions
                  ? line_change(table, size, (int64_t)(place - code) - layout->code_instructions)
                  : line_change_in_3_10(table, size, 2 * (int64_t)(int32_t)place));
}

static bool is_a_library_s(const char *file)
{
    return *file == '<' || strstr(file, "-packages/") || strstr(file, "/lib/python3")
           || strstr(file, "/libtrain/_");
}

static path_t read_thread(const python_t *python, uint64_t thread, buffer_t *out)
{
    const layout_t *layout = python->layout;
    path_t place = {""};
    bool is_own = false;
    uint64_t frame = word_at(python, thread, layout->thread_frame);
    frame = layout->c_frame_frame < 0 ? frame : word_at(python, frame, layout->c_frame_frame);
    for (int i = 0; frame && i < MOST_FRAMES;
         i++, frame = word_at(python, frame, layout->frame_outer)) {
        uint64_t code =
            word_at(python, frame, layout->frame_code) & ~UINT64_C(3); /* may be tagged */
        buffer_auto_t file = {0}, name = {0};
        if (word_at(python, code, sizeof(uint64_t)) != python->code_type)
            continue;
        append_text(python, word_at(python, code, layout->code_file), &file);
        append_text(python, word_at(python, code, layout->code_name), &name);
        if (!file.size || text_starts_with(buffer_text(&file), "<interpreter"))
            continue;
        int64_t line = line_of(python, frame, code);
        buffer_printf(out, "%s:%" PRId64 " in %s\n", buffer_text(&file), line, buffer_text(&name));
        if (!*place.text || (!is_own && !is_a_library_s(buffer_text(&file))))
            place = path_format("%s:%" PRId64 " in %s", path_base_name(buffer_text(&file)), line,
                                buffer_text(&name));
        is_own |= !is_a_library_s(buffer_text(&file));
    }
    return place;
}

static void read_other_threads(const python_t *python, uint64_t first, int link, buffer_t *out)
{
    uint64_t thread = first;
    for (int i = 0; i < MOST_THREADS && (thread = word_at(python, thread, link)); i++) {
        buffer_auto_t text = {0};
        read_thread(python, thread, &text);
        if (!strstr(buffer_text(out), buffer_text(&text)))
            buffer_printf(out, "another thread of Python's:\n%s", buffer_text(&text));
    }
}

path_t python_frames_read(pid_t process, uint64_t symbol, buffer_t *out)
{
    python_t python = {.memory =
                           open(path_format("/proc/%d/mem", process).text, O_RDONLY | O_CLOEXEC)};
    uint64_t facts[3] = {0}; /* the minor version, the thread, and the type of code objects */
    path_t place = {""};
    read_at(&python, symbol, 0, facts, sizeof facts);
    python.code_type = facts[2];
    for (size_t i = 0; i < COUNT_OF(layouts) && sizeof(void *) == sizeof(uint64_t); i++) {
        if ((uint64_t)layouts[i].minor != facts[0])
            continue;
        python.layout = &layouts[i];
        buffer_append_text(out, "in Python:\n");
        place = read_thread(&python, facts[1], out);
        read_other_threads(&python, facts[1], THREAD_BEFORE, out);
        read_other_threads(&python, facts[1], THREAD_AFTER, out);
    }
    if (python.memory >= 0)
        close(python.memory);
    return place;
}
