/* Prints one curve of a trial, which may still be running: read_trial DIRECTORY METRIC */
#include <inttypes.h>
#include <stdio.h>
#include <train/reader.h>

static train_status_t print_curve(const train_trial_t *trial, const char *metric)
{
    train_rows_t *rows;
    const train_row_t *row;
    train_status_t status = train_rows_open(trial, &rows);
    while (status == TRAIN_OK && (status = train_rows_next(rows, &row)) == TRAIN_OK && row) {
        const train_value_t *value = train_rows_find(rows, metric);
        if (value)
            printf("step %" PRId64 ": %g, from %g to %g\n", row->step, value->value, value->min,
                   value->max);
    }
    train_rows_close(rows);
    return status;
}

int main(int argc, char **argv)
{
    train_trial_t *trial;
    if (argc != 3 || train_trial_open(argv[1], &trial) != TRAIN_OK) {
        fprintf(stderr, "%s\n",
                argc == 3 ? train_last_error() : "Usage: read_trial DIRECTORY METRIC");
        return 1;
    }
    printf("%s: %s\n%s\n", train_trial_info(trial)->id, train_trial_info(trial)->status,
           train_trial_params(trial));
    train_status_t status = print_curve(trial, argv[2]);
    if (status != TRAIN_OK)
        fprintf(stderr, "%s\n", train_last_error());

    const train_checkpoint_info_t *checkpoint;
    for (size_t i = 0; train_trial_checkpoint(trial, i, &checkpoint) == TRAIN_OK && checkpoint; i++)
        printf("a checkpoint for step %" PRId64 ": %s\n", checkpoint->next_step,
               train_checkpoint_verify(checkpoint->directory) == TRAIN_OK ? "whole"
                                                                          : train_last_error());
    train_trial_close(trial);
    return status != TRAIN_OK;
}
