#include "generate.h"

#include "random.h"
#include "text.h"

/* Below 1 it favours the likely characters, which helps a small model to spell. */
static const float TEMPERATURE = 0.7F;

static uint8_t draw(const float *scores, uint64_t *seed)
{
    float chances[ALPHABET];
    for (int token = 0; token < ALPHABET; token++)
        chances[token] = scores[token] / TEMPERATURE;
    softmax(chances, ALPHABET);

    uint8_t token = 0;
    float left = random_fraction(seed);
    while (token < ALPHABET - 1 && left >= chances[token])
        left -= chances[token++];
    return token;
}

void generate(model_t *model, uint64_t seed, char text[GENERATED_LENGTH + 1])
{
    uint8_t tokens[GENERATED_LENGTH + 1] = {NEWLINE};
    for (size_t known = 1; known <= GENERATED_LENGTH; known++) {
        size_t visible = known < model->context ? known : model->context;
        tokens[known] = draw(model_predict(model, tokens + known - visible, visible), &seed);
        text[known - 1] = text_character(tokens[known]);
    }
    text[GENERATED_LENGTH] = '\0';
}
