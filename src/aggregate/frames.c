#include "aggregate/frames.h"

typedef struct frame_head {
    uint32_t type, size;
} frame_head_t;

/* An item is a name's id, then a double or, with this bit set in the id, a whole cell. */
#define WHOLE_CELL UINT32_C(0x80000000)

/* After those, with this bit set, comes each attachment. */
#define ATTACHMENT UINT32_C(0x40000000)

typedef struct attachment_head {
    uint32_t id, kind, size;
} attachment_head_t;

static char *frame_begin(buffer_t *out, size_t most)
{
    char *room = buffer_room(out, sizeof(frame_head_t) + most);
    return room ? room + sizeof(frame_head_t) : NULL;
}

static bool frame_end(buffer_t *out, frame_type_t type, const char *end)
{
    char *start = out->data + out->size;
    frame_head_t head = {type, (uint32_t)((size_t)(end - start) - sizeof head)};
    memcpy(start, &head, sizeof head);
    out->size += (size_t)(end - start);
    return true;
}

bool frame_append(buffer_t *out, frame_type_t type, const void *payload, size_t size)
{
    char *at = frame_begin(out, size);
    return at && frame_end(out, type, size ? mempcpy(at, payload, size) : at);
}

bool frame_append_name(buffer_t *out, const name_t *name)
{
    char *at = frame_begin(out, sizeof name->id + name->length);
    if (!at)
        return false;
    at = mempcpy(at, &name->id, sizeof name->id);
    return frame_end(out, FRAME_NAME, mempcpy(at, name->text, name->length));
}

bool frame_append_cells(buffer_t *out, frame_type_t type, const segment_head_t *head,
                        const cell_table_t *cells)
{
    const attachment_t *attachments = cells->attachments.all;
    size_t most = sizeof *head + cells->count * (sizeof(uint32_t) + sizeof(cell_t));
    for (size_t i = 0; i < cells->attachments.count; i++)
        most += sizeof(attachment_head_t) + attachments[i].bytes.size;
    char *at = most < UINT32_MAX ? frame_begin(out, most) : NULL;
    if (!at)
        return false;
    at = mempcpy(at, head, sizeof *head);
    for (size_t i = 0; i < cells->count; i++) {
        const cell_t *cell = &cells->entries[i].cell;
        bool brief = cell_is_one_value(cell) && cell->first_rank == head->rank;
        uint32_t id = cells->entries[i].id | (brief ? 0 : WHOLE_CELL);
        at = mempcpy(at, &id, sizeof id);
        /* Of fixed sizes, so that neither is a call. */
        if (brief)
            memcpy(at, &cell->last, sizeof cell->last);
        else
            memcpy(at, cell, sizeof *cell);
        at += brief ? sizeof cell->last : sizeof *cell;
    }
    for (size_t i = 0; i < cells->attachments.count; i++) {
        attachment_head_t item = {attachments[i].id | ATTACHMENT, attachments[i].kind,
                                  (uint32_t)attachments[i].bytes.size};
        at = mempcpy(mempcpy(at, &item, sizeof item), attachments[i].bytes.data, item.size);
    }
    return frame_end(out, type, at);
}

bool frame_next(const buffer_t *stream, size_t *offset, frame_t *frame)
{
    frame_head_t head;
    size_t available = stream->size - *offset;
    if (available < sizeof head)
        return false;
    memcpy(&head, stream->data + *offset, sizeof head);
    if (available - sizeof head < head.size)
        return false;
    *frame = (frame_t){head.type, stream->data + *offset + sizeof head, head.size};
    *offset += sizeof head + head.size;
    return true;
}

segment_head_t segment_head(const frame_t *frame)
{
    segment_head_t head;
    memcpy(&head, frame->payload, sizeof head);
    return head;
}

segment_reader_t segment_items(const frame_t *frame)
{
    return (segment_reader_t){frame->payload + sizeof(segment_head_t), frame->payload + frame->size,
                              segment_head(frame).rank};
}

bool segment_next(segment_reader_t *reader, uint32_t *id, cell_t *cell)
{
    if (reader->at == reader->end)
        return false;
    memcpy(id, reader->at, sizeof *id);
    if (*id & ATTACHMENT)
        return false;
    reader->at += sizeof *id;
    if (*id & WHOLE_CELL) {
        *id &= ~WHOLE_CELL;
        memcpy(cell, reader->at, sizeof *cell);
        reader->at += sizeof *cell;
    } else {
        double value;
        memcpy(&value, reader->at, sizeof value);
        reader->at += sizeof value;
        cell_from_value(cell, reader->rank, value);
    }
    return true;
}

void segment_skip_cells(segment_reader_t *reader)
{
    while (reader->at < reader->end) {
        uint32_t id;
        memcpy(&id, reader->at, sizeof id);
        if (id & ATTACHMENT)
            return;
        reader->at += sizeof id + (id & WHOLE_CELL ? sizeof(cell_t) : sizeof(double));
    }
}

bool segment_next_attachment(segment_reader_t *reader, attachment_t *attachment)
{
    attachment_head_t head;
    if (reader->at == reader->end)
        return false;
    memcpy(&head, reader->at, sizeof head);
    *attachment = (attachment_t){head.id & ~ATTACHMENT,
                                 head.kind,
                                 {.data = (char *)reader->at + sizeof head, .size = head.size}};
    reader->at += sizeof head + head.size;
    return true;
}
