/* Metric objects, histograms, texts and images. */
#include "script.h"

#include <stdio.h>
#include <stdlib.h>
#include <train/metric.h>
#include <train/reader.h>

VERB(describe_metric)
{
    script->status =
        train_describe_metric(script->ctx, words[0], words[1],
                              (train_direction_t)script_number(script, words[2]), words[3]);
}

/* histogram NAME FIRST END: the whole numbers between those. */
VERB(histogram)
{
    double values[1000];
    size_t count = 0;
    for (int value = (int)script_number(script, words[1]);
         value < script_number(script, words[2]) && count < 1000; value++)
        values[count++] = value;
    script->status = train_log_histogram_double(script->ctx, words[0], values, count);
}

VERB(text)
{
    script->status = train_log_text(script->ctx, words[0], words[1]);
}

/* image NAME WIDTH HEIGHT CHANNELS [noise]: byte N is N plus the step plus 100 times the rank. */
VERB(image)
{
    static uint8_t pixels[16 << 20];
    int width = (int)script_number(script, words[1]), height = (int)script_number(script, words[2]),
        channels = (int)script_number(script, words[3]);
    uint64_t noise = 1;
    for (size_t i = 0; i < sizeof pixels && (double)i < (double)width * height * channels; i++) {
        noise = noise * 6364136223846793005U + 1;
        pixels[i] = words[4] ? (uint8_t)(noise >> 56)
                             : (uint8_t)((int64_t)i + script->step + 100L * script->rank);
    }
    script->status = train_log_image(script->ctx, words[0], pixels, width, height, channels);
}

static void print_summary(const train_summary_t *summary)
{
    printf("%lld %s ", (long long)summary->step, summary->name);
    if (summary->text)
        printf("text %s", summary->text);
    const train_histogram_t *histogram = summary->histogram;
    if (histogram)
        printf("histogram %g %g %g %g", histogram->count, histogram->min, histogram->max,
               histogram->sum);
    for (size_t i = 0; histogram && i < histogram->bucket_count; i++)
        printf(" %g:%g:%g", histogram->buckets[i].lower, histogram->buckets[i].upper,
               histogram->buckets[i].count);
    const train_image_t *picture = summary->image;
    if (picture)
        printf("image %d %d %d ", picture->width, picture->height, picture->channels);
    for (size_t i = 0; picture && i < picture->png_bytes; i++)
        printf("%02x", picture->png[i]);
    putchar('\n');
}

/* summaries DIR: prints those that the reader has not given yet. */
VERB(summaries)
{
    static train_trial_t *trial;
    static train_summaries_t *reader;
    if (!trial && (train_trial_open(words[0], &trial) || train_summaries_open(trial, &reader)))
        exit(1);
    const train_summary_t *summary;
    while ((script->status = train_summaries_next(reader, &summary)) == TRAIN_OK && summary)
        print_summary(summary);
}

VERB(display_builtin)
{
    train_metric_t *metric;
    train_metric_create_builtin((train_builtin_t)script_number(script, words[0]), NULL, &metric);
    printf("%s\n", train_metric_display(metric));
    train_metric_destroy(metric);
}

/* classify FILE FIRST END: those items of a file of records, each a label and five scores. */
VERB(classify)
{
    train_metric_t *metrics[3];
    train_metric_create_builtin(TRAIN_METRIC_ACCURACY, NULL, &metrics[0]);
    train_metric_create_builtin(TRAIN_METRIC_PERPLEXITY, NULL, &metrics[1]);
    train_metric_create_top_k(2, NULL, &metrics[2]);
    static int32_t labels[1000];
    static float scores[1000][5];
    FILE *file = fopen(words[0], "rb");
    for (int i = 0;
         file && i < 1000 && fread(&labels[i], 4, 1, file) && fread(scores[i], 4, 5, file);)
        i++;
    if (!file || fclose(file) != 0)
        exit(1);
    size_t first = (size_t)script_number(script, words[1]),
           end = (size_t)script_number(script, words[2]);
    for (int i = 0; i < 3; i++) {
        train_register_metric(script->ctx, metrics[i]);
        for (size_t at = first; at <= end; at += 49) {
            train_metric_input_t batch = {sizeof batch, .count = end - at < 49 ? end - at : 49,
                                          .classes = 5, .scores = scores[at],
                                          .labels = &labels[at]};
            train_metric_update(metrics[i], &batch, NULL);
        }
        train_metric_destroy(metrics[i]);
    }
}

/* report NAME: logs the parameter "x" plus the rank, for a sweep to judge; a negative x fails. */
VERB(report)
{
    double x = 0;
    train_param_double(script->ctx, "x", &x);
    if (x < 0)
        exit(3);
    train_log(script->ctx, words[0], x + script->rank);
}

const verb_t object_verbs[] = {
    {"report", report, false},
    {"describe_metric", describe_metric, false},
    {"histogram", histogram, false},
    {"text", text, false},
    {"image", image, false},
    {"summaries", summaries, true},
    {"display", display_builtin, true},
    {"classify", classify, false},
    {0},
};
