/* Prints the range of each tensor of floats in a trial, a checkpoint, a .safetensors file or a
 * folder of them: read_tensors PATH */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <train/reader.h>

static bool print_range(train_tensors_t *tensors, const train_tensor_info_t *tensor)
{
    size_t size = (size_t)tensor->count * sizeof(float);
    float *values = malloc(size);
    if (!values
        || train_tensors_read(tensors, tensor->name, NULL, NULL, TRAIN_F32, values, size)
               != TRAIN_OK) {
        fprintf(stderr, "%s\n", values ? train_last_error() : "out of memory");
        free(values);
        return false;
    }
    float least = values[0], most = values[0];
    for (int64_t i = 1; i < tensor->count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    printf("%s: %" PRId64 " values, from %g to %g\n", tensor->name, tensor->count, least, most);
    free(values);
    return true;
}

int main(int argc, char **argv)
{
    train_tensors_t *tensors;
    if (argc != 2 || train_tensors_open(argv[1], &tensors) != TRAIN_OK) {
        fprintf(stderr, "%s\n", argc == 2 ? train_last_error() : "Usage: read_tensors PATH");
        return 1;
    }
    bool ok = true;
    const train_tensor_info_t *tensor;
    for (size_t i = 0; ok && (tensor = train_tensors_info(tensors, i)); i++)
        if (tensor->count
            && (tensor->dtype == TRAIN_F32 || tensor->dtype == TRAIN_F16
                || tensor->dtype == TRAIN_BF16))
            ok = print_range(tensors, tensor);
    train_tensors_close(tensors);
    return !ok;
}
