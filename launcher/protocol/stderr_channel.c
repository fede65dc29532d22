#include "protocol/stderr_channel.h"

#include "process/spawn.h"

/* A frame: the mark, a digit for the channel, the rank in hex, escaped bytes, padding, a newline.
 */
#define MARK "~trainrun~"
enum {
    FRAME_BYTES = 128,
    MARK_BYTES = sizeof MARK - 1,
    RANK_DIGITS = 6
};
enum {
    HEAD_BYTES = MARK_BYTES + 1 + RANK_DIGITS
};

/* A byte that a starter or a terminal might act on is sent as ESCAPE, then itself with FLIP. */
enum {
    ESCAPE = '^',
    FLIP = 0x40,
    PADDING = '~'
};

/* Writes up to this size are atomic. */
enum {
    BATCH_BYTES = 4096
};

static size_t fill_frame(char *frame, int rank, channel_t channel, const char *data, size_t size)
{
    size_t taken = 0, at = HEAD_BYTES;
    snprintf(frame, FRAME_BYTES, MARK "%d%06x", (int)channel, (unsigned)rank & 0xffffffU);
    for (; taken < size && at + 2 < FRAME_BYTES; taken++) {
        unsigned char byte = (unsigned char)data[taken];
        if (byte == ESCAPE || byte == PADDING) {
            frame[at++] = ESCAPE;
            frame[at++] = byte == ESCAPE ? '1' : '2';
        } else if (byte < ' ') {
            frame[at++] = ESCAPE;
            frame[at++] = (char)(byte ^ FLIP);
        } else {
            frame[at++] = (char)byte;
        }
    }
    memset(frame + at, PADDING, FRAME_BYTES - 1 - at);
    frame[FRAME_BYTES - 1] = '\n';
    return taken;
}

void stderr_channel_send(int descriptor, int rank, channel_t channel, const char *data, size_t size)
{
    while (size) {
        char batch[BATCH_BYTES];
        size_t used = 0;
        for (; size && used < sizeof batch; used += FRAME_BYTES) {
            size_t taken = fill_frame(batch + used, rank, channel, data, size);
            data += taken;
            size -= taken;
        }
        write_fully(descriptor, batch, used);
    }
}

static bool take_frame(const char *frame, const stderr_channel_handler_t *handler)
{
    int channel = frame[MARK_BYTES] - '0', rank = 0;
    if (memcmp(frame, MARK, MARK_BYTES) != 0 || channel < 0 || channel > CHANNEL_REPORTS)
        return false;
    for (int i = HEAD_BYTES - RANK_DIGITS; i < HEAD_BYTES; i++)
        rank = rank * 16 + (hex_value(frame[i]) & 0xf);
    char bytes[FRAME_BYTES];
    size_t size = 0;
    for (size_t at = HEAD_BYTES; at < FRAME_BYTES - 1 && frame[at] != PADDING; at++) {
        char byte = frame[at];
        if (byte == ESCAPE && (byte = frame[++at]))
            byte = (char)(byte == '1' ? ESCAPE : byte == '2' ? PADDING : byte ^ FLIP);
        bytes[size++] = byte;
    }
    handler->on_data(handler->data, rank, (channel_t)channel, bytes, size);
    return true;
}

void stderr_channel_receive(buffer_t *received, const stderr_channel_handler_t *handler)
{
    size_t start = 0;
    for (const char *newline;
         start < received->size
         && (newline = memchr(received->data + start, '\n', received->size - start));) {
        const char *line = received->data + start;
        size_t size = (size_t)(newline + 1 - line);
        /* What precedes a frame on its line is a tag that the starter was asked to add. */
        if (size < FRAME_BYTES || !take_frame(line + size - FRAME_BYTES, handler))
            handler->on_other_text(handler->data, line, size);
        start += size;
    }
    buffer_drop_front(received, start);
}
