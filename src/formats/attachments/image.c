/* Images. As bytes, one is its PNG file. */
#include "formats/attachments/kind.h"
#include "formats/base64.h"
#include "formats/compression/png.h"

/* The first one stays, which is the lowest rank's. */
static bool merge(buffer_t *png, const char *other, size_t size)
{
    (void)png, (void)other, (void)size;
    return true;
}

static bool parse(buffer_t *png, const json_t *member)
{
    const char *text = json_get_text(member, "png", "");
    return base64_decode(png, text, strlen(text)) && png_shape(png).channels;
}

static void format(buffer_t *out, const buffer_t *png)
{
    image_shape_t shape = png_shape(png);
    buffer_printf(out, "{\"width\":%d,\"height\":%d,\"channels\":%d,\"png\":\"", shape.width,
                  shape.height, shape.channels);
    base64_encode(out, png->data, png->size);
    buffer_append_text(out, "\"}");
}

const attachment_class_t image_class = {"image", merge, parse, format, event_add_image};
