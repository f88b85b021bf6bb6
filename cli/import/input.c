#include "cli/import/input.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void bf_input_start(struct bf_input *input, FILE *file)
{
    size_t mark = strlen(BYTE_ORDER_MARK);

    input->file = file;
    input->line = 1;
    input->bytes_taken = 0;
    input->length = fread(input->buffer, 1, sizeof(input->buffer), file);
    input->position =
        input->length >= mark && memcmp(input->buffer, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
}

int bf_input_peek(struct bf_input *input)
{
    if (input->position == input->length && input->file != NULL) {
        input->length = fread(input->buffer, 1, sizeof(input->buffer), input->file);
        input->position = 0;
    }
    return input->position < input->length ? input->buffer[input->position] : EOF;
}

int bf_input_take(struct bf_input *input)
{
    int byte = bf_input_peek(input);

    if (byte == EOF)
        return EOF;
    input->position++;
    input->bytes_taken++;
    if (byte != '\r' && byte != '\n')
        return byte;
    if (byte == '\r' && bf_input_peek(input) == '\n')
        input->position++;
    input->line++;
    return '\n';
}

int bf_input_skip(struct bf_input *input, const char *bytes)
{
    int byte;

    while ((byte = bf_input_peek(input)) > 0 && strchr(bytes, byte) != NULL)
        bf_input_take(input);
    return byte;
}
